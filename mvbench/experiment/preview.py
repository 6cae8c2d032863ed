"""What a run would do, without doing it or touching the store."""

from collections import defaultdict
from statistics import fmean
from typing import Any

from mvbench.experiment.plan import Plan
from mvbench.experiment.runner import is_cached
from mvbench.records import Results, Series
from mvbench.reporting.arms import identifying_fields


def preview_rows(plan: Plan, contents: Results) -> list[dict[str, Any]]:
    """A cell's estimate is the mean cost of the method's earlier runs on the same dataset."""
    costs: dict[tuple[str, str], list[float]] = defaultdict(list)
    for series in contents.series:
        for arm in series.arms:
            runs = filter(None, contents.arm_runs(series, arm))
            costs[_kind(series)] += [
                r.scores["cpu_seconds"] for r in runs if r.status == "finished"
            ]
    estimates = {kind: fmean(seconds) for kind, seconds in costs.items() if seconds}
    return [
        identifying_fields(place.series, place.views_of)
        | {
            "variant": place.arm,
            "repeat": place.repeat,
            "mask_id": place.mask_id,
            "cached": is_cached(plan.cells[cell], contents),
            "estimated_cpu_seconds": estimates.get(_kind(place.series)),
        }
        for cell, place in plan.places.items()
    ]


def _kind(series: Series) -> tuple[str, str]:
    return series.method.title, series.setting.dataset_title
