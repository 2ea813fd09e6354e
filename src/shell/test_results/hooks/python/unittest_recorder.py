"""Records the results of unittest, and applies a selection of tests."""

import collections
import functools
import os
import sys

from .run_log import RunLog, load_selection

STATUS_BY_METHOD = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}


def attach(runner_module):
    run = runner_module.TextTestRunner.run

    @functools.wraps(run)
    def run_with_recorder(runner, suite):
        log = RunLog("unittest")
        try:
            log.start()
            if log.is_nested:
                return run(runner, suite)
            selection = load_selection()
            if selection:
                runner.failfast = False
                apply_selection(suite, selection)
            recorder = Recorder(log, suite)
            make_result = runner._makeResult
            runner._makeResult = lambda: recorder.observe_result(make_result())
            try:
                result = run(runner, suite)
            finally:
                del runner._makeResult
            recorder.end_run(result)
            return result
        finally:
            log.close()

    runner_module.TextTestRunner.run = run_with_recorder


def apply_selection(suite, selection):
    def is_selected(test):
        if hasattr(test, "_tests"):
            apply_selection(test, selection)
            return True
        identity = identify_test(test)
        return selection.includes(identity.file, identity.name or None)

    if hasattr(suite, "_tests"):
        suite._tests = list(filter(is_selected, suite._tests))


def list_tests(suite):
    if hasattr(suite, "_tests"):
        return [test for child in suite._tests for test in list_tests(child)]
    return [suite] if hasattr(suite, "id") else []


Identity = collections.namedtuple("Identity", ["file", "title", "name"])


def find_module_file(module_name):
    """Returns the path of a module, which may have failed to import."""
    file = getattr(sys.modules.get(module_name), "__file__", None)
    if file:
        return os.path.abspath(file)
    stem = module_name.replace(".", "/")
    suffixes = (".py", "/__init__.py")
    candidates = [
        os.path.join(directory, stem + suffix) for directory in sys.path for suffix in suffixes
    ]
    return os.path.abspath(next(filter(os.path.isfile, candidates), stem + ".py"))


def identify_test(test):
    test_class = type(test)
    method = getattr(test, "_testMethodName", "")
    if test_class.__module__ == "unittest.loader":
        # A placeholder for a module that raised an exception on import.
        return Identity(find_module_file(method), "", "")
    prefix = f"{test_class.__module__}.{test_class.__qualname__}."
    if test.id().startswith(prefix):
        title = test_class.__qualname__ + "::" + test.id()[len(prefix) :]
        return Identity(find_module_file(test_class.__module__), title, method)
    # A doctest or a function, whose ID is its qualified name.
    module_name = test.id()
    while "." in module_name and module_name not in sys.modules:
        module_name = module_name.rpartition(".")[0]
    return Identity(find_module_file(module_name), test.id(), test.id().rpartition(".")[2])


class Recorder:
    def __init__(self, log, suite):
        self.log = log
        # A suite releases each test after running it, so only identities are retained here.
        self.identities_by_scope = collections.defaultdict(list)
        self.remaining_count = 0
        for test in list_tests(suite):
            self.remaining_count += 1
            identity = identify_test(test)
            module_name = type(test).__module__
            for scope in (module_name, module_name + "." + type(test).__qualname__):
                self.identities_by_scope[scope].append(identity)
        self.identity = None
        self.status = None

    def observe_result(self, result):
        def observe(method, observer):
            original = getattr(result, method, None)

            def call_both(*args, **kwargs):
                observer(*args, **kwargs)
                return original(*args, **kwargs)

            if original:
                setattr(result, method, call_both)

        for method, status in STATUS_BY_METHOD.items():
            observe(method, functools.partial(self.add_status, status))
        observe("addSubTest", self.add_subtest)
        observe("startTest", self.start_test)
        observe("stopTest", self.stop_test)
        return result

    def start_test(self, test):
        self.identity = identify_test(test)

    def add_status(self, status, test, *_args, **_kwargs):
        if type(test).__name__ == "_ErrorHolder":
            self.add_fixture_status(status, test.id())
        elif self.status in (None, "skipped") or status == "failed":
            self.status = status

    def add_fixture_status(self, status, description):
        """Handles a class or module fixture, whose `description` is like `setUpClass (module.Class)`."""
        fixture, _, scope = description.rstrip(")").partition(" (")
        identities = self.identities_by_scope.get(scope, [])
        if fixture.startswith("setUp") and identities:
            # None of the tests in the scope will run.
            for identity in self.identities_by_scope.pop(scope):
                self.remaining_count -= 1
                self.log.add_case(*identity, status)
        elif scope in sys.modules:
            self.log.add_case(find_module_file(scope), fixture, "", status)
        else:
            module_name, _, class_name = scope.rpartition(".")
            self.log.add_case(
                find_module_file(module_name), class_name + "::" + fixture, "", status
            )

    def add_subtest(self, test, subtest, err):
        if err is not None:
            self.status = "failed"
            file, title, name = self.identity or identify_test(test)
            self.log.add_case(file, title + " " + subtest._subDescription(), name, "failed")

    def stop_test(self, test):
        identity = self.identity or identify_test(test)
        is_load_error = self.status == "failed" and not identity.title
        self.log.add_case(*identity, "load_error" if is_load_error else self.status or "skipped")
        self.remaining_count -= 1
        self.identity = None
        self.status = None

    def end_run(self, result):
        # The count is negative for a suite that does not expose its tests, as Django's parallel one.
        if result.shouldStop and self.remaining_count != 0:
            self.log.end("stopped")
        else:
            self.log.end("incomplete" if self.remaining_count > 0 else "complete")
