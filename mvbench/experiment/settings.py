"""The settings of an experiment: each dataset, selection of views, protocol and rate, drawn.

`draw` gives the data of one cell in the same way, outside any experiment.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from mvbench.cache.key import by_name
from mvbench.data import draws
from mvbench.data.dataset import (
    Dataset,
    near_copies_problem,
    near_label_copies,
    without_label_copies,
)
from mvbench.data.digests import digest
from mvbench.data.draws import DrawDigest, DrawSpec, Step
from mvbench.data.files import names_file
from mvbench.data.views import filled
from mvbench.errors import InputError, Unavailable, unknown
from mvbench.experiment.spec import Experiment
from mvbench.methods.needs import dense_views
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import DatasetEntry, MetricEntry, ProtocolEntry
from mvbench.plugins.parameters import plain, resolve_parameters
from mvbench.readers import load_dataset
from mvbench.records import LARGEST_CLUSTER, MEAN_CLUSTER, N_LABELLED, DataRecord, Setting


@dataclass(frozen=True)
class Chain:
    """Protocols applied in turn. `rate` is that of the step which the experiment's rates reach."""

    name: str
    steps: tuple[Step, ...]
    rate: float | None
    params: dict[str, Any]  # those that the user set, as "protocol.parameter"


def protocol_names(experiment: Experiment) -> list[str]:
    if experiment.protocols or not experiment.rates:
        return list(dict.fromkeys(experiment.protocols))
    return [entry.name for entry in catalog().entries(ProtocolEntry) if entry.default][:1]


def resolve_chains(experiment: Experiment) -> list[Chain]:
    chains = [chain for name in protocol_names(experiment) for chain in _chains(name, experiment)]
    unused = any(experiment.rates) and not any(chain.rate in experiment.rates for chain in chains)
    if unused and not experiment._rates_inherited:
        names = ", ".join(chain.name for chain in chains)
        raise InputError(f"The protocol {names} takes no rate here. Leave the rates out.")
    return chains or [Chain("none", (), None, {})]


def _chains(text: str, experiment: Experiment) -> list[Chain]:
    entries = [catalog().get(ProtocolEntry, name.strip()) for name in text.split("+")]
    given = {entry.name: experiment.set.get(entry.name, {}) for entry in entries}
    steps = [_step(entry, dict(given[entry.name])) for entry in entries]
    name = "+".join(entry.name for entry in entries)
    params = {f"{step}.{key}": plain(value) for step in given for key, value in given[step].items()}
    rated = [position for position, step in enumerate(steps) if step.rate is not None]
    free = [position for position in rated if "rate" not in given[entries[position].name]]
    if not free:
        return [Chain(name, tuple(steps), steps[rated[-1]].rate if rated else None, params)]
    chains, last = [], free[-1]
    for rate in tuple(dict.fromkeys(experiment.rates)) or (steps[last].rate,):
        steps[last] = Step(entries[last], rate, steps[last].params)
        chains.append(Chain(name, tuple(steps), rate, params))
    return chains


def _step(entry: ProtocolEntry, given: dict[str, Any]) -> Step:
    rate = None if entry.rate is None else given.pop("rate", entry.rate)
    if entry.rate is not None and not (isinstance(rate, Real) and 0 <= float(rate) <= 1):
        raise InputError(f"The rate of {entry.name} must be from 0 to 1, not {rate!r}.")
    try:
        target = entry.resolve()
    except Exception as error:
        raise InputError(f"The protocol '{entry.name}' did not load: {error!r}") from error
    params = resolve_parameters(
        target, {**entry.params, **given}, entry.name, positional=3, supplied={"repeat", "visible"}
    )
    return Step(entry, None if rate is None else float(rate), params)


_FIELDS = {
    *("dataset", "views", "protocol", "rate", "holdout", "seed", "repeat", "status", "reason"),
    *("method", "label", "params", "revision", "fill", "oracle", "variant", "outdated"),
    *("risk", "cpu_seconds", "peak_mb", N_LABELLED, LARGEST_CLUSTER, MEAN_CLUSTER),
}


@dataclass(frozen=True)
class LoadedDataset:
    """A dataset, with what follows from it."""

    name: str
    dataset: Dataset
    id: str
    n_clusters: int
    metrics: tuple[MetricEntry, ...]
    citation: str
    params: dict[str, Any]

    @property
    def record(self) -> DataRecord:
        data = self.dataset
        shapes = {name: X.shape[1:] for name, X in data.views.items()}
        return DataRecord(
            id=self.id,
            n_samples=data.n_samples,
            n_labelled=int((data.classes >= 0).sum()),
            n_classes=data.n_classes,
            view_shapes=shapes,
        )


@dataclass(frozen=True)
class DrawnSetting:
    loaded: LoadedDataset
    record: Setting
    specs: list[DrawSpec]
    digests: dict[tuple[str, ...], list[DrawDigest]]  # by views, then by repeat

    @property
    def incomplete(self) -> bool:
        return any(each.incomplete for each in self.digests[self.record.view_names])

    @property
    def same_draw_as(self) -> list[int]:
        first: dict[str, int] = {}
        drawn = self.digests[self.record.view_names]
        return [first.setdefault(each.content_id, repeat) for repeat, each in enumerate(drawn)]

    def with_repeats(self, repeats: int) -> "DrawnSetting":
        """With at least so many."""
        specs = [replace(self.specs[0], repeat=r) for r in range(len(self.specs), repeats)]
        if not specs:
            return self
        more = _digests(self.loaded, specs, parts=len(self.digests) > 1)
        digests = {views: old + more[views] for views, old in self.digests.items() if views in more}
        return replace(self, specs=self.specs + specs, digests=digests)


def load_datasets(
    experiment: Experiment, max_mb: float | None
) -> tuple[list[LoadedDataset], dict[str, str]]:
    """With why each dataset that cannot be had is left out. One that a flag names is needed."""
    datasets, unavailable = [], {}
    for name in experiment.datasets:
        try:
            datasets.append(_load(name, experiment, max_mb))
        except Unavailable as error:
            unavailable[name] = str(error)
            if not experiment._datasets_inherited or len(unavailable) == len(experiment.datasets):
                raise
    return datasets, unavailable


def _load(name: str, experiment: Experiment, max_mb: float | None) -> LoadedDataset:
    given, citation, params = experiment.datasets[name], "", experiment.set.get(name, {})
    if isinstance(given, Dataset):
        dataset = given
    else:
        if isinstance(given, str) and (entry := catalog().find(DatasetEntry, given)):
            citation = entry.citation
        elif isinstance(given, str) and (names_file(given) or experiment.locate(given).exists()):
            given = experiment.locate(given)
        try:
            dataset = load_dataset(given, params, max_mb=max_mb)
        except InputError:
            if experiment.fill is None or isinstance(given, str):
                raise
            # Only a file that needs the fill gets it, so that tables can name it.
            dataset = load_dataset(given, params, fill=experiment.fill, max_mb=max_mb)
            params = {"fill": experiment.fill}
    dataset = _without_label_copies(dataset)
    n_clusters = experiment.clusters or dataset.n_classes or 0
    if n_clusters < 2:
        raise InputError(
            f"The dataset '{name}' has no labels that tell the number of clusters. "
            "Give it with --clusters K."
        )
    ids = None if dataset.ids is None else dataset.ids.tolist()
    data_id = digest(list(dataset.views), ids, dataset.classes, *dataset.Xs)
    metrics = metrics_for(dataset, experiment.metrics)
    return LoadedDataset(
        name, dataset, data_id, n_clusters, metrics, citation or dataset.credit, params
    )


def _without_label_copies(dataset: Dataset) -> Dataset:
    """For data that came from Python or from a plugin. The readers of files have done it."""
    near = not dataset.trusted and near_label_copies(
        dataset.views, dataset.classes, dataset.features
    )
    if near:
        raise InputError(
            f"{near_copies_problem(near)} Remove it from the view or, if it is a measurement, "
            "give the Dataset `trusted=True`."
        )
    views, features, notes = without_label_copies(dataset.views, dataset.classes, dataset.features)
    if not notes:
        return dataset
    if not views:  # as in generated data without noise
        note = "Every feature is a copy of the labels, so the scores say nothing of a method."
        return replace(dataset, notes=(*dataset.notes, note))
    kept = dataset.having_any(list(views))
    return replace(
        dataset.take(kept),
        views={name: X[kept] for name, X in views.items()},
        features=features,
        notes=(*dataset.notes, *notes),
    )


def metrics_for(dataset: Dataset, extra: list[str]) -> tuple[MetricEntry, ...]:
    """The default metrics for data with labels, or those for data without; then the extra ones."""
    labelled = dataset.n_classes is not None
    metrics = {
        entry.name: entry
        for entry in catalog().entries(MetricEntry)
        if entry.default and entry.needs_labels == labelled
    }
    for entry in (catalog().get(MetricEntry, name) for name in extra):
        if entry.needs_labels and not labelled:
            raise InputError(f"The metric '{entry.name}' needs labels, and the dataset has none.")
        metrics[entry.name] = entry
    if taken := metrics.keys() & _FIELDS:
        raise InputError(
            f"A metric cannot be called '{min(taken)}', which the results use. Rename it."
        )
    return tuple(map(by_name, metrics.values()))


def view_selections(loaded: LoadedDataset, experiment: Experiment) -> list[tuple[str, ...]]:
    wanted = experiment.views_of(loaded.name)
    try:
        selections = [tuple(loaded.dataset.select(views).views) for views in wanted]
    except InputError as error:
        raise InputError(f"{loaded.name}: {error}") from None
    return list(dict.fromkeys(selections)) or [tuple(loaded.dataset.views)]


def draw_settings(
    loaded: LoadedDataset, chains: list[Chain], experiment: Experiment
) -> Iterator[DrawnSetting]:
    """Each draw is made here for its digests, which identify the cells by value.

    That also shows an impossible rate before any work. A worker makes its draw again, as keeping
    them all would take the dataset's memory for each.
    """
    for views in view_selections(loaded, experiment):
        for chain in chains:
            specs = [
                DrawSpec(views, chain.steps, experiment.holdout, experiment.seed, repeat)
                for repeat in range(experiment.repeats)
            ]
            digests = _digests(loaded, specs, parts=experiment.safeness)
            record = Setting(
                dataset=loaded.name,
                dataset_params=plain(loaded.params),
                citation=loaded.citation,
                view_names=next(iter(digests)),
                protocol=chain.name,
                protocol_params=chain.params,
                rate=chain.rate,
                holdout=experiment.holdout,
                seed=experiment.seed,
                n_clusters=loaded.n_clusters,
            )
            yield DrawnSetting(loaded, record, specs, digests)


def _digests(
    loaded: LoadedDataset, specs: list[DrawSpec], parts: bool
) -> dict[tuple[str, ...], list[DrawDigest]]:
    digests: dict[tuple[str, ...], list[DrawDigest]] = {}
    for spec in specs:
        try:
            drawn = draws.draw(loaded.dataset, spec)
        except InputError as error:
            raise InputError(f"{loaded.name}: {error}") from error.__cause__
        names = tuple(drawn.dataset.views)
        for views in [names, names[:-1], names[-1:]] if parts and len(names) > 1 else [names]:
            if drawn.dataset.having_any(views).any():
                digests.setdefault(views, []).append(drawn.keep(views).digested)
    return {views: found for views, found in digests.items() if len(found) == len(specs)}


def draw(
    dataset: Dataset | str | os.PathLike[str],
    *,
    rate: float | None = None,
    repeat: int = 0,
    seed: int = 0,
    protocol: str | None = None,
    views: int | Sequence[str] | None = None,
    holdout: float = 0.0,
    fill: str | None = None,
    complete_only: bool = False,
    set: Mapping[str, Mapping[str, Any]] | None = None,
) -> Dataset:
    """Return the Dataset that a method is fitted on in one cell of an experiment.

    Use it to repeat a fit by hand. The samples are masked and shuffled as in that cell, and they
    keep their true labels. The last sentence in the Dataset's `notes` gives the `random_state` that
    the method gets.

    dataset: a Dataset, the name of a registered dataset, or the path of a file or folder.
    rate, protocol, views: one missing rate, one protocol and one choice of views, as in `run`.
    repeat: the number of the repeat, counted from 0.
    seed, holdout, set: as in `run`. Samples that are held out are not returned.
    fill: "mean" or "zero", to fill the absent views and a file's missing values.
    complete_only: return only the complete samples, as the complete-only run gets them.
    """
    if isinstance(repeat, bool) or not hasattr(repeat, "__index__") or repeat < 0:
        raise InputError(f"repeat must be a whole number from 0, not {repeat!r}.")
    single = {"datasets": dataset, "rates": rate, "protocols": protocol, "views": views}
    keys = {key: [value] for key, value in single.items() if value is not None}
    # No draw depends on the clusters, which data without labels would be asked for.
    rest = {"seed": seed, "holdout": holdout, "fill": fill, "set": set or {}, "clusters": 2}
    experiment = Experiment.checked(keys | rest)
    settable = [*experiment.names_in_use(), *protocol_names(experiment)]
    if unused := experiment.set.keys() - settable:
        raise unknown("name in set:", min(unused), settable)
    (chain,), ((loaded,), _) = resolve_chains(experiment), load_datasets(experiment, None)
    (names,) = view_selections(loaded, experiment)
    spec = draws.DrawSpec(names, chain.steps, experiment.holdout, experiment.seed, int(repeat))
    drawn = draws.draw(loaded.dataset, spec)
    if not (rows := drawn.training(complete_only)).any():
        raise InputError("No sample of this draw is left to learn from.")
    data, state = drawn.dataset, draws.method_seed(spec.seed, spec.repeat)
    Xs = filled(dense_views(data.Xs), fill, rows) if fill else data.Xs
    given = dict(zip(data.views, Xs, strict=True))
    notes = (*data.notes, f"In this cell, the method's random_state is {state}.")
    return replace(data, views=given, notes=notes).take(rows)
