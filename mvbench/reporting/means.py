"""Means over the repeats, with an account of those that are not in them."""

from collections.abc import Iterable
from statistics import fmean

from mvbench.methods.spec import n_points
from mvbench.records import FULL, Arm, Series
from mvbench.reporting.partitions import degeneracy, in_words
from mvbench.stats.paired import sample_std

PARTIAL = "scored on the complete samples alone"
SHORTFALLS = {"failed": "failed", "timeout": "timed out", "skipped": "skipped"}


def counts(arm: Arm) -> dict[str, int]:
    statuses = ("finished", *SHORTFALLS)
    return {"n_planned": len(arm.runs)} | {f"n_{name}": arm.count(name) for name in statuses}


def moments(arm: Arm, metrics: Iterable[str]) -> dict[str, float | None]:
    """The standard deviation is the sample's, with n - 1."""
    figures: dict[str, float | None] = {}
    for name in (*metrics, "cpu_seconds"):
        values = arm.values(name)
        figures[f"{name}_mean"] = fmean(values) if values else None
        figures[f"{name}_std"] = sample_std(values)
    return figures


def caveats(series: Series, variant: str = FULL) -> list[str]:
    """All that a reader of the mean should know."""
    arm = series.arms[variant]
    notes = shortfalls(arm) + doubts(series, arm)
    if not series.method.tuning:
        notes += [run.reason for run in arm.finished if run.reason][:1]
    return [*notes, PARTIAL] if arm.partial else notes


def doubts(series: Series, arm: Arm) -> list[str]:
    """About the runs that finished."""
    return degeneracies(series, arm) + series.warnings + tuning_notes(series, arm)


def tuning_notes(series: Series, arm: Arm) -> list[str]:
    if series.method.untuned:
        return [f"not tuned: {series.method.untuned}"]
    if not (tuning := series.method.tuning):
        return []
    size = n_points(tuning.space)
    notes = [f"its search space has only {size:g} settings"] if size + 1 < tuning.trials else []
    if reasons := [run.reason for run in arm.finished if run.reason]:
        notes.append(f"in {len(reasons)} of {len(arm.runs)} repeats: {reasons[0]}")
    return notes


def degeneracies(series: Series, arm: Arm) -> list[str]:
    return in_words("the", dict(enumerate(degeneracy(series, run) for run in arm.finished)))


def shortfalls(arm: Arm) -> list[str]:
    notes = []
    if 0 < len(arm.finished) < len(arm.runs):
        notes.append(f"mean of {len(arm.finished)} of {len(arm.runs)} repeats")
    for status, words in SHORTFALLS.items():
        if reasons := [run.reason for run in arm.runs if run and run.status == status]:
            first_line = reasons[0].partition("\n")[0][:300]
            notes.append(f"{len(reasons)} {words}: {first_line}")
    if None in arm.runs:
        notes.append(f"{arm.runs.count(None)} not run yet")
    return notes
