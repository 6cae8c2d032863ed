"""What a fit depends on, and whether that is still the same.

A version stands for an installed library. Any other code or file may be edited, and so counts by
its content. Each dependency is a "kind:name" with a state:

| Kind      | Name               | State                                              |
| file      | a path             | a digest of its content; empty if it was not there |
| listing   | a pattern of paths | a digest of the names that match                   |
| code      | a folder           | a digest of the source files in and below it       |
| module    | an import name     | a digest of the file that the import would load    |
| library   | a distribution     | its version                                        |
| package   | a library's folder | when another Python's library was installed        |
| variable  | of the environment | a digest of its value, which may be a secret       |
| variables | a prefix           | a digest of the variables that start with it       |
"""
# ruff: noqa: PTH100, PTH110, PTH113, PTH117, PTH118, PTH119, PTH123, PTH207  (any text may be a path)

import glob
import hashlib
import os
import re
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Hashable, Iterable
from contextlib import suppress
from functools import cache, lru_cache
from importlib import metadata
from importlib.machinery import PathFinder
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from mvbench.data.digests import digest
from mvbench.data.files import LEDGER
from mvbench.records import Dependencies

_SITE_FOLDERS = ("site-packages", "dist-packages")
# Libraries even where they were built in place: they cannot be imported twice.
_NUMERICAL = ("numpy", "scipy", "sklearn", "pandas", "torch", "faiss")
# In a RECORD, the import name under which a Python file lies.
_TOP_LEVEL = re.compile(r"^(\w+)(?:/[^,\n]*)?\.py,", re.MULTILINE)
PATH_KINDS = ("file", "listing", "code")
_SOURCE = re.compile(
    r"\.(py|pyx|r|m|p|jl|sh|bash|bat|ps1|pl|pm|rb|lua|[mc]?js|ts|awk|go|rs|java|class|jar"
    r"|c|cc|cpp|cu|h|hpp|f|f90|so|dll|dylib|oct|mex\w*)$",
    re.IGNORECASE,
)
_NO_SOURCES = ("__pycache__", "node_modules", "renv", *_SITE_FOLDERS)
_SYSTEM_FOLDERS = tuple(
    f"{folder}{os.sep}"
    for folder in (
        *("/proc", "/sys", "/dev", "/lib", "/usr/lib", "/usr/share"),
        *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib")),
        *(Path(base, part) for base in (sys.prefix, sys.base_prefix) for part in ("lib", "DLLs")),
    )
)


def is_installed(path: str, own_package: str) -> bool:
    """Whether a file is a library's or the system's. No method's own package counts as one."""
    if path.startswith(_SYSTEM_FOLDERS) and not any(name in path for name in _SITE_FOLDERS):
        return True
    package = _installed_package(path)
    if package is None or package.startswith("mvbench"):
        return False
    return package != own_package or package in _NUMERICAL


def library_version(name: str) -> str:
    """Of a distribution. One from a folder or a repository can change under the same version."""
    try:
        found = metadata.distribution(name)
    except (metadata.PackageNotFoundError, ValueError):
        return ""
    if found.read_text("direct_url.json") is None:
        return found.version
    return f"{found.version} {digest(_file_hashes(found))}"


def distributions_behind(packages: Iterable[str]) -> set[str]:
    """The distributions that provide these import names, and all that they require."""
    names = [
        p for p in packages if p not in sys.stdlib_module_names and not p.startswith("mvbench")
    ]
    providers = _providers() if names else {}
    waiting = {_name(each) for name in names for each in providers.get(name, ())}
    found: set[str] = set()
    while waiting := waiting - found - {"mvbench"}:
        found |= waiting
        waiting = {required for name in waiting for required in _requirements(name)}
    return found


def _file_hashes(distribution: metadata.Distribution) -> list[str]:
    """Without its scripts and metadata, which name the folder that it was installed from."""
    lines = (distribution.read_text("RECORD") or "").splitlines()
    return sorted(
        line
        for line in lines
        if "sha256=" in line and not line.startswith(("..", "_")) and ".dist-info/" not in line
    )


@cache
def _requirements(name: str) -> list[str]:
    required = []
    with suppress(metadata.PackageNotFoundError):
        for text in metadata.requires(name) or ():
            with suppress(InvalidRequirement):
                if "extra" not in text.partition(";")[2]:
                    required.append(Requirement(text).name)
    return required


def _installed_package(path: str) -> str | None:
    parts = Path(path).parts
    for depth, name in reversed(list(enumerate(parts[:-1]))):
        package = parts[depth + 1].partition(".")[0]
        if name in _SITE_FOLDERS:
            return package
        folder = str(Path(*parts[: depth + 1]))
        if folder in sys.path and (package in _NUMERICAL or _installed_into(folder, package)):
            return package
    return None


def _installed_into(folder: str, package: str) -> bool:
    """As by `pip install --target`."""
    return any(Path(folder).glob("*.dist-info/RECORD")) and package in _providers()


def _providers() -> dict[str, list[metadata.Distribution]]:
    """By import name. They are looked for again only after an installation."""
    folders = [Path(folder) for folder in sys.path]
    return _providers_among(frozenset(info for each in folders for info in each.glob("*-info")))


@lru_cache(maxsize=1)
def _providers_among(installed: frozenset[Path]) -> dict[str, list[metadata.Distribution]]:
    """`metadata.packages_distributions` makes a path of every file, in a third of a second."""
    _requirements.cache_clear()
    providers = defaultdict(list)
    for each in metadata.distributions():
        declared = (each.read_text("top_level.txt") or "").split()
        for name in set(declared or _TOP_LEVEL.findall(each.read_text("RECORD") or "")):
            providers[name].append(each)
    return dict(providers)


@cache
def _name(distribution: metadata.Distribution) -> str:
    return distribution.name  # which parses its whole description each time


def state_of(kind: str, name: str, root: str) -> str:
    if kind == "library":
        return library_version(name)
    if kind == "listing":
        found = glob.glob(name, recursive=True, include_hidden=True)
        names = {os.path.basename(path) for path in found if "__pycache__" not in path} - {LEDGER}
        return digest(sorted(names)) if names else ""
    if kind == "code":
        return digest(states) if (states := _source_states(name)) else ""
    if kind == "package":
        first = [file for file in (Path(name, "__init__.py"), Path(name)) if file.exists()][:1]
        return digest([file.stat().st_mtime_ns for file in first])
    if kind == "variable":
        return digest(name, os.environ[name]) if name in os.environ else ""
    if kind == "variables":
        return digest({key: value for key, value in os.environ.items() if key.startswith(name)})
    if kind == "module":
        spec = PathFinder.find_spec(name, [root, *sys.path])
        return _file_state(spec.origin) if spec and spec.origin else ""
    return _file_state(name)


def _source_states(folder: str) -> dict[str, str]:
    states = {}
    for place, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "." and name not in _NO_SOURCES]
        for path in (Path(place, name) for name in files if _SOURCE.search(name)):
            states[path.relative_to(folder).as_posix()] = _file_state(str(path))
    return states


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
        self._changes: dict[Hashable, list[str]] = {}

    def changes(self, then: Dependencies | None, root: str) -> list[str]:
        """What differs now that the method's code is in `root`, each as "kind:name"."""
        if then is None:
            return []
        known = then.root, then.cwd, then.names_its_folder, tuple(then.states.items()), root
        if known not in self._changes:
            cwd = str(Path.cwd())
            self._changes[known] = [
                key
                for key, state in then.states.items()
                if set(self.states_now(key, then, root, cwd)) != {state}
            ]
        return self._changes[known]

    def states_now(self, key: str, then: Dependencies, root: str, cwd: str) -> list[str]:
        """One for each place where a fit in the folder `cwd` might look."""
        kind, _, name = key.partition(":")
        if kind not in PATH_KINDS:
            return [self._state_of(kind, name, root if kind == "module" else "")]
        folder = glob.escape(cwd) if kind == "listing" else cwd
        places = _places(name, then, root, cwd)
        return [self._state_of(kind, os.path.join(folder, place), "") for place in places]


def _places(path: str, then: Dependencies, root: str, cwd: str) -> list[str]:
    """Where a fit would look now. In a copied project that can be either of two files."""
    if not os.path.isabs(path) or (root, cwd) == (then.root, then.cwd):
        return [path]
    beside_code, beside_cwd = moved(path, then.root, root), moved(path, then.cwd, cwd)
    if not then.names_its_folder:
        if Path(path).is_relative_to(then.root):
            return [beside_code]
        if Path(path).is_relative_to(then.cwd) and os.path.exists(beside_cwd):
            return [beside_cwd]
    places = list(dict.fromkeys([path, beside_code]))
    return [place for place in places if os.path.exists(place)] or places


def moved(path: str, then: str, now: str | Path) -> str:
    try:
        return os.path.abspath(os.path.join(now, os.path.relpath(path, then)))
    except ValueError:  # on another drive
        return path
