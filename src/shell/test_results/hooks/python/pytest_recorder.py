"""Records the results of pytest, and applies a selection of tests."""

import os

from .run_log import RunLog, load_selection

INTERRUPTED = 2
INTERNAL_ERROR = 3
USAGE_ERROR = 4


def attach(config_module):
    get_config = config_module.get_config

    def get_config_with_recorder(*args, **kwargs):
        config = get_config(*args, **kwargs)
        config.pluginmanager.register(Installer())
        return config

    config_module.get_config = get_config_with_recorder


class Installer:
    def pytest_configure(self, config):
        # The controller of pytest-xdist receives the reports of its workers.
        if not hasattr(config, "workerinput"):
            log = RunLog("pytest")
            config.add_cleanup(log.close)
            config.pluginmanager.register(Recorder(log, str(config.rootdir)))
        selection = load_selection()
        # Before pytest 7, the hooks of `Selector` have other parameters.
        if selection and hasattr(config, "stash"):
            config.option.maxfail = 0
            config.option.continue_on_collection_errors = True
            config.pluginmanager.register(Selector(selection))


def get_function_name(title):
    return title.partition("[")[0].rpartition("::")[2]


class Selector:
    def __init__(self, selection):
        self.selection = selection

    def pytest_ignore_collect(self, collection_path):
        is_module = collection_path.is_file() and collection_path.name != "__init__.py"
        return True if is_module and not self.selection.includes(collection_path) else None

    def pytest_collection_modifyitems(self, items):
        def is_selected(item):
            return self.selection.includes(
                item.path, get_function_name(item.nodeid.partition("::")[2])
            )

        items[:] = filter(is_selected, items)


class Recorder:
    def __init__(self, log, root_directory):
        self.log = log
        self.root_directory = root_directory
        self.current_file = None
        # Maps the node ID of each running test to its status so far.
        self.statuses = {}
        self.failed_subtests = {}
        self.finished_count = 0
        self.has_load_error = False

    def add_case(self, node_id, status, subtest=None):
        path, _, title = node_id.partition("::")
        file = self.current_file or os.path.join(self.root_directory, path)
        self.log.add_case(
            file, title + " " + subtest if subtest else title, get_function_name(title), status
        )

    def pytest_sessionstart(self):
        self.log.start()

    def pytest_collectreport(self, report):
        if not report.passed:
            self.has_load_error |= report.failed
            self.add_case(report.nodeid, "load_error" if report.failed else "skipped")

    def pytest_runtest_protocol(self, item):
        # The node ID of a test outside the root directory does not determine its file.
        self.current_file = getattr(item, "path", None)

    def pytest_runtest_logreport(self, report):
        describe_subtest = getattr(report, "_sub_test_description", None)
        describe_subtest = describe_subtest or getattr(report, "sub_test_description", None)
        if report.failed:
            self.statuses[report.nodeid] = "failed"
            if describe_subtest:
                self.failed_subtests.setdefault(report.nodeid, []).append(describe_subtest())
        elif report.outcome == "rerun":
            self.statuses.pop(report.nodeid, None)
            self.failed_subtests.pop(report.nodeid, None)
        elif not describe_subtest and (report.skipped or report.when == "call"):
            self.statuses.setdefault(report.nodeid, "skipped" if report.skipped else "passed")

    def pytest_runtest_logfinish(self, nodeid):
        for subtest in self.failed_subtests.pop(nodeid, []):
            self.add_case(nodeid, "failed", subtest)
        if nodeid in self.statuses:
            self.finished_count += 1
            self.add_case(nodeid, self.statuses.pop(nodeid))

    def pytest_sessionfinish(self, session, exitstatus):
        # A test that crashed its pytest-xdist worker has no `logfinish` call.
        for node_id in list(self.statuses):
            self.pytest_runtest_logfinish(node_id)
        has_unfinished_tests = (
            self.finished_count < session.testscollected and not session.config.option.collectonly
        )
        if session.shouldfail and (has_unfinished_tests or not self.finished_count):
            self.log.end("stopped")
        elif has_unfinished_tests or exitstatus in (INTERNAL_ERROR, USAGE_ERROR):
            self.log.end("incomplete")
        else:
            self.log.end(
                "incomplete"
                if exitstatus == INTERRUPTED and not self.has_load_error
                else "complete"
            )
