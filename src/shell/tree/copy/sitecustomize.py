"""Imports from a copy of the project what would be imported from the original."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec, spec_from_file_location

ROOT = os.environ.get("SURETY_TREE_ROOT", "")
PREFIX = os.environ.get("SURETY_TREE_PREFIX", "")


def redirect_path(path):
    """Returns the path of the copy of `path`, or `path` itself if it is not in the original."""
    if not os.path.isabs(path) or path.startswith(PREFIX):
        return path
    real_path = os.path.realpath(path)
    return PREFIX + real_path if (real_path + os.sep).startswith(ROOT + os.sep) else path


class RedirectingFinder:
    """Redirects the results of the other finders, such as that of an editable install."""

    @classmethod
    def find_spec(cls, name, path=None, target=None):
        later_finders = (
            sys.meta_path[sys.meta_path.index(cls) + 1 :] if cls in sys.meta_path else []
        )
        finders = (finder for finder in later_finders if hasattr(finder, "find_spec"))
        spec = next(
            filter(None, (finder.find_spec(name, path, target) for finder in finders)), None
        )
        if spec is None or not spec.has_location:
            return spec
        origin = redirect_path(spec.origin)
        if origin == spec.origin:
            return spec
        if not os.path.exists(origin):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return spec_from_file_location(name, origin)


def run_shadowed_module():
    """Runs the `sitecustomize` module that this one shadows, if there is one."""
    own_directory = os.path.dirname(__file__)
    spec = PathFinder.find_spec(__name__, [entry for entry in sys.path if entry != own_directory])
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(module_from_spec(spec))


if ROOT:
    sys.path[:] = map(redirect_path, sys.path)
    sys.meta_path.insert(0, RedirectingFinder)
run_shadowed_module()
