"""Whether recorded results come out again."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from rich.console import Console

from mvbench.analysis.rows import identifying_fields
from mvbench.data.dataset import Dataset
from mvbench.errors import InputError, unknown
from mvbench.experiment.plan import Plan
from mvbench.experiment.progress import CellProgress
from mvbench.experiment.reruns import Replanner, names_of, repeats_within
from mvbench.fitting.cell import Cell
from mvbench.fitting.environment import NUMERICAL_LIBRARIES
from mvbench.records import LARGEST_CLUSTER, MEAN_CLUSTER, CellPosition, Run, Series
from mvbench.workers.executors import executor_for
from mvbench.workers.resources import Resources

TOLERANCE = 0.005
N_PROBES, PROBE_FACTOR = 3, 3
_COSTS = ("cpu_seconds", "peak_mb")
_SIZES = (LARGEST_CLUSTER, MEAN_CLUSTER)  # one sample can move these more than any score


@dataclass
class _Rerun:
    cell: Cell
    position: CellPosition
    recorded: Run
    difference: float = math.inf
    cause: str = ""
    run: Run | None = None


@dataclass
class Verification:
    """Of one row."""

    series: Series
    tolerance: float = TOLERANCE
    note: str = ""
    plan: Plan | None = None
    reruns: list[_Rerun] = field(default_factory=list)

    @property
    def worst(self) -> _Rerun:
        return max(self.reruns, key=lambda rerun: rerun.difference)

    @property
    def outcome(self) -> Literal["agrees", "disagrees", "not checked"]:
        if not self.reruns:
            return "not checked"
        return "agrees" if self.worst.difference <= self.tolerance else "disagrees"

    @property
    def row(self) -> dict[str, Any]:
        notes = [self.worst.cause if self.outcome == "disagrees" else "", self.note]
        return identifying_fields(self.series) | {
            "outcome": self.outcome,
            "n_checked": len(self.reruns),
            "n_runs": sum(run.settled for run in self.series.runs),
            "largest_difference": self.worst.difference if self.reruns else None,
            "tolerance": self.tolerance,
            "note": "; ".join(filter(None, [*notes, *self.series.warnings])),
        }


def verify(
    rows: Sequence[Series],
    methods: Sequence[str],
    datasets: Sequence[str],
    cpu_seconds: float,
    resources: Resources,
    console: Console,
) -> list[Verification]:
    found = [Verification(series) for series in _chosen(rows, methods, datasets)]
    replanner = Replanner(methods)
    for each in found:
        try:
            replanner.check(each.series)
        except InputError as error:
            each.note = str(error)
    possible = [each for each in found if not each.note]
    counts = repeats_within([each.series for each in possible], cpu_seconds, methods)
    for each, repeats in zip(possible, counts, strict=True):
        try:
            if not repeats:
                raise InputError("it takes more than --cpu-seconds")
            each.plan = replanner.plan(each.series, repeats)
            each.reruns = list(_reruns(each.series, each.plan))
        except InputError as error:
            each.note = str(error)

    reruns = [rerun for each in found for rerun in each.reruns]
    data = {key: d for each in found if each.plan for key, d in each.plan.datasets.items()}
    runs = _fitted(reruns, data, resources, console)
    for rerun in reruns:
        rerun.run = runs[rerun.cell.key]
        rerun.difference, rerun.cause = _compared(rerun, rerun.run)
    for each in found:
        _allow_for_rounding(each, data, resources, console)
    return found


def _chosen(
    rows: Sequence[Series], methods: Sequence[str], datasets: Sequence[str]
) -> list[Series]:
    rows = [series for series in rows if not series.method.pick]  # its candidates are rows too
    if absent := set(datasets) - {series.setting.dataset for series in rows}:
        raise unknown("dataset in these results:", min(absent), {s.setting.dataset for s in rows})
    rows = [series for series in rows if not datasets or series.setting.dataset in datasets]
    if absent := set(methods) - {name for series in rows for name in names_of(series)}:
        raise unknown("method in these results:", min(absent), {s.method.name for s in rows})
    return [series for series in rows if not methods or names_of(series) & set(methods)]


def _reruns(series: Series, plan: Plan) -> Iterator[_Rerun]:
    for name, arm in plan.series[0].arms.items():
        recorded = series.arms[name].runs if name in series.arms else []
        for key, run in zip(arm.cells, recorded, strict=False):
            if run is not None and run.settled:
                position = replace(plan.positions[key], series=series, arm=name)
                yield _Rerun(plan.cells[key], position, run)


def _fitted(
    reruns: Sequence[_Rerun], data: Mapping[str, Dataset], resources: Resources, console: Console
) -> dict[str, Run]:
    distinct, runs = {rerun.cell.key: rerun for rerun in reruns}, {}
    if not distinct:
        return {}
    # By dataset and draw, of which a worker keeps the last.
    cells = sorted((r.cell for r in distinct.values()), key=lambda c: (c.dataset_id, repr(c.draw)))
    with (
        closing(executor_for(resources)(cells, data, resources)) as finished,
        CellProgress([each.position for each in distinct.values()], console, bar=True) as progress,
    ):
        for cell, run in finished:
            runs[cell.key] = replace(run, files={})
            progress.advance(distinct[cell.key].position, run)
    return runs


def _compared(rerun: _Rerun, run: Run) -> tuple[float, str]:
    position, recorded = rerun.position, rerun.recorded
    where = f"repeat {position.repeat}, {position.arm}"
    if (position.mask_id, position.data_id) != (recorded.mask_id, recorded.data_id):
        return math.inf, f"{where}: the data or the mask is another here"
    if run.status != recorded.status:
        return (
            math.inf,
            f"{where}: it was {recorded.status}, and is {run.status} here. {run.reason}",
        )
    installed = {metric.name for metric in rerun.cell.metrics}
    difference, name = _largest_difference(
        recorded, run, position.series.metrics.keys() - installed
    )
    then, now = (each.scores.get(name, math.nan) for each in (recorded, run))
    return difference, f"{where}: {name} was {then:.4f}, and is {now:.4f} here"


def _largest_difference(one: Run, other: Run, left_out: set[str]) -> tuple[float, str]:
    """Relative for a figure above 1, such as a risk."""
    differences = [
        (abs(other.scores.get(name, math.inf) - value) / max(1, abs(value)), name)
        for name, value in one.scores.items()
        if not name.startswith((*_COSTS, *_SIZES, *left_out))
    ]
    return max(differences, default=(0, ""))


def _allow_for_rounding(
    row: Verification, data: Mapping[str, Dataset], resources: Resources, console: Console
) -> None:
    """Training can carry another processor's rounding far. Measure how far, by imitating it."""
    if row.outcome != "disagrees" or (here := row.worst.run) is None:
        return
    worst, there = row.worst, row.worst.recorded.environment
    others = [
        there[name] for name in there if _rounds(name) and there[name] != here.environment.get(name)
    ]
    if not others or not math.isfinite(worst.difference):
        return
    for seed in range(N_PROBES):
        nudged = {worst.cell.dataset_id: _nudged(data[worst.cell.dataset_id], seed)}
        probe = _fitted([worst], nudged, resources, console)[worst.cell.key]
        moved = _largest_difference(here, probe, set())[0]
        if math.isfinite(moved) and PROBE_FACTOR * moved > row.tolerance:
            row.tolerance = PROBE_FACTOR * moved
            row.note = (
                f"it ran on {there.get('hardware', 'another machine')}, and a change in the "
                f"data's last bit moves its scores by {100 * moved:.2f} points"
            )
        if worst.difference <= row.tolerance:
            return


def _rounds(name: str) -> bool:
    return name == "hardware" or name.removeprefix("version.") in NUMERICAL_LIBRARIES


def _nudged(dataset: Dataset, seed: int) -> Dataset:
    """Each value but zero moved to the next float32, up or down."""
    rng = np.random.RandomState(seed)
    views = {
        name: np.nextafter(X, X * rng.choice(np.array([0.5, 2], np.float32), X.shape))
        for name, X in dataset.views.items()
    }
    return replace(dataset, views=views)
