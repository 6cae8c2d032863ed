"""Clusters of a dataset, and how well each number of clusters holds up."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from mvbench.data.dataset import Dataset
from mvbench.data.digests import seed_from
from mvbench.data.fills import Fill
from mvbench.data.validation import Integer, UserTable
from mvbench.errors import InputError, Unsuitable
from mvbench.fitting.fit import fit_alone
from mvbench.io.loading import load_dataset
from mvbench.methods.resolving import ResolvedMethod, resolve_method
from mvbench.methods.spec import MethodSpec
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import MethodEntry, MetricEntry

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
) -> pd.DataFrame:
    """A row for each sample: its id, its cluster, which views it had, and any confidence.

    `data` is a Dataset, a registered name or a path. `method` is a name, `file.py:Class`, a
    class or an estimator, with its `params`. Labels in the data are never used.
    """
    resolved = _resolved(method, params, fill, seed)
    dataset = data if isinstance(data, Dataset) else load_dataset(data, fill=fill)
    _check_count(n_clusters, dataset.n_samples)
    labels, estimator = _fit(resolved, dataset, n_clusters, seed)
    ids = np.arange(dataset.n_samples) if dataset.ids is None else dataset.ids
    has = {f"has_{name}": rows for name, rows in zip(dataset.views, dataset.mask.T, strict=True)}
    table = pd.DataFrame({"id": ids, "cluster": labels, **has})
    confidence = getattr(estimator, "confidence_", None)
    if isinstance(confidence, np.ndarray) and confidence.shape == labels.shape:
        table["confidence"] = confidence  # last, so that the other columns keep their places
    return table


def compare_counts(
    data: Data,
    counts: Iterable[int],
    *,
    method: Any = None,
    params: Mapping[str, Any] | None = None,
    fill: str | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """A row for each number of clusters, with its stability and label-free scores.

    Stability is the mean adjusted Rand index between the clusters of all samples and those of
    ten random subsets of 80%. `suggested` marks the best-scoring count among the stable ones
    (0.8 or more), or the most stable count if none is.
    """
    resolved = _resolved(method, params, fill, seed)
    dataset = data if isinstance(data, Dataset) else load_dataset(data, fill=fill)
    size = int(SUBSAMPLE_SHARE * dataset.n_samples)
    counts = list(dict.fromkeys(_check_count(count, size) for count in counts))
    if not counts:
        raise InputError("Give at least one number of clusters; a range runs upwards, as 2-8.")
    rng = np.random.RandomState(seed_from(seed, "subsamples"))
    subsets = [np.sort(rng.permutation(dataset.n_samples)[:size]) for _ in range(SUBSAMPLES)]
    metrics = [m for m in catalog().entries(MetricEntry) if m.default and not m.needs_labels]
    rows = []
    for count in counts:
        labels, _ = _fit(resolved, dataset, count, seed)
        agreements = [
            adjusted_rand_score(
                labels[subset], _fit(resolved, dataset.take(subset), count, again)[0]
            )
            for again, subset in enumerate(subsets, seed + 1)
        ]
        scores = {m.name: m.resolve()(dataset.Xs, labels, **m.params) for m in metrics}
        smallest = np.unique(labels, return_counts=True)[1].min()
        rows.append(
            {"clusters": count, "stability": np.mean(agreements), **scores, "smallest": smallest}
        )
    table = pd.DataFrame(rows)
    return table.assign(suggested=table.index == _suggestion(table, metrics[0]))


def default_method() -> str:
    return next(entry.name for entry in catalog().entries(MethodEntry) if entry.default)


def recommended_method() -> str | None:
    return next((entry.name for entry in catalog().entries(MethodEntry) if entry.recommended), None)


class _Options(UserTable):
    fill: Fill | None
    seed: Integer = Field(ge=0)


def _resolved(
    method: Any, params: Mapping[str, Any] | None, fill: str | None, seed: int
) -> ResolvedMethod:
    _Options.checked({"fill": fill, "seed": seed})
    spec = {"name": default_method() if method is None else method, "params": params or {}}
    resolved = resolve_method(MethodSpec.checked(spec), fill)
    if "n_clusters" in resolved.arguments:
        raise InputError("Give the number of clusters with --clusters, not as a parameter.")
    return resolved


def _check_count(n_clusters: int, most: int) -> int:
    if not isinstance(n_clusters, int | np.integer) or not 2 <= n_clusters <= most:
        raise InputError(f"The number of clusters must be from 2 to {most}, not {n_clusters!r}.")
    return int(n_clusters)


def _fit(
    resolved: ResolvedMethod, dataset: Dataset, n_clusters: int, seed: int
) -> tuple[np.ndarray, Any]:
    try:
        with threadpool_limits(1):  # the same clusters on any number of cores
            return fit_alone(resolved, dataset.Xs, n_clusters, seed)
    except Unsuitable as error:
        raise Unsuitable(f"{error} `mvbench list methods` shows the others.") from None


def _suggestion(table: pd.DataFrame, metric: MetricEntry) -> int:
    merit = table[metric.name] * (1 if metric.higher_is_better else -1)
    merit = merit[table["stability"] >= STABLE].dropna()
    return int(merit.idxmax() if len(merit) else table["stability"].idxmax())
