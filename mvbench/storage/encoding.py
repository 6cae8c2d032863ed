"""How records are laid out as MLflow's parameters, tags and metrics: the stored format."""

import json
import platform
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.metadata import distributions
from typing import Any, cast

import numpy as np

from mvbench.errors import InputError
from mvbench.fitting.cell import Outcome, Status
from mvbench.plugins.parameters import as_text
from mvbench.records import DIAGNOSTICS, FORMAT_VERSION, FULL, CellPosition, Run, Series
from mvbench.storage.client import DatasetInput, MlflowDataset

KIND, FORMAT, CELL = "kind", "mvbench.format", "mvbench.cell"
STAMP = "mvbench.summary"  # a hash of what a derived run shows, to tell when it is stale
NOTE = "mlflow.note.content"  # the description of a run or an experiment, in Markdown
_PLAN, _METRICS, _CURVE = "mvbench.plan", "mvbench.metrics", "curve/"
_TRACE = f"{_CURVE}snapshots/"
_TEXT_LIMIT = 4000  # below what MLflow cuts off, in parameters and in tags
_CURVE_POINTS = 600  # for all curves of a cell together; each costs about 0.07 ms to record
_MACHINE = ("hardware", "platform")
_PACKAGES = ("mvbench", "numpy", "scipy", "scikit-learn", "torch", "faiss-cpu", "mlflow")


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
        "variant": arm,
    }
    for prefix, values in (
        ("method", method.params),
        ("dataset", setting.dataset_params),
        ("protocol", setting.protocol_params),
    ):
        params |= {_key(f"{prefix}.{name}"): value for name, value in values.items()}
    return {name: _text(value) for name, value in params.items()}


def cell_params(place: CellPosition) -> dict[str, str]:
    extra = {"variant": place.arm, "repeat": place.repeat, "random_state": place.random_state}
    return series_params(place.series, place.views_of) | {k: str(v) for k, v in extra.items()}


def curve_params(series: Series) -> dict[str, str]:
    """A curve has no one rate, and a pick may take another setting at each."""
    varying = {"rate", *(_key(f"method.{k}") for k in series.method.grid if series.method.pick)}
    return {name: value for name, value in series_params(series).items() if name not in varying}


def dataset_inputs(series: Series) -> list[DatasetInput]:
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
    return [DatasetInput(MlflowDataset(setting.dataset_title[:250], data.id, "code", *described))]


def kind_tags(kind: str) -> dict[str, str]:
    return {KIND: kind, FORMAT: str(FORMAT_VERSION)}


def cell_tags(
    cell: str, place: CellPosition, outcome: Outcome, environment: Mapping[str, str] | None
) -> dict[str, str]:
    """`environment` is where an imported cell ran."""
    tags = {
        **kind_tags(DIAGNOSTICS if place.arm == DIAGNOSTICS else "cell"),
        CELL: cell,
        "status": outcome.status,
        "reason": _text(outcome.reason),
        "mask_id": place.mask_id,
        "data_id": place.data_id,
        "oracle_choice": _text(outcome.oracle_choice),
        **metrics_tag(list(place.series.metrics)),
    }
    if environment is None:
        environment = {"hardware": outcome.hardware, **_versions()}
    tags |= {name: _text(value) for name, value in _environment(environment).items()}
    return {name: value for name, value in tags.items() if value}


def metrics_tag(names: Sequence[str]) -> dict[str, str]:
    return {_METRICS: ",".join(names)}


def cell_points(outcome: Outcome) -> Iterator[tuple[str, float, int]]:
    """(name, value, step); a long curve is thinned evenly, keeping both ends."""
    yield from ((name, value, 0) for name, value in outcome.scores.items())
    for name, trace in outcome.traces.items():
        yield from ((_TRACE + _key(name), value, step) for step, value in trace.items())
    most = max(_CURVE_POINTS // max(len(outcome.curves), 1), 20)
    for name, curve in outcome.curves.items():
        steps = np.linspace(0, len(curve) - 1, min(len(curve), most)).round().astype(int)
        yield from ((_CURVE + _key(name), curve[step], step) for step in steps.tolist())


def series_tags(series: Series) -> dict[str, str]:
    text = json.dumps(series.model_dump())
    chunks = [text[start : start + _TEXT_LIMIT] for start in range(0, len(text), _TEXT_LIMIT)]
    plan = {f"{_PLAN}.{number:04}": chunk for number, chunk in enumerate(chunks)}
    return kind_tags("summary") | plan


def read_series(tags: Mapping[str, str]) -> Series:
    chunks = (tags[name] for name in sorted(tags) if name.startswith(_PLAN))
    return Series.model_validate_json("".join(chunks))


def read_run(run_id: str, tags: Mapping[str, str], metrics: Mapping[str, float]) -> Run:
    return Run(
        run_id,
        cast(Status, tags["status"]),
        tags.get("reason", ""),
        tags["mask_id"],
        tags["data_id"],
        tags.get("oracle_choice", ""),
        tuple(tags[_METRICS].split(",")),
        {name: value for name, value in metrics.items() if not name.startswith(_CURVE)},
        _environment(tags),
    )


def _environment(tags: Mapping[str, str]) -> dict[str, str]:
    names = (name for name in tags if name.startswith("version.") or name in _MACHINE)
    return {name: tags[name] for name in sorted(names)}


def check_format(tags: Mapping[str, str]) -> None:
    if int(tags[FORMAT]) > FORMAT_VERSION:
        raise InputError(
            f"The experiment was stored in format {tags[FORMAT]}, and this mvbench reads up to "
            f"{FORMAT_VERSION}. Upgrade mvbench."
        )


def markdown_text(text: str) -> str:
    """Text that a description shows as it is, whatever names or messages it quotes."""
    return re.sub(
        r"[&<>*_`\[\]\\~|#!]", lambda found: f"&#{ord(found[0])};", " ".join(text.split())
    )


def _key(name: str) -> str:
    """MLflow refuses most punctuation in keys, and anything that looks like a path's `..`."""
    return re.sub(r"[^\w.\-]|\.(?=\.|$)", "_", name)[:200] or "_"


def _text(value: Any) -> str:
    return as_text(value)[:_TEXT_LIMIT]


@cache
def _versions() -> dict[str, str]:
    found = {f"version.{name}": d.version for name in _PACKAGES for d in distributions(name=name)}
    return found | {"version.python": platform.python_version(), "platform": platform.platform()}
