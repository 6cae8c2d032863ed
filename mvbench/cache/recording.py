"""Recording what a method loads while it runs, through Python's audit events."""
# ruff: noqa: PTH100, PTH109, PTH110, PTH113, PTH116, PTH118, PTH120  (any text may be a path)

import ast
import glob
import os
import re
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, wraps
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType
from typing import Any

from mvbench.cache.dependencies import distributions_behind, is_installed, state_of
from mvbench.records import Dependencies

_HARNESS = str(Path(__file__).parents[1]) + os.sep
_TOOLKIT = f"{_HARNESS}toolkit.py", f"{_HARNESS}_toolkit{os.sep}"
_GENERATED = re.compile(r"(__pycache__|\.dist-info|\.egg-info)([/\\]|$)")
# Compiled code opens these without telling Python, so it is enough that the source names one.
_OPENED_UNSEEN = re.compile(
    r"\.(h5|hdf5?|h5ad|h5mu|mat|nc|parquet|feather|arrow|safetensors|onnx|pt|pth|bin|faiss|index"
    r"|png|jpe?g|tiff?)$",
    re.IGNORECASE,
)
_VARIABLE = re.compile(r"[A-Z][A-Z0-9_]+")
# The shell or the harness sets these, so they differ between commands or between processes.
_UNSTEADY = re.compile(
    r"_|PWD|OLDPWD|SHLVL|\w+_(NUM|MAXIMUM)_THREADS|PYTHONHASHSEED|CUDA_VISIBLE_DEVICES"
    r"|MVBENCH_MAX_MEMORY"
)
# These modules act for their caller.
_PASSING_ON = ("os", "posixpath", "ntpath", "pathlib", "glob", "collections", "_collections_abc")
_LIBRARY = re.compile(r".*[/\\](site|dist)-packages[/\\]\w+(\.py$|(?=[/\\]))")
_LARGEST_SCRIPT = 1_000_000  # bytes
_CREATES = os.O_WRONLY | os.O_CREAT | os.O_TRUNC

_recorder: "Recorder | None" = None
_inside = threading.local()  # so that what the recorder itself opens is not recorded


class Recorder:
    """For one copy of a method's modules. What they loaded in one fit counts in the later ones."""

    def __init__(self, root: str, package: str) -> None:
        self.states: dict[str, str] = {}
        self._root, self._package, self._cwd = root, package, os.getcwd()
        self._names_its_folder = False
        self._is_own_file = cache(lambda file: self.is_editable(os.path.abspath(file)))
        self._written: set[str] = set()
        self._maybe_output: set[str] = set()  # keys that are dropped if the fit changes them
        self._imports: set[str] = set()  # the top-level names that its code may import
        self._texts: set[str] = set()  # in its code; any may be given to `import_module`
        self._noted_imports: set[str] = set()
        self.variables_set: dict[str, str | None] = {}  # by its own code, with their usual values
        self._copying: set[str] | None = None  # what is left of the environment, once it is scanned

    def is_editable(self, path: str) -> bool:
        """The harness is left out, as the part of it that shapes labels is in the cache key."""
        if path.startswith(_HARNESS):
            return path.startswith(_TOOLKIT)
        return not is_installed(path, self._package)

    @contextmanager
    def recording(self) -> Iterator[None]:
        global _recorder
        _listen()
        loaded_before, outer = set(sys.modules), _recorder
        with ExitStack() as patches:
            for owner, name, event in _UNAUDITED if outer is None else ():
                patches.enter_context(_reporting(owner, name, event))
            _recorder = self
            try:
                yield
            finally:
                _recorder = outer
                self._imports |= {
                    name.partition(".")[0] for name in sys.modules.keys() - loaded_before
                }
                self._drop_outputs()

    def dependencies(self, own_modules: Iterable[str]) -> Dependencies:
        """Call it outside `recording`, with the names of the editable modules that were loaded."""
        own = {name.partition(".")[0] for name in own_modules}
        loaded = (self._imports | self._texts & sys.modules.keys()) - self._noted_imports
        self._noted_imports |= loaded
        for name in loaded & own - {"mvbench"}:
            self._note("module", name)
        for name in distributions_behind(loaded):
            self._note("library", name)
        if self._copying is not None:  # of a whole copy, it can only have used those that it names
            for name in filter(_VARIABLE.fullmatch, self._texts):
                self._note_variable(name, "variables" if name.endswith("_") else "variable")
        return Dependencies(
            root=self._root,
            cwd=self._cwd,
            names_its_folder=self._names_its_folder,
            states=dict(sorted(self.states.items())),
        )

    def note_source(self, text: bytes, folder: str) -> None:
        """The libraries and files that a module names, as these may be loaded without an event."""
        try:
            nodes = list(ast.walk(ast.parse(text)))
        except (SyntaxError, ValueError):
            return
        for name in _imported_names(nodes):
            self._imports.add(name)
            optional = os.path.join(self._root, f"{name}.py")
            if name not in sys.stdlib_module_names and self._is_optional(name, optional, nodes):
                self._note_path("file", optional)
        texts = {n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}
        self._texts |= {each.partition(".")[0] for each in texts}
        self._note_folder_names(texts)
        for name in filter(_OPENED_UNSEEN.search, texts):
            self.note_named_files([name, os.path.join(folder, name)])

    def note_named_files(self, texts: Iterable[str]) -> None:
        """Those among the texts that are paths of files."""
        texts = list(texts)
        self._note_folder_names(texts)
        for path in filter(os.path.isfile, texts):
            self._note_path("file", path, maybe_output=True)

    def hear(self, event: str, arguments: tuple[Any, ...], caller: FrameType) -> None:
        if caller.f_code.co_name.startswith("_rmtree"):  # its names are not in the working folder
            return
        match event, arguments:
            case "open", (str() | bytes() | os.PathLike() as path, _, flags):
                if caller.f_globals.get("__name__") != "tokenize":  # for a traceback or a warning
                    self._opened(os.fsdecode(path), flags)
            case ("os.rename", (_, path, *_)) | ("os.remove", (path, *_)):
                self._wrote(os.fsdecode(path))
            case "import", (_, str() as path, *_):  # a compiled module
                self._note_path("file", path)
            case "sqlite3.connect" | "ctypes.dlopen", (str() | os.PathLike() as path, *_):
                self.note_named_files([os.fspath(path)])
            case ("subprocess.Popen", (_, command, *_)) | ("os.system", (command,)):
                parts = command if isinstance(command, list | tuple) else [command]
                words = [os.fsdecode(part) for part in parts]
                self.note_named_files([*words, *re.split(r"""[\s='"]+""", " ".join(words))])
            case "asked", (str() | os.PathLike() as path, *_) if self._is_own_code(caller):
                self._asked(os.fspath(path))
            case "glob.glob/2", (pattern, _, folder, _) if self._is_own_code(caller):
                self._listed(os.fsdecode(folder or ""), os.fsdecode(pattern))
            case "pathlib.Path.glob" | "pathlib.Path.rglob", (folder, pattern) if self._is_own_code(
                caller
            ):
                depth = "**" if event.endswith("rglob") else ""
                self._listed(str(folder), os.path.join(depth, pattern))
            case "os.listdir" | "os.scandir", (folder,) if self._is_own_code(caller):
                if not any(map(_matches_patterns, _passing_on(caller))):
                    self._listed(os.fsdecode(folder or "."))
            case "variable", (_, str() as name) if name in self._texts or self._is_own_code(caller):
                self._read_variable(name)
            case "environment", _ if self._is_own_code(caller):
                self._copying = set(os.environ)
            case "os.putenv" | "os.unsetenv", (key, *_) if self._is_own_code(caller):
                self.variables_set.setdefault(name := os.fsdecode(key), os.environ.get(name))

    def note_program(self, files: Iterable[str], folders: Iterable[str]) -> None:
        """For one that cannot be followed: its folders' code, and all that its scripts name."""
        for folder in folders:
            self._note_path("code", folder)
        for file in (each for each in files if Path(each).stat().st_size < _LARGEST_SCRIPT):
            text = Path(file).read_text("utf-8", "replace")
            if "\0" not in text:
                words = set(re.findall(r"[\w./\\-]+", text))
                beside = (os.path.join(os.path.dirname(file), word.lstrip("/")) for word in words)
                self.note_named_files([*words, *beside])
                for name in set(re.findall(rf"""[$%{{"']({_VARIABLE.pattern})\b""", text)):
                    self._note_variable(name)

    def note_trace(self, events: Sequence[Sequence[Any]], started: float) -> None:
        """What another Python told of itself, in the terms of the `command` wrapper's tracer."""
        system = tuple(name for event, name, *_ in events if event == "python")
        for event, name, writes, cwd in sorted(events, key=lambda each: not each[2]):
            path = name if cwd == os.getcwd() else os.path.join(cwd, name)
            if writes:
                self._wrote(path)
            elif event == "variable":
                self._read_variable(name)
            elif event == "environment":
                self._copying = set(os.environ)
            elif library := _LIBRARY.match(path):
                self._note("package", library[0])
            elif event in ("python", "child") or path.startswith(system):
                continue
            elif event == "asked":
                self._asked(path)
            elif event != "file":
                self._listed(*((path,) if event == "folder" else ("", path)))
            else:
                self._note_path("file", path)
                key = f"file:{self._spelt(path)}"
                if self.states.get(key) and started < os.stat(path).st_mtime < time.time():
                    self.states[key] = "edited during the fit"

    def _listed(self, folder: str, pattern: str = "*") -> None:
        self._note_path("listing", os.path.join(glob.escape(folder), pattern), maybe_output=True)

    def _asked(self, path: str) -> None:
        """Whether it exists. A folder that does is mostly one for outputs."""
        if not os.path.exists(path):
            self._note_path("file", path, maybe_output=True)
        elif os.path.isfile(path):
            self._listed("", glob.escape(path))

    def _read_variable(self, name: str) -> None:
        if self._copying and name in self._copying:
            self._copying.remove(name)
        else:
            self._note_variable(name)

    def _note_variable(self, name: str, kind: str = "variable") -> None:
        if name not in self.variables_set and not _UNSTEADY.fullmatch(name):
            self._note(kind, name)

    def _is_own_code(self, frame: FrameType) -> bool:
        """Libraries, and Python's imports, look for many files that have no bearing on a fit."""
        passing_on = _passing_on(frame)
        caller = passing_on[-1].f_back if passing_on else frame
        file = caller.f_code.co_filename if caller else "<none>"
        return not file.startswith("<frozen") and self._is_own_file(file)

    def _opened(self, path: str, flags: int) -> None:
        if flags & _CREATES:
            self._wrote(path)
        elif path.endswith(".pyc") and "__pycache__" in path:
            self._opened_bytecode(path)
        else:
            self._note_path("file", path, maybe_output=bool(flags & os.O_RDWR))

    def _opened_bytecode(self, path: str) -> None:
        source = source_from_cache(path)
        if not self.is_editable(source):
            return
        self._note_path("file", source)
        # Python misses an edit that keeps the size and falls in the same second as the last one.
        # When the bytecode cannot be read, it compiles the source.
        if os.stat(path).st_mtime < os.stat(source).st_ctime + 2:
            raise _StaleBytecode(path)

    def _wrote(self, path: str) -> None:
        self._written.add(os.path.abspath(path))
        self._maybe_output.add(f"file:{self._spelt(path)}")

    def _note_path(self, kind: str, path: str, maybe_output: bool = False) -> None:
        absolute, name = os.path.abspath(path), self._spelt(path)
        if f"{kind}:{name}" in self.states or absolute in self._written:
            return
        if not self.is_editable(absolute) or _GENERATED.search(absolute) or _is_scratch(absolute):
            return
        self._note(kind, name)
        if maybe_output:
            self._maybe_output.add(f"{kind}:{name}")
        if kind == "file" and name.endswith(".py") and os.path.isfile(name):
            self.note_source(Path(name).read_bytes(), os.path.dirname(absolute))

    def _note(self, kind: str, name: str) -> None:
        if f"{kind}:{name}" not in self.states:
            self.states[f"{kind}:{name}"] = state_of(kind, name, self._root)

    def _note_folder_names(self, texts: Iterable[str]) -> None:
        if any(text.startswith((self._root, self._cwd)) for text in texts):
            self._names_its_folder = True

    def _spelt(self, path: str) -> str:
        """A relative path stays so, as it follows the working folder."""
        return os.path.normpath(path) if os.getcwd() == self._cwd else os.path.abspath(path)

    def _drop_outputs(self) -> None:
        for key in self._maybe_output & self.states.keys():
            kind, _, name = key.partition(":")
            folder = glob.escape(self._cwd) if kind == "listing" else self._cwd
            if self.states[key] != state_of(kind, os.path.join(folder, name), self._root):
                del self.states[key]
                self._written.add(os.path.abspath(os.path.join(self._cwd, name)))
        self._maybe_output.clear()

    @staticmethod
    def _is_optional(name: str, file: str, nodes: list[ast.AST]) -> bool:
        """Whether the import is tried, and would load the file if that were written."""
        tried = [inner for node in nodes if isinstance(node, ast.Try) for inner in node.body]
        return name in _imported_names(tried) and not os.path.isfile(file)


class _StaleBytecode(OSError):
    pass


def _passing_on(frame: FrameType | None) -> list[FrameType]:
    """The frames between an event and the code that caused it."""
    frames = []
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _PASSING_ON:
        frames.append(frame)
        frame = frame.f_back
    return frames


def _matches_patterns(frame: FrameType) -> bool:
    """A glob scans whole folders, but its own event has said which names matter."""
    return frame.f_globals["__name__"] == "glob" or frame.f_code.co_name in ("glob", "rglob")


def _imported_names(nodes: Iterable[ast.AST]) -> set[str]:
    names = []
    for node in nodes:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and not node.level:
            names.append(node.module or "")
    return {name.partition(".")[0] for name in names}


def _is_scratch(path: str) -> bool:
    """Every cell is given a temporary folder of mvbench's."""
    folder = tempfile.tempdir or ""
    return Path(folder).name.startswith("mvbench-") and path.startswith(folder + os.sep)


_EVENTS = {
    *("open", "import", "os.rename", "os.remove", "os.listdir", "os.system", "subprocess.Popen"),
    *("sqlite3.connect", "ctypes.dlopen", "glob.glob/2", "pathlib.Path.glob", "pathlib.Path.rglob"),
    *("os.scandir", "os.putenv", "os.unsetenv", "asked", "variable", "environment"),
}
# These raise no audit event, so they are wrapped to raise ours.
_UNAUDITED = [
    *((os.path, name, "asked") for name in ("exists", "isfile", "isdir")),
    *((Path, name, "asked") for name in ("exists", "is_file", "is_dir")),
    (type(os.environ), "__getitem__", "variable"),
    (type(os.environ), "__iter__", "environment"),
]


@cache
def _listen() -> None:
    sys.addaudithook(_hear)  # for good: Python cannot remove one


@contextmanager
def unheard() -> Iterator[Recorder | None]:
    """Nothing is recorded within it, but for what is told to the recorder that it gives."""
    was_busy, _inside.busy = getattr(_inside, "busy", False), True
    try:
        yield _recorder
    finally:
        _inside.busy = was_busy


def _hear(event: str, arguments: tuple[Any, ...], depth: int = 1) -> None:
    if _recorder is None or event not in _EVENTS or getattr(_inside, "busy", False):
        return
    try:
        with unheard():
            _recorder.hear(event, arguments, sys._getframe(depth))
    except _StaleBytecode:
        raise
    except (OSError, ValueError, TypeError):  # no valid path; the call itself will say so
        pass


@contextmanager
def _reporting(owner: Any, name: str, event: str) -> Iterator[None]:
    function: Callable[..., Any] = getattr(owner, name)

    @wraps(function)
    def reporting(*arguments: Any, **keywords: Any) -> Any:
        _hear(event, arguments, depth=2)
        with unheard():  # one of these may call another
            return function(*arguments, **keywords)

    setattr(owner, name, reporting)
    try:
        yield
    finally:
        setattr(owner, name, function)
