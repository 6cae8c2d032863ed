"""The row that takes the best setting of a grid. It is chosen afresh whenever results are shown."""

import math
from collections.abc import Sequence
from statistics import fmean

from mvbench.records import Arm, Series


def with_picks(planned: Sequence[Series]) -> list[Series]:
    """The series, each pick among them with the runs and parameters of its best candidate."""
    by_key = {series.key: series for series in planned}
    return [
        _picked(series, candidates)
        if (candidates := [by_key[key] for key in series.candidates if key in by_key])
        else series
        for series in planned
    ]


def _picked(pick: Series, candidates: list[Series]) -> Series:
    """One setting serves all repeats. A repeat counts once every candidate has run it."""
    metric = pick.method.pick or ""
    sign = 1 if pick.metrics[metric] else -1
    awaited = [
        next((s.full.cells[repeat] for s in candidates if s.full.runs[repeat] is None), None)
        for repeat in range(min(series.repeats for series in candidates))
    ]

    def counted(arm: Arm) -> Arm:
        repeats = list(zip(arm.cells, arm.runs, awaited, strict=False))
        return Arm(
            view_names=arm.view_names,
            cells=[waits_for or cell for cell, _, waits_for in repeats],
            runs=[None if waits_for else run for _, run, waits_for in repeats],
        )

    def merit(series: Series) -> tuple[int, float]:
        """A setting does not win by failing on the hard repeats. A tie goes to the first."""
        values = counted(series.full).values(metric)
        return len(values), sign * fmean(values) if values else -math.inf

    best = max(candidates, key=merit)
    if merit(best)[0]:
        chosen = best.method.model_dump(include={"params", "grid", "revision", "identity"})
        pick = pick.with_method(**chosen)
    update = {
        "method": pick.method,
        "arms": {name: counted(arm) for name, arm in best.arms.items()},
        "candidates": pick.candidates,
        "diagnostics": None,
        "outdated": sorted({reason for series in candidates for reason in series.outdated}),
    }
    return best.model_copy(update=update)
