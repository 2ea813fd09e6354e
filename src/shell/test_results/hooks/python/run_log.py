"""Writes the results of one test run as JSON lines, which `report_directory.rs` reads."""

import os

# Bound at import, because tests replace the attributes of `os`.
from os import close, getpid, write

REPORT_DIRECTORY = os.environ["SURETY_TEST_REPORTS"]
OUTER_RUN_VARIABLE = "SURETY_TEST_OUTER_RUN"
SELECTION_VARIABLE = "SURETY_TEST_SELECTION"


class Selection:
    """The tests to run: maps the end of a file's path to test names, or to None for all tests."""

    def __init__(self, text):
        import json

        self.names_by_file = json.loads(text)

    def includes(self, path, name=None):
        """Whether the test `name` in `path` is selected. Without `name`, whether any test is."""
        return any(
            str(path).endswith("/" + file) and (name is None or names is None or name in names)
            for file, names in self.names_by_file.items()
        )


def load_selection():
    text = os.environ.get(SELECTION_VARIABLE)
    return Selection(text) if text else None


class RunLog:
    """The log of one run. A run that a test starts is nested, and records only that it exists."""

    active_count = 0

    def __init__(self, runner):
        import json

        self.encode = json.JSONEncoder().encode
        self.pid = getpid()
        self.is_nested = RunLog.active_count > 0 or OUTER_RUN_VARIABLE in os.environ
        self.saved_variables = {
            name: os.environ.get(name) for name in (OUTER_RUN_VARIABLE, SELECTION_VARIABLE)
        }
        RunLog.active_count += 1
        if self.is_nested:
            os.environ.pop(SELECTION_VARIABLE, None)
        else:
            os.environ[OUTER_RUN_VARIABLE] = str(self.pid)
        self.runner = runner
        self.descriptor = None

    def start(self):
        try:
            path = os.path.join(REPORT_DIRECTORY, os.urandom(8).hex() + ".jsonl")
            self.descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        except OSError:
            return
        self.write_record({"nested" if self.is_nested else "start": self.runner})

    def add_case(self, file, title, name, status):
        if not self.is_nested:
            case = {"origin": {"file": str(file)}, "title": title, "name": name, "status": status}
            self.write_record({"case": case})

    def end(self, completion):
        if not self.is_nested:
            self.write_record({"end": completion})

    def close(self):
        RunLog.active_count -= 1
        for name, value in self.saved_variables.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        try:
            if self.descriptor is not None:
                close(self.descriptor)
        except OSError:
            pass

    def write_record(self, record):
        # A process that a test forked inherits the descriptor.
        if self.descriptor is None or getpid() != self.pid:
            return
        try:
            write(self.descriptor, (self.encode(record) + "\n").encode())
        except OSError:
            # Without its `end` record, the run is reported as incomplete.
            self.descriptor = None
