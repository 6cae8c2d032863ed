"""Work that the trials of one search have in common, such as kernels, is done once."""

import pickle
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import joblib
import numpy as np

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
