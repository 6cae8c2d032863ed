"""Imports beside a `file.py:Class`. Two papers' folders may each hold a `utils.py`."""

import sys
from pathlib import Path
from types import ModuleType

_put_aside: dict[Path, dict[str, ModuleType]] = {}
_current: list[tuple[Path, set[str]]] = []  # the folder, and the modules loaded before its turn


def import_beside(file: Path) -> None:
    """Put the file's folder first on the path, as for a script, in place of the last one."""
    folder = file.parent
    if _current and _current[0][0] == folder and str(folder) in sys.path:
        return
    if _current:
        _leave(*_current.pop())
    _current.append((folder, set(sys.modules)))
    sys.path.insert(0, str(folder))
    sys.modules.update(_put_aside.pop(folder, {}))


def _leave(folder: Path, earlier: set[str]) -> None:
    if str(folder) in sys.path:
        sys.path.remove(str(folder))
    new = sys.modules.keys() - earlier
    tops = {name for name in new if "." not in name and _lives_in(sys.modules[name], folder)}
    _put_aside[folder] = {n: sys.modules.pop(n) for n in new if n.partition(".")[0] in tops}


def _lives_in(module: ModuleType, folder: Path) -> bool:
    spec = getattr(module, "__spec__", None)
    places = spec and (spec.submodule_search_locations or [spec.origin])
    return any(place and Path(place).parent == folder for place in places or ())
