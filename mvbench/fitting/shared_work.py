"""The `memory` that the harness gives a method, through which cells share identical work."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any
from uuid import uuid4

import joblib

from mvbench.fitting.meter import cpu_seconds

_BYTES_LIMIT = 2_000_000_000


class SharedWork:
    """A cache like `joblib.Memory` that counts the CPU time it saves, for the cell to report."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.seconds_saved = 0.0

    def __deepcopy__(self, memo: object) -> "SharedWork":
        return self  # so that a method which clones itself still counts here

    def cache(
        self, func: Callable[..., Any] | None = None, ignore: Sequence[str] | None = None
    ) -> Callable[..., Any]:
        if func is None:
            return partial(self.cache, ignore=ignore)

        def cached(*args: Any, **kwargs: Any) -> Any:
            arguments = signature(func).bind(*args, **kwargs).arguments
            key = {name: value for name, value in arguments.items() if name not in (ignore or ())}
            memory, caller = joblib.Memory(self.folder, verbose=0), uuid4().hex
            result, seconds, author = memory.cache(_timed, ignore=["work", "caller"])(
                joblib.hash(
                    (func.__module__, func.__qualname__, getattr(func, "__self__", 0), key)
                ),
                partial(func, *args, **kwargs),
                caller,
            )
            if author != caller:
                self.seconds_saved += seconds
            with suppress(OSError):  # another worker may be trimming too
                memory.reduce_size(bytes_limit=_BYTES_LIMIT)
            return result

        return cached


def _timed(key: str, work: Callable[[], Any], caller: str) -> tuple[Any, float, str]:
    start = cpu_seconds()
    return work(), cpu_seconds() - start, caller
