"""Attaches Surety's result recorders to pytest and unittest when a program imports them.

Every Python process of a command loads this file, so it is short and also valid in Python 2.
"""

import os
import sys

DIRECTORY = os.path.dirname(__file__)
PACKAGE = "_surety_test_results"
# Maps a runner's module to the module in DIRECTORY that patches it.
RECORDERS = {"_pytest.config": "pytest_recorder", "unittest.runner": "unittest_recorder"}


class RecorderFinder:
    """A meta path finder that attaches a recorder after its runner's module has been executed."""

    is_surety_finder = True

    def find_spec(self, name, path=None, target=None):
        if name not in RECORDERS:
            return None
        spec = sys.modules["_frozen_importlib_external"].PathFinder.find_spec(name, path)
        if spec is not None:
            exec_module = spec.loader.exec_module

            def exec_and_attach(module):
                exec_module(module)
                if module.__name__ == name:
                    attach_recorder(module)

            spec.loader.exec_module = exec_and_attach
        return spec


def attach_recorder(module):
    try:
        package = sys.modules.setdefault(PACKAGE, type(sys)(PACKAGE))
        package.__path__ = [DIRECTORY]
        __import__(PACKAGE + "." + RECORDERS[module.__name__], fromlist=["attach"]).attach(module)
    except Exception:  # noqa: BLE001, S110
        # The runner must still work. Surety then reads its console output.
        pass


def import_shadowed_sitecustomize():
    this_module = sys.modules.pop("sitecustomize")
    try:
        import sitecustomize  # noqa: F401
    except ImportError as error:
        if "sitecustomize" not in str(error):
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this_module)


sys.path[:] = [entry for entry in sys.path if entry != DIRECTORY]
is_installed = any(hasattr(finder, "is_surety_finder") for finder in sys.meta_path)
if sys.version_info >= (3, 7) and "SURETY_TEST_REPORTS" in os.environ and not is_installed:
    sys.meta_path.insert(0, RecorderFinder())
import_shadowed_sitecustomize()
