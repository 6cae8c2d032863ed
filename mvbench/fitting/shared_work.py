"""The `memory` that the harness gives a method, through which cells share identical work."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any
from uuid import uuid4

import joblib

from mvbench.cache.isolation import PrivateImports
from mvbench.cache.key import value_digest
from mvbench.data.digests import digest
from mvbench.fitting.meter import cpu_seconds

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
