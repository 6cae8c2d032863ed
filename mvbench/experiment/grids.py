"""The rows that a method gives: one for each setting of a grid, and one more for the best of them;
or its tuned form, and on request the oracle of that.
"""

import math
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from mvbench.cache.isolation import MethodModule, PrivateImports
from mvbench.errors import InputError
from mvbench.experiment.spec import Experiment
from mvbench.methods.resolving import (
    ResolvedMethod,
    as_oracle,
    find_criterion,
    resolve_method,
    tuned,
)
from mvbench.methods.spec import MethodSpec
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import MetricEntry
from mvbench.records import MethodRecord


@dataclass(frozen=True)
class Pick:
    record: MethodRecord
    candidates: list[str]  # titles


@dataclass
class MethodTable:
    """The rows of an experiment's tables on one dataset, by title."""

    methods: dict[str, ResolvedMethod] = field(default_factory=dict)
    picks: dict[str, Pick] = field(default_factory=dict)
    on_their_own: set[str] = field(default_factory=set)  # neither in a grid nor tuned


def n_settings(spec: MethodSpec, experiment: Experiment) -> int:
    return math.prod(map(len, _axes(spec, experiment).values()))


def method_tables(experiment: Experiment) -> dict[str, MethodTable]:
    """By dataset. Those for which no method has parameters share one."""
    imports: dict[MethodModule, PrivateImports] = {}
    named = {dataset for spec in experiment.methods for dataset in spec.per_dataset}
    others = [dataset for dataset in experiment.datasets if dataset not in named]
    tables = dict.fromkeys(others, _method_table(experiment, others[0], imports)) if others else {}
    return {
        dataset: tables.get(dataset) or _method_table(experiment, dataset, imports)
        for dataset in experiment.datasets
    }


def _method_table(
    experiment: Experiment, dataset: str, imports: dict[MethodModule, PrivateImports]
) -> MethodTable:
    table = MethodTable()
    criterion = _criterion(experiment)
    for spec in (each.on(dataset) for each in experiment.methods):
        axes = _axes(spec, experiment)
        try:
            settings = _settings(spec, dataset, axes, experiment, imports)
        except InputError as error:
            if dataset not in spec.per_dataset:
                raise
            raise InputError(f"{dataset}: {error}") from error.__cause__
        if criterion and spec.tune:
            settings = _tuned(settings, spec, experiment, criterion)
        for title, method in settings.items():
            if table.methods.setdefault(title, method).record.identity != method.record.identity:
                raise InputError(f"Two different methods are called '{title}'. Give each a label.")
            if spec.grid:
                table.methods[title] = method  # the one that knows its place in the grid
            elif not method.record.tuning:
                table.on_their_own.add(title)
        if spec.pick is not None and len(settings) > 1:
            records = [method.record for method in settings.values()]
            varied = [name for name, values in axes.items() if len(values) > 1]
            pick = Pick(_pick_record(records, varied, spec.pick), list(settings))
            if table.picks.setdefault(title := pick.record.title, pick) != pick:
                raise InputError(f"Two picks are called '{title}'. Give each grid a label.")
    return table


def _criterion(experiment: Experiment) -> MetricEntry | None:
    if experiment.tune:
        return find_criterion(experiment.tune_by)
    if experiment.tune_by is not None or experiment.tune_oracle:
        raise InputError("--tune-by and --tune-oracle need a budget. Add --tune TRIALS.")
    return None


def _tuned(
    settings: dict[str, ResolvedMethod],
    spec: MethodSpec,
    experiment: Experiment,
    criterion: MetricEntry,
) -> dict[str, ResolvedMethod]:
    spec = spec.with_set(experiment.set)
    # What any dataset fixes leaves the search on all of them, so that a row has one space.
    spec = spec.model_copy(update={"params": dict.fromkeys(spec.set_by_dataset) | spec.params})
    rows = [tuned(method, spec, experiment.tune, criterion) for method in settings.values()]
    if experiment.tune_oracle:
        rows += [as_oracle(method) for method in rows if method.record.tuning]
    return {method.record.title: method for method in rows}


def _settings(
    spec: MethodSpec,
    dataset: str,
    axes: dict[str, list[Any]],
    experiment: Experiment,
    imports: dict[MethodModule, PrivateImports],
) -> dict[str, ResolvedMethod]:
    """Without a grid, there is one."""
    folder = experiment.folder_of(str(spec.name).rpartition(":")[0])
    settings: dict[str, ResolvedMethod] = {}
    for values in product(*axes.values()):
        point = dict(zip(axes, values, strict=True))
        at_point = spec.model_copy(update={"params": spec.params | point}).with_set(experiment.set)
        method = resolve_method(at_point, experiment.fill, folder, imports)
        if foreign := point.keys() - method.record.params.keys():
            raise InputError(
                f"A grid cannot vary {min(foreign)} of {spec.title}. List the method once for "
                "each value."
            )
        method = method.with_record(grid={name: method.record.params[name] for name in point})
        if at_point.set_by_dataset:
            method = _per_dataset(method, at_point, dataset)
        if settings.setdefault(method.record.title, method) is not method:
            raise InputError(f"The grid holds {method.record.title} twice. List each value once.")
    return settings


def _per_dataset(method: ResolvedMethod, spec: MethodSpec, dataset: str) -> ResolvedMethod:
    """With a title and a key that are the same on every dataset, named in `per_dataset` or not."""
    record = method.record
    if foreign := spec.per_dataset.get(dataset, {}).keys() - record.params.keys():
        raise InputError(f"{min(foreign)} of {spec.title} cannot differ by dataset. Give it once.")
    varied = {*spec.set_by_dataset, *record.grid}
    shared = {} if record.labelled else {k: v for k, v in record.changes.items() if k not in varied}
    return method.with_record(per_dataset=True, shared=shared)


def _axes(spec: MethodSpec, experiment: Experiment) -> dict[str, list[Any]]:
    """A parameter that `set` fixes narrows the grid to that value."""
    fixed = spec.with_set(experiment.set).params
    return {name: [fixed[name]] if name in fixed else values for name, values in spec.grid.items()}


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
        "choices": choices,
        "n_candidates": len(records),
        "oracle": catalog().get(MetricEntry, metric).needs_labels or any(r.oracle for r in records),
    }
    if first.per_dataset:
        update["shared"] = first.shared | {k: v for k, v in first.grid.items() if k not in varied}
    return first.model_copy(update=update)
