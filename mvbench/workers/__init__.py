"""Where cells run (in this process, in worker processes, or on Dask), and what they may use."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec

from mvbench.errors import InputError


@dataclass(frozen=True)
class Resources:
    """`timeout` (seconds) and `max_memory` (MB) hold for each cell."""

    jobs: int | None = None
    timeout: float | None = None
    max_memory: float | None = None
    scheduler: str | None = None
    in_process: bool = False

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"jobs must be 1 or more, not {self.jobs}.")
        if self.timeout is not None and not self.timeout > 0:
            raise InputError(f"timeout must be above 0 seconds, not {self.timeout:g}.")
        if self.max_memory is not None and not self.max_memory > 0:
            raise InputError(f"max-memory must be above 0 MB, not {self.max_memory:g}.")
        if self.in_process and (self.timeout or self.max_memory or self.scheduler):
            raise InputError(
                "--debug fits in this process, which cannot be stopped from outside or sent to a "
                "cluster. Leave out --timeout, --max-memory and --scheduler."
            )
        if self.scheduler is not None and find_spec("distributed") is None:
            raise InputError("A scheduler needs Dask: pip install 'mvbench[dask]'.")


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """For loading libraries and reading a store, which make many objects and little garbage.

    Searching those objects for garbage, again and again, would add a third to the time.
    """
    thresholds, n_modules = gc.get_threshold(), len(sys.modules)
    gc.set_threshold(1_000_000)
    try:
        yield
    finally:
        if len(sys.modules) > n_modules:  # libraries stay, so they go to the oldest generation
            gc.freeze()
            gc.unfreeze()
        gc.set_threshold(*thresholds)
