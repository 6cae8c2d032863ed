"""The rows that an experiment's methods give.

A method gives one row; or one for each setting of its grid, and one more for the best of them; or
its tuned form, and on request the oracle of that.
"""

import json
import math
import os
import platform
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from mvbench.cache.dependencies import DependencyCheck
from mvbench.cache.isolation import MethodModule, PrivateImports
from mvbench.cache.key import harness_digest, parameter_identity
from mvbench.data.digests import digest
from mvbench.data.files import cache_folder, replacing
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
from mvbench.plugins.entries import MethodEntry, MetricEntry
from mvbench.records import Dependencies, MethodRecord
from mvbench.workers import seldom_collecting
from mvbench.workers.local import Pool

_OF_THE_SHELL = ("_", "PWD", "OLDPWD", "SHLVL")  # variables that differ from command to command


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


def method_tables(experiment: Experiment, pool: Pool | None) -> dict[str, MethodTable]:
    """By dataset. Those for which no method has parameters share one."""
    resolver = _Resolver(experiment, pool)
    named = {dataset for spec in experiment.methods for dataset in spec.per_dataset}
    others = [dataset for dataset in experiment.datasets if dataset not in named]
    tables = dict.fromkeys(others, _method_table(experiment, others[0], resolver)) if others else {}
    return {
        dataset: tables.get(dataset) or _method_table(experiment, dataset, resolver)
        for dataset in experiment.datasets
    }


def _method_table(experiment: Experiment, dataset: str, resolver: "_Resolver") -> MethodTable:
    table = MethodTable()
    criterion = _criterion(experiment)
    for spec in (each.on(dataset) for each in experiment.methods):
        axes = _axes(spec, experiment)
        try:
            settings = _settings(spec, dataset, axes, experiment, resolver)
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
    resolver: "_Resolver",
) -> dict[str, ResolvedMethod]:
    """Without a grid, there is one."""
    settings: dict[str, ResolvedMethod] = {}
    for values in product(*axes.values()):
        point = dict(zip(axes, values, strict=True))
        at_point = spec.model_copy(update={"params": spec.params | point}).with_set(experiment.set)
        method = resolver.resolve(at_point)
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


class _Resolver:
    """It loads each file of methods once, and a registered method here only if it has to.

    Loading a method means seconds for scikit-learn or torch, which only the workers need. So the
    pool's first worker resolves it, and the answer is kept in the cache folder for as long as the
    environment and all that the method loaded stay the same.
    """

    def __init__(self, experiment: Experiment, pool: Pool | None) -> None:
        self._experiment, self._pool = experiment, pool
        self._imports: dict[MethodModule, PrivateImports] = {}
        self._check = DependencyCheck()

    def resolve(self, spec: MethodSpec) -> ResolvedMethod:
        if self._pool and "sklearn" not in sys.modules and (entry := self._plain_entry(spec)):
            with suppress(Exception):  # it happens again below, and is explained there
                return self._resolved_elsewhere(spec, entry, self._pool)
        folder = self._experiment.folder_of(str(spec.name).rpartition(":")[0])
        return resolve_method(spec, self._experiment.fill, folder, self._imports)

    def _plain_entry(self, spec: MethodSpec) -> MethodEntry | None:
        """Tuning needs the class itself, and a text among the parameters may name a file."""
        numbers = all(type(value) in (int, float, bool) for value in spec.params.values())
        if not numbers or spec.grid or self._experiment.tune or not isinstance(spec.name, str):
            return None
        entry = catalog().find(MethodEntry, spec.name)
        return entry if entry and isinstance(entry.target, str) else None

    def _resolved_elsewhere(
        self, spec: MethodSpec, entry: MethodEntry, pool: Pool
    ) -> ResolvedMethod:
        module, fill = MethodModule(str(entry.target).partition(":")[0]), self._experiment.fill
        file = cache_folder() / "methods" / digest(sys.executable, spec.model_dump(), fill)
        stamp, answer = _circumstances(entry), None
        with suppress(OSError, ValueError):
            answer = _Answer.model_validate(json.loads(file.read_bytes()))
        if not answer or answer.stamp != stamp or self._check.changes(answer.loaded, module.root):
            answer = pool.call(_answer, spec, fill, stamp)
            with suppress(OSError):
                if not answer.has_fingerprint:  # which may be another each time
                    file.parent.mkdir(parents=True, exist_ok=True)
                    with replacing(file) as partial:
                        partial.write_text(json.dumps(answer.model_dump()))
        given = {**entry.params, **spec.params}
        arguments = {name: given[name] for name in answer.argument_names}
        offers = answer.has_fingerprint, answer.has_transform
        return ResolvedMethod(answer.record, module, entry.target, arguments, None, *offers)


class _Answer(BaseModel):
    """What resolving a registered method gave, and under which circumstances."""

    stamp: str
    loaded: Dependencies
    record: MethodRecord
    argument_names: list[str]
    has_fingerprint: bool
    has_transform: bool


@seldom_collecting()
def _answer(spec: MethodSpec, fill: str | None, stamp: str) -> _Answer:
    """In a worker."""
    method = resolve_method(spec, fill)
    assert method.imports is not None
    return _Answer(
        stamp=stamp,
        loaded=method.imports.dependencies,
        record=method.record,
        argument_names=list(method.arguments),
        has_fingerprint=method.has_fingerprint,
        has_transform=method.has_transform,
    )


def _circumstances(entry: MethodEntry) -> str:
    """A default may be read from a variable, or follow from the machine."""
    variables = {name: value for name, value in os.environ.items() if name not in _OF_THE_SHELL}
    harness = sorted(file.stat().st_mtime_ns for file in Path(__file__).parents[1].glob("*/*.py"))
    registered = parameter_identity([entry.target, entry.citation, entry.oracle, {**entry.params}])
    return digest(variables, platform.node(), harness, harness_digest(), registered)
