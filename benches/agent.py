#!/usr/bin/env python3
"""Measures the cost of the first request and of concurrent searches, through BINARY's ACP server.

usage: agent.py BINARY TREE [FILE_COUNT]

The workspace is a git repository of the first FILE_COUNT files of TREE, by default 20,000.
"""

import os
import re
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from features import RUN_COUNT, AcpDriver, BenchmarkFixture, Measurements, Step, list_files

PATTERNS = ["Iterator", "Deserialize", "HashMap", "unsafe", "TODO", "license", "Mutex", "quince"]
SERIAL_STEPS: list[Step] = [("", ("search", {"pattern": pattern}), "") for pattern in PATTERNS]
CONCURRENT_STEP: Step = ("", ("search", [{"pattern": pattern} for pattern in PATTERNS]), "")
# The time that a user takes to write the first message.
TYPING_SECONDS = 1


def measure_environment(fixture: BenchmarkFixture) -> Measurements:
    """Reads the duration from the log, which is off for the other measurements."""
    log_path = fixture.home / "log"
    fixture.env["SURETY_LOG"] = str(log_path)
    fixture.model.set_steps([])
    driver = AcpDriver(fixture)
    with driver.open_session():
        time.sleep(TYPING_SECONDS)
        driver.time_prompt("Go")
    del fixture.env["SURETY_LOG"]
    (microseconds,) = re.findall(r"environment described microseconds=(\S+)", log_path.read_text())
    yield "Gathering the environment, ms", float(microseconds) / 1000


def measure_requests(fixture: BenchmarkFixture) -> Measurements:
    model = fixture.model
    driver = AcpDriver(fixture)
    with driver.open_session():
        time.sleep(TYPING_SECONDS)
        model.set_steps([])
        start_time = time.perf_counter()
        driver.time_prompt("Go")
        arrival_time, byte_count = model.requests[0]
        yield "From the first prompt to its request, ms", (arrival_time - start_time) * 1000
        yield "First request, bytes", byte_count
        time.sleep(TYPING_SECONDS)
        for name, steps in [("eight replies", SERIAL_STEPS), ("one reply", [CONCURRENT_STEP])]:
            model.set_steps(steps)
            driver.time_prompt("Search")
            seconds = sum(latency for _, latency in model.latencies)
            yield f"Eight searches in {name}, ms", seconds * 1000


def main(binary: str, tree: str, file_count: str = "20000") -> None:
    results: dict[str, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as temp_directory:
        fixture = BenchmarkFixture(os.path.abspath(binary), Path(temp_directory))
        fixture.populate_workspace(list_files(tree)[: int(file_count)], Path(tree))
        for _ in range(RUN_COUNT):
            fixture.reset_workspace()
            for name, value in [*measure_environment(fixture), *measure_requests(fixture)]:
                results[name].append(value)
    print(f"| | Median of {RUN_COUNT} |\n|---|--:|")
    for name, values in results.items():
        print(f"| {name} | {statistics.median(values):.1f} |")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
