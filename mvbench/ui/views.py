"""Saved views of the UI's table of runs, and the description that links to them.

MLflow shows no parameter or metric as a column until someone picks it. A saved view is a tag of
the experiment that holds a filter, columns and charts in the UI's own terms.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mvbench.records import COMPARISONS


def markdown_text(text: str) -> str:
    """Text that a description shows as it is, whatever names or messages it quotes."""
    return re.sub(
        r"[&<>*_`\[\]\\~|#!]", lambda found: f"&#{ord(found[0])};", " ".join(text.split())
    )


BY_RATE = "_by_rate"
MODE = "workflowType=machine_learning"  # or the UI opens on its pages for language models
COLOUR = "mlflow.runColor"
# Tags, by which the views filter and sort.
CHART, URGENCY, POSITION = "mvbench.chart", "mvbench.urgency", "mvbench.position"
MEAN, STD = "{} on all samples", "{} std"  # a summary's metrics, rounded as in a report
INDEX = "mvbench"  # the path of the pages that `mvbench ui` adds
REPORT_FILE = "report.html"  # among the artifacts of the run that holds the report

_TAG = "mlflow.sharedViewState."
_VIEWS = {
    "means": ("Means", "each setting's methods, the best first, with mean and standard deviation."),
    "verdicts": ("Verdicts", "is each method safe? The worst first; click a row for the words."),
    "curves": ("Curves", "mean scores against the missing rate, a line for each method."),
    "cells": ("Cells", "every single fit, with its labels, mask, output and training curves."),
}
_WIDTHS = {"label": 260, "variant": 130, "standing": 250, "finding": 270, "scores": 280}
_OWN_WIDTHS = {"attributes.`Run Name`": 340, "runDateAndNestInfo": 40}  # these cannot be hidden
_MOST_CHARTS = 30


@dataclass(frozen=True)
class Contents:
    """What an experiment has, which decides its views."""

    metrics: Sequence[str]  # the headline first
    claims: Sequence[str]
    varying: Sequence[str]  # the parameters that tell its rows apart, and that no name starts with
    has_cells: bool  # an imported row has none


def view_tags(contents: Contents, charts: Mapping[str, str]) -> dict[str, str]:
    """`charts` has the title of each group of curves, by its tag. An absent view has no text.

    The findings come first, as MLflow's panels leave room for few columns on a small screen.
    """
    metrics, claims = contents.metrics[:2], contents.claims
    varying = [f"params.{name}" for name in contents.varying]
    what = ["params.label", "params.dataset", "params.rate"]
    means = [f"metrics.{form.format(name)}" for name in metrics for form in (MEAN, STD)]
    counts = ["metrics.n_finished", "metrics.missing_samples"]
    columns = ["tags.standing", *means[:2], *varying, *means[2:], *what, *counts]
    states = {"means": _table("tags.kind = 'summary'", columns, f"tags.`{POSITION}`")}
    if claims:
        words = [f"tags.{tag}.{claim}" for claim in claims for tag in ("finding", "scores")]
        changes = [f"metrics.{arm}/mean_diff" for claim in claims for arm in COMPARISONS[claim]]
        columns = [*words, *varying, *what, *changes]
        states["verdicts"] = _table(f"tags.`{URGENCY}` != ''", columns, f"tags.`{URGENCY}`")
    if contents.has_cells:
        scores = [f"metrics.{name}" for name in (*metrics, "cpu_seconds")]
        cell = ["params.rate", "params.repeat", "params.variant", "tags.status", scores[0]]
        columns = [*cell, *varying, *scores[1:], *what, "tags.reason"]
        states["cells"] = _table("tags.kind = 'cell'", columns)
    views = {key: (_VIEWS[key][0], state) for key, state in states.items()}
    # A chart for each dataset, as a method has the same colour in all.
    for key, (tag, title) in zip(_chart_keys(), charts.items(), strict=False):
        state = _table(f"tags.`{CHART}` = '{tag}'", what[:1]) | _charts(contents.metrics, title)
        views[key] = f"Curves: {title[:60]}" if len(charts) > 1 else "Curves", state
    return {_TAG + key: "" for key in (*_VIEWS, *_chart_keys())} | {
        _TAG + key: json.dumps({"name": name, "createdAt": 0, "state": json.dumps(state)})
        for key, (name, state) in views.items()
    }


def view_links(experiment_id: str, tags: Mapping[str, str]) -> dict[str, str]:
    """The address of each view that an experiment with these tags has, by name."""
    return {
        name: _view_address(experiment_id, key)
        for key, (name, _) in _VIEWS.items()
        if tags.get(_TAG + key)
    }


def where_to_look(
    experiment_id: str,
    tags: Mapping[str, str],
    reports: Mapping[str, tuple[str, str]],
    own_words: str,
) -> str:
    """Markdown. The UI folds all but the first line away, so that line holds the links."""
    views, summaries = view_links(experiment_id, tags), dict(_VIEWS.values())
    places = {name: (address, summaries[name]) for name, address in views.items()} | dict(reports)
    links = " | ".join(f"[{name}]({address})" for name, (address, _) in places.items())
    if "Cells" not in views:
        links += " | No cells: imported rows hold only their scores."
    lines = [f"- **{name}**: {summary}" for name, (_, summary) in places.items()]
    if len(charts := [key for key in _chart_keys() if tags.get(_TAG + key)]) > 1:
        lines += [
            f"- [{markdown_text(json.loads(tags[_TAG + key])['name'])}]"
            f"({_view_address(experiment_id, key)})"
            for key in charts
        ]
    return "\n\n".join(filter(None, [f"Where to look: {links}", own_words, "\n".join(lines)]))


def _chart_keys() -> list[str]:
    return ["curves", *(f"curves-{number}" for number in range(2, _MOST_CHARTS + 1))]


def _view_address(experiment_id: str, key: str) -> str:
    """Relative, so that it works at whatever address the UI has."""
    charts = "&compareRunsMode=CHART" if key.startswith("curves") else ""
    return f"#/experiments/{experiment_id}/runs?viewStateShareKey={key}{charts}&{MODE}"


def _table(
    search: str, columns: Sequence[str], order: str = "attributes.start_time"
) -> dict[str, Any]:
    widths = {}
    for kind, _, name in (column.partition(".") for column in columns):
        usual = max(40 + 7 * len(name), 80)
        widths[f"{kind}.`{name}`"] = _WIDTHS.get(name.partition(".")[0], usual)
    return {
        "searchFilter": search,
        "orderByKey": order,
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
