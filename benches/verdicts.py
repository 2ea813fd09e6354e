#!/usr/bin/env python3
"""Times a whole task of BINARY against one bare run of the project's tests.

usage: verdicts.py BINARY

Each project has a suite of about 10 s. The mock model proposes one batch and verifies it, and runs
no test itself. The bare run follows the same edit. Requires git, cargo and python3.
"""

import os
import statistics
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from features import RUN_COUNT, BenchmarkFixture, Step, measure_seconds

TEST_COUNT = 100
# The path of a file, a text in it, and the text that replaces it.
Edit = tuple[str, str, str]


@dataclass
class Project:
    test_command: str
    files: dict[str, str]
    edits_by_change_type: dict[str, list[Edit]]


PYTHON_PROJECT = Project(
    "python3 -m unittest",
    {
        "depth.py": "def to_fathoms(feet):\n    return feet // 6\n",
        "test_depth.py": "import time, unittest, depth\n\nclass Depth(unittest.TestCase):\n"
        + "".join(
            f"    def test_{index}(self):\n        time.sleep(0.1)\n"
            f"        self.assertEqual(depth.to_fathoms({6 * index}), {index})\n"
            for index in range(TEST_COUNT)
        ),
    },
    {
        "refactor": [("depth.py", "feet // 6", "feet // 2 // 3")],
        "fix": [
            ("depth.py", "feet // 6", "abs(feet) // 6"),
            (
                "test_depth.py",
                "    def test_0(",
                "    def test_sign(self):\n        self.assertEqual(depth.to_fathoms(-6), 1)\n"
                "    def test_0(",
            ),
        ],
    },
)
CARGO_PROJECT = Project(
    "cargo test --offline",
    {
        "Cargo.toml": '[package]\nname = "depth"\nedition = "2024"\n',
        "src/lib.rs": "pub fn to_fathoms(feet: i32) -> i32 { feet / 6 }\n#[cfg(test)]\nmod tests {\n"
        + "".join(
            f"#[test] fn test_{index}() {{ std::thread::sleep(std::time::Duration::from_millis(100));"
            f" assert_eq!(super::to_fathoms({6 * index}), {index}); }}\n"
            for index in range(TEST_COUNT)
        )
        + "}\n",
    },
    {
        "refactor": [("src/lib.rs", "feet / 6", "feet / 2 / 3")],
        "fix": [
            ("src/lib.rs", "feet / 6", "feet.abs() / 6"),
            (
                "src/lib.rs",
                "#[test] fn test_0(",
                "#[test] fn test_sign() { assert_eq!(super::to_fathoms(-6), 1); }\n"
                "#[test] fn test_0(",
            ),
        ],
    },
)


def create_fixture(binary: str, project: Project, temp_directory: Path) -> BenchmarkFixture:
    fixture = BenchmarkFixture(binary, temp_directory)
    fixture.env["RUST_TEST_THREADS"] = "1"
    for variable, default in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")]:
        fixture.env[variable] = os.environ.get(variable, str(Path.home() / default))
    fixture.home.mkdir()
    for name, text in (project.files | {".gitignore": "target\n__pycache__\n"}).items():
        (fixture.workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (fixture.workspace / name).write_text(text)
    fixture.run_shell(f"git init -q; {project.test_command} no_such_test; git add -A")
    return fixture


def measure_bare_run(fixture: BenchmarkFixture, project: Project, change_type: str) -> float:
    for name, old, new in project.edits_by_change_type[change_type]:
        path = fixture.workspace / name
        path.write_text(path.read_text().replace(old, new))
    return measure_seconds(partial(fixture.run_shell, project.test_command))


def measure_task(fixture: BenchmarkFixture, project: Project, change_type: str) -> float:
    changes = [
        {"op": "edit", "path": path, "old": old, "new": new}
        for path, old, new in project.edits_by_change_type[change_type]
    ]
    steps: list[Step] = [
        ("", ("propose_changes", {"summary": "Change", "changes": changes}), ""),
        ("", ("verify_work", {"change_type": change_type}), ""),
    ]
    fixture.model.set_steps(steps)

    def run_task() -> None:
        output = fixture.run_program(fixture.binary, "run", "--yes", "--json", "Go")
        assert '"status":"verified"' in output, output

    return measure_seconds(run_task)


def main() -> None:
    binary = str(Path(sys.argv[1]).resolve())
    for project in (PYTHON_PROJECT, CARGO_PROJECT):
        for change_type in project.edits_by_change_type:
            medians = []
            for measure in (measure_bare_run, measure_task):
                durations = []
                for _ in range(RUN_COUNT):
                    with tempfile.TemporaryDirectory() as temp_directory:
                        fixture = create_fixture(binary, project, Path(temp_directory))
                        durations.append(measure(fixture, project, change_type))
                medians.append(statistics.median(durations))
            bare, task = medians
            print(
                f"{project.test_command}, {change_type}: "
                f"{task:.2f} s against {bare:.2f} s, {task / bare:.2f}x",
                flush=True,
            )


if __name__ == "__main__":
    main()
