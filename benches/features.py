#!/usr/bin/env python3
"""Times each feature of BINARY through each interface, and compares it with a baseline command.

usage: features.py BINARY TREE [FILE_COUNT ...]

Each workspace is a git repository of the first FILE_COUNT files of TREE. A tool's latency is the
time between the mock model's call and the next request. Requires git, rg, pgrep and tmux.
"""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

RUN_COUNT = int(os.environ.get("RUNS", "5"))
# A list of arguments stands for several calls in one reply.
ToolCall = tuple[str, dict[str, Any] | list[dict[str, Any]]]
DurationsByColumn = dict[str, list[float]]
Measurements = Iterator[tuple[str, float]]

NOTES = {
    "zz/note.md": "# Note\n\nThe marker is amber.\n",
    "zz/index.md": "# Index\n\n[note](note.md)\n",
    "zz/board.md": "---\nkanban: true\n---\n\n## Open\n\n- [ ] Paint\n\n## Done\n",
    "zz/untouched.txt": "Nothing shows this name before it is completed.\n",
    "zz/spare.txt": "quince-word\n",
}


def call_propose_changes(**operation: Any) -> ToolCall:
    return "propose_changes", {"summary": "Change", "changes": [operation]}


def call_verify_work(**criterion: Any) -> ToolCall:
    return "verify_work", {"criteria": [criterion]}


WRITE_COMMAND = "dd if=zz/note.md of=../copy conv=fsync status=none"
SCAN_COMMAND = "rg -F --hidden -g '!.git' -c"
STATUS_COMMAND = "git status --porcelain"
TRACKED_COMMAND = f"{STATUS_COMMAND}; bash -c 'touch zz/a'; {STATUS_COMMAND}"
CHECK_COMMAND = "grep -q green zz/note.md"

# The feature name, the tool call, and the baseline: a shell command that does the minimum work.
Step = tuple[str, ToolCall, str]
TASK_STEPS: list[Step] = [
    ("read a file", ("read_file", {"path": "zz/note.md"}), "cat zz/note.md"),
    ("list files", ("list_files", {}), "rg --files --hidden -g '!.git'"),
    ("search", ("search", {"pattern": "Iterator"}), f"{SCAN_COMMAND} Iterator"),
    (
        "edit",
        call_propose_changes(op="edit", path="zz/note.md", old="is amber", new="is teal"),
        WRITE_COMMAND,
    ),
    ("write", call_propose_changes(op="write", path="zz/new.txt", content="new\n"), WRITE_COMMAND),
    (
        "card",
        call_propose_changes(op="card", path="zz/board.md", card="Paint", list="Done", done=True),
        WRITE_COMMAND,
    ),
    (
        "present row",
        call_verify_work(kind="present", file="zz/note.md", text="teal"),
        f"{SCAN_COMMAND} teal zz/note.md",
    ),
    (
        "kanban row",
        call_verify_work(kind="kanban", file="zz/board.md", card="Paint", list="Done", done=True),
        f"{SCAN_COMMAND} Paint zz/board.md",
    ),
    (
        "absent row over *",
        call_verify_work(kind="absent", file="*", text="is amber"),
        f"{SCAN_COMMAND} 'is amber'",
    ),
    (
        "replace_all",
        call_propose_changes(op="replace_all", old="quince-word", new="medlar-word"),
        f"{SCAN_COMMAND} quince-word",
    ),
    (
        "move with links",
        call_propose_changes(op="move", path="zz/note.md", to="zz/old/note.md"),
        f"{SCAN_COMMAND} -g '*.md' note.md",
    ),
    ("delete", call_propose_changes(op="delete", path="zz/new.txt"), WRITE_COMMAND),
    ("first command", ("run_command", {"command": "touch zz/a"}), TRACKED_COMMAND),
    ("later command", ("run_command", {"command": "touch zz/b"}), TRACKED_COMMAND),
]

ANALYSIS = "submit_analysis", {"facts": [{"text": "It is amber", "source": "request"}]}
KINDS = ["feature", "requirement", "acceptance"]
ROUND_STEPS: list[Step] = [
    ("round: analyze", ANALYSIS, WRITE_COMMAND),
    (
        "round: draft",
        (
            "edit_draft",
            {
                "edits": [
                    {"op": "add", "kind": kind, "ref": kind, "parent": parent, "text": "Green"}
                    for kind, parent in zip(KINDS, ["", *KINDS], strict=False)
                ]
            },
        ),
        WRITE_COMMAND,
    ),
    (
        "round: commit the specification",
        (
            "submit_specification",
            {"summary": "Green", "work": [{"text": "Paint", "acceptance": ["acceptance"]}]},
        ),
        f"{WRITE_COMMAND}; {WRITE_COMMAND}",
    ),
    ("", ANALYSIS, ""),
    (
        "round: commit the solution",
        (
            "submit_design",
            {
                "summary": "Green",
                "items": [
                    {"ref": "paint", "text": "Paint", "work": ["WORK-1"], "paths": ["zz/note.md"]}
                ],
                "verifications": [
                    {
                        "text": "Look",
                        "targets": ["ACC-1"],
                        "responsibility": "both",
                        "check": {"kind": "command", "command": CHECK_COMMAND},
                    }
                ],
            },
        ),
        f"{WRITE_COMMAND}; {WRITE_COMMAND}",
    ),
    ("", ("read_file", {"path": "zz/note.md"}), ""),
    ("", call_propose_changes(op="edit", path="zz/note.md", old="amber", new="green"), ""),
    ("", ("run_command", {"command": "true"}), ""),
    (
        "round: verify, hand over, verify again",
        ("submit_implementation", {"items": [{"id": "ITEM-1", "status": "implemented"}]}),
        f"{TRACKED_COMMAND}; {WRITE_COMMAND}; {TRACKED_COMMAND}",
    ),
    (
        "round: assess and commit",
        ("submit_assessment", {"targets": [{"id": "ACC-1", "verdict": "verified"}]}),
        f"{STATUS_COMMAND}; {WRITE_COMMAND}; {WRITE_COMMAND}",
    ),
]

# Surety prepares a command while its call is still streaming, so this step delays the stream.
DELAYED_STEPS: list[Step] = [
    ("first command, written over 2 s", ("run_command", {"command": "touch zz/a"}), TRACKED_COMMAND)
]
BASELINES = {
    name: baseline for name, _, baseline in TASK_STEPS + DELAYED_STEPS + ROUND_STEPS if name
} | {
    "undo": f"{WRITE_COMMAND}; {SCAN_COMMAND} 'is amber'",
    "redo": f"{WRITE_COMMAND}; {SCAN_COMMAND} 'is amber'",
    "export": "git log -p -1 -- zz",
    "check": f"{SCAN_COMMAND} -g '*.md' -g '*.json' -g '*.toml' -g '*.y*ml' .",
    "resume": f"{SCAN_COMMAND} 'is amber'",
    "@ completion": "rg --files --hidden -g '!.git'",
    "verify": f"{SCAN_COMMAND} . .surety; bash -c '{CHECK_COMMAND}'",
    "rebuild": f"{SCAN_COMMAND} . .surety",
}


class MockModelServer(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), RequestHandler)
        self.set_steps([])
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def set_steps(self, steps: list[Step], delay_seconds: float = 0) -> None:
        self.steps = iter(steps)
        self.delay_seconds = delay_seconds
        self.finished = threading.Event()
        self.step: Step | None = None
        self.reply_time = 0.0
        self.latencies: list[tuple[str, float]] = []
        # The arrival time and the byte count of each request.
        self.requests: list[tuple[float, int]] = []

    def end_step(self, now: float) -> None:
        if self.step:
            self.latencies.append((self.step[0], now - self.reply_time))
        self.step = next(self.steps, None)


class RequestHandler(BaseHTTPRequestHandler):
    server: MockModelServer
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        arrival_time = time.perf_counter()
        model = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        model.requests.append((arrival_time, len(body)))
        last_message = json.loads(body)["messages"][-1]
        assert not last_message["content"].startswith(("Refused", "Returned")), last_message
        model.end_step(arrival_time)
        delta: dict[str, Any] = {"content": "The end."}
        if model.step:
            tool, arguments = model.step[1]
            calls = [
                {
                    "index": index,
                    "id": f"c{len(model.latencies)}_{index}",
                    "function": {"name": tool, "arguments": json.dumps(values)},
                }
                for index, values in enumerate(
                    arguments if isinstance(arguments, list) else [arguments]
                )
            ]
            delta = {"tool_calls": calls}
        start, end = (
            f"data: {json.dumps({'choices': [choice]})}\n\n"
            for choice in [{"delta": delta}, {"delta": {}, "finish_reason": "stop"}]
        )
        self.wfile.write(
            f"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n{start}".encode()
        )
        time.sleep(model.delay_seconds if model.step else 0)
        model.reply_time = time.perf_counter()
        self.wfile.write(f"{end}data: [DONE]\n\n".encode())
        if not model.step:
            model.finished.set()

    def log_message(self, *_: Any) -> None:
        pass


def measure_seconds(action: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    action()
    return time.perf_counter() - start_time


class BenchmarkFixture:
    def __init__(self, binary: str, temp_directory: Path) -> None:
        self.binary = binary
        self.workspace = temp_directory / "workspace"
        self.home = temp_directory / "home"
        self.model = MockModelServer()
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "SURETY_MODEL": "m",
            "OPENAI_BASE_URL": f"http://127.0.0.1:{self.model.server_port}/v1",
        }

    def populate_workspace(self, files: list[Path], tree: Path) -> None:
        for name, source in [(file.relative_to(tree), file) for file in files]:
            (self.workspace / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, self.workspace / name)
        (self.workspace / "zz").mkdir()
        for note, text in NOTES.items():
            (self.workspace / note).write_text(text)
        self.run_shell(
            "git init -q && git add -A && git -c gc.auto=0 -c user.name=b -c user.email=b@example.invalid commit -qm all"
        )

    def reset_workspace(self) -> None:
        shutil.rmtree(self.home, ignore_errors=True)
        self.home.mkdir()
        self.run_shell("git checkout -q zz && git clean -fdq && sync && sleep 1.1 && git status")

    def run_program(self, *arguments: str) -> str:
        result = subprocess.run(
            arguments,
            cwd=self.workspace,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
        return result.stdout.decode(errors="replace")

    def run_shell(self, line: str) -> str:
        return self.run_program("sh", "-c", line)

    def measure_features(self) -> dict[str, DurationsByColumn]:
        results: dict[str, DurationsByColumn] = defaultdict(lambda: defaultdict(list))
        for _ in range(RUN_COUNT):
            for driver in (TuiDriver(self), AcpDriver(self), CommandLineDriver(self)):
                for steps, delay_seconds, run_scenario in [
                    (TASK_STEPS, 0, driver.measure_task),
                    (DELAYED_STEPS, 2, driver.run_prompt),
                    (ROUND_STEPS, 0, driver.measure_round),
                ]:
                    self.reset_workspace()
                    self.model.set_steps(steps, delay_seconds)
                    measurements = list(run_scenario())
                    assert len(self.model.latencies) == len(steps), self.model.latencies
                    for name, duration in self.model.latencies + measurements:
                        results[name][type(driver).__name__].append(duration)
            self.run_shell(f"sync; sleep 1.1; {STATUS_COMMAND}")
            for name, baseline in BASELINES.items():
                results[name]["Baseline"].append(measure_seconds(partial(self.run_shell, baseline)))
        return results


class CommandLineDriver:
    def __init__(self, fixture: BenchmarkFixture) -> None:
        self.fixture = fixture

    def time_surety(self, *arguments: str) -> float:
        return measure_seconds(lambda: self.fixture.run_program(self.fixture.binary, *arguments))

    def run_prompt(self) -> Measurements:
        self.time_surety("run", "--yes", "Go")
        yield from ()

    def measure_task(self) -> Measurements:
        yield from self.run_prompt()
        yield "undo", self.time_surety("undo", "B4")
        yield "redo", self.time_surety("redo", "B4")
        yield "export", self.time_surety("log", "last")
        yield "check", self.time_surety("check")

    def measure_round(self) -> Measurements:
        self.time_surety("run", "--yes", "--round", "--confirm", "any", "Go")
        self.fixture.model.end_step(time.perf_counter())
        yield "verify", self.time_surety("verify", "--yes")
        yield "rebuild", self.time_surety("rebuild")


class AcpDriver:
    def __init__(self, fixture: BenchmarkFixture) -> None:
        self.fixture = fixture
        self.session_params = {"cwd": str(fixture.workspace), "mcpServers": []}

    @contextmanager
    def open_session(self) -> Iterator[None]:
        with subprocess.Popen(
            [self.fixture.binary, "acp", "--mode", "auto"],
            env=self.fixture.env,
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as self.agent:
            self.send_request("initialize", protocolVersion=1)
            self.session = self.send_request("session/new", **self.session_params)["sessionId"]
            yield

    def send_message(self, **message: Any) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.agent.stdin, flush=True)

    def send_request(self, method: str, **params: Any) -> Any:
        self.send_message(id=1, method=method, params=params)
        for message in map(json.loads, self.agent.stdout or []):
            if "method" not in message:
                return message["result"]
            if message["method"] == "session/request_permission":
                self.send_message(
                    id=message["id"],
                    result={"outcome": {"outcome": "selected", "optionId": "approve"}},
                )

    def time_prompt(self, text: str) -> float:
        return measure_seconds(
            lambda: self.send_request(
                "session/prompt", sessionId=self.session, prompt=[{"type": "text", "text": text}]
            )
        )

    def run_prompt(self) -> Measurements:
        with self.open_session():
            self.time_prompt("Go")
        yield from ()

    def measure_task(self) -> Measurements:
        with self.open_session():
            self.time_prompt("Go")
            for name in ["undo", "redo"]:
                time.sleep(1)
                yield name, self.time_prompt(f"/{name} B4")
            time.sleep(1)
            yield (
                "resume",
                measure_seconds(
                    lambda: self.send_request(
                        "session/load", sessionId=self.session, **self.session_params
                    )
                ),
            )

    def measure_round(self) -> Measurements:
        with self.open_session():
            self.time_prompt("/round Go")
            self.fixture.model.end_step(time.perf_counter())
        yield from ()


class TuiDriver:
    def __init__(self, fixture: BenchmarkFixture) -> None:
        self.fixture = fixture

    def run_tmux(self, *arguments: str) -> str:
        return self.fixture.run_program("tmux", "-S", str(self.fixture.home / "tmux"), *arguments)

    def time_until_match(self, keys: list[str], pattern: str) -> float:
        start_time = time.perf_counter()
        screen = self.run_tmux(*keys, ";", "capture-pane", "-p")
        while not re.search(pattern, screen):
            assert time.perf_counter() < start_time + 30, (
                f"timed out waiting for {pattern!r} in\n{screen}"
            )
            screen = self.run_tmux("capture-pane", "-p")
        return time.perf_counter() - start_time

    @contextmanager
    def open_session(self, message: str) -> Iterator[None]:
        self.time_until_match(
            ["new", "-d", "-x", "120", "-y", "60", f"{self.fixture.binary} --mode auto; cat"], "›"
        )
        self.run_tmux("send", message, "Enter")
        yield
        self.run_tmux("kill-server")
        time.sleep(0.5)

    def run_prompt(self) -> Measurements:
        with self.open_session("Go"):
            self.fixture.model.finished.wait(120)
        yield from ()

    def measure_task(self) -> Measurements:
        with self.open_session("Go"):
            self.fixture.model.finished.wait(120)
            for name, keys, pattern in [
                ("undo", ["/undo B4", "Enter"], "undone"),
                ("redo", ["/redo B4", "Enter"], r"B4  1 file +applied"),
                ("export", ["/export", "Enter"], "Saved as"),
                ("@ completion", ["@zzuntouc"], "zz/untouched.txt"),
            ]:
                time.sleep(1)
                yield name, self.time_until_match(["send", *keys], pattern)
            self.run_tmux("kill-session", ";", "new", "-d", "-x", "120", "-y", "60", "cat")
            # The conversation stays locked until the first process has exited.
            while self.fixture.run_program("pgrep", "-fx", f"{self.fixture.binary} --mode auto"):
                time.sleep(0.1)
            yield (
                "resume",
                self.time_until_match(
                    ["new-window", f"{self.fixture.binary} resume last"], "The end."
                ),
            )

    def measure_round(self) -> Measurements:
        """Times a commit from its confirmation key, and the last step until the status renders."""
        model = self.fixture.model
        with self.open_session("/round Go"):
            for stage in ["Specification", "Solution"]:
                self.time_until_match(["send", ""], f"Confirm {stage}")
                self.time_until_match(["send", "Enter"], "y confirm")
                time.sleep(0.5)
                model.reply_time = time.perf_counter()
                self.run_tmux("send", "y")
                time.sleep(0.5 if stage == "Specification" else 0)
            while model.step != ROUND_STEPS[-1]:
                time.sleep(0.01)
            self.time_until_match(["send", ""], "done and verified")
            model.end_step(time.perf_counter())
        yield from ()


def list_files(tree: str) -> list[Path]:
    return sorted(
        path for path in Path(tree).rglob("*") if path.is_file() and ".git" not in path.parts
    )


def main(binary: str, tree: str, *file_counts: str) -> None:
    files = list_files(tree)
    columns = ["CommandLineDriver", "AcpDriver", "TuiDriver", "Baseline"]
    for file_count in map(int, file_counts or ["200", "2000", "20000"]):
        with tempfile.TemporaryDirectory() as temp_directory:
            fixture = BenchmarkFixture(os.path.abspath(binary), Path(temp_directory))
            fixture.populate_workspace(files[:file_count], Path(tree))
            megabytes = sum(file.stat().st_size for file in files[:file_count]) / 1e6
            print(
                f"\n{len(files[:file_count])} files, {megabytes:.0f} MB. Median ms of {RUN_COUNT}.\n"
            )
            print("| Feature | Command line | Editor | TUI | Baseline |\n|---|---|---|---|---|")
            results = fixture.measure_features()
            for name, durations in ((name, results[name]) for name in BASELINES):
                cells = [
                    f"{statistics.median(durations[column]) * 1000:.1f}"
                    if column in durations
                    else ""
                    for column in columns
                ]
                print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
