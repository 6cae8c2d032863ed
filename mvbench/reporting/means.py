"""Means over the repeats, with an account of those that are not in them."""

from statistics import fmean, stdev
from typing import Any

from mvbench.reporting.arms import ArmRuns, distinct_arms, identifying_fields
from mvbench.tracking.records import Contents

_SHORTFALLS = {"failed": "failed", "timeout": "timed out", "skipped": "skipped"}


def mean_rows(contents: Contents) -> list[dict[str, Any]]:
    return [
        identifying_fields(arm.series, arm.arm)
        | {"variant": arm.arm}
        | counts(arm)
        | moments(arm)
        | {"note": "; ".join(caveats(arm))}
        for arm in distinct_arms(contents)
    ]


def counts(arm: ArmRuns) -> dict[str, int]:
    statuses = ("finished", *_SHORTFALLS)
    return {"n_planned": len(arm.runs)} | {f"n_{name}": arm.count(name) for name in statuses}


def moments(arm: ArmRuns) -> dict[str, float | None]:
    """The standard deviation is the sample's, with n - 1."""
    figures: dict[str, float | None] = {}
    for name in (*arm.series.metrics, "cpu_seconds"):
        values = arm.values(name)
        figures[f"{name}_mean"] = fmean(values) if values else None
        figures[f"{name}_std"] = stdev(values) if len(values) > 1 else None
    return figures


def caveats(arm: ArmRuns) -> list[str]:
    """All that a reader of the mean should know."""
    notes = []
    if 0 < len(arm.finished) < len(arm.runs):
        notes.append(f"mean of {len(arm.finished)} of {len(arm.runs)} repeats")
    for status, words in _SHORTFALLS.items():
        if reasons := [run.reason for run in arm.runs if run and run.status == status]:
            first_line = reasons[0].partition("\n")[0][:300]
            notes.append(f"{len(reasons)} {words}: {first_line}")
    if None in arm.runs:
        notes.append(f"{arm.runs.count(None)} not run yet")
    if any(share < 1 for share in arm.values("labelled_share")):
        notes.append("scored on the complete samples alone")
    return notes
