"""The part of a cache key that is known before a fit: the harness, a method and its parameters."""

import ast
import dis
import inspect
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, cached_property
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np
from joblib.hashing import NumpyHasher

from mvbench.cache.dependencies import distributions_behind, is_installed, library_version
from mvbench.data.digests import digest
from mvbench.plugins.entries import MetricEntry
from mvbench.plugins.parameters import plain

# Raise one whenever a score is meant to change, which refits every user's cells. The first stands
# for all that lies between a draw and its scores: fills, scalings, the fit, extension and scoring.
# The second stands for the search of a tuned method. tests/golden/test_harness.py guards both.
HARNESS_REVISION = 1
SEARCH_REVISION = 2

_MACHINERY = ("__", "_abc_", "_sklearn_")  # what Python and base classes put on a class
# With these, code can reach a class without naming it.
_REFLECTION = {
    *("globals", "locals", "vars", "eval", "exec", "modules", "import_module", "getmodule"),
    *("__subclasses__", "__init_subclass__", "__globals__"),
}


def harness_digest() -> str:
    return digest(HARNESS_REVISION, _versions("numpy", "scipy", "scikit-learn"))


def search_digest() -> str:
    return digest(SEARCH_REVISION, _versions("optuna"))


@cache
def _versions(*libraries: str) -> list[str]:
    return [library_version(name) for name in libraries]


def by_name(metric: MetricEntry) -> MetricEntry:
    """A function of a module is imported where it scores, and so its files are recorded."""
    module, name = (getattr(metric.target, each, "") for each in ("__module__", "__qualname__"))
    is_importable = getattr(sys.modules.get(module), name, None) is metric.target
    if not is_importable or module == "__main__":
        return metric
    return replace(metric, target=f"{module}:{name}")


def metric_digest(metric: MetricEntry) -> str:
    """Of its entry. A target without a name, such as a lambda, counts by its code in memory."""
    target = by_name(metric).target
    code = target if isinstance(target, str) else lasting_digest(target)
    params = parameter_identity(dict(metric.params))
    return digest(code, params, metric.needs_labels, metric.higher_is_better)


def lasting_digest(value: Any) -> str:
    """As `value_digest`, with all code that is no library's, and the libraries' versions."""
    hasher = _CodeHasher(lambda path: not is_installed(path, ""))
    return digest(hasher.hash(value), hasher.versions())


def file_digest(text: bytes, wanted: str) -> str:
    """Without the file's other methods, whose edits must not run this one again."""
    lines = text.splitlines()
    for unused in _unused_methods(ast.parse(text).body, wanted):
        for number in range(unused.lineno - 1, unused.end_lineno or unused.lineno):
            lines[number] = b""
    return digest(wanted, [line.decode("latin-1") for line in lines if line.strip()])


def _unused_methods(statements: list[ast.stmt], wanted: str) -> list[ast.ClassDef]:
    methods: dict[str, ast.ClassDef] = {}
    for each in (s for s in statements if isinstance(s, ast.ClassDef)):
        has_fit = any(getattr(member, "name", "") == "fit" for member in each.body)
        if has_fit or any(getattr(base, "id", "") in methods for base in each.bases):
            methods[each.name] = each
    # A decorator or a metaclass may hand its class to the wanted one.
    unused = [
        each
        for name, each in methods.items()
        if name != wanted and not each.decorator_list and not each.keywords
    ]
    while True:
        nodes = [node for s in statements if s not in unused for node in ast.walk(s)]
        fields = ("id", "attr", "name", "value")
        used = {text for n in nodes for f in fields if isinstance(text := getattr(n, f, 0), str)}
        if used & _REFLECTION:
            return []
        if not any(definition.name in used for definition in unused):
            return unused
        unused = [definition for definition in unused if definition.name not in used]


def parameter_identity(value: Any) -> Any:
    """Equal for equal values, however they were given: a list or a tuple, a path or its text."""
    if isinstance(value, list | tuple):
        return [parameter_identity(item) for item in value]
    if isinstance(value, dict):
        return {str(key): parameter_identity(item) for key, item in value.items()}
    if value is None or isinstance(value, str | int | float | os.PathLike | np.integer | np.bool_):
        return plain(value)
    return value_digest(value)


def value_digest(value: Any, is_editable: Callable[[str], bool] | None = None) -> str:
    """A hash of any value, and of the code in it that no worker imports from a file.

    That is what a script, a notebook or a function defines. With `is_editable`, which judges a
    path, the code of such files is hashed too, as it is in memory now.
    """
    hasher = _CodeHasher(is_editable)
    hashed = hasher.hash(value)
    # `is_editable` serves within one command, whose libraries stay the same.
    return hashed if is_editable else digest(hashed, hasher.versions())


class _CodeHasher(NumpyHasher):
    def __init__(self, is_editable: Callable[[str], bool] | None) -> None:
        super().__init__()
        self._is_editable = is_editable
        self._seen: dict[int, Any] = {}
        self._packages: set[str] = set()

    def versions(self) -> list[str]:
        """Of the libraries that the hashed code names."""
        return [library_version(name) for name in sorted(distributions_behind(self._packages))]

    def save(self, value: Any) -> None:
        try:
            super().save(self._described(value))
        except Exception:  # a lock or an open file, say
            super().save(type(value).__qualname__)

    def _described(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            self._packages.add(value.__name__.partition(".")[0])
            return f"module {value.__name__}"
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names
        if isinstance(value, frozenset):
            return set(value)
        # In a tuple, the function comes through here again.
        if isinstance(value, property | cached_property):
            return "property", getattr(value, "fget", None) or getattr(value, "func", None)
        if not isinstance(value, type | FunctionType):
            wrapped = inspect.getattr_static(value, "__wrapped__", None)
            return value if wrapped is None else (type(value).__name__, value.__wrapped__)
        if not self._is_hashed_whole(value):
            self._packages.add((value.__module__ or "").partition(".")[0])
            return value
        if id(value) in self._seen:
            return value.__qualname__
        self._seen[id(value)] = value
        return self._class(value) if isinstance(value, type) else self._function(value)

    def _is_hashed_whole(self, definition: type | FunctionType) -> bool:
        name = definition.__module__
        if name == "__main__" or name not in sys.modules or "<" in definition.__qualname__:
            return True
        by_value = cloudpickle.list_registry_pickle_by_value()
        return name.partition(".")[0] in by_value or self._has_editable_file(sys.modules[name])

    def _has_editable_file(self, module: ModuleType) -> bool:
        file = getattr(module, "__file__", None)
        return bool(file and self._is_editable and self._is_editable(file))

    def _class(self, kind: type) -> Any:
        members = {
            k: v for k, v in vars(kind).items() if callable(v) or not k.startswith(_MACHINERY)
        }
        return kind.__qualname__, kind.__bases__, members

    def _function(self, function: FunctionType) -> Any:
        steps = [step for code in _nested(function.__code__) for step in dis.get_instructions(code)]
        self._packages |= {s.argval.partition(".")[0] for s in steps if s.opname == "IMPORT_NAME"}
        names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        used = {name: function.__globals__.get(name) for name in names}
        # Such as `settings.K`, which the caller may have assigned.
        attributes = {step.argval for step in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD")}
        for name, module in list(used.items()):
            if isinstance(module, ModuleType) and self._has_editable_file(module):
                used[name] = {each: vars(module).get(each) for each in attributes}
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        return function.__code__, function.__defaults__, function.__kwdefaults__, closure, used


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)
