"""Reading the shipped results, and what all their tables share."""

from dataclasses import replace
from functools import cache
from statistics import fmean

from mvbench.analysis.rows import as_shown
from mvbench.analysis.scores import PERCENT
from mvbench.records import FULL, Results, Run, Series
from mvbench.reporting.wording import shortfalls
from mvbench.stats.paired import PairedTest, sample_std
from mvbench.storage.exports import read_export, shipped_files

FIRST_MACHINE = "AMD EPYC (AVX2)"


@cache
def shipped(experiment: str) -> Results:
    path = shipped_files().get(experiment)
    found = as_shown(read_export(path)) if path else Results(experiment)
    return replace(found, series=[series.with_method(imported=False) for series in found.series])


def rows_of(experiment: str) -> list[Series]:
    return shipped(experiment).series


def score(series: Series | None, metric: str = "acc", variant: str = FULL) -> str:
    """`95.40 ± 0.41 (10)`, with whatever the mean lacks."""
    if series is None:
        return "-"
    values = series.arms[variant].values(metric)
    text = (
        f"{PERCENT.mean_and_std(fmean(values), sample_std(values))} ({len(values)})"
        if values
        else ""
    )
    return "; ".join(filter(None, [text, *shortfalls(series.arms[variant])]))


def seconds(series: Series | None) -> str:
    if series is None or not series.full.finished:
        return "-"
    mean = fmean(series.full.values("cpu_seconds"))
    marks = "".join({machine_mark(run) for run in series.full.finished})
    return (f"{mean:,.0f}" if mean >= 10 else f"{mean:.1f}") + marks


def machine_mark(run: Run) -> str:
    """Times from another machine do not compare with those from the first."""
    return "" if run.environment.get("hardware", FIRST_MACHINE) == FIRST_MACHINE else " †"


def difference(test: PairedTest) -> str:
    """`+0.31 (-0.02, +0.64)`."""
    interval = f" ({PERCENT.change(test.ci_low)}, {PERCENT.change(test.ci_high)})"
    return PERCENT.change(test.mean_diff) + ("" if test.ci_low is None else interval)
