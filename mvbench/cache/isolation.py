"""Loading each method's code apart from every other's.

Two papers' folders may each hold a `utils.py`, and a wrapper may set the constants of a module
that another method uses too. So a method gets its own copy of every module that is not a
library's. It also imports each of them itself, which lets its dependencies be recorded.
"""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import invalidate_caches
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType

from mvbench.cache.recording import Recorder, unheard
from mvbench.data.digests import digest
from mvbench.records import Dependencies

_TOOLKIT = "mvbench.toolkit", "mvbench._toolkit"  # these count as a method's own code
_OF_FILE = "mvbench_file_"

# These cannot be loaded twice, so they stay, and every later method counts as using them.
_compiled_files: set[str] = set()


@dataclass(frozen=True)
class MethodModule:
    """Where a method's class is. A file's text travels, so an edit reaches no planned cell."""

    name: str
    path: Path | None = None
    text: bytes = b""

    @classmethod
    def of_file(cls, path: Path) -> "MethodModule":
        return cls(_OF_FILE + digest(str(path)), path, path.read_bytes())

    @property
    def package(self) -> str:
        return self.name.partition(".")[0]

    @property
    def root(self) -> str:
        """The folder from which it is imported."""
        if self.path is not None:
            return str(self.path.parent)
        try:
            spec = None if self.package == "__main__" else find_spec(self.package)
        except (ImportError, ValueError):
            spec = None
        place = _location(spec)
        return str(Path(place).absolute().parent if place else Path.cwd())


class PrivateImports:
    """One copy of a method's modules, with the import path, folder and variables that they set."""

    def __init__(self, module: MethodModule) -> None:
        invalidate_caches()
        self.module = module
        self.recorder = Recorder(module.root, module.package)
        self._modules: dict[str, ModuleType] = {}
        self._path = [str(module.path.parent)] if module.path else []
        self._cwd = Path.cwd()
        self._variables: dict[str, str | None] = {}
        self._editable: dict[str, bool] = {}  # by the location of a package

    @property
    def dependencies(self) -> Dependencies:
        return self.recorder.dependencies(n for n in self._modules if not n.startswith(_OF_FILE))

    @contextmanager
    def active(self) -> Iterator[None]:
        outer_path, outer_cwd = list(sys.path), Path.cwd()
        outer_modules = self._exchange(self._modules)
        sys.path[:] = dict.fromkeys([*self._path, *outer_path])
        os.chdir(self._cwd)
        outer_variables = _exchange_variables(self._variables)
        try:
            with self.recorder.recording():
                self.recorder.note_named_files(_compiled_files)
                if self.module.path and self.module.name not in sys.modules:
                    self._run_file(self.module.path)
                yield
        finally:
            self._modules = self._exchange(outer_modules)
            self._variables = _exchange_variables(self.recorder.variables_set | outer_variables)
            self._path, self._cwd = list(sys.path), Path.cwd()
            added = [folder for folder in sys.path if folder not in outer_path]
            by_libraries = [f for f in added if not self.recorder.is_editable(f"{f}{os.sep}_")]
            sys.path[:] = outer_path + by_libraries
            os.chdir(outer_cwd)

    def _run_file(self, path: Path) -> None:
        module = module_from_spec(ModuleSpec(self.module.name, None, origin=str(path)))
        module.__file__ = str(path)
        self.recorder.note_source(self.module.text, str(path.parent))
        sys.modules[module.__name__] = module
        try:
            exec(compile(self.module.text, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[module.__name__]
            raise

    def _exchange(self, modules: dict[str, ModuleType]) -> dict[str, ModuleType]:
        """Put these in the place of the editable modules that are loaded, and return those."""
        removed = {}
        for name in self._editable_modules():
            if (spec := _spec(name)) and isinstance(spec.loader, ExtensionFileLoader):
                _compiled_files.add(spec.loader.path)
            else:
                removed[name] = sys.modules.pop(name)
        sys.modules.update(modules)
        package = vars(sys.modules["mvbench"])
        for name in _TOOLKIT:  # `from mvbench import toolkit` looks at the attribute first
            attribute = name.removeprefix("mvbench.")
            package.pop(attribute, None)
            if name in modules:
                package[attribute] = modules[name]
        return removed

    def _editable_modules(self) -> list[str]:
        names = list(sys.modules)
        packages = {name for name in names if "." not in name and self._is_own(name)}
        within = (*_TOOLKIT, *(f"{package}." for package in packages))
        return [name for name in names if name in packages or name.startswith(within)]

    def _is_own(self, package: str) -> bool:
        place = None if package.endswith("main__") else _location(_spec(package))
        if place is None:
            return False
        if place not in self._editable:
            self._editable[place] = self.recorder.is_editable(str(Path(place).absolute()))
        return self._editable[place] and package != "mvbench"


class LoadedMethods:
    """The modules that one process has loaded for the cells of one command."""

    def __init__(self) -> None:
        self._copies: dict[tuple[MethodModule, str | None], PrivateImports] = {}

    def imports_for(self, module: MethodModule, identity: str) -> PrivateImports:
        if (module, identity) in self._copies:
            return self._copies[module, identity]
        if (module, None) not in self._copies:
            self._copies[module, None] = PrivateImports(module)
        return self._copies[module, None]

    def reserve(self, imports: PrivateImports, identity: str) -> None:
        """Keep the copy for this method, whose parameters may have decided what it loaded."""
        if self._copies.get((imports.module, None)) is imports:
            self._copies[imports.module, identity] = self._copies.pop((imports.module, None))


def metric_imports() -> PrivateImports:
    """One copy serves all the metrics of a command, so that an edit since the last one counts."""
    return PrivateImports(MethodModule("__main__"))


def _exchange_variables(values: Mapping[str, str | None]) -> dict[str, str | None]:
    """Set these, or unset them for None, and return what they were."""
    with unheard():
        earlier = {name: os.environ.pop(name, None) for name in values}
        os.environ.update({name: value for name, value in values.items() if value is not None})
    return earlier


def _spec(name: str) -> ModuleSpec | None:
    """Without the attribute lookup, by which a lazy module would load itself."""
    module = sys.modules.get(name)
    if not issubclass(type(module), ModuleType):
        return None
    return object.__getattribute__(module, "__dict__").get("__spec__")


def _location(spec: ModuleSpec | None) -> str | None:
    """A package's folder, or a module's file."""
    if spec is None or spec.origin in ("built-in", "frozen"):
        return None
    return next(iter(spec.submodule_search_locations or ()), spec.origin)
