"""The CPU time and peak memory of a block of code."""

import importlib._bootstrap
import os
import sys
import threading
import time
from typing import Any, Self

import psutil

from mvbench.cache.dependencies import is_installed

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
