"""Several commands on one store: whose run is still being written, and their lock."""

import os
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import psutil
from filelock import FileLock

from mvbench.data.digests import digest
from mvbench.data.files import cache_folder
from mvbench.storage.client import MlflowRun

_WRITER = "mvbench.writer"
# Writing a run takes a fraction of a second, as it starts only once the cell has ended.
_LONGEST_WRITE_SECONDS = 3600


def writer_tag() -> dict[str, str]:
    return {_WRITER: f"{_host()}:{os.getpid()}"}


def is_abandoned(run: MlflowRun) -> bool:
    """Whether nobody will finish writing this run. Of another host's, only its age tells."""
    host, _, pid = run.data.tags.get(_WRITER, "").partition(":")
    if host == _host() and (int(pid) == os.getpid() or not _is_alive(int(pid))):
        return True
    return time.time() - run.info.start_time / 1000 > _LONGEST_WRITE_SECONDS


@contextmanager
def experiment_lock(name: str) -> Iterator[None]:
    with ExitStack() as held:
        with suppress(OSError):  # without a cache folder, a clash costs at worst a second command
            (folder := cache_folder() / "locks").mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(folder / name))
        yield


def _host() -> str:
    return digest(socket.gethostname())


def _is_alive(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return psutil.pid_exists(pid)
