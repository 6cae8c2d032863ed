"""Saved views of the UI's table of runs, and the description that links to them.

MLflow shows no parameter or metric as a column until someone picks it. A saved view is a tag of
the experiment that holds a filter, columns and charts in the UI's own terms.
"""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mvbench.records import COMPARISONS
from mvbench.storage.encoding import ROUNDED


def markdown_text(text: str) -> str:
    """Text that a description shows as it is, whatever names or messages it quotes."""
    return re.sub(
        r"[&<>*_`\[\]\\~|#!]", lambda found: f"&#{ord(found[0])};", " ".join(text.split())
    )


BY_RATE = "_by_rate"
MODE = "workflowType=machine_learning"  # or the UI opens on its pages for language models
COLOUR = "mlflow.runColor"
CHART, URGENCY = "mvbench.chart", "mvbench.urgency"  # tags, by which views filter and sort
INDEX, REPORT = "mvbench", "mvbench/report"  # the paths of the pages that `mvbench ui` adds
REPORT_FILE = "report.html"  # among the artifacts of the run that holds the report

_TAG = "mlflow.sharedViewState."
_VIEWS = {
    "verdicts": ("Verdicts", "is each method safe? The worst first; click a row for the words."),
    "means": ("Means", "mean ± standard deviation of each method in each setting."),
    "curves": ("Curves", "mean scores against the missing rate, a line for each method."),
    "cells": ("Cells", "every single fit, with its labels, mask, output and training curves."),
}
_WIDTHS = {"label": 260, "variant": 130, "finding": 165, "scores": 150, "rounded": 120}
_OWN_WIDTHS = {"attributes.`Run Name`": 270, "runDateAndNestInfo": 40}  # these cannot be hidden
_MOST_CHARTS = 30


@dataclass(frozen=True)
class Contents:
    """What an experiment has, which decides its views."""

    metrics: Sequence[str]  # the headline first
    claims: Sequence[str]
    varying: Sequence[str]  # the parameters that tell its rows apart
    has_outdated: bool


def view_tags(contents: Contents, charts: Mapping[str, str]) -> dict[str, str]:
    """`charts` has the title of each group of curves, by its tag.

    The figures come first, as MLflow's panels leave room for three columns on a small screen.
    """
    metrics, claims = contents.metrics[:2], contents.claims
    what = [f"params.{name}" for name in ("label", *contents.varying)]
    what += ["tags.outdated"] if contents.has_outdated else []
    rounded = [f"tags.{ROUNDED}{name}" for name in metrics]
    alone = [f"tags.complete-only.{name}" for name in metrics[:1] if "incomplete" in claims]
    moments = [f"metrics.{name}_{moment}" for name in metrics for moment in ("mean", "std")]
    counts = ["metrics.n_finished", "metrics.missing_samples"]
    scores = [f"metrics.{name}" for name in (*metrics, "cpu_seconds")]
    cell = ["tags.status", *what, "params.variant", "params.repeat", *scores]
    states = {
        "means": _table("tags.kind = 'summary'", [*rounded, *alone, *what, *moments, *counts]),
        "cells": _table("tags.kind = 'cell'", [*rounded[:1], *cell]),
    }
    if claims:
        words = [f"tags.{tag}.{claim}" for claim in claims for tag in ("finding", "scores")]
        changes = [f"metrics.{arm}/mean_diff" for claim in claims for arm in COMPARISONS[claim]]
        verdicts = [f"tags.verdict.{claim}" for claim in claims]
        states["verdicts"] = _table(f"tags.`{URGENCY}` != ''", [*words, *what, *verdicts, *changes])
        states["verdicts"]["orderByKey"] = f"tags.`{URGENCY}`"
    views = {key: (_VIEWS[key][0], state) for key, state in states.items()}
    # A chart for each dataset, as a method has the same colour in all.
    for key, (tag, title) in zip(_chart_keys(), charts.items(), strict=False):
        state = _table(f"tags.`{CHART}` = '{tag}'", what[:1]) | _charts(contents.metrics, title)
        views[key] = f"Curves: {title[:60]}" if len(charts) > 1 else "Curves", state
    return {
        _TAG + key: json.dumps({"name": name, "createdAt": 0, "state": json.dumps(state)})
        for key, (name, state) in views.items()
    }


def where_to_look(
    experiment_id: str,
    tags: Mapping[str, str],
    reports: Mapping[str, tuple[str, str]],
    own_words: str,
) -> str:
    """Markdown. The UI folds all but the first line away, so that line holds the links."""
    places = {
        name: (_view_address(experiment_id, key), summary)
        for key, (name, summary) in _VIEWS.items()
        if _TAG + key in tags
    } | dict(reports)
    links = " | ".join(f"[{name}]({address})" for name, (address, _) in places.items())
    lines = [f"- **{name}**: {summary}" for name, (_, summary) in places.items()]
    if _TAG + _chart_keys()[1] in tags:
        lines += [
            f"- [{markdown_text(json.loads(tags[_TAG + key])['name'])}]"
            f"({_view_address(experiment_id, key)})"
            for key in _chart_keys()
            if _TAG + key in tags
        ]
    return "\n\n".join(filter(None, [f"Where to look: {links}", own_words, "\n".join(lines)]))


def first_address(experiment_id: str, tags: Collection[str]) -> str | None:
    """Where to start in an experiment; None if it has no view of ours."""
    keys = [key for key in _VIEWS if _TAG + key in tags]
    return _view_address(experiment_id, keys[0]) if keys else None


def _chart_keys() -> list[str]:
    return ["curves", *(f"curves-{number}" for number in range(2, _MOST_CHARTS + 1))]


def _view_address(experiment_id: str, key: str) -> str:
    """Relative, so that it works at whatever address the UI has."""
    charts = "&compareRunsMode=CHART" if key.startswith("curves") else ""
    return f"#/experiments/{experiment_id}/runs?viewStateShareKey={key}{charts}&{MODE}"


def _table(search: str, columns: Sequence[str]) -> dict[str, Any]:
    widths = {}
    for kind, _, name in (column.partition(".") for column in columns):
        usual = max(40 + 7 * len(name), 80)
        widths[f"{kind}.`{name}`"] = _WIDTHS.get(name.partition(".")[0], usual)
    return {
        "searchFilter": search,
        "orderByKey": "attributes.start_time",
        "orderByAsc": True,
        "selectedColumns": list(widths),
        "columnOrder": [*_OWN_WIDTHS, *widths],
        "columnWidths": widths | _OWN_WIDTHS,
    }


def _charts(metrics: Sequence[str], title: str) -> dict[str, Any]:
    name = f"{title[:200]}: mean score against the rate in percent"
    section = {"uuid": "rates", "name": name, "display": True, "columns": 1}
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
    return {
        "compareRunCharts": charts,
        "compareRunSections": [section],
        "runsHiddenMode": "SHOW_ALL",
    }
