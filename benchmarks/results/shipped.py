"""Reading the shipped results, and what all their tables share."""

from dataclasses import replace
from functools import cache
from statistics import fmean

from mvbench.analysis.rows import as_shown
from mvbench.analysis.scores import PERCENT
from mvbench.records import FULL, Results, Series
from mvbench.reporting.wording import shortfalls
from mvbench.stats.paired import PairedTest, sample_std
from mvbench.storage.exports import read_export, shipped_files


@cache
def shipped(experiment: str) -> Results:
    path = shipped_files().get(experiment)
    found = as_shown(read_export(path)) if path else Results(experiment)
    return replace(found, series=[series.with_method(imported=False) for series in found.series])


def rows_of(experiment: str) -> list[Series]:
    return shipped(experiment).series


def accuracy(series: Series) -> float:
    return fmean(series.full.values("acc"))


def score(series: Series | None, arm: str = FULL) -> str:
    """The accuracy, as `95.40 ± 0.41 (10)`, with whatever the mean lacks."""
    if series is None:
        return "-"
    values = series.arms[arm].values("acc")
    text = f"{PERCENT.mean_and_std(fmean(values), sample_std(values))} ({len(values)})"
    return "; ".join([text, *shortfalls(series.arms[arm])])


def difference(test: PairedTest) -> str:
    """`+0.31 (-0.02 to +0.64)`."""
    interval = f" ({PERCENT.change(test.ci_low)} to {PERCENT.change(test.ci_high)})"
    return PERCENT.change(test.mean_diff) + ("" if test.ci_low is None else interval)
