"""Saved views of the UI's table of runs, and the description that links to them.

MLflow shows no parameter or metric as a column until someone picks it. A saved view is a tag of
the experiment that holds a filter, columns and charts in the UI's own terms.
"""

import json
from collections.abc import Collection, Sequence
from typing import Any

BY_RATE = "_by_rate"
MODE = "workflowType=machine_learning"  # or the UI opens on its pages for language models

_TAG = "mlflow.sharedViewState."
_VIEWS = {
    "verdicts": ("Verdicts", "is each method safe? Click a row for the verdict in words."),
    "means": ("Means", "mean and standard deviation of each method in each setting."),
    "curves": ("Curves", "mean scores against the missing rate, a line for each method."),
    "cells": ("Cells", "every single fit, with its labels, mask and training curves."),
}
_WHAT = ["params.label", "params.dataset", "params.rate", "params.oracle"]
_AGAINST = {"incomplete": ["complete-only"], "views": ["previous-views", "new-view"]}


def view_tags(
    metrics: Sequence[str], claims: Sequence[str], has_curves: bool, has_outdated: bool
) -> dict[str, str]:
    """`metrics` starts with the headline."""
    moments = [f"metrics.{name}_{moment}" for name in metrics[:2] for moment in ("mean", "std")]
    scores = [f"metrics.{name}" for name in (*metrics[:2], "cpu_seconds")]
    what = [*_WHAT, "tags.outdated"] if has_outdated else _WHAT
    states = {
        "means": _table(
            "summary", [*what, *moments, "metrics.n_finished", "metrics.missing_samples"]
        ),
        "cells": _table("cell", [*_WHAT, "params.variant", *scores, "tags.status"]),
    }
    if claims:
        verdicts = [f"tags.{tag}.{claim}" for claim in claims for tag in ("verdict", "also_unsafe")]
        arms = [arm for claim in claims for arm in _AGAINST[claim]]
        figures = [
            f"metrics.{a}/{name}" for a in arms for name in ("mean", "mean_against", "mean_diff")
        ]
        states["verdicts"] = _table("summary", [*what, *verdicts, *figures])
    if has_curves:
        states["curves"] = _table("curve", _WHAT[:2]) | _charts(metrics)
    return {
        _TAG + key: json.dumps({"name": _VIEWS[key][0], "createdAt": 0, "state": json.dumps(state)})
        for key, state in states.items()
    }


def where_to_look(
    experiment_id: str, tags: Collection[str], report_run: str | None, own_words: str
) -> str:
    """Markdown. The UI folds all but the first line away, so that line holds the links."""
    places = {
        name: (_view_address(experiment_id, key), summary)
        for key, (name, summary) in _VIEWS.items()
        if _TAG + key in tags
    }
    if report_run:
        address = f"#/experiments/{experiment_id}/runs/{report_run}/artifacts/report.html?{MODE}"
        places["Report"] = address, "the tables and figures of the last `mvbench report`."
    links = " | ".join(f"[{name}]({address})" for name, (address, _) in places.items())
    lines = "\n".join(f"- **{name}**: {summary}" for name, (_, summary) in places.items())
    return "\n\n".join(filter(None, [f"Where to look: {links}", own_words, lines]))


def first_address(experiment_id: str, tags: Collection[str]) -> str | None:
    """Where to start in an experiment; None if it has no view of ours."""
    keys = [key for key in _VIEWS if _TAG + key in tags]
    return _view_address(experiment_id, keys[0]) if keys else None


def _view_address(experiment_id: str, key: str) -> str:
    """Relative, so that it works at whatever address the UI has."""
    charts = "&compareRunsMode=CHART" if key == "curves" else ""
    return f"#/experiments/{experiment_id}/runs?viewStateShareKey={key}{charts}&{MODE}"


def _table(kind: str, columns: Sequence[str]) -> dict[str, Any]:
    quoted = ["{}.`{}`".format(*column.split(".", 1)) for column in columns]
    widths = {
        key: max(40 + 7 * len(column.partition(".")[2]), 80)
        for key, column in zip(quoted, columns, strict=True)
    }
    return {
        "searchFilter": f"tags.kind = '{kind}'",
        "orderByKey": "attributes.start_time",
        "orderByAsc": True,
        "selectedColumns": quoted,
        "columnOrder": quoted,
        "columnWidths": widths | {"params.`label`": 260, "params.`variant`": 130},
    }


def _charts(metrics: Sequence[str]) -> dict[str, Any]:
    section = {"uuid": "rates", "name": "Mean score against the rate in percent", "display": True}
    charts = [
        {
            "uuid": name,
            "type": "LINE",
            "metricKey": name + BY_RATE,
            "metricSectionId": section["uuid"],
            "xAxisKey": "step",
            "scaleType": "linear",
            "displayPoints": True,
            "lineSmoothness": 0,  # left out, it would smooth, and the lines would miss the means
        }
        for name in metrics
    ]
    return {"compareRunCharts": charts, "compareRunSections": [section | {"columns": 2}]}
