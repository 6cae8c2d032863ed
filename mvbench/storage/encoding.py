"""How records are laid out as MLflow's parameters, tags and metrics: the stored format.

A field that is added to a record needs a default. Any other change needs a new FORMAT_VERSION, and
a migration beside those in `version1.py`.
"""

import json
import math
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import count
from typing import Any, cast

import numpy as np

from mvbench.errors import InputError
from mvbench.plugins.parameters import as_text
from mvbench.records import (
    DIAGNOSTICS,
    FULL,
    CellPosition,
    Dependencies,
    Run,
    Scoring,
    Series,
    Status,
    assignments,
)
from mvbench.storage import version1
from mvbench.storage.exports import line_of
from mvbench.storage.runs import Input

FORMAT_VERSION = 2

KIND, FORMAT, CELL = "kind", "mvbench.format", "mvbench.cell"
STAMP = "mvbench.summary"  # a hash of what a derived run shows, to tell when it is stale
NOTE = "mlflow.note.content"  # the description of a run or an experiment, in Markdown
PLAN, IMPORT = "mvbench.plan", "mvbench.import"
_KEY, _DEPENDENCIES = "mvbench.key", "mvbench.dependencies"
RUN_NAME = "mlflow.runName"
_CHOSEN, _MET_LIMIT = "mvbench.chosen", "mvbench.met_limit"
_METRICS, CURVE = "mvbench.metrics", "curve/"
_SCORING = "mvbench.scoring"
_TRACE = f"{CURVE}snapshots/"
_TEXT_LIMIT = 4000  # below what MLflow cuts off, in parameters and in tags
_CURVE_POINTS = 600  # for all curves of a cell together; each costs about 0.07 ms to record
_MACHINE = ("hardware", "platform")


def run_name(series: Series, arm: str = FULL, repeat: int | None = None) -> str:
    """As in `0.5 digit 6V: graph; samples`. The UI cuts names, so short parts come first."""
    setting = series.setting
    parts = [
        "" if setting.rate is None else f"{setting.rate:g}",
        f"{setting.dataset} {len(setting.view_names)}V",
        "" if repeat is None else f"#{repeat}",
        "" if arm == FULL else arm,
    ]
    rest = ", ".join(filter(None, [setting.protocol_title, assignments(setting.dataset_params)]))
    return f"{' '.join(filter(None, parts))}: {series.method.title}; {rest}"[:250]


def series_params(series: Series, arm: str = FULL) -> dict[str, str]:
    setting, method, views = series.setting, series.method, series.arms[arm].view_names
    params = {
        "dataset": setting.dataset,
        "views": len(views),
        "view_names": ",".join(views),
        "protocol": setting.protocol,
        "rate": setting.rate,
        "holdout": setting.holdout,
        "seed": setting.seed,
        "n_clusters": method.params.get("n_clusters", setting.n_clusters),
        "method": method.name,
        "label": method.title,
        "fill": method.fill,
        "oracle": method.oracle,
        "imported": method.imported,
        "revision": method.revision,
        "variant": arm,
    }
    if method.tuning:
        params |= {"tune": method.tuning.trials, "tune_by": method.tuning.criterion}
    for prefix, values in (
        ("method", method.shown_params),
        ("dataset", setting.dataset_params),
        ("protocol", setting.protocol_params),
    ):
        params |= {_key(f"{prefix}.{name}"): value for name, value in values.items()}
    return {name: _text(value) for name, value in params.items()}


def cell_params(position: CellPosition, run: Run) -> dict[str, str]:
    extra = {
        "variant": position.arm,
        "repeat": position.repeat,
        "random_state": position.random_state,
        **{_key(f"method.{name}"): _text(value) for name, value in run.chosen.items()},
    }
    return series_params(position.series, position.views_of) | {k: str(v) for k, v in extra.items()}


def curve_params(series: Series, arm: str) -> dict[str, str]:
    """A curve has no one rate, and a pick may take another setting at each."""
    varying = {"rate", *(_key(f"method.{k}") for k in series.method.grid if series.method.pick)}
    return {
        name: value for name, value in series_params(series, arm).items() if name not in varying
    }


def dataset_inputs(series: Series) -> list[Input]:
    if (data := series.data) is None:
        return []
    setting = series.setting
    source = {"tags": {"name": setting.dataset, "credit": setting.citation[:_TEXT_LIMIT]}}
    profile = {"num_rows": data.n_samples, "n_classes": data.n_classes}
    views = [
        {"name": name, "type": "tensor", "tensor-spec": {"dtype": "float32", "shape": [-1, *shape]}}
        for name, shape in list(data.view_shapes.items())[:100]
    ]
    schema = {"mlflow_tensorspec": {"features": json.dumps(views), "targets": None}}
    described = (json.dumps(part) for part in (source, schema, profile))
    return [(setting.dataset_title[:250], data.id, "code", *described)]


def kind_tags(kind: str) -> dict[str, str]:
    return {KIND: kind, FORMAT: str(FORMAT_VERSION)}


def cell_tags(position: CellPosition, run: Run) -> dict[str, str]:
    tags = {
        **kind_tags(DIAGNOSTICS if position.arm == DIAGNOSTICS else "cell"),
        CELL: run.cell,
        "status": run.status,
        **reason_tag(run.reason),
        _MET_LIMIT: json.dumps(run.met_limit),
        "mask_id": run.mask_id,
        "data_id": run.data_id,
        "partition_id": run.partition_id,
        "oracle_choice": _text(run.oracle_choice),
        **_in_parts(_CHOSEN, json.dumps(run.chosen) if run.chosen else ""),
        **scoring_tags(run),
        **cache_tags(run),
        **{name: _text(value) for name, value in run.environment.items()},
    }
    return {name: value for name, value in tags.items() if value}


def cache_tags(run: Run) -> dict[str, str]:
    """The key comes last: where the tags are written in turn, it vouches for the others."""
    text = json.dumps(run.dependencies.model_dump()) if run.dependencies else ""
    return _in_parts(_DEPENDENCIES, text) | {_KEY: run.cache_key}


def reason_tag(reason: str) -> dict[str, str]:
    return {"reason": _text(reason)}


def scoring_tags(run: Run) -> dict[str, str]:
    text = json.dumps(run.scoring.model_dump()) if run.scoring else ""
    return {_METRICS: ",".join(run.metrics), **_in_parts(_SCORING, text)}


def cell_points(run: Run) -> Iterator[tuple[str, float, int]]:
    """(name, value, step); a long curve is thinned evenly, keeping both ends."""
    yield from ((name, value, 0) for name, value in run.scores.items())
    for name, trace in _by_key(run.traces).items():
        yield from ((_TRACE + name, value, step) for step, value in trace.items())
    most = max(_CURVE_POINTS // max(len(run.curves), 1), 20)
    for name, curve in _by_key(run.curves).items():
        steps = np.linspace(0, len(curve) - 1, min(len(curve), most)).round().astype(int)
        yield from ((CURVE + name, curve[step], step) for step in steps.tolist())


def series_tags(series: Series) -> dict[str, str]:
    """An own series lists its cells. An imported one holds its runs, as its line of an export."""
    if series.method.imported:
        return kind_tags("summary") | _in_parts(IMPORT, line_of(series))
    return kind_tags("summary") | _in_parts(PLAN, json.dumps(series.model_dump()))


def _in_parts(name: str, text: str) -> dict[str, str]:
    parts = [text[start : start + _TEXT_LIMIT] for start in range(0, len(text), _TEXT_LIMIT)]
    return {f"{name}.{number:04}": part for number, part in enumerate(parts)}


def joined(name: str, tags: Mapping[str, str]) -> str:
    return "".join(tags[part] for part in sorted(tags) if part.startswith(f"{name}."))


def read_run(run_id: str, tags: Mapping[str, str], metrics: Mapping[str, float]) -> Run:
    return Run(
        status=cast(Status, tags["status"]),
        reason=tags.get("reason", ""),
        met_limit=_met_limit(tags),
        scores={
            name: value
            for name, value in metrics.items()
            if not name.startswith(CURVE) and not math.isnan(value)
        },
        metrics=tuple(tags[_METRICS].split(",")),
        oracle_choice=tags.get("oracle_choice", ""),
        chosen=json.loads(joined(_CHOSEN, tags) or "{}"),
        mask_id=tags["mask_id"],
        data_id=tags["data_id"],
        partition_id=tags.get("partition_id", ""),
        environment=_environment(tags),
        cell=tags[CELL],
        cache_key=tags.get(_KEY, ""),
        dependencies=_dependencies(joined(_DEPENDENCIES, tags)) if _KEY in tags else None,
        scoring=_scoring(joined(_SCORING, tags)),
        run_id=run_id,
    )


def _met_limit(tags: Mapping[str, str]) -> bool:
    if _MET_LIMIT in tags:
        return tags[_MET_LIMIT] == "true"
    return version1.met_limit(tags.get("reason", ""))


@lru_cache(maxsize=256)  # a method's runs mostly have the same
def _dependencies(text: str) -> Dependencies | None:
    return Dependencies.model_validate(json.loads(text)) if text else None


@lru_cache(maxsize=256)
def _scoring(text: str) -> Scoring | None:
    """The last parts of a longer text may have stayed, when the run was scored again."""
    return Scoring.model_validate(json.JSONDecoder().raw_decode(text)[0]) if text else None


def _environment(tags: Mapping[str, str]) -> dict[str, str]:
    names = (name for name in tags if name.startswith("version.") or name in _MACHINE)
    return {name: tags[name] for name in sorted(names)}


def check_format(tags: Mapping[str, str]) -> None:
    if int(tags[FORMAT]) > FORMAT_VERSION:
        raise InputError(
            f"The experiment was stored in format {tags[FORMAT]}, and this mvbench reads up to "
            f"{FORMAT_VERSION}. Upgrade mvbench."
        )


def _key(name: str) -> str:
    """MLflow refuses most punctuation in keys, and anything that looks like a path's `..`."""
    return re.sub(r"[^\w.\-]|\.(?=\.|$)", "_", name)[:200] or "_"


def _by_key(by_name: Mapping[str, Any]) -> dict[str, Any]:
    """Names that would share a key are numbered. One that MLflow takes as it is keeps its own."""
    keyed = {name: value for name, value in by_name.items() if _key(name) == name}
    for name in (name for name in by_name if _key(name) != name):
        keys = (_key(name) + (f"-{number}" if number > 1 else "") for number in count(1))
        keyed[next(key for key in keys if key not in keyed)] = by_name[name]
    return keyed


def _text(value: Any) -> str:
    return as_text(value)[:_TEXT_LIMIT]
