"""Reading the shipped results, and what all their tables share."""

from functools import cache
from statistics import fmean

from mvbench.records import Results, Run
from mvbench.reporting.arms import ArmRuns
from mvbench.reporting.means import shortfalls
from mvbench.reporting.score_tables import mean_and_std
from mvbench.reporting.sentences import figure
from mvbench.stats.paired import PairedTest, sample_std
from mvbench.storage.exports import read_results
from mvbench.storage.shipped import shipped_files

FIRST_MACHINE = "AMD EPYC (AVX2)"


@cache
def contents(experiment: str) -> Results:
    path = shipped_files().get(experiment)
    return read_results(path) if path else Results(experiment)


def arms(experiment: str) -> list[ArmRuns]:
    stored = contents(experiment)
    return [ArmRuns.of(stored, series) for series in stored.series]


def score(arm: ArmRuns | None, metric: str = "acc") -> str:
    """`95.40 ± 0.41 (10)`, with whatever the mean lacks."""
    if arm is None:
        return "-"
    values = arm.values(metric)
    text = f"{mean_and_std(fmean(values), sample_std(values))} ({len(values)})" if values else ""
    return "; ".join(filter(None, [text, *shortfalls(arm)]))


def seconds(arm: ArmRuns | None) -> str:
    if arm is None or not arm.finished:
        return "-"
    mean = fmean(arm.values("cpu_seconds"))
    marks = "".join({machine_mark(run) for run in arm.finished})
    return (f"{mean:,.0f}" if mean >= 10 else f"{mean:.1f}") + marks


def machine_mark(run: Run) -> str:
    """Times from the second of our two machines do not compare with those from the first."""
    return " †" * (run.environment.get("hardware", FIRST_MACHINE) != FIRST_MACHINE)


def difference(test: PairedTest) -> str:
    """`+0.31 (-0.02, +0.64)`."""
    interval = f" ({figure(test.ci_low)}, {figure(test.ci_high)})"
    return figure(test.mean_diff) + interval * (test.ci_low is not None)
