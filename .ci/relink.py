#!/usr/bin/env python3
"""Links Surety again, with the functions that a launch and a task execute at the start of its code.

Linux maps a program's code in blocks of 64 KiB. Those functions are a small part of the code, but they
are spread over most blocks, so grouping them saves page faults and memory. Needs LLD and Valgrind.
"""

import argparse
import fcntl
import json
import os
import platform
import pty
import re
import select
import shlex
import struct
import subprocess
import tempfile
import termios
import threading
import time
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

# The text to wait for, and the keys to send after it.
Step = tuple[str, str]

TIMEOUT_SECONDS = 60
TERMINAL_SIZE = struct.pack("4H", 40, 120, 0, 0)
# Older versions of glibc cannot load a binary with packed relocations.
MIN_PACKED_RELOCATIONS_GLIBC = (2, 36)

REVIEW_BATCH: list[Step] = [("Review", "\r"), ("apply", "y")]
# The arguments of each traced run, and its input. The functions of earlier runs come first.
RUNS: list[tuple[list[str], list[Step]]] = [
    (["--mode", "review"], [("›", "§"), ("§", "\x7f")]),
    (["--mode", "review"], [("›", "Hello"), ("Hello", "\r"), ("Goodbye", "")]),
    (["run", "Hello"], []),
    (["demo"], [("›", "\r"), *REVIEW_BATCH, *REVIEW_BATCH, ("verified", "")]),
    (["demo", "--json"], []),
]

REPLY = (
    "# Answer\n\nA **reply** has *emphasis*, `code` and [links](a.md).\n\n- One\n- Two\n\n" * 10
    + "Goodbye."
)
FILE_COUNT = 40


class ReplyHandler(BaseHTTPRequestHandler):
    """Streams `REPLY` in the Chat Completions format."""

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
        for word in REPLY.split(" "):
            self.send_event({"choices": [{"delta": {"content": f"{word} "}}]})
            time.sleep(0.02)
        usage = {"prompt_tokens": 2000, "completion_tokens": 200}
        self.send_event({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage})

    def send_event(self, event: dict[str, object]) -> None:
        self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())


def send_input(terminal: int, steps: Sequence[Step]) -> None:
    for expected_text, keys in steps:
        output = b""
        while expected_text.encode() not in output:
            if not select.select([terminal], [], [], TIMEOUT_SECONDS)[0]:
                raise TimeoutError(f"{expected_text!r} was not displayed")
            output += os.read(terminal, 1 << 16)
        # A card ignores the keys that arrive just after it opens.
        while select.select([terminal], [], [], 1)[0]:
            os.read(terminal, 1 << 16)
        os.write(terminal, keys.encode())


def trace_functions(
    command: list[str], steps: Sequence[Step], home: Path, base_url: str
) -> list[str]:
    """Returns the symbols of the functions that `command` executes in the workspace in `home`."""
    tracer = ["valgrind", "--quiet", "--tool=callgrind", "--demangle=no", "--compress-strings=no"]
    # sled's threads spin while they start, which can otherwise starve the thread that they wait for.
    tracer.append("--fair-sched=yes")
    environment = {
        "HOME": str(home),
        "PATH": os.environ["PATH"],
        "TERM": "xterm-256color",
        "COLORTERM": "truecolor",
        "OPENAI_API_KEY": "placeholder",
        "OPENAI_BASE_URL": base_url,
        "SURETY_MODEL": "script",
    }
    terminal, device = pty.openpty()
    fcntl.ioctl(device, termios.TIOCSWINSZ, TERMINAL_SIZE)
    stream = device if steps else subprocess.DEVNULL
    with subprocess.Popen(
        [*tracer, f"--callgrind-out-file={home}/trace.%p", *command],
        cwd=home / "workspace",
        env=environment,
        stdin=stream,
        stdout=stream,
        stderr=stream,
        start_new_session=True,
    ) as process:
        try:
            send_input(terminal, steps)
        finally:
            if steps:
                process.terminate()
    return re.findall(r"^fn=([^'\n]+)", (home / f"trace.{process.pid}").read_text(), re.MULTILINE)


def list_executed_functions(binary: Path) -> list[str]:
    """Traces each of `RUNS`, and returns the distinct symbols in the order of the runs."""
    server = HTTPServer(("127.0.0.1", 0), ReplyHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    base_url = f"http://127.0.0.1:{server.server_port}/v1"
    with tempfile.TemporaryDirectory() as directory:
        home = Path(directory)
        subprocess.run(["git", "init", "--quiet", home / "workspace"], check=True)
        for index in range(FILE_COUNT):
            (home / "workspace" / f"{index}.md").touch()
        symbols = []
        for arguments, steps in RUNS:
            symbols += trace_functions([str(binary), *arguments], steps, home, base_url)
    return list(dict.fromkeys(symbols))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the binary with its symbols")
    parser.add_argument("link_command", type=Path, help="the output of rustc's `--print link-args`")
    parser.add_argument("output", type=Path, help="where to write the stripped binary")
    options = parser.parse_args()

    symbols = list_executed_functions(options.binary.resolve())
    with tempfile.NamedTemporaryFile("w") as order_file:
        print(*symbols, sep="\n", file=order_file, flush=True)
        flags = [f"--symbol-ordering-file={order_file.name}", "--no-warn-symbol-ordering"]
        flags += ["--icf=all", "--strip-all"]
        if tuple(map(int, platform.libc_ver()[1].split("."))) >= MIN_PACKED_RELOCATIONS_GLIBC:
            flags.append("-zpack-relative-relocs")
        arguments = [f"-Wl,{flag}" for flag in flags] + ["-o", str(options.output)]
        command = f"{options.link_command.read_text().strip()} {shlex.join(arguments)}"
        subprocess.run(command, shell=True, check=True)


if __name__ == "__main__":
    main()
