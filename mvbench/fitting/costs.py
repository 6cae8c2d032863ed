"""The CPU time and peak memory of a block of code.

The `memory` that the harness gives a method, through which cells share identical work.

Work that the trials of one search have in common, such as kernels, is done once.
"""

import importlib._bootstrap
import os
import pickle
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial, wraps
from inspect import signature
from pathlib import Path
from typing import Any, ParamSpec, Self, TypeVar
from uuid import uuid4

import joblib
import numpy as np
import psutil

from mvbench.cache.dependencies import is_installed
from mvbench.cache.isolation import PrivateImports
from mvbench.cache.key import value_digest
from mvbench.data.digests import digest

_SAMPLING_SECONDS = 0.05

_IMPORTLIB = vars(importlib._bootstrap)
# Every import that loads something goes through this, however it was asked for.
_find_and_load = _IMPORTLIB["_find_and_load"]
_import_seconds = 0.0


def cpu_seconds() -> float:
    """Of this process, and of the child processes that it has waited for.

    Libraries that load within a `Meter` are left out, as only a worker's first cell loads them.
    """
    times = os.times()
    return time.process_time() + times.children_user + times.children_system - _import_seconds


def _load_uncounted(name: str, *args: Any) -> Any:
    """A method's own modules count, since a script may do all its work as it is imported."""
    global _import_seconds
    start, is_loaded = cpu_seconds(), name in sys.modules
    try:
        return _find_and_load(name, *args)
    finally:
        file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
        if not is_loaded and isinstance(file, str) and is_installed(file, ""):
            _import_seconds += cpu_seconds() - start


class Meter:
    """`peak_mb` is the whole process's resident memory, sampled: libraries and data included."""

    def __enter__(self) -> Self:
        self.peak_mb = 0.0
        self._process = psutil.Process()
        self._done = threading.Event()
        self._sampler = threading.Thread(target=self._watch, daemon=True)
        self._sampler.start()
        self._outer_loader = _IMPORTLIB["_find_and_load"]
        _IMPORTLIB["_find_and_load"] = _load_uncounted
        self._start = cpu_seconds()
        return self

    def __exit__(self, *exception: object) -> None:
        self.cpu_seconds = cpu_seconds() - self._start
        _IMPORTLIB["_find_and_load"] = self._outer_loader
        self._done.set()
        self._sampler.join()
        self._sample()

    def _watch(self) -> None:
        while not self._done.wait(_SAMPLING_SECONDS):
            self._sample()

    def _sample(self) -> None:
        self.peak_mb = max(self.peak_mb, self._process.memory_info().rss / 1e6)


_BYTES_LIMIT = 2_000_000_000


class SharedWork:
    """A cache like `joblib.Memory` that counts the CPU time it saves, for the cell to report.

    Only the methods of one module share: another's function may look the same and read another
    file beside it.
    """

    def __init__(self, folder: Path, imports: PrivateImports) -> None:
        self.seconds_saved = 0.0
        self._paid: set[str] = set()  # the work that this cell has done, or counted
        self._folder, self._module, self._recorder = folder, imports.module, imports.recorder

    def __deepcopy__(self, memo: object) -> "SharedWork":
        return self  # so that a method which clones itself still counts here

    def __reduce__(self) -> tuple[Any, ...]:
        """In a key, or in another process, it is a cache that keeps nothing."""
        return joblib.Memory, ()

    def cache(
        self, func: Callable[..., Any] | None = None, ignore: Sequence[str] | None = None
    ) -> Callable[..., Any]:
        if func is None:
            return partial(self.cache, ignore=ignore)

        def cached(*args: Any, **kwargs: Any) -> Any:
            arguments = signature(func).bind(*args, **kwargs).arguments
            given = {name: value for name, value in arguments.items() if name not in (ignore or ())}
            key = digest(self._module.name, value_digest((func, given), self._recorder.is_editable))
            memory, caller = joblib.Memory(self._folder, verbose=0), uuid4().hex
            result, seconds, loaded, author = memory.cache(
                _timed, ignore=["work", "caller", "states"]
            )(key, partial(func, *args, **kwargs), caller, self._recorder.states)
            if author != caller and key not in self._paid:
                self.seconds_saved += seconds
                self._recorder.states |= loaded | self._recorder.states
            self._paid.add(key)
            with suppress(OSError):  # another worker may be trimming too
                memory.reduce_size(bytes_limit=_BYTES_LIMIT)
            return result

        return cached


def _timed(
    key: str, work: Callable[[], Any], caller: str, states: dict[str, str]
) -> tuple[Any, float, dict[str, str], str]:
    """With all that had been loaded when the work ended, on which whoever takes it depends too."""
    start = cpu_seconds()
    return work(), cpu_seconds() - start, dict(states), caller


Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_folder: ContextVar[Path | None] = ContextVar("trial_cache", default=None)


@contextmanager
def sharing_work() -> Iterator[Path]:
    """In a private folder, so that a search holds no more in memory than one fit does."""
    with tempfile.TemporaryDirectory(prefix="mvbench-", ignore_cleanup_errors=True) as folder:
        token = _folder.set(Path(folder))
        try:
            yield Path(folder)
        finally:
            _folder.reset(token)


def is_searching() -> bool:
    return _folder.get() is not None


def once(inputs: Any, work: Callable[[], Result]) -> Result:
    """The result of `work`, which `inputs` decide. Outside a search, nothing is kept."""
    if (folder := _folder.get()) is None:
        return work()
    # joblib.Memory unpickles in Python, which would take a third of a quick trial.
    if (path := folder / joblib.hash(inputs, "sha1")).exists():
        with path.open("rb") as file:
            return pickle.load(file)
    result = work()
    with (partial := folder / "partial").open("wb") as file:
        pickle.dump(result, file, protocol=5)
    partial.replace(path)
    return result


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
