"""Getting outcomes into a store that may be away, or full, for a while."""

import json
import os
import time
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from rich.console import Console

from mvbench.data.cache import cache_folder
from mvbench.data.digests import digest
from mvbench.errors import InputError, RunStopped
from mvbench.experiment.plan import Plan
from mvbench.fitting.cell import Outcome
from mvbench.records import FORMAT_VERSION
from mvbench.storage.store import Store

_RETRY_SECONDS = 30


class Recorder:
    """What the store does not take waits in a file, for later in this run or for the next."""

    def __init__(self, plan: Plan, store: Store, console: Console) -> None:
        self._plan, self._store, self._console = plan, store, console
        self._folder = cache_folder() / f"unsent-{FORMAT_VERSION}" / digest(store.uri, store.name)
        self._next_try = 0.0
        self._problem = ""
        self._waiting = [p.stem for p in self._folder.glob("*.json") if p.stem in plan.cells]

    def record(self, cell: str, outcome: Outcome) -> None:
        if time.monotonic() >= self._next_try and self._send(cell, outcome):
            self._send_waiting()
            return
        if not self._waiting:
            self._console.print(
                f"{self._problem} Results wait in {self._folder} meanwhile.", soft_wrap=True
            )
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            partial = self._folder / f"{os.getpid()}.partial"
            partial.write_text(json.dumps(asdict(replace(outcome, labels=None))))
            partial.replace(self._file(cell))
        except OSError as error:
            raise RunStopped(
                f"{self._problem} Nor can results wait in {self._folder}: {error.strerror}."
            ) from None
        self._waiting.append(cell)

    def flush(self) -> None:
        """Send all that waits, giving the store MVBENCH_STORE_WAIT seconds to come back."""
        deadline = time.monotonic() + _patience()
        while not self._send_waiting():
            if time.monotonic() >= deadline:
                raise RunStopped(
                    f"{self._problem} The results of {len(self._waiting)} cells wait in "
                    f"{self._folder}."
                )
            time.sleep(2)

    def _send_waiting(self) -> bool:
        while self._waiting:
            file = self._file(self._waiting[0])
            outcome = _read(file)
            if outcome is not None and not self._send(file.stem, outcome):
                return False
            file.unlink(missing_ok=True)
            del self._waiting[0]
        return True

    def _send(self, cell: str, outcome: Outcome) -> bool:
        try:
            self._store.record(cell, self._plan.places[cell], outcome)
        except InputError as error:
            # Each attempt can take a while, during which no worker gets its next cell.
            self._next_try = time.monotonic() + _RETRY_SECONDS
            self._problem = f"{str(error).rstrip('.')}."
            return False
        return True

    def _file(self, cell: str) -> Path:
        return self._folder / f"{cell}.json"


def _patience() -> float:
    text = os.environ.get("MVBENCH_STORE_WAIT", "120")
    try:
        return float(text)
    except ValueError:
        raise InputError(f"MVBENCH_STORE_WAIT is a number of seconds, not '{text}'.") from None


def _read(file: Path) -> Outcome | None:
    """None if another command has sent it, or it is damaged; the cell then simply runs again."""
    with suppress(OSError, ValueError, TypeError):
        outcome = Outcome(**json.loads(file.read_text()))
        for name, trace in outcome.traces.items():
            outcome.traces[name] = {int(step): value for step, value in trace.items()}
        return outcome
    return None
