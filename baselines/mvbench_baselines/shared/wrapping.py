"""What the wrappers of other libraries and programs share."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from inspect import signature
from typing import IO, Any

import numpy as np
import psutil

from mvbench import InputError
from mvbench._toolkit.common import unknown


def build(estimator: type, options: object, given: Mapping[str, Any]) -> Any:
    """The estimator with the user's options, and with those of `given` that it takes."""
    options = {} if options is None else options
    if not isinstance(options, Mapping):
        raise InputError(f"options must be a table of names and values, not {options!r}.")
    accepted = set(signature(estimator).parameters)
    for name in options:
        if name not in accepted:
            raise unknown(f"{estimator.__name__} option", str(name), accepted - set(given))
        if name in given:
            raise InputError(f"mvbench sets {name} itself. Remove it from options.")
    try:
        return estimator(**options, **{name: given[name] for name in accepted & set(given)})
    except (TypeError, ValueError) as error:
        raise InputError(f"Bad options for {estimator.__name__}: {error}") from None


def integer_labels(labels: Any) -> np.ndarray:
    """Labels numbered from 0. Unassigned samples (negative, None or NaN) share the last."""
    values = np.asarray(labels, dtype=np.float64).ravel()
    return np.unique(np.where(values >= 0, values, np.inf), return_inverse=True)[1]


_SHOWN_BYTES = 3000


def run_program(
    arguments: list[str], timeout: float | None, log: IO[bytes], env: Mapping[str, str]
) -> None:
    try:
        process = subprocess.Popen(
            arguments,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            env=env,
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
