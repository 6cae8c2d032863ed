"""Getting runs into a store that may be away, or full, for a while."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter
from rich.console import Console

from mvbench.data.digests import digest
from mvbench.data.files import cache_folder
from mvbench.errors import InputError, RunStopped
from mvbench.records import CellPosition, Run
from mvbench.storage.store import Store

_WAITING = TypeAdapter(tuple[CellPosition, Run])
_RETRY_SECONDS = 30


class Recorder:
    """What the store does not take waits in a file, for later in this run or for the next."""

    def __init__(self, store: Store, console: Console) -> None:
        self._store, self._console = store, console
        self._folder = cache_folder() / "unsent-runs" / digest(store.uri, store.name)
        self._next_try = 0.0
        self._problem = ""
        self.waiting = sorted(self._folder.glob("*.json"))

    def record(self, position: CellPosition, run: Run) -> None:
        if time.monotonic() >= self._next_try and self._send(position, run):
            self._send_waiting()
            return
        if not self.waiting:
            self._console.print(
                f"{self._problem} Results wait in {self._folder} meanwhile.", soft_wrap=True
            )
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            partial = self._folder / f"{os.getpid()}.partial"
            partial.write_text(json.dumps(_WAITING.dump_python((position, run))))
            self.waiting.append(partial.replace(self._folder / f"{run.cell}.json"))
        except OSError as error:
            raise RunStopped(
                f"{self._problem} Nor can results wait in {self._folder}: {error.strerror}."
            ) from None

    def flush(self) -> None:
        """Send all that waits, giving the store MVBENCH_STORE_WAIT seconds to come back."""
        deadline = time.monotonic() + _patience()
        while not self._send_waiting():
            if time.monotonic() >= deadline:
                raise RunStopped(
                    f"{self._problem} The results of {len(self.waiting)} cells wait in "
                    f"{self._folder}."
                )
            time.sleep(2)

    def _send_waiting(self) -> bool:
        while self.waiting:
            file = self.waiting[0]
            if (found := _read(file)) is not None and not self._send(*found):
                return False
            file.unlink(missing_ok=True)
            del self.waiting[0]
        return True

    def _send(self, position: CellPosition, run: Run) -> bool:
        try:
            self._store.record(position, run)
        except InputError as error:
            # Each attempt can take a while, during which no worker gets its next cell.
            self._next_try = time.monotonic() + _RETRY_SECONDS
            self._problem = f"{str(error).rstrip('.')}."
            return False
        return True


def _patience() -> float:
    text = os.environ.get("MVBENCH_STORE_WAIT", "120")
    try:
        return float(text)
    except ValueError:
        raise InputError(f"MVBENCH_STORE_WAIT is a number of seconds, not '{text}'.") from None


def _read(file: Path) -> tuple[CellPosition, Run] | None:
    """None if another command has sent it, or it is damaged; the cell then simply runs again."""
    with suppress(OSError, ValueError):
        return _WAITING.validate_python(json.loads(file.read_text()))
    return None
