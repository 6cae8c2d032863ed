"""One dataset and one method: the clusters at any count, and what speaks against them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from mvbench.clustering import cautions
from mvbench.clustering.geometry import MOST_SAMPLES, most_varied
from mvbench.clustering.structure import Structure, structure_of
from mvbench.data.dataset import Dataset
from mvbench.data.digests import seed_from
from mvbench.data.views import Views
from mvbench.errors import InputError, Unsuitable
from mvbench.fitting.fit import fit_alone, fit_and_assign
from mvbench.methods.resolving import ResolvedMethod
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import MetricEntry

SUBSAMPLES = 10
SUBSAMPLE_SHARE = 0.8
STABLE = 0.8


@dataclass(frozen=True)
class Clusters:
    table: pd.DataFrame
    assigned: pd.DataFrame | None  # the new samples
    cautions: list[str]
    chosen: dict[str, Any]  # by tuning
    tuning_note: str


@dataclass(frozen=True)
class Analysis:
    dataset: Dataset
    method: ResolvedMethod
    counts: Sequence[int]
    seed: int

    def __post_init__(self) -> None:
        if not self.counts:
            raise InputError("Give at least one number of clusters; a range runs upwards, as 2-8.")

    @cached_property
    def views(self) -> Views:
        return most_varied(self.dataset.Xs, self.dataset.Xs)

    @cached_property
    def extreme(self) -> np.ndarray:
        return cautions.extreme_samples(self.views, self.views)

    @cached_property
    def typical_rows(self) -> np.ndarray:
        """A random few that are not extreme."""
        rows = np.flatnonzero(~self.extreme.any(axis=1))
        return np.sort(self._rng("typical").permutation(rows)[:MOST_SAMPLES])

    @cached_property
    def structure(self) -> Structure | None:
        with threadpool_limits(1):
            measured = _without_categories(self.dataset)
            views = [X[self.typical_rows] for X in most_varied(measured, measured)]
            return structure_of(views, self.counts, self._rng("structure"))

    @property
    def is_noise(self) -> bool:
        return self.structure is not None and self.structure.finding == "noise"

    @cached_property
    def data_cautions(self) -> list[str]:
        return list(cautions.of_data(self.dataset, self.extreme, self.structure))

    def clusters(self, count: int, new: Dataset | None = None) -> Clusters:
        """`new` has the data's views and features."""
        dataset = self.dataset
        count = _checked_count(count, dataset.n_samples)
        chosen, note = self._tuned(count)
        method, assigned = self.method.with_arguments(chosen), None
        labels, estimator, new_labels, chances = self._fit(method, dataset, count, self.seed, new)
        name = self.method.record.name
        doubts = [*self.data_cautions, *cautions.of_clusters(dataset, labels, count, name)]
        if new is not None:
            assigned = _table(new, new_labels, chances)
            extreme = cautions.extreme_samples(self.views, most_varied(dataset.Xs, new.Xs))
            doubts += cautions.of_new_samples(new, extreme)
        tuning, used = self.method.record.tuning, self.method.record.params | chosen
        return Clusters(
            _table(dataset, labels, getattr(estimator, "confidence_", None)),
            assigned,
            doubts,
            {name: used.get(name) for name in (tuning.space if tuning else ())},
            note,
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
            method = self.method.with_arguments(self._tuned(count)[0])
            labels = self._fit(method, dataset, count, self.seed)[0]
            agreements = [
                adjusted_rand_score(
                    labels[subset], self._fit(method, dataset.take(subset), count, seed)[0]
                )
                for seed, subset in enumerate(subsets, self.seed + 1)
            ]
            scores = {m.name: m.resolve()(dataset.Xs, labels, **m.params) for m in metrics}
            sizes = np.unique(labels, return_counts=True)[1]
            rows.append(
                {
                    "clusters": count,
                    "stability": np.mean(agreements),
                    **scores,
                    "smallest": sizes.min(),
                }
            )
            found.append(len(sizes))
        table = pd.DataFrame(rows)
        best = None if self.is_noise else _suggestion(table[table["clusters"] == found], metrics[0])
        table = table.assign(suggested=table.index == best, found=found)
        table.attrs = {"cautions": self.data_cautions}
        return table

    def chosen_count(self, comparison: pd.DataFrame | None) -> int | None:
        """None if the data shows no clusters. For a method that keeps to no count, any will do."""
        if comparison is None:
            return self.counts[0]
        suggested = comparison["clusters"][comparison["suggested"]].tolist()
        return suggested[0] if suggested else None if self.is_noise else self.counts[0]

    def _rng(self, purpose: str) -> np.random.RandomState:
        return np.random.RandomState(seed_from(self.seed, purpose))

    def _tuned(self, count: int) -> tuple[dict[str, Any], str]:
        method = self.method
        if not method.search:
            return {}, method.record.untuned and f"Not tuned, as {method.record.untuned}."
        from mvbench.fitting.tuning import choose_params  # late, as it loads Optuna

        with threadpool_limits(1):
            return choose_params(method, method.search, self.dataset.Xs, count, self.seed)

    @staticmethod
    def _fit(
        method: ResolvedMethod, dataset: Dataset, count: int, seed: int, new: Dataset | None = None
    ) -> tuple[Any, ...]:
        """The labels and the estimator; then the labels and any confidence of the new samples."""
        try:
            with threadpool_limits(1):  # the same clusters on any number of cores
                if new is None:
                    return *fit_alone(method, dataset.Xs, count, seed), None, None
                return fit_and_assign(method, dataset.Xs, new.Xs, count, seed)
        except Unsuitable as error:
            raise Unsuitable(f"{error} `mvbench list methods` shows the others.") from None


def _without_categories(dataset: Dataset) -> Views:
    """The columns of one category exclude one another, which would pass for structure."""
    views = []
    for name, X in dataset.views.items():
        named = [at for at, feature in enumerate(dataset.features.get(name, ())) if "=" in feature]
        coded = [at for at in named if np.isin(np.nan_to_num(X[:, at]), (0, 1)).all()]
        if len(coded) < X.shape[1]:
            views.append(np.delete(X, coded, axis=1) if coded else X)
    return views or dataset.Xs


def _table(dataset: Dataset, labels: np.ndarray, confidence: object) -> pd.DataFrame:
    ids = np.arange(dataset.n_samples) if dataset.ids is None else dataset.ids
    has = {f"has_{name}": rows for name, rows in zip(dataset.views, dataset.mask.T, strict=True)}
    table = pd.DataFrame({"id": ids, "cluster": labels, **has})
    if isinstance(confidence, np.ndarray) and confidence.shape == labels.shape:
        table["confidence"] = confidence  # last, so that the other columns keep their places
    return table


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
