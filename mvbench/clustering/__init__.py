"""Clustering one dataset for its own sake, without an experiment or labels.

The workflow is the same for the command and for Python. `analyse` loads the data and has `prepare`
work on it, and its `Analysis` fits the method at each count that `counts` asks for. `evidence` says
whether to trust the clusters, and `page` explains them.
"""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field
from threadpoolctl import ThreadpoolController

from mvbench.clustering.counts import FEW_SUBSETS, Search
from mvbench.clustering.evidence import (
    COUNTS,
    MOST_SAMPLES,
    Relation,
    Structure,
    cautions_of_clusters,
    cautions_of_covariates,
    cautions_of_data,
    cautions_of_new_samples,
    extreme_samples,
    most_varied,
    structure_of,
    telling_views,
    without_artefacts,
)
from mvbench.clustering.prepare import STEPS, Prepared, aligned, prepare, within_views
from mvbench.data.dataset import Dataset
from mvbench.data.digests import seed_from
from mvbench.data.files import user_path
from mvbench.data.validation import Integer, UserTable
from mvbench.data.views import Fill, Views, flatten
from mvbench.errors import InputError, Unsuitable, abbreviate, in_words, unknown
from mvbench.fitting.costs import sharing_work
from mvbench.fitting.fit import fit_alone, fit_and_assign, require_predict
from mvbench.methods.needs import needs_of
from mvbench.methods.resolving import ResolvedMethod, find_criterion, resolve_method, tuned
from mvbench.methods.spec import MethodSpec
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import MethodEntry, MetricEntry
from mvbench.readers import Gaps, ReadDataset, load_new_samples, load_with_gaps
from mvbench.records import MAX_TRIALS

Data = Dataset | str | os.PathLike[str]

SEARCH_SAMPLES = 1500  # on which counts are compared
SHORTLIST = 3  # counts of a search that get a stability and scores
SUBSETS = 10
SUBSET_SHARE = 0.8


def cluster(
    data: Data,
    n_clusters: int | None = None,
    *,
    method: Any = None,
    params: Mapping[str, Any] | None = None,
    fill: str | None = None,
    seed: int = 0,
    tune: int = 0,
    tune_by: str | None = None,
    normalise: bool | None = None,
    skip: Iterable[str] = (),
    remove_batch: str | None = None,
    assign: Data | None = None,
) -> pd.DataFrame:
    """Cluster a dataset, and return a DataFrame with a row for each sample.

    The columns give the sample's id, its cluster, the method's confidence if there is one, and
    which views the sample has. Any labels in the data are not used.

    data: a Dataset, the name of a registered dataset, or the path of a file or folder.
    n_clusters: the number of clusters. By default, mvbench searches for the number, and returns no
        rows if the data shows no clusters.
    method: a registered name, "file.py:Class", a class or an estimator. The default is "consensus".
    params: a dictionary of the method's parameters.
    fill: "mean" or "zero", to replace a file's missing values; the default is the feature's mean.
        If given, it also fills absent views for a method that needs complete data.
    seed: the seed for every random choice.
    tune: how many choices of the method's parameters to try. The default, 0, means no tuning.
    tune_by: the metric by which tuning chooses, which must need no labels. The default is
        "agreement".
    normalise: True normalises every view that could hold raw counts, and False normalises none. By
        default, only the views that clearly hold counts are normalised.
    skip: the steps of preparation to leave out: "drop", "fill", "normalise", "centre", "select",
        "reduce", "ignore" or "all".
    remove_batch: a covariate, such as "plate", whose groups are shifted to the same mean.
    assign: new samples to place into the clusters found in `data`. The rows are then those of the
        new samples.

    The DataFrame's `attrs` has these keys:

    cautions: the warnings, which give reasons not to trust the clusters.
    follow: the covariates that the clusters follow.
    preparation: what was done to the values before they were clustered.
    chosen, tuning_note: with `tune`, the parameters that were chosen, and any note on the search.
    """
    analysis = analyse(
        data,
        None if n_clusters is None else [n_clusters],
        method=method,
        params=params,
        fill=fill,
        seed=seed,
        tune=tune,
        tune_by=tune_by,
        normalise=normalise,
        skip=skip,
        remove_batch=remove_batch,
        assign=assign,
    )
    found = analysis.choose()
    dataset = analysis.dataset
    table = found.rows if found else _sample_table(dataset, np.zeros(dataset.n_samples, int))[:0]
    table.attrs = {
        "cautions": found.cautions if found else analysis.data_cautions,
        "follow": [name for name, r in found.relations.items() if r.is_followed] if found else [],
        "preparation": analysis.steps,
    }
    if found and tune:
        table.attrs |= {"chosen": found.chosen, "tuning_note": found.tuning_note}
    return table


def compare_counts(
    data: Data,
    counts: Iterable[int] | None = None,
    *,
    method: Any = None,
    params: Mapping[str, Any] | None = None,
    fill: str | None = None,
    seed: int = 0,
    tune: int = 0,
    tune_by: str | None = None,
    normalise: bool | None = None,
    skip: Iterable[str] = (),
    remove_batch: str | None = None,
) -> pd.DataFrame:
    """Compare numbers of clusters, and return a DataFrame with a row for each number.

    counts: the numbers to compare, such as `range(2, 9)`. By default, mvbench searches, and
        computes the stability and the scores only for the three best numbers.

    The other arguments are those of `cluster`. At most 1,500 samples are used. With `tune`, the
    method is tuned separately for each number, and the subsets below are fitted with the parameters
    chosen. Besides some scores that need no labels, the columns include:

    support: the evidence for this number of clusters. Higher is better.
    stability: the mean adjusted Rand index between the clusters of all the samples and the clusters
        of random subsets, each with 80% of the samples.
    found: the number of clusters that the method really gave. If that is not the number asked for,
        the row is never suggested.
    suggested: true for the number that `cluster` would choose. It is false in every row if the data
        shows no clusters.

    The DataFrame's `attrs` has the keys `cautions` and `preparation`, as for `cluster`.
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
        skip=skip,
        remove_batch=remove_batch,
    ).comparison()


def analyse(
    data: Data,
    counts: Iterable[int] | None,
    *,
    method: Any = None,
    params: Mapping[str, Any] | None = None,
    fill: str | None = None,
    seed: int = 0,
    tune: int = 0,
    tune_by: str | None = None,
    normalise: bool | None = None,
    skip: Iterable[str] = (),
    remove_batch: str | None = None,
    assign: Data | None = None,
    data_params: Mapping[str, Any] | None = None,
    views: int | Sequence[str] | None = None,
    max_mb: float | None = None,
    outputs: Sequence[Path] = (),
) -> "Analysis":
    """Everything before the first fit, with the cheapest checks first.

    `outputs` are the files that the caller is going to write.
    """
    _check_outputs(outputs, data, assign)
    skipped = _skipped(skip, normalise)
    resolved = _resolve(
        default_method() if method is None else method, params, fill, seed, tune, tune_by
    )
    gaps = Gaps(fills="fill" not in skipped, drops="drop" not in skipped)
    if not isinstance(data, Dataset):
        data = load_with_gaps(data, data_params, fill, max_mb, gaps)
    datasets = [dataset := data if views is None else data.select(views)]
    if assign is not None:
        require_predict(resolved)
        if not isinstance(assign, Dataset):
            assign = load_new_samples(assign, dataset, fill, max_mb, gaps.fills)
        new = assign if views is None else within_views(assign, dataset)
        datasets.append(aligned(new, dataset))
    _check_outputs(outputs, data, assign)  # a dataset file may have led elsewhere
    with _one_core():
        prepared = prepare(datasets, skipped, bool(normalise), remove_batch)
    if counts is not None and not isinstance(counts, range):
        counts = list(counts)
    return Analysis(prepared, resolved, counts, seed, "ignore" not in skipped)


def _skipped(skip: Iterable[str], normalise: bool | None) -> set[str]:
    names = {skip} if isinstance(skip, str) else set(skip)
    if strangers := names - {*STEPS, "all"}:
        raise unknown("step", str(strangers.pop()), (*STEPS, "all"))
    if normalise and "normalise" in names:
        raise InputError("--normalise and --skip normalise contradict each other. Give one.")
    return (
        set(STEPS) if "all" in names else names | ({"normalise"} if normalise is False else set())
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
    relations: dict[str, Relation]  # to each covariate
    cautions: list[str]
    chosen: dict[str, Any]  # by tuning
    tuning_note: str

    @property
    def rows(self) -> pd.DataFrame:
        """Those that were asked for."""
        return self.table if self.assigned is None else self.assigned


@dataclass(frozen=True)
class _Fit:
    """At one count. The estimator is not kept, as it may be large."""

    labels: np.ndarray
    confidence: object
    chosen: dict[str, Any]
    tuning_note: str


@dataclass(frozen=True)
class Analysis:
    """One dataset and one method: the clusters at any count, and what speaks against them."""

    prepared: Prepared
    method: ResolvedMethod
    counts: Sequence[int] | None  # None to search
    seed: int
    ignores_noise: bool
    _fits: dict[int, _Fit] = field(default_factory=dict, init=False)  # of `search_rows`

    def __post_init__(self) -> None:
        if self.counts is not None and not self.counts:
            raise InputError("Give at least one number of clusters; a range runs upwards, as 2-8.")

    @property
    def dataset(self) -> Dataset:
        return self.prepared.datasets[0]

    @property
    def new(self) -> Dataset | None:
        return self.prepared.datasets[1] if len(self.prepared.datasets) > 1 else None

    @property
    def compares(self) -> bool:
        return self.counts is None or len(self.counts) > 1

    def choose(self) -> Clusters | None:
        """At the one count that was given, or else the suggested one. None for noise."""
        if self.counts is not None and not self.compares:
            return self._clusters(self.counts[0], [])
        if self.is_noise:
            return None
        # For a method that keeps to no count, any will do.
        return self._clusters(self.suggested or min(self._fits), self._count_cautions())

    def _clusters(self, count: int, of_count: Iterable[str]) -> Clusters:
        dataset, new, record = self.dataset, self.new, self.method.record
        count, (Xs, *new_Xs) = _checked_count(count, dataset.n_samples), self._inputs
        fit = self._fits.get(count) if dataset.n_samples <= SEARCH_SAMPLES else None
        assigned, of_new = None, []
        if new is None:
            fit = fit or self._fit(Xs, count)
        else:
            chosen, note = (fit.chosen, fit.tuning_note) if fit else self._tuned(Xs, count)
            with _fitting():
                labels, estimator, new_labels, chances = fit_and_assign(
                    self.method.with_arguments(chosen), Xs, new_Xs[0], count, self.seed
                )
            fit = _Fit(labels, getattr(estimator, "confidence_", None), chosen, note)
            assigned = _sample_table(new, new_labels, chances)
            extreme = extreme_samples(self.views, most_varied(*self.prepared.compact))
            of_new = list(cautions_of_new_samples(new, extreme))
        relations = _relations(dataset.covariates, fit.labels)
        of_fit = cautions_of_clusters(dataset, fit.labels, count, record.name)
        used = record.params | fit.chosen
        return Clusters(
            _sample_table(dataset, fit.labels, fit.confidence),
            assigned,
            relations,
            [*cautions_of_covariates(relations), *self.data_cautions, *of_count, *of_fit, *of_new],
            {name: used.get(name) for name in (record.tuning.space if record.tuning else ())},
            fit.tuning_note,
        )

    # The number of clusters

    @cached_property
    def search_rows(self) -> np.ndarray:
        return np.sort(self._rng("search").permutation(self.dataset.n_samples)[:SEARCH_SAMPLES])

    @cached_property
    def _search(self) -> Search:
        rows, size = self.search_rows, int(SUBSET_SHARE * len(self.search_rows))
        given = [_checked_count(count, size) for count in self.counts or [2]]
        Xs, compact = [X[rows] for X in self._inputs[0]], flatten(self.prepared.compact[0])

        def fit(count: int) -> np.ndarray:
            self._fits[count] = self._fit(Xs, count)
            return self._fits[count].labels

        def refit(count: int, number: int) -> tuple[np.ndarray, np.ndarray]:
            some = np.sort(self._rng(f"subsample {number}").permutation(len(rows))[:size])
            method, seed = self.method.with_arguments(self._fits[count].chosen), self.seed + 1
            with _fitting():
                return some, fit_alone(method, [X[some] for X in Xs], count, seed + number)[0]

        with _one_core():
            return Search(
                [compact[n][rows] for n in self.telling], given if self.counts else None, fit, refit
            )

    @cached_property
    def suggested(self) -> int | None:
        with sharing_work():  # such as a method's components and graphs, between the counts
            return self._search.run(self.is_noise)

    def _count_cautions(self) -> Iterator[str]:
        if self.suggested == max(self._fits) and len(self._fits) > 1:
            more = "Leave out --clusters to search on." if self.counts else "--clusters tries more."
            yield f"The suggested count is the largest that was tried, and may be too few. {more}"
        if self.suggested and (rivals := self._search.rivals(self.suggested)):
            yield (
                "The number of clusters is uncertain: they overlap, and other counts have nearly "
                f"as much support ({abbreviate(rivals)}). Try those with --clusters."
            )

    def comparison(self) -> pd.DataFrame:
        suggested, table, rows = self.suggested, self._search.table(), self.search_rows
        scored, n_subsets = list(table.index), SUBSETS
        if self.counts is None:
            ranked = [suggested, *table["support"].sort_values(ascending=False).index]
            scored = [count for count in dict.fromkeys(ranked) if count][:SHORTLIST]
            # Of many samples, each subset says more and costs more.
            n_subsets = SUBSETS if len(rows) <= MOST_SAMPLES else FEW_SUBSETS
        with sharing_work():
            scores = {"stability": {c: self._search.stability(c, n_subsets) for c in scored}}
        Xs = [X[rows] for X in self.prepared.compact[0]]
        for m in catalog().entries(MetricEntry):
            if m.default and not m.needs_labels:
                scores[m.name] = {
                    c: m.resolve()(Xs, self._fits[c].labels, **m.params) for c in scored
                }
        table = pd.DataFrame(scores, table.index).join(table)
        table.insert(len(table.columns) - 1, "suggested", table.index == suggested)
        table = table.reset_index()
        covariates = {name: values[rows] for name, values in self.dataset.covariates.items()}
        relations = _relations(covariates, self._fits[suggested].labels) if suggested else {}
        cautions = [
            *cautions_of_covariates(relations),
            *self.data_cautions,
            *self._count_cautions(),
        ]
        table.attrs = {"cautions": cautions, "preparation": self.steps}
        return table

    # What holds at any count

    @cached_property
    def views(self) -> Views:
        return most_varied(self.prepared.compact[0])

    @cached_property
    def extreme(self) -> np.ndarray:
        return extreme_samples(self.views, self.views)

    @cached_property
    def typical_rows(self) -> np.ndarray:
        """A random few that are not extreme."""
        rows = np.flatnonzero(~self.extreme.any(axis=1))
        return np.sort(self._rng("typical").permutation(rows)[:MOST_SAMPLES])

    @cached_property
    def telling(self) -> list[int]:
        with _one_core():
            return telling_views([X[self.typical_rows] for X in self.views])

    @cached_property
    def _used(self) -> list[int]:
        """The views for the method: noise is left out, unless it or some sample needs that view."""
        every = list(range(len(self.dataset.views)))
        if not self.ignores_noise or self.telling == every:
            return every
        with self.method.loaded():
            least = needs_of(self.method.build(2, 0)).min_views
        # Tuning judges by the agreement between views.
        suffice = len(self.telling) >= max(least, 2 if self.method.search else 1)
        has_one = all(d.mask[:, self.telling].any(axis=1).all() for d in self.prepared.datasets)
        return self.telling if suffice and has_one else every

    @property
    def _inputs(self) -> list[Views]:
        return [[Xs[number] for number in self._used] for Xs in self.prepared.inputs]

    @property
    def steps(self) -> list[str]:
        """Of preparation, in sentences."""
        return self.prepared.steps + [
            f"{name}: left the view out, as it shows no clusters and is unrelated to the other "
            "views. (--skip ignore)"
            for number, name in enumerate(self.dataset.views)
            if number not in self._used
        ]

    @cached_property
    def structure(self) -> Structure | None:
        with _one_core():
            depths = self.prepared.depths
            named = without_artefacts(self.dataset, self.prepared.compact[0], depths)
            views = [X[self.typical_rows] for X in named.values()]
            are_counts = [name in depths for name in named]
            telling = telling_views(views)
            return structure_of(
                [views[number] for number in telling],
                [are_counts[number] for number in telling],
                self.counts or COUNTS,
                self._rng("structure"),
            )

    @property
    def is_noise(self) -> bool:
        return self.structure is not None and self.structure.finding == "noise"

    @cached_property
    def data_cautions(self) -> list[str]:
        of_data = cautions_of_data(self.dataset, self.extreme, self.structure)
        return [*self.prepared.cautions, *of_data]

    # Fitting

    def _fit(self, Xs: Views, count: int) -> _Fit:
        chosen, note = self._tuned(Xs, count)
        with _fitting():
            labels, estimator = fit_alone(self.method.with_arguments(chosen), Xs, count, self.seed)
        return _Fit(labels, getattr(estimator, "confidence_", None), chosen, note)

    def _tuned(self, Xs: Views, count: int) -> tuple[dict[str, Any], str]:
        method = self.method
        if not method.search:
            return {}, method.record.untuned and f"Not tuned, as {in_words(method.record.untuned)}."
        from mvbench.fitting.tuning import choose_params  # late, as it loads Optuna

        with _one_core():
            return choose_params(method, method.search, Xs, count, self.seed)

    def _rng(self, purpose: str) -> np.random.RandomState:
        return np.random.RandomState(seed_from(self.seed, purpose))


def _relations(covariates: Mapping[str, np.ndarray], labels: np.ndarray) -> dict[str, Relation]:
    """The strongest first."""
    found = {name: Relation.of(labels, values) for name, values in covariates.items()}
    return dict(
        sorted(found.items(), key=lambda pair: (not pair[1].is_followed, -pair[1].strength))
    )


def _one_core() -> Any:
    """So that the clusters are the same on any number of cores."""
    return _thread_pools(len(sys.modules)).limit(limits=1)


@lru_cache(1)
def _thread_pools(_n_modules: int) -> ThreadpoolController:
    """Finding them takes as long as a small fit, so it is done again only after an import."""
    return ThreadpoolController()


@contextmanager
def _fitting() -> Iterator[None]:
    try:
        with _one_core():
            yield
    except Unsuitable as error:
        raise Unsuitable(f"{error} `mvbench list methods` shows the others.") from None


def _sample_table(dataset: Dataset, labels: np.ndarray, confidence: object = None) -> pd.DataFrame:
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
