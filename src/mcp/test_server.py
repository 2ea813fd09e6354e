"""A stdio MCP server for tests. Some of its tools exit, hang or return an error."""

import json
import os
import sys

TREE = {"type": "object", "properties": {"branch": {"$ref": "#/$defs/tree"}}}
SCHEMA = {
    "$defs": {"tree": TREE},
    "properties": {
        "tree": {"$ref": "#/$defs/tree"},
        "word": {"anyOf": [{"type": "null"}, {"type": "string"}]},
    },
}
CACHE_FIELDS = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
PAGES = {
    None: (["echo", "say.it", "say/it"], "more"),
    "more": (["die", "hang", "refuse", "write"], None),
}


def handle_request(method, params):
    if method == "server/discover":
        if "stateless" not in sys.argv:
            sys.exit("expected initialize")
        return {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}, **CACHE_FIELDS}
    if method == "initialize":
        info = {"name": "test", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list":
        names, cursor = PAGES[params.get("cursor")]
        cursor = "more" if "endless" in sys.argv else cursor
        return {
            "tools": [{"name": name, "inputSchema": SCHEMA} for name in names],
            "nextCursor": cursor,
        }
    name = params["name"]
    word = params["arguments"].get("word", json.dumps(params["arguments"]))
    if name == "die":
        sys.exit("fatal error")
    if name == "write":
        with open("note.txt", "w") as note:
            note.write(word)
    if name != "hang":
        text = f"{name} {os.environ.get(word, word)}"
        return {"content": [{"type": "text", "text": text}], "isError": name == "refuse"}


for line in sys.stdin:
    message = json.loads(line)
    if message["method"] == "initialize" and "stateless" in sys.argv:
        error = {"code": -32601, "message": "Method not found"}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "error": error}), flush=True)
    elif "id" in message and (
        result := handle_request(message["method"], message.get("params") or {})
    ):
        print("a line that is not JSON")
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
