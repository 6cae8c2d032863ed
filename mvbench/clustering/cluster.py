"""Clusters of a dataset, and how well each number of clusters holds up."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
from pydantic import Field

from mvbench.clustering.analysis import Analysis
from mvbench.clustering.counts import are_whole, normalised, usual_totals
from mvbench.clustering.new_samples import aligned
from mvbench.data.dataset import Dataset
from mvbench.data.validation import Integer, UserTable
from mvbench.data.views import Fill
from mvbench.errors import InputError
from mvbench.methods.resolving import ResolvedMethod, find_criterion, resolve_method, tuned
from mvbench.methods.spec import MethodSpec
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import MethodEntry
from mvbench.readers import load_dataset, load_new_samples
from mvbench.records import MAX_TRIALS

Data = Dataset | str | os.PathLike[str]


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
    """A row for each sample: its id, its cluster, which views it had, and any confidence.

    `data` is a Dataset, a registered name or a path. `method` is a name, `file.py:Class`, a
    class or an estimator, with its `params`. Labels in the data are never used.
    `normalise` scales views of raw counts to one total and takes logarithms. With `assign`, the
    rows are those of these further samples, in the clusters of `data`.
    `attrs` holds `cautions`, the reasons not to trust the clusters; and, with `tune` trials, the
    `chosen` parameters and any `tuning_note`.
    """
    method = chosen_method(method, assigns=assign is not None)
    resolved = resolve(method, params, fill, seed, tune, tune_by)
    dataset = _loaded(data, fill)
    if assign is not None and not isinstance(assign, Dataset):
        assign = load_new_samples(assign, dataset, fill, None)
    dataset, new = prepared(dataset, assign, normalise=normalise)
    found = Analysis(dataset, resolved, [n_clusters], seed).clusters(n_clusters, new)
    table = found.table if found.assigned is None else found.assigned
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
    resolved = resolve(chosen_method(method), params, fill, seed, tune, tune_by)
    dataset, _ = prepared(_loaded(data, fill), None, normalise=normalise)
    return Analysis(dataset, resolved, list(counts), seed).comparison()


def prepared(
    dataset: Dataset, new: Dataset | None, *, normalise: bool
) -> tuple[Dataset, Dataset | None]:
    """The data and any new samples, as the method is to see them."""
    new = new and aligned(new, dataset)
    if not normalise:
        return dataset, new
    if not (totals := usual_totals(dataset)):
        raise InputError("--normalise is for raw counts, and no view holds any. Leave it out.")
    for name in totals if new else ():
        if new and are_whole(dataset.views[name]) and not are_whole(new.views[name]):
            raise InputError(f"In {name} the new samples are not counts. Give their raw counts.")
    note = f"Scaled each sample to the median total, and took log(1 + x): {', '.join(totals)}."
    dataset = replace(normalised(dataset, totals), notes=(*dataset.notes, note))
    return dataset, new and normalised(new, totals)


def _loaded(data: Data, fill: str | None) -> Dataset:
    return data if isinstance(data, Dataset) else load_dataset(data, fill=fill)


def within_views(new: Dataset, dataset: Dataset) -> Dataset:
    """New samples for data of which only some views were chosen."""
    chosen = [name for name in new.views if name in dataset.views]
    return new.select(chosen) if chosen else new


def default_counts(dataset: Dataset) -> range:
    """From 2 to 8, or as far as leaves four samples for each cluster."""
    return range(2, min(max(dataset.n_samples // 4, 2), 8) + 1)


def chosen_method(method: Any, *, assigns: bool = False) -> Any:
    """The default method cannot label new samples, but the recommended one can."""
    if method is not None:
        return method
    if assigns and (recommended := recommended_method()):
        return recommended
    return next(entry.name for entry in catalog().entries(MethodEntry) if entry.default)


def recommended_method() -> str | None:
    return next((entry.name for entry in catalog().entries(MethodEntry) if entry.recommended), None)


class _Options(UserTable):
    fill: Fill | None
    seed: Integer = Field(ge=0)
    tune: Integer = Field(ge=0, le=MAX_TRIALS)
    tune_by: str | None


def resolve(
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
