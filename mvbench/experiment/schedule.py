"""A plan beside what is stored: which runs serve again, and which rows are outdated."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from mvbench.cache.dependencies import DependencyCheck
from mvbench.data.digests import digest
from mvbench.experiment.adoption import adopted
from mvbench.experiment.plan import Plan
from mvbench.records import Results, Run, Series
from mvbench.storage.history import reassessed, succeeding


@dataclass(frozen=True)
class Schedule:
    series: list[Series]  # the experiment's own, as they are to be stored
    cells: dict[str, str]  # for each key of the plan, its cell in the store
    cached: dict[str, Run]  # by key
    adopted: list[Run]  # stored runs that have just been given a cache key


def make_schedule(plan: Plan, stored: Results) -> Schedule:
    """A run serves again if it has the cell's key, and all that it loaded is unchanged."""
    earlier, newly_keyed = adopted(stored.own.series, plan.methods)
    runs = stored.runs | {run.cell: run for run in newly_keyed}
    by_key: dict[str, list[Run]] = defaultdict(list)
    for run in (run for run in runs.values() if run.reusable):
        by_key[run.cache_key].append(run)

    check, cells, cached = DependencyCheck(), {}, {}
    roots = {method.module: method.module.root for method in plan.methods}
    for key, cell in plan.cells.items():
        current = [r for r in by_key[key] if not check.changes(r.dependencies, roots[cell.module])]
        if current:
            cached[key] = current[0]
        # Runs from before an edit stay as they are, and serve again if it is undone.
        cells[key] = (
            current[0].cell if current else digest(key, sorted(r.cell for r in by_key[key]))
        )

    by_series = {series.key: series for series in earlier}
    for series in plan.series:
        by_series[series.key] = succeeding(_in_store(series, cells), by_series.get(series.key))
    merged = (series.with_runs(runs) for series in by_series.values())
    return Schedule(with_outdated_marks(merged, plan, check), cells, cached, newly_keyed)


def with_outdated_marks(
    stored: Iterable[Series], plan: Plan, check: DependencyCheck | None = None
) -> list[Series]:
    files = check or DependencyCheck()
    roots = {method.record.origin: method.module.root for method in plan.methods}
    latest = list({(s.method.key, s.setting.dataset_title): s for s in plan.series}.values())

    def files_changed(series: Series) -> bool:
        root = roots.get(series.method.origin)
        loaded = (run.dependencies for run in series.runs if run.settled)
        return root is not None and any(files.changes(each, root) for each in loaded)

    return [reassessed(s, _comparable(latest, s), files_changed(s)) for s in stored]


def _comparable(latest: list[Series], series: Series) -> list[Series]:
    """With settings per dataset, another dataset's identity says nothing; its code still does.

    Even equal parameters can have two identities, as 1 and 1.0 do.
    """
    if not series.method.per_dataset:
        return latest
    dataset, identity = series.setting.dataset, series.method.identity
    return [s if s.setting.dataset == dataset else s.with_method(identity=identity) for s in latest]


def _in_store(series: Series, cells: Mapping[str, str]) -> Series:
    arms = {
        name: arm.model_copy(update={"cells": [cells[key] for key in arm.cells]})
        for name, arm in series.arms.items()
    }
    diagnostics = series.diagnostics and cells[series.diagnostics]
    return series.model_copy(update={"arms": arms, "diagnostics": diagnostics})
