"""Saved views of the UI's table of runs, and the description that links to them.

MLflow shows no parameter or metric as a column until someone picks it. A saved view is a tag of
the experiment that holds a filter, columns and charts in the UI's own terms.
"""

import json
from collections.abc import Collection, Sequence
from typing import Any

BY_RATE = "_by_rate"

_TAG = "mlflow.sharedViewState."
_VIEWS = {
    "verdicts": ("Verdicts", "is each method safe? Click a row for the verdict in words."),
    "means": ("Means", "mean and standard deviation of each method in each setting."),
    "curves": ("Curves", "mean scores against the missing rate, a line for each method."),
    "cells": ("Cells", "every single fit, with its labels, mask and training curves."),
}
_WHAT = ["params.method", "params.dataset", "params.rate"]
_AGAINST = {"incomplete": ["complete-only"], "views": ["previous-views", "new-view"]}


def view_tags(metrics: Sequence[str], claims: Sequence[str], has_curves: bool) -> dict[str, str]:
    """`metrics` starts with the headline."""
    moments = [f"metrics.{name}_{moment}" for name in metrics[:2] for moment in ("mean", "std")]
    scores = [f"metrics.{name}" for name in (*metrics[:2], "cpu_seconds")]
    states = {
        "means": _table("summary", [*_WHAT, *moments, "metrics.n_finished"]),
        "cells": _table("cell", [*_WHAT, "params.variant", *scores, "tags.status"]),
    }
    if claims:
        verdicts = [f"tags.verdict.{claim}" for claim in claims]
        gains = [f"metrics.{arm}/mean_diff" for claim in claims for arm in _AGAINST[claim]]
        states["verdicts"] = _table("summary", [*_WHAT, *verdicts, *gains, *moments[:1]])
    if has_curves:
        states["curves"] = _table("curve", _WHAT[:2]) | _charts(metrics)
    return {
        _TAG + key: json.dumps({"name": _VIEWS[key][0], "createdAt": 0, "state": json.dumps(state)})
        for key, state in states.items()
    }


def where_to_look(experiment_id: str, tags: Collection[str], report_run: str | None) -> str:
    """Markdown. The links are relative, so they work at whatever address the UI has."""
    runs = f"#/experiments/{experiment_id}/runs"
    lines = [
        f"- [{name}]({runs}?viewStateShareKey={key}{'&compareRunsMode=CHART' * (key == 'curves')})"
        f": {summary}"
        for key, (name, summary) in _VIEWS.items()
        if _TAG + key in tags
    ]
    if report_run:
        lines.append(f"- [Report]({runs}/{report_run}/artifacts): tables and figures.")
    else:
        lines.append("- Report: `mvbench report` attaches tables and figures here.")
    return "\n".join(lines)


def _table(kind: str, columns: Sequence[str]) -> dict[str, Any]:
    quoted = ["{}.`{}`".format(*column.split(".", 1)) for column in columns]
    return {
        "searchFilter": f"tags.kind = '{kind}'",
        "orderByKey": "attributes.start_time",
        "orderByAsc": True,
        "selectedColumns": quoted,
    }


def _charts(metrics: Sequence[str]) -> dict[str, Any]:
    return {"runsHiddenMode": "FIRST_20_RUNS"}
