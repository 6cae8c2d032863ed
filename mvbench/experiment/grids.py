"""A method with a grid becomes a method for each setting, and one more row for the best of them."""

import math
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from mvbench.errors import InputError
from mvbench.experiment.methods import Resolved, resolve_method
from mvbench.experiment.spec import Experiment, MethodSpec, aliases
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import MetricEntry
from mvbench.records import MethodRecord


@dataclass(frozen=True)
class Pick:
    record: MethodRecord
    candidates: list[str]  # titles


@dataclass
class MethodTable:
    """The rows of an experiment's tables, by title."""

    methods: dict[str, Resolved] = field(default_factory=dict)
    picks: dict[str, Pick] = field(default_factory=dict)
    on_their_own: set[str] = field(default_factory=set)  # the methods listed without a grid


def n_settings(spec: MethodSpec, experiment: Experiment) -> int:
    return math.prod(map(len, _axes(spec, experiment).values()))


def line_up(experiment: Experiment) -> MethodTable:
    lineup = MethodTable()
    for spec in experiment.methods:
        axes = _axes(spec, experiment)
        settings = _settings(spec, axes, experiment)
        for title, method in settings.items():
            if lineup.methods.setdefault(title, method).identity != method.identity:
                raise InputError(f"Two different methods are called '{title}'. Give each a label.")
            if spec.grid:
                lineup.methods[title] = method  # the one that knows its place in the grid
            else:
                lineup.on_their_own.add(title)
        if spec.pick is not None and len(settings) > 1:
            records = [method.record for method in settings.values()]
            varied = [name for name, values in axes.items() if len(values) > 1]
            pick = Pick(_pick_record(records, varied, spec.pick), list(settings))
            if lineup.picks.setdefault(title := pick.record.title, pick) != pick:
                raise InputError(f"Two picks are called '{title}'. Give each grid a label.")
    return lineup


def _settings(
    spec: MethodSpec, axes: dict[str, list[Any]], experiment: Experiment
) -> dict[str, Resolved]:
    """Without a grid, there is one."""
    settings: dict[str, Resolved] = {}
    for values in product(*axes.values()):
        method = _setting(spec, dict(zip(axes, values, strict=True)), experiment)
        if settings.setdefault(method.record.title, method) is not method:
            raise InputError(f"The grid holds {method.record.title} twice. List each value once.")
    return settings


def _axes(spec: MethodSpec, experiment: Experiment) -> dict[str, list[Any]]:
    """A parameter that `set` fixes narrows the grid to that value."""
    fixed = {k: [v] for name in aliases(spec) for k, v in experiment.set.get(name, {}).items()}
    return {name: fixed.get(name, values) for name, values in spec.grid.items()}


def _setting(spec: MethodSpec, point: dict[str, Any], experiment: Experiment) -> Resolved:
    method = resolve_method(spec.model_copy(update={"params": spec.params | point}), experiment)
    params = method.record.params
    for name in point.keys() - params.keys():
        raise InputError(
            f"A grid cannot vary {name} of {spec.title}. List the method once for each value."
        )
    grid = {name: params[name] for name in point}
    return replace(method, record=method.record.model_copy(update={"grid": grid}))


def _pick_record(records: list[MethodRecord], varied: list[str], metric: str) -> MethodRecord:
    """Until a setting is picked, each varied parameter holds the list of its values."""
    first = records[0]
    choices: dict[str, list[Any]] = {name: [] for name in varied}
    for record, name in product(records, varied):
        if record.params[name] not in choices[name]:
            choices[name].append(record.params[name])
    fixed = dict.fromkeys([*first.changed, *first.grid])
    update = {
        "params": first.params | choices,
        "changed": [name for name in fixed if name not in varied],
        "grid": {},
        "pick": metric,
        "n_candidates": len(records),
        "oracle": catalog().get(MetricEntry, metric).needs_labels or any(r.oracle for r in records),
    }
    return first.model_copy(update=update)
