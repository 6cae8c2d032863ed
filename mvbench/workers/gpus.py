"""Sharing a host's GPUs out among its workers, whichever commands started them."""

import itertools
import os
import subprocess
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout


class GpuClaim:
    """Workers take the lowest free number, and numbers go round the devices."""

    def __init__(self) -> None:
        self.environment: dict[str, str] = {}
        self._lock = None
        if len(devices := _devices()) < 2:
            return
        for number in itertools.count():
            lock = FileLock(
                Path(tempfile.gettempdir(), f"mvbench-gpu-{number}.lock"), 0, 0o666, False
            )
            try:
                lock.acquire()
            except Timeout:
                continue
            except OSError:  # another user's file, or no room for one: share without a claim
                pass
            self._lock = lock
            self.environment = {"CUDA_VISIBLE_DEVICES": devices[number % len(devices)]}
            return

    def release(self) -> None:
        if self._lock is not None:
            self._lock.release()


def _devices() -> list[str]:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return _installed() if visible is None else [d.strip() for d in visible.split(",") if d.strip()]


@cache
def _installed() -> list[str]:
    """Asking torch instead would cost seconds of importing."""
    with suppress(OSError, subprocess.SubprocessError):
        command = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        return subprocess.check_output(command, text=True, timeout=30).split()
    return []
