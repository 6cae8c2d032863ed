"""Running a program without a shell, so that nothing it starts outlives it."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from typing import IO

import psutil

_SHOWN_BYTES = 3000


def run_program(arguments: list[str], timeout: float | None, log: IO[bytes]) -> None:
    try:
        process = subprocess.Popen(
            arguments, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
    except OSError as error:
        raise RuntimeError(f"The command did not start: {error}.") from None
    try:
        status = process.wait(timeout)
    except subprocess.TimeoutExpired:
        raise TimeoutError(f"The command was stopped after {timeout:g} seconds.") from None
    finally:
        _kill_tree(process)
    if status:
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        raise RuntimeError(f"The command {how}.")


def _kill_tree(process: subprocess.Popen[bytes]) -> None:
    """Descendants may have left the process group, and members of the group may be orphans."""
    descendants = []
    if process.poll() is None:
        with suppress(psutil.Error):
            descendants = psutil.Process(process.pid).children(recursive=True)
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    for descendant in descendants:
        with suppress(psutil.Error):
            descendant.kill()
    process.wait()


def last_output(log: IO[bytes]) -> str:
    log.seek(max(log.seek(0, os.SEEK_END) - _SHOWN_BYTES, 0))
    text = log.read(_SHOWN_BYTES).decode(errors="replace").strip()
    if "\n" not in text:
        return f"It printed: {text}" if text else "It printed nothing."
    # Tables show only the first line of a failure, and a traceback's cause is in its last.
    return f"It last printed: {text.splitlines()[-1]}\nThe end of its output:\n{text}"
