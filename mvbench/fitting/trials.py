"""The trials of a search, kept in files for as long as the command runs.

So a worker that is stopped within one trial takes the search up after it, and the oracle of a
tuned method takes the trials that were made for that on the same machine.
"""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from uuid import uuid4

import joblib
import numpy as np
from filelock import FileLock

from mvbench.errors import Unsuitable
from mvbench.methods.failures import cause
from mvbench.records import Status

WAITING = " waiting"


@dataclass
class Trial:
    params: dict[str, Any] = field(default_factory=dict)  # empty for the defaults
    status: Status = "finished"
    reason: str = ""  # why it has no value
    value: float | None = None  # of the criterion
    is_hopeless: bool = False  # no partition of these views would have one
    was_stopped: bool = False  # with its process
    labels: np.ndarray | None = None
    curves: dict[str, list[float]] = field(default_factory=dict)
    figures: dict[str, float] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    loaded: dict[str, str] = field(default_factory=dict)  # see `Dependencies.states`


def failed_trial(error: BaseException, params: dict[str, Any], package: str) -> Trial:
    if isinstance(error, Unsuitable):
        return Trial(params, "skipped", str(error))
    files = {"traceback.txt": "".join(traceback.format_exception(error))}
    return Trial(params, "failed", cause(error, package), files=files)


class TrialFiles:
    """Any cell may read a trial. `cell` is the key of the one whose progress is noted."""

    def __init__(self, folder: Path, cell: str) -> None:
        self._folder = folder / "trials"
        self._folder.mkdir(parents=True, exist_ok=True)
        self._progress = self._folder / f"{cell}.running"

    def read(self, key: str) -> Trial | None:
        with suppress(FileNotFoundError):  # written by a worker, in a folder only its user can open
            return joblib.load(self._folder / key)
        return None

    def write(self, key: str, trial: Trial) -> None:
        partial = self._folder / uuid4().hex
        joblib.dump(trial, partial, compress=True)
        partial.replace(self._folder / key)

    @contextmanager
    def searching(self, search: str) -> Iterator[None]:
        """Wait while another cell makes these trials, so as to read them."""
        try:
            self._progress.write_text(WAITING)
            with FileLock(self._folder / f"{search}.lock"):
                self.note("", "searching")
                yield
        finally:
            self._progress.unlink(missing_ok=True)

    def note(self, trial: str, stage: str) -> None:
        self._progress.write_text(f"{trial} {stage}")

    def progress(self) -> str:
        """It changes with each stage of each trial."""
        with suppress(FileNotFoundError):
            return self._progress.read_text()
        return ""

    def give_up(self, progress: str, outcome: Trial) -> bool:
        """After the cell's process was lost. False if that was not within a trial."""
        self._progress.unlink(missing_ok=True)
        key = progress.partition(" ")[0]
        if key and self.read(key) is None:
            self.write(key, outcome)
        return bool(key)
