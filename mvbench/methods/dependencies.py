"""Whether what a fit loaded is still the same.

| Kind      | Name               | State                                              |
| file      | a path             | a digest of its content; empty if it was not there |
| listing   | a pattern of paths | a digest of the names that match                   |
| module    | an import name     | a digest of the file that the import would load    |
| library   | a distribution     | its version                                        |
"""
# ruff: noqa: PTH100, PTH110, PTH113, PTH117, PTH118, PTH119, PTH123, PTH207  (any text may be a path)

import glob
import hashlib
import os
import sys
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path

from mvbench.data.digests import digest
from mvbench.methods.libraries import library_version
from mvbench.records import Dependencies


def state_of(kind: str, name: str, root: str) -> str:
    if kind == "library":
        return library_version(name)
    if kind == "listing":
        names = (os.path.basename(path) for path in glob.glob(name, recursive=True))
        return digest(sorted(set(names) - {"__pycache__"}))
    if kind == "module":
        spec = PathFinder.find_spec(name, [root, *sys.path])
        return _file_state(spec.origin) if spec and spec.origin else ""
    return _file_state(name)


def _file_state(path: str) -> str:
    if not os.path.isfile(path):
        return "no regular file" if os.path.lexists(path) else ""
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError:
        return "unreadable"


class DependencyCheck:
    """It reads each file once, so make a new one to see later edits."""

    def __init__(self) -> None:
        PathFinder.invalidate_caches()
        self._state_of = cache(state_of)
        self._changes: dict[tuple[str, str], list[str]] = {}

    def changes(self, then: Dependencies | None, root: str) -> list[str]:
        """What differs now that the method's code is in `root`, each as "kind:name"."""
        if then is None:
            return []
        known = then.model_dump_json(), root
        if known not in self._changes:
            self._changes[known] = [key for key in then.states if self._differs(key, then, root)]
        return self._changes[known]

    def _differs(self, key: str, then: Dependencies, root: str) -> bool:
        kind, _, name = key.partition(":")
        places = _places(name, then, root) if kind in ("file", "listing") else [name]
        searched = root if kind == "module" else ""
        return any(self._state_of(kind, place, searched) != then.states[key] for place in places)


def _places(path: str, then: Dependencies, root: str) -> list[str]:
    """Where a fit would look now. In a copied project that can be either of two files."""
    if not os.path.isabs(path) or (root, str(Path.cwd())) == (then.root, then.cwd):
        return [path]
    beside_code, beside_cwd = _moved(path, then.root, root), _moved(path, then.cwd, Path.cwd())
    if not then.names_its_folder:
        if Path(path).is_relative_to(then.root):
            return [beside_code]
        if Path(path).is_relative_to(then.cwd) and os.path.exists(beside_cwd):
            return [beside_cwd]
    places = list(dict.fromkeys([path, beside_code]))
    return [place for place in places if os.path.exists(place)] or places


def _moved(path: str, then: str, now: str | Path) -> str:
    try:
        return os.path.abspath(os.path.join(now, os.path.relpath(path, then)))
    except ValueError:  # on another drive
        return path
