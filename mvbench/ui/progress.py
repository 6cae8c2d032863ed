"""A run's progress in words: a bar in a terminal, and a line for each cell in a log."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from statistics import fmean
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from mvbench.records import CellPosition, Run
from mvbench.reporting.wording import counted


def rough_duration(seconds: float) -> str:
    return "under a second" if seconds < 1 else f"about {timedelta(seconds=round(seconds))}"


class ConsoleProgress:
    """An `experiment.run.Observer`. Without `bar`, the terminal is left to a debugger."""

    def __init__(self, console: Console, bar: bool = True) -> None:
        self._console, self._bar = console, bar

    def scheduled(
        self, name: str, n_to_run: int, n_cached: int, n_shipped: int, n_without_labels: int
    ) -> None:
        if n_shipped:
            self._console.print(f"{name}: {counted(n_shipped, 'row')} of shipped results added.")
        if n_without_labels:
            self._console.print(
                "A new metric needs cluster labels that are gone from the store's artifacts. "
                f"Fitting {counted(n_without_labels, 'cell')} again.",
                soft_wrap=True,
            )
        self._console.print(f"{name}: {counted(n_to_run, 'cell')} to run, {n_cached} cached.")

    @contextmanager
    def fitting(
        self, positions: Sequence[CellPosition]
    ) -> Iterator[Callable[[CellPosition, Run], None]]:
        with _Cells(positions, self._console, self._bar) as cells:
            yield cells.advance

    def store_is_away(self, problem: str, folder: Path) -> None:
        self._console.print(f"{problem} Results wait in {folder} meanwhile.", soft_wrap=True)

    def adding_repeats(self, n_rows: int) -> None:
        self._console.print(f"Rows with an open verdict get more repeats: {n_rows}.")


class _Cells:
    """Methods differ a thousandfold in cost, so the time left is summed method by method."""

    def __init__(self, positions: Sequence[CellPosition], console: Console, bar: bool) -> None:
        self.console, self.total = console, len(positions)
        self.waiting = Counter(map(_kind, positions))
        self.costs: dict[tuple[str, str], list[float]] = defaultdict(list)
        self.cpu_seconds = 0.0
        self.bar = Progress(
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}"),
            console=console,
            disable=not (bar and (console.is_terminal or console.is_jupyter)),
            redirect_stdout=False,
        )
        self.task = self.bar.add_task("", total=self.total)

    def __enter__(self) -> Self:
        self.started = time.monotonic()
        self.bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if not self.bar.disable:
            self.bar.stop()

    def advance(self, position: CellPosition, run: Run) -> None:
        cost = run.scores.get("cpu_seconds", 0.0) + 0.05  # recording costs about this much
        self.waiting[_kind(position)] -= 1
        self.costs[_kind(position)].append(cost)
        self.cpu_seconds += cost
        left = f"{rough_duration(self._seconds_left())} left" if self.waiting.total() else "done"
        self.bar.update(self.task, advance=1, description=left)
        if self.bar.disable or run.status in ("failed", "timeout"):
            reason = f" ({run.reason})" if run.reason else ""
            done = self.total - self.waiting.total()
            self.console.print(
                f"[{done}/{self.total}, {left}] {position.title}: {run.status}{reason}",
                soft_wrap=True,
            )

    def _seconds_left(self) -> float:
        means = {kind: fmean(costs) for kind, costs in self.costs.items()}
        unseen = fmean(means.values())
        cpu_left = sum(count * means.get(kind, unseen) for kind, count in self.waiting.items())
        return cpu_left * (time.monotonic() - self.started) / self.cpu_seconds


def _kind(position: CellPosition) -> tuple[str, str]:
    return position.series.method.title, position.series.setting.dataset
