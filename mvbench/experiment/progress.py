"""Progress on standard error: a bar in a terminal, and a line for each cell in a log."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import timedelta
from statistics import fmean
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from mvbench.records import CellPosition, Run


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


class CellProgress:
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
        left = f"about {duration(self._seconds_left())} left" if self.waiting.total() else "done"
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
