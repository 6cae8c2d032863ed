"""Whether recorded results come out again: their rows are planned anew, within a budget."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from mvbench.analysis.rows import identifying_fields
from mvbench.data.dataset import Dataset
from mvbench.errors import InputError, unknown
from mvbench.experiment.plan import Plan, make_plan
from mvbench.experiment.run import Observer, run_cells
from mvbench.experiment.spec import Experiment
from mvbench.fitting.fit import Cell
from mvbench.fitting.runner import NUMERICAL_LIBRARIES
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import MethodEntry, MetricEntry
from mvbench.readers import load_dataset
from mvbench.records import LARGEST_CLUSTER, MEAN_CLUSTER, CellPosition, Run, Series, Setting
from mvbench.workers import Resources
from mvbench.workers.local import Pool

TOLERANCE = 0.005
PROBE_FACTOR = 3
_PROBE_ROUNDS, _ROUND_SECONDS = 3, 8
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
    observer: Observer,
) -> list[Verification]:
    found = [Verification(series) for series in _chosen(rows, methods, datasets)]
    replanner = _Replanner(methods)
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
    runs = _fitted(reruns, data, resources, observer)
    for rerun in reruns:
        rerun.run = runs[rerun.cell.key]
        rerun.difference, rerun.cause = _compared(rerun, rerun.run)
    for each in found:
        _allow_for_rounding(each, data, resources, observer)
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
    reruns: Sequence[_Rerun], data: Mapping[str, Dataset], resources: Resources, observer: Observer
) -> dict[str, Run]:
    distinct, runs = {rerun.cell.key: rerun for rerun in reruns}, {}
    if not distinct:
        return {}
    # By dataset and draw, of which a worker keeps the last.
    cells = sorted((r.cell for r in distinct.values()), key=lambda c: (c.dataset_id, repr(c.draw)))
    with (
        closing(run_cells(cells, data, resources, Pool())) as finished,
        observer.fitting([each.position for each in distinct.values()]) as ended,
    ):
        for cell, run in finished:
            runs[cell.key] = replace(run, files={})
            ended(distinct[cell.key].position, run)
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
    row: Verification, data: Mapping[str, Dataset], resources: Resources, observer: Observer
) -> None:
    """Training can carry another processor's rounding far. Measure how far, by imitating it."""
    if row.outcome != "disagrees" or (here := row.worst.run) is None:
        return
    worst, there = row.worst, row.worst.recorded.environment
    is_alike = all(
        there[name] == here.environment.get(name) for name in there if _affects_rounding(name)
    )
    if is_alike or not math.isfinite(worst.difference):
        return
    origin = f"it ran on {there.get('hardware', 'another machine')}"
    row.note = f"{origin}, but changing the data's last bit hardly moved its scores"
    for probe in _probes(worst, data[worst.cell.dataset_id], resources, observer):
        moved = _largest_difference(here, probe, set())[0]
        if math.isfinite(moved) and PROBE_FACTOR * moved > row.tolerance:
            row.tolerance = PROBE_FACTOR * moved
            row.note = (
                f"{origin}, and a change in the data's last bit moves its scores by "
                f"{100 * moved:.2f} points"
            )
        if worst.difference <= row.tolerance:
            return


def _probes(
    rerun: _Rerun, dataset: Dataset, resources: Resources, observer: Observer
) -> Iterator[Run]:
    """Fits of nudged data. Rounding may tip only one fit in ten, so a cheap method gets many."""
    seconds = max(1, rerun.recorded.scores.get("cpu_seconds", 0))
    size = max(1, int(_ROUND_SECONDS / seconds))
    for seeds in np.arange(_PROBE_ROUNDS * size).reshape(-1, size):
        nudged = {f"nudged-{seed}": _nudged(dataset, seed) for seed in seeds}
        cells = [replace(rerun.cell, key=name, dataset_id=name) for name in nudged]
        runs = _fitted([replace(rerun, cell=cell) for cell in cells], nudged, resources, observer)
        yield from (runs[name] for name in nudged)


def _affects_rounding(name: str) -> bool:
    return name == "hardware" or name.removeprefix("version.") in NUMERICAL_LIBRARIES


def _nudged(dataset: Dataset, seed: int) -> Dataset:
    """Each value but zero moved to the next float32, up or down."""
    rng = np.random.RandomState(seed)
    views: dict[str, Any] = {name: X.copy() for name, X in dataset.views.items()}
    for X in views.values():
        values = X if isinstance(X, np.ndarray) else X.data
        factors = rng.choice(np.array([0.5, 2], np.float32), values.shape)
        np.nextafter(values, values * factors, out=values)
    return replace(dataset, views=views)


_OVERHEAD_SECONDS = 0.05  # of drawing and scoring a cell


class _Replanner:
    """`named` are the methods that the user asked for by name."""

    def __init__(self, named: Collection[str]) -> None:
        self._named = named
        self._datasets: dict[str, Dataset | InputError] = {}

    def check(self, series: Series) -> None:
        """Raise InputError if the row cannot, or should not, be run here."""
        method = series.method
        is_registered = catalog().has(MethodEntry, method.origin)
        if not is_registered and ".py:" not in method.origin:
            raise InputError("the method is not installed")
        # A results file must not be able to run a program of its author's choosing.
        numbers = _is_numeric([_given_params(series), _given_space(series)])
        if not (is_registered and numbers) and not names_of(series) & set(self._named):
            raise InputError(
                "it names a file, or has text among its parameters; if you trust it, name it "
                "with --method"
            )
        self._dataset(series.setting)

    def plan(self, series: Series, repeats: int) -> Plan:
        setting, method, dataset = series.setting, series.method, self._dataset(series.setting)
        protocol_params: dict[str, dict[str, Any]] = {}
        for name, value in setting.protocol_params.items():
            protocol, _, parameter = name.rpartition(".")
            protocol_params.setdefault(protocol, {})[parameter] = value
        spec: dict[str, Any] = {
            "name": method.origin,
            "params": _given_params(series),
            "fill": method.fill,
        }
        if method.tuning:
            spec["search_space"] = _given_space(series)
        else:
            spec["oracle"] = method.oracle
        keys = {
            "datasets": {setting.dataset: dataset},
            "views": [[name for name in setting.view_names if name in dataset.views]],
            "protocols": [setting.protocol],
            "rates": [] if setting.rate is None else [setting.rate],
            "set": protocol_params,
            "methods": [spec],
            "metrics": [name for name in series.metrics if catalog().has(MetricEntry, name)],
            "clusters": setting.n_clusters,
            "holdout": setting.holdout,
            "seed": setting.seed,
            "claims": series.claims,
            "repeats": repeats,
        }
        if tuning := method.tuning:
            keys |= {"tune": tuning.trials, "tune_by": tuning.criterion}
            keys["tune_oracle"] = method.oracle
        plan = make_plan(Experiment.checked(keys))
        return replace(plan, series=plan.series[-1:])  # an oracle follows its tuned method

    def _dataset(self, setting: Setting) -> Dataset:
        title = setting.dataset_title
        if title not in self._datasets:
            params = dict(setting.dataset_params)
            fill = params.pop("fill") if params.keys() == {"fill"} else None
            try:
                self._datasets[title] = load_dataset(setting.dataset, params, fill=fill)
            except InputError as error:
                self._datasets[title] = error
        if isinstance(found := self._datasets[title], InputError):
            raise found
        return found


def names_of(series: Series) -> set[str]:
    """By which --method can ask for it."""
    method = series.method
    return {
        method.name,
        method.origin,
        method.title,
        series.with_method(imported=False).method.title,
    }


def repeats_within(rows: Sequence[Series], cpu_seconds: float, named: Collection[str]) -> list[int]:
    """How many repeats of each row to run: every row's first, the cheapest first, and so on.

    A method that was named gets one repeat whatever it costs, as does the cheapest row.
    """
    costs = sorted(
        (repeat, _cost(series, repeat), number)
        for number, series in enumerate(rows)
        for repeat in range(series.repeats)
    )
    counts: Counter[int] = Counter()
    unserved = set(named)
    for repeat, cost, number in costs:
        is_owed = not counts or unserved & names_of(rows[number])
        if counts[number] == repeat and (cost <= cpu_seconds or is_owed):
            counts[number] += 1
            cpu_seconds -= cost
            unserved -= names_of(rows[number])
    return [counts[number] for number in range(len(rows))]


def _cost(series: Series, repeat: int) -> float:
    runs = [run for arm in series.arms.values() for run in arm.runs[repeat : repeat + 1] if run]
    return sum(run.scores.get("cpu_seconds", 0) + _OVERHEAD_SECONDS for run in runs)


def _given_params(series: Series) -> dict[str, Any]:
    """The others are today's defaults, for which the row's name stands."""
    return series.method.changes | series.method.grid


def _given_space(series: Series) -> dict[str, Any] | None:
    """None where the row's name stands for the method's own."""
    tuning = series.method.tuning
    return tuning.space if tuning and not tuning.declared else None


def _is_numeric(value: Any) -> bool:
    if isinstance(value, list | dict):
        return all(map(_is_numeric, value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(value, int | float)
