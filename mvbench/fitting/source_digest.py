"""A hash of the code that shapes a method's labels."""

import ast
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import joblib

from mvbench.data.digests import digest

NUMERICAL_LIBRARIES = ("numpy", "scipy", "scikit-learn", "torch", "faiss-cpu")
_NOT_FOLLOWED = {"mvbench", "numpy", "scipy", "sklearn", "torch", "faiss"} | sys.stdlib_module_names
_MACHINERY = ("__", "_abc_", "_sklearn_")  # what Python and base classes put on a class


@cache
def library_version(name: str) -> str:
    try:
        return version(name)
    except (PackageNotFoundError, ValueError):
        return ""


def source_digest(*definitions: Any) -> str:
    """Covers the classes or functions, their bases, and the modules that these import.

    Imports are followed within the definition's own package, mvbench's toolkit, other plugins
    and code that is not installed. Of any other package, the version stands for the source.
    """
    parts: dict[str, str] = {name: library_version(name) for name in NUMERICAL_LIBRARIES}
    for definition in definitions:
        _add_definition(definition, parts)
    return digest(sorted(parts.values()))


def _add_definition(definition: Any, parts: dict[str, str]) -> None:
    for owner in inspect.getmro(definition) if inspect.isclass(definition) else [definition]:
        name = getattr(owner, "__module__", None) or "builtins"
        key = f"{name}:{getattr(owner, '__qualname__', '')}"
        if key in parts or name.partition(".")[0] in _NOT_FOLLOWED - {"mvbench"}:
            continue
        parts[key] = key.partition(":")[2]
        file = getattr(sys.modules.get(name), "__file__", None) or ""
        if name == "__main__" or not file.endswith(".py") or not Path(file).is_file():
            parts[key] = digest(_describe_live(owner, parts))
        else:
            _add_file(Path(file), name, parts, wanted=parts[key].partition(".")[0])


def _add_file(path: Path, module: str, parts: dict[str, str], wanted: str = "") -> None:
    if f"{path}:{wanted}" in parts:
        return
    lines = path.read_bytes().splitlines()
    try:
        statements = ast.parse(b"\n".join(lines)).body
    except SyntaxError:  # a module that is named in an import but never loaded
        statements = []
    for unused in _unused_classes(statements, wanted) if wanted else ():
        statements.remove(unused)
        for number in range(unused.lineno - 1, unused.end_lineno or unused.lineno):
            lines[number] = b""
    parts[f"{path}:{wanted}"] = digest([line.decode("latin-1") for line in lines if line.strip()])
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    for imported in _imports(statements, package):
        _add_module(imported, module.partition(".")[0], parts)


def _unused_classes(statements: list[ast.stmt], wanted: str) -> list[ast.ClassDef]:
    """Other methods in the same file, whose edits must not run this one again."""
    methods: dict[str, ast.ClassDef] = {}
    for each in (s for s in statements if isinstance(s, ast.ClassDef)):
        has_fit = any(getattr(member, "name", "") == "fit" for member in each.body)
        if has_fit or any(getattr(base, "id", "") in methods for base in each.bases):
            methods[each.name] = each
    # A decorator may hand its class to the wanted one without its name appearing anywhere.
    unused = [each for name, each in methods.items() if name != wanted and not each.decorator_list]
    while True:
        nodes = [node for s in statements if s not in unused for node in ast.walk(s)]
        used = {node.id for node in nodes if isinstance(node, ast.Name)}
        if not any(definition.name in used for definition in unused):
            return unused
        unused = [definition for definition in unused if definition.name not in used]


def _imports(statements: list[ast.stmt], package: str) -> Iterator[str]:
    """Dotted names, whose last part may be an attribute rather than a module."""
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                base = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in node.names)


def _add_module(dotted: str, own_package: str, parts: dict[str, str]) -> None:
    top, *rest = dotted.split(".")
    if top in _NOT_FOLLOWED - {"mvbench"} or top == "__main__":
        return
    try:
        spec = find_spec(top)  # of a top-level name, this imports nothing
    except (ImportError, ValueError):
        return
    for name in rest:
        places = spec.submodule_search_locations if spec else None
        if not (spec and places and (inner := PathFinder.find_spec(f"{spec.name}.{name}", places))):
            break
        spec = inner
    if spec is None or spec.origin is None or spec.name == "mvbench":
        return
    path = Path(spec.origin)
    ours = top == own_package or top.startswith("mvbench") or not _installed(path)
    if ours and path.suffix == ".py":
        _add_file(path, spec.name, parts)
    else:
        parts[top] = f"{top} {library_version(top)}"


def _installed(path: Path) -> bool:
    return "site-packages" in path.parts or path.is_relative_to(sysconfig.get_path("purelib"))


def _describe_live(value: Any, parts: dict[str, str]) -> Any:
    """For what a script or notebook defines: its bytecode, and the global values that it reads."""
    if inspect.isclass(value):
        members = {
            k: v for k, v in vars(value).items() if callable(v) or not k.startswith(_MACHINERY)
        }
        return {name: _describe_live(member, parts) for name, member in members.items()}
    if isinstance(value, staticmethod | classmethod | property):
        return _describe_live(getattr(value, "__func__", None) or getattr(value, "fget", 0), parts)
    if inspect.isfunction(value):
        codes = list(_nested(value.__code__))
        used = {
            n: value.__globals__[n] for c in codes for n in c.co_names if n in value.__globals__
        }
        used |= inspect.getclosurevars(value).nonlocals
        used |= {"defaults": (value.__defaults__, value.__kwdefaults__)}
        constants = [c for code in codes for c in code.co_consts if not isinstance(c, CodeType)]
        bytecode = [(code.co_code.hex(), code.co_names) for code in codes]
        return bytecode, value_digest(constants), {n: _refer(v, parts) for n, v in used.items()}
    return _refer(value, parts)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _refer(value: Any, parts: dict[str, str]) -> str:
    if isinstance(value, ModuleType):
        _add_module(value.__name__, "", parts)
        return value.__name__
    if inspect.isclass(value) or inspect.isfunction(value):
        _add_definition(value, parts)
        return value.__qualname__
    return value_digest(value)


def value_digest(value: Any) -> str:
    """A hash of any value; of its type alone where it cannot be pickled."""
    try:
        return joblib.hash(value)
    except Exception:
        return type(value).__qualname__
