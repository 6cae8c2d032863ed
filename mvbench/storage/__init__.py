"""Where results are kept: the MLflow store, exported files and shipped files."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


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
