"""Telling an installed library, for which a version stands, from code that may be edited."""

import os
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from mvbench.data.digests import digest

_SITE_FOLDERS = ("site-packages", "dist-packages")
# Libraries even where they were built in place: they cannot be imported twice.
_NUMERICAL = ("numpy", "scipy", "sklearn", "pandas", "torch", "faiss")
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
    waiting = {each for name in names for each in providers.get(name, ())}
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


def _providers() -> dict[str, list[str]]:
    """Finding them takes a third of a second, so it is done again only after an installation."""
    folders = [Path(folder) for folder in sys.path]
    return _providers_among(frozenset(info for each in folders for info in each.glob("*-info")))


@lru_cache(maxsize=1)
def _providers_among(installed: frozenset[Path]) -> dict[str, list[str]]:
    _requirements.cache_clear()
    return dict(metadata.packages_distributions())
