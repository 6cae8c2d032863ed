"""The CPU time and peak memory of a block of code."""

import os
import threading
import time
from typing import Self

import psutil

_SAMPLING_SECONDS = 0.05


def cpu_seconds() -> float:
    """Of this process, and of the child processes that it has waited for."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


class Meter:
    """`peak_mb` is the whole process's resident memory, sampled: libraries and data included."""

    def __enter__(self) -> Self:
        self.peak_mb = 0.0
        self._process = psutil.Process()
        self._done = threading.Event()
        self._sampler = threading.Thread(target=self._watch, daemon=True)
        self._sampler.start()
        self._start = cpu_seconds()
        return self

    def __exit__(self, *exception: object) -> None:
        self.cpu_seconds = cpu_seconds() - self._start
        self._done.set()
        self._sampler.join()
        self._sample()

    def _watch(self) -> None:
        while not self._done.wait(_SAMPLING_SECONDS):
            self._sample()

    def _sample(self) -> None:
        self.peak_mb = max(self.peak_mb, self._process.memory_info().rss / 1e6)
