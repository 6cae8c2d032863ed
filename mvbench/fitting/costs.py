"""What a fit costs, and the work that fits share.

A cell's `cpu_seconds` does not depend on the cells before it. Loading a library is left out, as
only a worker's first cell does that. Work that a cell takes from another counts as if it had done
that work itself.
"""

import os
import pickle
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial, wraps
from importlib.machinery import ExtensionFileLoader, ModuleSpec, SourceFileLoader
from inspect import signature
from pathlib import Path
from types import ModuleType
from typing import Any, ParamSpec, Self, TypeVar

import joblib
import numpy as np
import psutil

from mvbench.cache.dependencies import is_installed, state_of
from mvbench.cache.isolation import PrivateImports
from mvbench.cache.key import harness_digest, lasting_digest, value_digest
from mvbench.cache.recording import unheard
from mvbench.data.digests import digest
from mvbench.data.files import replacing, user_path

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_SAMPLING_SECONDS = 0.05
_BYTES_LIMIT = 2_000_000_000  # of the work that is kept for other cells

_import_seconds = 0.0
_of_search: ContextVar["SharedWork | None"] = ContextVar("shared_work", default=None)


def cpu_seconds() -> float:
    """Of this process and the children that it has waited for, less what a `Meter` left out."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system - _import_seconds


class Meter:
    """`peak_mb` is the whole process's resident memory, sampled: libraries and data included."""

    def __enter__(self) -> Self:
        self.peak_mb = 0.0
        self._process = psutil.Process()
        self._done = threading.Event()
        self._sampler = threading.Thread(target=self._watch, daemon=True)
        self._sampler.start()
        self._imports = AroundImports(_uncounted).__enter__()
        self._start = cpu_seconds()
        return self

    def __exit__(self, *exception: object) -> None:
        self.cpu_seconds = cpu_seconds() - self._start
        self._imports.__exit__()
        self._done.set()
        self._sampler.join()
        self._sample()

    def _watch(self) -> None:
        while not self._done.wait(_SAMPLING_SECONDS):
            self._sample()

    def _sample(self) -> None:
        self.peak_mb = max(self.peak_mb, self._process.memory_info().rss / 1e6)


@contextmanager
def _uncounted(module: ModuleType) -> Iterator[None]:
    """A method's own modules count, since a script may do all its work as it is imported."""
    global _import_seconds
    start, is_library = cpu_seconds(), is_installed(module.__file__ or "", "")
    yield
    if is_library:
        _import_seconds += cpu_seconds() - start


@dataclass(eq=False)
class AroundImports:
    """While it is entered, each module that is loaded from a file runs within `context`."""

    context: Callable[[ModuleType], AbstractContextManager[None]]

    def __enter__(self) -> Self:
        sys.meta_path.insert(0, self)
        return self

    def __exit__(self, *exception: object) -> None:
        sys.meta_path.remove(self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (each.find_spec(name, path, target) for each in later if hasattr(each, "find_spec"))
        spec = next(filter(None, specs), None)
        # These two serve one module each. Other loaders may be shared.
        if spec and isinstance(loader := spec.loader, SourceFileLoader | ExtensionFileLoader):
            execute = loader.exec_module

            def execute_within(module: ModuleType) -> None:
                vars(loader).pop("exec_module", None)
                with self.context(module):
                    execute(module)

            vars(loader)["exec_module"] = execute_within
        return spec


class SharedWork:
    """Results in files, for one fit or search. It is the `memory` that a method is given.

    Only the methods of one module share: another's function may look the same and read another
    file beside it. Without `imports`, the folder must serve one method alone.

    A `lasting` folder outlives the command, so its work serves only while the code, and all else
    that had been loaded, is unchanged.
    """

    def __init__(
        self, folder: Path, imports: PrivateImports | None = None, lasting: bool = False
    ) -> None:
        self.seconds_saved = 0.0
        self.loaded = imports.recorder.states if imports else {}  # see `Dependencies.states`
        self._folder, self._imports, self._lasting = folder, imports, lasting
        self._paid: set[str] = set()  # the work that this cell has done, or counted

    def __deepcopy__(self, memo: object) -> "SharedWork":
        return self  # so that a method which clones itself still counts here

    def __reduce__(self) -> tuple[Any, ...]:
        """In a key, or in another process, it is a cache that keeps nothing."""
        return joblib.Memory, ()

    def cache(
        self, func: Callable[..., Any] | None = None, ignore: Sequence[str] | None = None
    ) -> Callable[..., Any]:
        """As that of `joblib.Memory`."""
        if func is None:
            return partial(self.cache, ignore=ignore)

        def cached(*args: Any, **kwargs: Any) -> Any:
            arguments = signature(func).bind(*args, **kwargs).arguments
            given = {name: value for name, value in arguments.items() if name not in (ignore or ())}
            result = self.result(self._key(func, given), partial(func, *args, **kwargs))
            with suppress(OSError):  # another worker may be trimming too
                self._trim()
            return result

        return cached

    def result(self, key: str, work: Callable[[], Result]) -> Result:
        """Whoever takes it also depends on all that had been loaded when the work ended."""
        path = self._folder / key
        with suppress(Exception):  # not there, or of a class that this method has not loaded
            result, seconds, loaded = self._read(path)
            self.seconds_saved += 0 if key in self._paid else seconds
            self.loaded |= loaded | self.loaded
            self._paid.add(key)
            return result
        start, result = cpu_seconds(), work()
        kept = result, cpu_seconds() - start, self.loaded
        self._paid.add(key)
        with (
            suppress(Exception),
            unheard(),
        ):  # what cannot be pickled, or finds no room, is not kept
            self._folder.mkdir(parents=self._lasting, exist_ok=True)
            with replacing(path) as place, place.open("wb") as file:
                pickle.dump(kept, file, protocol=5)
        return result

    def _read(self, path: Path) -> tuple[Any, float, dict[str, str]]:
        with unheard():
            file = path.open("rb")  # in the user's own folder, or one that only they can open
        with file:
            # joblib.Memory unpickles in Python, which would take a third of a quick trial.
            result, seconds, loaded = pickle.load(file)
        root = self._imports.module.root if self._imports else ""
        with unheard():
            for key, state in loaded.items() if self._lasting else ():
                kind, _, name = key.partition(":")
                if state_of(kind, name, root) != state:
                    raise LookupError(key)
        return result, seconds, loaded

    def _key(self, *call: Any) -> str:
        if self._lasting:
            with unheard():
                module = self._imports.module.name if self._imports else ""
                return digest(module, harness_digest(), lasting_digest(call))
        if self._imports is None:
            return value_digest(call, lambda path: False)
        is_editable = self._imports.recorder.is_editable
        return digest(self._imports.module.name, value_digest(call, is_editable))

    def _trim(self) -> None:
        """Keep the newest, or in a user's folder all."""
        if self._lasting:
            return
        files = [(path.stat(), path) for path in self._folder.glob("[!.]*")]
        room = _BYTES_LIMIT
        for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
            if (room := room - status.st_size) < 0:
                path.unlink()


def lasting_work(memory: object, imports: PrivateImports | None = None) -> SharedWork | None:
    """For a user's folder or `joblib.Memory`. joblib would see edits to the one function alone."""
    folder = memory.location if isinstance(memory, joblib.Memory) else memory
    if not (folder and isinstance(folder, str | os.PathLike)):
        return None
    return SharedWork(user_path(folder).absolute() / "mvbench", imports, lasting=True)


@contextmanager
def sharing_work() -> Iterator[SharedWork]:
    """Within it, what the trials of one search have in common, such as kernels, is done once."""
    with tempfile.TemporaryDirectory(prefix="mvbench-", ignore_cleanup_errors=True) as folder:
        token = _of_search.set(shared := SharedWork(Path(folder)))
        try:
            yield shared
        finally:
            _of_search.reset(token)


def is_searching() -> bool:
    return _of_search.get() is not None


def once(inputs: Any, work: Callable[[], Result]) -> Result:
    """The result of `work`, which `inputs` decide. Outside a search, nothing is kept."""
    shared = _of_search.get()
    return work() if shared is None else shared.result(joblib.hash(inputs, "sha1"), work)


def shared_by_trials(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a function of its arguments alone. A generator among them moves on as if it had run."""

    @wraps(function, updated=())
    def shared(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        generators = [a for a in (*args, *kwargs.values()) if isinstance(a, np.random.RandomState)]
        result, states = once(
            (function.__module__, function.__qualname__, args, kwargs),
            lambda: (function(*args, **kwargs), [rng.get_state() for rng in generators]),
        )
        for rng, state in zip(generators, states, strict=True):
            rng.set_state(state)
        return result

    return shared
