"""Progress on standard error: a bar in a terminal, and a line for each cell in a log."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import timedelta
from statistics import fmean
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from mvbench.fitting.cell import Outcome
from mvbench.records import CellPosition


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


class CellProgress:
    """Methods differ a thousandfold in cost, so the time left is summed method by method."""

    def __init__(self, places: Sequence[CellPosition], console: Console) -> None:
        self.console, self.total = console, len(places)
        self.waiting = Counter(map(_kind, places))
        self.costs: dict[tuple[str, str], list[float]] = defaultdict(list)
        self.cpu_seconds = 0.0
        self.bar = Progress(
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}"),
            console=console,
            disable=not (console.is_terminal or console.is_jupyter),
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

    def advance(self, place: CellPosition, outcome: Outcome) -> None:
        cost = outcome.scores.get("cpu_seconds", 0.0) + 0.05  # recording costs about this much
        self.waiting[_kind(place)] -= 1
        self.costs[_kind(place)].append(cost)
        self.cpu_seconds += cost
        left = f"about {duration(self._seconds_left())} left" if self.waiting.total() else "done"
        self.bar.update(self.task, advance=1, description=left)
        if self.bar.disable or outcome.status in ("failed", "timeout"):
            reason = f" ({outcome.reason})" if outcome.reason else ""
            done = self.total - self.waiting.total()
            self.console.print(
                f"[{done}/{self.total}, {left}] {place.title}: {outcome.status}{reason}",
                soft_wrap=True,
            )

    def _seconds_left(self) -> float:
        means = {kind: fmean(costs) for kind, costs in self.costs.items()}
        unseen = fmean(means.values())
        cpu_left = sum(count * means.get(kind, unseen) for kind, count in self.waiting.items())
        return cpu_left * (time.monotonic() - self.started) / self.cpu_seconds


def _kind(place: CellPosition) -> tuple[str, str]:
    return place.series.method.title, place.series.setting.dataset
