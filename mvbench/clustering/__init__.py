"""Clustering one dataset for its own sake, without an experiment or labels.

The workflow is the same for the command and for Python. `analyse` loads and prepares the data, and
its `Analysis` fits the method at each count. `evidence` says whether to trust the clusters,
`assign` matches new samples to the data, and `page` explains the result.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from mvbench.clustering.assign import aligned, within_views
from mvbench.clustering.evidence import (
    MOST_SAMPLES,
    Structure,
    cautions_of_clusters,
    cautions_of_data,
    cautions_of_new_samples,
    extreme_samples,
    most_varied,
    normalised,
    structure_of,
    without_categories,
)
from mvbench.data.dataset import Dataset
from mvbench.data.digests import seed_from
from mvbench.data.files import user_path
from mvbench.data.validation import Integer, UserTable
from mvbench.data.views import Fill, Views
from mvbench.errors import InputError, Unsuitable, in_words
from mvbench.fitting.fit import fit_alone, fit_and_assign, require_predict
from mvbench.methods.resolving import ResolvedMethod, find_criterion, resolve_method, tuned
from mvbench.methods.spec import MethodSpec
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import MethodEntry, MetricEntry
from mvbench.readers import ReadDataset, load_dataset, load_new_samples
from mvbench.records import MAX_TRIALS

Data = Dataset | str | os.PathLike[str]

SUBSAMPLES = 10
SUBSAMPLE_SHARE = 0.8
STABLE = 0.8


def cluster(
    data: Data,
    n_clusters: int,
    *,
    method: Any = None,
    params: Mapping[str, Any] | None = None,
    fill: str | None = None,
    seed: int = 0,
    tune: int = 0,
    tune_by: str | None = None,
    normalise: bool = False,
    assign: Data | None = None,
) -> pd.DataFrame:
    """A row for each sample: its id, its cluster, any confidence, and which views it had.

    `data` is a Dataset, a registered name or a path. `method` is a name, `file.py:Class`, a
    class or an estimator, with its `params`. Labels in the data are never used.
    `normalise` scales views of raw counts to one total and takes logarithms. With `assign`, the
    rows are those of these further samples, in the clusters of `data`.
    `attrs` holds `cautions`, the reasons not to trust the clusters; and, with `tune` trials, the
    `chosen` parameters and any `tuning_note`.
    """
    found = analyse(
        data,
        [n_clusters],
        method=method,
        params=params,
        fill=fill,
        seed=seed,
        tune=tune,
        tune_by=tune_by,
        normalise=normalise,
        assign=assign,
    ).clusters(n_clusters)
    table = found.rows
    table.attrs = {"cautions": found.cautions}
    if tune:
        table.attrs |= {"chosen": found.chosen, "tuning_note": found.tuning_note}
    return table


def compare_counts(
    data: Data,
    counts: Iterable[int],
    *,
    method: Any = None,
    params: Mapping[str, Any] | None = None,
    fill: str | None = None,
    seed: int = 0,
    tune: int = 0,
    tune_by: str | None = None,
    normalise: bool = False,
) -> pd.DataFrame:
    """A row for each number of clusters, with its stability and label-free scores.

    Stability is the mean adjusted Rand index between the clusters of all samples and those of
    ten random subsets of 80%. `suggested` marks the best-scoring count among the stable ones
    (0.8 or more), or the most stable count if none is; and no count if the data shows no clusters.
    `found` is the number that the method gave, and only a count that it kept to is suggested.
    With `tune`, each count gets its own search on all samples, and the subsets are fitted with
    what that chose. `attrs` holds the `cautions` about the data.
    """
    return analyse(
        data,
        counts,
        method=method,
        params=params,
        fill=fill,
        seed=seed,
        tune=tune,
        tune_by=tune_by,
        normalise=normalise,
    ).comparison()


def analyse(
    data: Data,
    counts: Iterable[int] | None,
    *,
    method: Any,
    params: Mapping[str, Any] | None,
    fill: str | None,
    seed: int,
    tune: int,
    tune_by: str | None,
    normalise: bool,
    assign: Data | None = None,
    data_params: Mapping[str, Any] | None = None,
    views: int | Sequence[str] | None = None,
    max_mb: float | None = None,
    outputs: Sequence[Path] = (),
) -> "Analysis":
    """Everything before the first fit, with the cheapest checks first.

    Without `counts`: from 2 to 8, or as far as leaves four samples for each cluster.
    `outputs` are the files that the caller is going to write.
    """
    _check_outputs(outputs, data, assign)
    resolved = _resolve(
        default_method() if method is None else method, params, fill, seed, tune, tune_by
    )
    if not isinstance(data, Dataset):
        data = load_dataset(data, data_params, fill=fill, max_mb=max_mb)
    dataset, new = data if views is None else data.select(views), None
    if assign is not None:
        require_predict(resolved)
        if not isinstance(assign, Dataset):
            assign = load_new_samples(assign, dataset, fill, max_mb)
        new = aligned(assign if views is None else within_views(assign, dataset), dataset)
    _check_outputs(outputs, data, assign)  # a dataset file may have led elsewhere
    if normalise:
        dataset, new = normalised(dataset, new)
    if counts is None:
        counts = range(2, min(max(dataset.n_samples // 4, 2), 8) + 1)
    return Analysis(
        dataset, resolved, counts if isinstance(counts, range) else list(counts), seed, new
    )


def default_method() -> str:
    return next(entry.name for entry in catalog().entries(MethodEntry) if entry.default)


class _Options(UserTable):
    fill: Fill | None
    seed: Integer = Field(ge=0)
    tune: Integer = Field(ge=0, le=MAX_TRIALS)
    tune_by: str | None


def _resolve(
    method: Any,
    params: Mapping[str, Any] | None,
    fill: str | None,
    seed: int,
    tune: int,
    tune_by: str | None,
) -> ResolvedMethod:
    _Options.checked({"fill": fill, "seed": seed, "tune": tune, "tune_by": tune_by})
    spec = MethodSpec.checked({"name": method, "params": params or {}})
    resolved = resolve_method(spec, fill)
    if "n_clusters" in resolved.arguments:
        raise InputError("Give the number of clusters with --clusters, not as a parameter.")
    if tune_by is not None and not tune:
        raise InputError("--tune-by needs a budget. Add --tune TRIALS.")
    return tuned(resolved, spec, tune, find_criterion(tune_by)) if tune else resolved


def _check_outputs(outputs: Sequence[Path], *sources: Data | None) -> None:
    places = [user_path(each) for each in sources if isinstance(each, str | os.PathLike)]
    places += [each.location for each in sources if isinstance(each, ReadDataset) and each.location]
    for output in outputs:
        if output.is_dir() or not output.parent.is_dir() or not os.access(output.parent, os.W_OK):
            raise InputError(
                f"Cannot write {output}: name a file in a folder that you can write to."
            )
        touched = (output.resolve(), output.resolve().parent, output.parent.resolve())
        if any(place.resolve() in touched for place in places):
            raise InputError(
                f"Writing {output} would overwrite the data, or be read as part of it next time. "
                "Name a file elsewhere."
            )


@dataclass(frozen=True)
class Clusters:
    table: pd.DataFrame
    assigned: pd.DataFrame | None  # the new samples
    cautions: list[str]
    chosen: dict[str, Any]  # by tuning
    tuning_note: str

    @property
    def rows(self) -> pd.DataFrame:
        """Those that were asked for."""
        return self.table if self.assigned is None else self.assigned


@dataclass(frozen=True)
class _Fit:
    """Of all samples at one count. The estimator is not kept, as it may be large."""

    labels: np.ndarray
    confidence: object
    chosen: dict[str, Any]
    tuning_note: str


@dataclass(frozen=True)
class Analysis:
    """One dataset and one method: the clusters at any count, and what speaks against them."""

    dataset: Dataset
    method: ResolvedMethod
    counts: Sequence[int]
    seed: int
    new: Dataset | None = None  # with the data's views and features
    _fits: dict[int, _Fit] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if not self.counts:
            raise InputError("Give at least one number of clusters; a range runs upwards, as 2-8.")

    def run(self) -> tuple[pd.DataFrame | None, Clusters | None]:
        """The comparison of several counts, and the clusters unless the data shows none."""
        if len(self.counts) == 1:
            return None, self.clusters(self.counts[0])
        comparison = self.comparison()
        if self.is_noise:
            return comparison, None
        # For a method that keeps to no count, any will do.
        suggested = comparison["clusters"][comparison["suggested"]].tolist() or self.counts
        return comparison, self.clusters(suggested[0])

    def clusters(self, count: int) -> Clusters:
        dataset, new, record = self.dataset, self.new, self.method.record
        count = _checked_count(count, dataset.n_samples)
        fit, assigned, of_new = self._fits.get(count), None, []
        if new is None:
            fit = fit or self._fit_all(count)
        else:
            chosen, note = (fit.chosen, fit.tuning_note) if fit else self._tuned(count)
            with _fitting():
                labels, estimator, new_labels, chances = fit_and_assign(
                    self.method.with_arguments(chosen), dataset.Xs, new.Xs, count, self.seed
                )
            fit = _Fit(labels, getattr(estimator, "confidence_", None), chosen, note)
            assigned = _sample_table(new, new_labels, chances)
            extreme = extreme_samples(self.views, most_varied(dataset.Xs, new.Xs))
            of_new = list(cautions_of_new_samples(new, extreme))
        of_fit = cautions_of_clusters(dataset, fit.labels, count, record.name)
        used = record.params | fit.chosen
        return Clusters(
            _sample_table(dataset, fit.labels, fit.confidence),
            assigned,
            [*self.data_cautions, *of_fit, *of_new],
            {name: used.get(name) for name in (record.tuning.space if record.tuning else ())},
            fit.tuning_note,
        )

    def comparison(self) -> pd.DataFrame:
        dataset = self.dataset
        size = int(SUBSAMPLE_SHARE * dataset.n_samples)
        counts = list(dict.fromkeys(_checked_count(count, size) for count in self.counts))
        rng = self._rng("subsamples")
        subsets = [np.sort(rng.permutation(dataset.n_samples)[:size]) for _ in range(SUBSAMPLES)]
        metrics = [m for m in catalog().entries(MetricEntry) if m.default and not m.needs_labels]
        rows, found = [], []
        for count in counts:
            labels = self._fit_all(count).labels
            stability = self._stability(count, subsets)
            scores = {m.name: m.resolve()(dataset.Xs, labels, **m.params) for m in metrics}
            sizes = np.unique(labels, return_counts=True)[1]
            rows.append(
                {"clusters": count, "stability": stability, **scores, "smallest": sizes.min()}
            )
            found.append(len(sizes))
        table = pd.DataFrame(rows)
        best = None if self.is_noise else _suggestion(table[table["clusters"] == found], metrics[0])
        table = table.assign(suggested=table.index == best, found=found)
        table.attrs = {"cautions": self.data_cautions}
        return table

    @cached_property
    def views(self) -> Views:
        return most_varied(self.dataset.Xs, self.dataset.Xs)

    @cached_property
    def extreme(self) -> np.ndarray:
        return extreme_samples(self.views, self.views)

    @cached_property
    def typical_rows(self) -> np.ndarray:
        """A random few that are not extreme."""
        rows = np.flatnonzero(~self.extreme.any(axis=1))
        return np.sort(self._rng("typical").permutation(rows)[:MOST_SAMPLES])

    @cached_property
    def structure(self) -> Structure | None:
        with threadpool_limits(1):
            measured = without_categories(self.dataset)
            views = [X[self.typical_rows] for X in most_varied(measured, measured)]
            return structure_of(views, self.counts, self._rng("structure"))

    @property
    def is_noise(self) -> bool:
        return self.structure is not None and self.structure.finding == "noise"

    @cached_property
    def data_cautions(self) -> list[str]:
        return list(cautions_of_data(self.dataset, self.extreme, self.structure))

    def _fit_all(self, count: int) -> _Fit:
        """Remembered, so that the suggested count is neither tuned nor fitted again."""
        chosen, note = self._tuned(count)
        method = self.method.with_arguments(chosen)
        with _fitting():
            labels, estimator = fit_alone(method, self.dataset.Xs, count, self.seed)
        self._fits[count] = _Fit(labels, getattr(estimator, "confidence_", None), chosen, note)
        return self._fits[count]

    def _stability(self, count: int, subsets: list[np.ndarray]) -> float:
        fit, agreements = self._fits[count], []
        method = self.method.with_arguments(fit.chosen)
        with _fitting():  # once, as finding the thread pools takes as long as a small fit
            for seed, subset in enumerate(subsets, self.seed + 1):
                labels, _ = fit_alone(method, self.dataset.take(subset).Xs, count, seed)
                agreements.append(adjusted_rand_score(fit.labels[subset], labels))
        return float(np.mean(agreements))

    def _tuned(self, count: int) -> tuple[dict[str, Any], str]:
        method = self.method
        if not method.search:
            return {}, method.record.untuned and f"Not tuned, as {in_words(method.record.untuned)}."
        from mvbench.fitting.tuning import choose_params  # late, as it loads Optuna

        with threadpool_limits(1):
            return choose_params(method, method.search, self.dataset.Xs, count, self.seed)

    def _rng(self, purpose: str) -> np.random.RandomState:
        return np.random.RandomState(seed_from(self.seed, purpose))


@contextmanager
def _fitting() -> Iterator[None]:
    """On one core, so that the clusters are the same on any number of cores."""
    try:
        with threadpool_limits(1):
            yield
    except Unsuitable as error:
        raise Unsuitable(f"{error} `mvbench list methods` shows the others.") from None


def _sample_table(dataset: Dataset, labels: np.ndarray, confidence: object) -> pd.DataFrame:
    ids = np.arange(dataset.n_samples) if dataset.ids is None else dataset.ids
    columns = {"id": ids, "cluster": labels}
    if isinstance(confidence, np.ndarray) and confidence.shape == labels.shape:
        columns["confidence"] = confidence
    has = {f"has_{name}": rows for name, rows in zip(dataset.views, dataset.mask.T, strict=True)}
    return pd.DataFrame(columns | has)


def _checked_count(n_clusters: int, most: int) -> int:
    if not isinstance(n_clusters, int | np.integer) or not 2 <= n_clusters <= most:
        raise InputError(f"The number of clusters must be from 2 to {most}, not {n_clusters!r}.")
    return int(n_clusters)


def _suggestion(table: pd.DataFrame, metric: MetricEntry) -> int | None:
    if table.empty:
        return None
    merit = table[metric.name] * (1 if metric.higher_is_better else -1)
    merit = merit[table["stability"] >= STABLE].dropna()
    return int(merit.idxmax() if len(merit) else table["stability"].idxmax())
