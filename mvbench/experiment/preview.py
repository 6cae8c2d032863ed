"""What a run would do, without doing it or touching the store."""

from collections import defaultdict
from statistics import fmean
from typing import Any

from mvbench.analysis.rows import identifying_fields
from mvbench.experiment.plan import Plan
from mvbench.experiment.schedule import make_schedule
from mvbench.methods.spec import n_points
from mvbench.records import Results, Series


def preview_rows(plan: Plan, stored: Results) -> list[dict[str, Any]]:
    """A cell's estimate is the mean cost of the method's earlier runs on the same dataset."""
    costs: dict[tuple[str, str], list[float]] = defaultdict(list)
    for series in stored.series:
        for arm in series.arms.values():
            costs[_kind(series)] += arm.values("cpu_seconds")
    estimates = {kind: fmean(seconds) for kind, seconds in costs.items() if seconds}
    cached = make_schedule(plan, stored).cached
    return [
        identifying_fields(position.series, position.views_of)
        | {
            "variant": position.arm,
            "repeat": position.repeat,
            "mask_id": position.mask_id,
            "cached": key in cached,
            "estimated_cpu_seconds": _estimate(position.series, estimates),
        }
        for key, position in plan.positions.items()
    ]


def _estimate(series: Series, estimates: dict[tuple[str, str], float]) -> float | None:
    """A first search is taken to cost a fit at the defaults for each trial."""
    if not (tuning := series.method.tuning):
        return estimates.get(_kind(series))
    one_fit = estimates.get(_kind(series.with_method(tuning=None, oracle=False)))
    known = estimates.get(_kind(series.with_method(oracle=False)))
    if series.method.oracle and known is None:  # it takes the trials of the tuned row
        return 0.0
    return known or (one_fit and one_fit * min(tuning.trials, n_points(tuning.space)))


def _kind(series: Series) -> tuple[str, str]:
    return series.method.key, series.setting.dataset_title
