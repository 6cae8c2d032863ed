"""The row that takes the best setting of a grid. It is chosen afresh whenever the store is read."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

from mvbench.records import FULL, Arm, Run, Series


def with_picks(planned: Sequence[Series], runs: Mapping[str, Run]) -> list[Series]:
    """The series, each pick among them with the cells and parameters of its best candidate."""
    by_key = {series.key: series for series in planned}
    return [
        _picked(series, candidates, runs)
        if (candidates := [by_key[key] for key in series.candidates if key in by_key])
        else series
        for series in planned
    ]


def _picked(pick: Series, candidates: list[Series], runs: Mapping[str, Run]) -> Series:
    """One setting serves all repeats. A repeat counts once every candidate has run it."""
    metric = pick.method.pick or ""
    sign = 1 if pick.metrics[metric] else -1
    by_repeat = zip(*(series.arms[FULL].cells for series in candidates), strict=False)
    awaited = [next((cell for cell in cells if cell not in runs), None) for cells in by_repeat]

    def merit(series: Series) -> tuple[int, float]:
        """A setting does not win by failing on the hard repeats. A tie goes to the first."""
        cells = zip(series.arms[FULL].cells, awaited, strict=False)
        scores = [runs[cell].scores for cell, waits_for in cells if waits_for is None]
        values = [each[metric] for each in scores if metric in each]
        return len(values), sign * fmean(values) if values else -math.inf

    best = max(candidates, key=merit)
    arms = {
        name: Arm(
            view_names=arm.view_names,
            cells=[waits_for or cell for cell, waits_for in zip(arm.cells, awaited, strict=False)],
        )
        for name, arm in best.arms.items()
    }
    method = pick.method
    if merit(best)[0]:
        method = method.model_copy(update={"params": best.method.params, "grid": best.method.grid})
    update = {"method": method, "arms": arms, "candidates": pick.candidates, "diagnostics": None}
    return best.model_copy(update=update)
