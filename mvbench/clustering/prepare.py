"""From the values as they were read to those that a method is given.

Each step is learnt from one view of the data, if that view calls for it, and then applied alike to
the data and to any new samples. Those are first put in the data's order of views and features.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy import fft, sparse, stats
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from mvbench.clustering.evidence import CLIP, RELATED, is_split, relatedness, without_trend
from mvbench.data.dataset import Dataset
from mvbench.data.views import (
    Views,
    dense,
    feature_means,
    n_features,
    observed_means,
    presence,
    take_rows,
)
from mvbench.errors import InputError, abbreviate, unknown
from mvbench.readers import ReadDataset

# The readers do the first two, and `Analysis` the last.
STEPS = ("drop", "fill", "normalise", "centre", "select", "reduce", "ignore")

Step = Callable[[Any], Any]  # of a view's present rows, dense or sparse


@dataclass(frozen=True)
class Prepared:
    """The first three lists hold the data, and then any new samples."""

    datasets: list[Dataset]  # with every feature, for describing the clusters
    inputs: list[Views]  # for the method
    compact: list[Views]  # for the evidence: the same, but reduced even if the method's are not
    steps: list[str]  # what was done, in sentences
    cautions: list[str]
    depths: dict[str, np.ndarray]  # for each view that was normalised, the log totals of the data


def prepare(
    datasets: list[Dataset], skip: Collection[str], insists: bool, batch: str | None
) -> Prepared:
    """If the user `insists` on normalising, it is done to whatever could be counts."""
    if insists and not any(_could_be_counts(_some_rows(X)) for X in datasets[0].Xs):
        raise InputError("--normalise is for raw counts, and no view holds any. Leave it out.")
    batches = None if batch is None else _batches(datasets, batch)
    described, inputs, compact, steps, cautions = [], [], [], [], []
    depths = {}
    for name, X in datasets[0].views.items():
        view = _View(name, [each.views[name] for each in datasets])
        rows, is_sparse = _some_rows(X), sparse.issparse(X)
        if not _could_be_counts(rows):
            if "centre" not in skip and not is_sparse and _has_levels(rows):
                _centre(view)
        elif insists or ("normalise" not in skip and _are_counts(rows)):
            depths[name] = _normalise(view)
        elif (fold := _fold_range(rows)) > SEVERALFOLD:
            cautions.append(
                f"{name} looks like raw counts, and the samples' totals differ {fold:.0f}-fold. "
                "The clusters may follow those totals, such as sequencing depth. --normalise "
                "scales each sample to one total and takes logarithms."
            )
        if batches and not is_sparse:
            _remove_batches(view, batches)
        _refill(view, datasets)
        described.append(view.parts)
        if "select" not in skip:
            _select(view, depths.get(name))
        whole = _View(name, view.parts, list(view.steps))
        _reduce(view)
        given = whole if "reduce" in skip else view
        if batches and is_sparse:
            _remove_batches(given, batches)
        inputs.append(given.parts)
        compact.append(view.parts)
        steps += [f"{name}: {sentence}" for sentence in given.steps]
    if batch is not None:
        steps.append(f"Removed {batch}: its batches now have the same mean in every feature.")
    return Prepared(
        [_with_views(dataset, Xs) for dataset, *Xs in zip(datasets, *described, strict=True)],
        [list(Xs) for Xs in zip(*inputs, strict=True)],
        [list(Xs) for Xs in zip(*compact, strict=True)],
        steps,
        cautions,
        depths,
    )


def _with_views(dataset: Dataset, Xs: Views) -> Dataset:
    return replace(dataset, views=dict(zip(dataset.views, Xs, strict=True)))


@dataclass
class _View:
    name: str
    parts: list[Any]  # of the data, and of any new samples
    steps: list[str] = field(default_factory=list)

    @property
    def observed(self) -> Any:
        X = self.parts[0]
        present = presence([X])[:, 0]
        return X if present.all() else X[present]

    def apply(self, step: Step, sentence: str) -> None:
        with np.errstate(invalid="ignore"):  # of absent rows
            self.parts = [step(X) for X in self.parts]
        self.steps.append(sentence)


def _some_rows(X: Any) -> np.ndarray:
    """A few hundred present ones from all through the view, enough to tell what it holds."""
    rows = np.flatnonzero(presence([X])[:, 0])
    return dense(X[rows[:: len(rows) // ROWS_JUDGED + 1]])


# A sample's total or level, which says more of the assay than of the sample

ROWS_JUDGED = 300
SEVERALFOLD = 2.5  # between the 5th and the 95th percentile of the totals
LEAST_FEATURES = 5
PANEL_FEATURES = 20
MANY_FEATURES = 50
LEAST_LOG_FEATURES = 15
LARGEST_LOG = 50
LEAST_LEVEL = 0.1  # its standard deviation in log units, and its share of the variance


def _normalise(view: _View) -> np.ndarray:
    """Gives the logarithm of each sample's total."""
    are_whole = [_are_whole(_some_rows(X)) for X in view.parts]
    if are_whole[0] and not all(are_whole):
        raise InputError(f"In {view.name} the new samples are not counts. Give their raw counts.")
    totals = view.parts[0].sum(axis=1)
    view.apply(
        partial(_log_scaled, total=float(np.median(totals[totals > 0]))),
        "took the values for raw counts, scaled each sample to the median total, and took "
        "log(1 + x). (--skip normalise)",
    )
    return np.asarray(np.log1p(totals.clip(min=0)))


def _centre(view: _View) -> None:
    (means,) = observed_means(view.parts[:1])
    view.apply(
        lambda X: X - (X - means).mean(axis=1, keepdims=True),
        "took the values for logarithms, and gave every sample the same mean, as their overall "
        "levels differed. (--skip centre)",
    )


def _refill(view: _View, datasets: list[Dataset]) -> None:
    """A cell that was filled with its feature's mean is off that mean once the values change."""
    gaps = [dataset.mean_filled.get(view.name) for dataset in datasets]
    for X, cells in zip(view.parts, gaps, strict=True):
        if cells is not None and X.flags.writeable and not sparse.issparse(view.parts[0]):
            known = np.where(False if gaps[0] is None else gaps[0], np.nan, view.parts[0])
            np.copyto(X, feature_means(known), where=cells & ~np.isnan(X))


def _log_scaled(X: Any, total: float) -> Any:
    own = X.sum(axis=1)
    factors = (total / np.where(own > 0, own, 1)).astype(np.float32)
    if not sparse.issparse(X):
        return np.log1p(np.maximum(X, 0) * factors[:, None])
    values = np.log1p(np.maximum(X.data, 0) * np.repeat(factors, np.diff(X.indptr)))
    return sparse.csr_array((values, X.indices, X.indptr), X.shape)


def _could_be_counts(rows: np.ndarray) -> bool:
    """Whole numbers beyond a rating scale, or the expected counts of a tool such as RSEM."""
    if rows.ndim != 2 or rows.shape[1] < LEAST_FEATURES or rows.min() < 0 or rows.max() <= 10:
        return False
    if rows.shape[1] < MANY_FEATURES:
        least = 0.7 if rows.shape[1] < PANEL_FEATURES else 0.25  # a panel has its rare features
        return _are_whole(rows) and bool((rows.max(axis=0) > 10).mean() > least)
    return _are_whole(rows) or bool(rows.max() > 1000 and rows.mean() > 2 * np.median(rows))


def _are_counts(rows: np.ndarray) -> bool:
    """Scores and measurements in several units can look alike, but their total is no depth."""
    rows = rows[rows.any(axis=1)][:, np.ptp(rows, axis=0) > 0]
    totals, width = rows.sum(axis=1), rows.shape[1]
    if width < LEAST_FEATURES:
        return False
    moments = pd.DataFrame({"mean": rows.mean(axis=0), "variance": rows.var(axis=0)})
    if not moments.corr("spearman").iloc[0, 1] > 0.5 and is_split(totals, 1):
        return False  # the larger of two counts varies more, and here the totals are the groups
    if width >= MANY_FEATURES and _are_whole(rows):
        return True
    # Dividing by a factor that the features share calms them. Any other stirs them up.
    left = _log_scaled(rows, np.median(totals)).var(axis=0).sum() / np.log1p(rows).var(axis=0).sum()
    return bool(left < (1 if _fold_range(rows) > SEVERALFOLD else 0.9 - 1 / width))


def _fold_range(rows: np.ndarray) -> float:
    totals = rows.sum(axis=1)
    low, high = np.quantile(totals[totals > 0], [0.05, 0.95])
    return float(high / low)


def _are_whole(rows: np.ndarray) -> bool:
    """Nearly all that are not zero, as a fill may have put in a few means."""
    return bool((rows != np.round(rows)).sum() <= 0.1 * np.count_nonzero(rows))


def _has_levels(rows: np.ndarray) -> bool:
    """Whether these look like logarithms, to all of which each sample adds a number of its own."""
    if rows.ndim != 2 or rows.shape[1] < LEAST_LOG_FEATURES or abs(rows).max() > LARGEST_LOG:
        return False
    if _are_whole(rows) or (rows.min() >= 0 and rows.max() <= 1):  # ratings, or shares
        return False
    centred = rows - rows.mean(axis=0)
    levels, variance = centred.mean(axis=1), centred.var()
    # The mean of a few features varies by chance.
    if levels.var() <= max(LEAST_LEVEL**2, (LEAST_LEVEL + 1 / rows.shape[1]) * variance):
        return False
    slopes = levels @ centred / (levels @ levels)  # their mean is 1
    if np.quantile(slopes, 0.25) < 0.5:
        return False
    # Abundances differ from feature to feature. Without that sign, groups of levels are kept.
    return bool(rows.mean(axis=0).var() > variance - levels.var() or not is_split(levels, 1))


# Batches

LEAST_BATCH = 3
LEAST_NEW_BATCH = 10


def _batches(datasets: list[Dataset], name: str) -> list[np.ndarray]:
    """Each sample's batch as a number, the data's first. Those of unknown batch are one."""
    if not datasets[0].covariates:
        raise InputError(
            f"The data has no covariates, so {name} cannot be removed. Name its table or column "
            "under `covariates` in a dataset file."
        )
    if name not in datasets[0].covariates:
        raise unknown("covariate", name, datasets[0].covariates)
    if name not in datasets[-1].covariates:
        raise InputError(f"The new samples do not say their {name}. Give it as the data does.")
    values = np.concatenate([each.covariates[name].astype(object) for each in datasets])
    numbers, called = pd.factorize(values, use_na_sentinel=False)
    old, new = np.split(numbers, [datasets[0].n_samples])
    if np.mean(np.bincount(old)[old] < LEAST_BATCH) > 0.2:
        raise InputError(
            f"Many values of {name} belong to only one or two samples, so removing it would leave "
            "nothing of them. Name a covariate that puts the samples into batches."
        )
    sizes = np.bincount(new)
    if small := [called[n] for n in np.setdiff1d(new, old) if sizes[n] < LEAST_NEW_BATCH]:
        raise InputError(
            f"The data has no {name} {abbreviate(small)}, and a new batch needs {LEAST_NEW_BATCH} "
            "samples to be measured. Give more, or leave out --remove-batch."
        )
    return [old, new][: len(datasets)]


def _remove_batches(view: _View, batches: list[np.ndarray]) -> None:
    """New samples move as their batch did in the data, or else by their batch's own mean."""
    if sparse.issparse(view.parts[0]):
        raise InputError(
            f"{view.name} is too large to remove a batch from its features. "
            "Leave out --skip reduce."
        )
    (overall,) = observed_means(view.parts[:1])
    shifts: dict[int, np.ndarray] = {}
    view.parts = [X.copy() for X in view.parts]
    for X, numbers in zip(view.parts, batches, strict=True):
        present = presence([X])[:, 0]
        for number in np.unique(numbers[present]):
            rows = present & (numbers == number)
            X[rows] -= shifts.setdefault(number, X[rows].mean(axis=0, dtype=np.float64) - overall)


# Wide views

WIDE = 200  # features, among which a few can be lost
LEAST_SELECTED = 5
MOST_PAIRED = 3000  # features, of those that vary most
PAIR_CHANCE = 0.1  # that noise has any related pair
LEAST_FOR_PAIRS = 30  # samples; among fewer, skewed or tied features pair by chance
LARGE_WIDTH = 1000
LARGE_CELLS = 5_000_000
N_COMPONENTS = 50
LEAST_COMPONENTS = 15
PLATEAU = 1.1  # components that spread less than this, beside the last one, are noise


def _select(view: _View, depths: np.ndarray | None) -> None:
    X = view.parts[0]
    if X.ndim != 2 or sparse.issparse(X):
        return
    rows = _some_rows(X)
    if 2 * np.count_nonzero(rows) < len(rows) * np.count_nonzero(rows.any(axis=0)):
        return  # among words and the like, the commonest vary most and tell least
    # Low counts vary most, and the trace of the depth would make them seem related.
    judged = X if depths is None else without_trend(X, depths, presence([X])[:, 0])
    if len(kept := _marker_features(_some_rows(judged))):
        view.apply(
            lambda X: X[:, kept],
            f"kept the {len(kept):,} of {X.shape[1]:,} features that vary together, and would be "
            "lost among the others. (--skip select)",
        )


def _reduce(view: _View) -> None:
    X = view.parts[0]
    is_large = X.ndim == 2 and X.shape[1] > LARGE_WIDTH and math.prod(X.shape) > LARGE_CELLS
    if is_large or sparse.issparse(X):
        view.apply(
            _components(view.observed),
            f"reduced {X.shape[1]:,} features to their principal components. (--skip reduce)",
        )


def _marker_features(rows: np.ndarray) -> np.ndarray:
    """The few that vary most, if they are related, and far more so than the others are.

    A method that scales each feature would make them as quiet as the rest. If the view as a whole
    passes for noise, they may be quiet already, and are looked for in pairs.
    """
    variances, none = rows.var(axis=0), np.empty(0, int)
    order = np.argsort(-variances, kind="stable")[: np.count_nonzero(variances)]
    if len(order) < WIDE:
        return none

    sizes = [size for size in (5, 10, 20, 40, 80, 160, 320) if size <= len(order) / 5]
    relations = np.array([relatedness(rows[:, order[:size]]) for size in sizes])
    best = relations.max()
    size = sizes[np.flatnonzero(relations >= 0.8 * best)[-1]]  # too many do less harm than too few
    of_others = relatedness(rows[:, order[size :: len(order) // 2000 + 1]])
    if best > 1.3 * max(of_others, 1):
        return np.sort(order[:size])
    if of_others > RELATED or len(rows) < LEAST_FOR_PAIRS:
        return none
    paired = order[:MOST_PAIRED][_has_partners(rows[:, order[:MOST_PAIRED]])]
    return np.sort(paired) if LEAST_SELECTED <= len(paired) <= sizes[-1] else none


def _has_partners(rows: np.ndarray) -> np.ndarray:
    """For each feature, whether it correlates with two others beyond what so many pairs give."""
    n_rows, width = rows.shape
    # Or one extreme sample would relate all features in which it stands out.
    tamed = rows.clip(*np.quantile(rows, [0.1, 0.9], axis=0))
    unit = normalize(tamed - tamed.mean(axis=0), axis=0).astype(np.float32)
    correlations = unit.T @ unit
    np.fill_diagonal(correlations, 0)
    t = stats.t.isf(PAIR_CHANCE / width**2, n_rows - 2)
    least = t / np.sqrt(n_rows - 2 + t**2)
    return np.asarray((abs(correlations) > least).sum(axis=1) >= 2)


def _components(observed: Any) -> Step:
    """Of standardised features; or, where most values are zero, of tf-idf rows of unit length."""
    rows = _some_rows(observed)
    is_counted = sparse.issparse(observed) or np.count_nonzero(rows) < rows.size / 4
    if is_counted:
        counts = np.asarray((observed != 0).sum(axis=0))
        idf = np.where(counts > 1, np.log1p(observed.shape[0] / counts.clip(min=1)), 0)
    else:
        mean, spread = observed.mean(axis=0), observed.std(axis=0)
        spread[spread == 0] = np.inf

    def weighed(X: Any) -> Any:
        if not is_counted:
            return np.clip((X - mean) / spread, -CLIP, CLIP)
        X = sparse.csr_array(X)  # not by the methods' SparseTfIdf, which takes 3 times the memory
        values = np.copysign(np.sqrt(abs(X.data)), X.data) * idf.astype(np.float32)[X.indices]
        return normalize(sparse.csr_array((values, X.indices, X.indptr), X.shape), copy=False)

    _, spreads, axes = randomized_svd(weighed(observed), N_COMPONENTS, n_iter=4, random_state=0)
    axes = axes[: max(np.sum(spreads > PLATEAU * spreads[-1]), LEAST_COMPONENTS)]
    # Turned so that all columns vary alike, or scaling each would make the last as loud as the
    # first. Distances stay as they are.
    axes = np.ascontiguousarray(fft.dct(axes, type=4, axis=0, norm="ortho").T)

    def scores(X: Any) -> np.ndarray:
        present = presence([X])[:, 0]
        found = np.full((len(present), axes.shape[1]), np.nan, np.float32)
        if present.any():
            found[present] = weighed(X if present.all() else X[present]) @ axes
        return found

    return scores


# New samples

_OTHER_OFFSET = (
    "A large number was subtracted from a feature to keep its precision, and new samples follow "
    "that only if they are given as a path to dense values."
)


def aligned(new: Dataset, data: Dataset) -> Dataset:
    """A view that `new` lacks is absent. Any other difference is refused, all at once."""
    own_names = _view_names(new, data)
    derived = [each.derived for each in (data, new) if isinstance(each, ReadDataset)]
    categories = {name: column for each in derived for name, column in each.categories.items()}
    shifted = {name for each in derived for name in each.shifts}
    views, filled, problems = {}, {}, []
    if strangers := [name for name in new.views if name not in own_names.values()]:
        problems.append(
            f"They have the view {abbreviate(strangers)}; the data has {abbreviate(data.views)}."
        )
    for name, X in data.views.items():
        if name not in own_names:
            views[name] = take_rows(X[:1], np.full(new.n_samples, -1))
            continue
        own = own_names[name]
        values, features = new.views[own], new.features.get(own, ())
        wanted = data.features.get(name, ())
        gaps = new.mean_filled.get(own)
        dropped = data.derived.dropped.get(name) if isinstance(data, ReadDataset) else None
        if dropped and (features or values.shape[1] > X.shape[1]):
            kept = _not_dropped(features, values.shape[1], dropped)
            values, gaps = values[:, kept], None if gaps is None else gaps[:, kept]
            features = tuple(compress(features, kept))
        if features == wanted and values.shape[1:] != X.shape[1:]:
            problems.append(
                f"In {name} they have {n_features(values)} features, and the data {n_features(X)}."
            )
        elif features != wanted and (problem := _difference(features, wanted, categories)):
            problems.append(f"In {name} {problem}.")
            if shifted & (set(features) ^ set(wanted)):
                problems.append(_OTHER_OFFSET)
        else:
            if features != wanted:
                values, gaps = _reordered(values, gaps, features, wanted, categories)
            if gaps is not None:
                values, filled[name] = np.where(gaps, observed_means([X])[0], values), gaps
            views[name] = values if sparse.issparse(X) else dense(values)
    if problems:
        raise InputError(
            f"The new samples do not match the data. {' '.join(dict.fromkeys(problems))}"
        )
    return Dataset(
        views, ids=new.ids, notes=new.notes, mean_filled=filled, covariates=new.covariates
    )


def _not_dropped(features: Sequence[str], width: int, dropped: Mapping[int, str]) -> np.ndarray:
    """`dropped` has the place and any name of each feature that the data lost."""
    if features:
        return ~np.isin(features, list(dropped.values()))
    return ~np.isin(np.arange(width), list(dropped))


def _view_names(new: Dataset, data: Dataset) -> dict[str, str]:
    """The name in `new` of each view of the data: the same, or that of the only view like it."""
    names = {name: name for name in data.views if name in new.views}
    for own in [name for name in new.views if name not in names]:
        features = set(new.features.get(own, ()))
        alike = [n for n in data.views if features and features == set(data.features.get(n, ()))]
        alike = list(data.views) if len(data.views) == len(new.views) == 1 else alike
        if len(alike) == 1:
            names.setdefault(alike[0], own)
    return names


def _difference(
    features: Sequence[str], wanted: Sequence[str], categories: Mapping[str, str]
) -> str:
    """`categories` gives the column from which each feature of 0 and 1 was made."""
    if not features or not wanted:
        return "only one of the two names its features"
    # A category that no new sample has is a column of zeros.
    coded = {categories[name] for name in features if name in categories}
    own, known = set(features), set(wanted)
    missing = [name for name in wanted if name not in own and categories.get(name) not in coded]
    extra = [name for name in features if name not in known]
    parts = []
    if missing:
        parts.append(f"they lack {len(missing)} of the features ({abbreviate(missing)})")
    if extra:
        parts.append(f"they have {len(extra)} extra ({abbreviate(extra)})")
    if not parts and (len(own) < len(features) or len(known) < len(wanted)):
        return "some features share a name, so they must stand in the data's order"
    return ", and ".join(parts)


def _reordered(
    values: np.ndarray,
    gaps: np.ndarray | None,
    features: Sequence[str],
    wanted: Sequence[str],
    categories: Mapping[str, str],
) -> tuple[np.ndarray, np.ndarray | None]:
    """A category that no new sample has is zero, and unknown where the others of its column are."""
    column_of = {name: at for at, name in enumerate(features)}
    sibling = {categories[name]: at for name, at in column_of.items() if name in categories}
    columns = [column_of[n] if n in column_of else sibling[categories[n]] for n in wanted]
    is_own = np.array([name in column_of for name in wanted])
    values = values[:, columns] if is_own.all() else dense(values[:, columns]) * is_own
    return values, None if gaps is None else gaps[:, columns]


def within_views(new: Dataset, dataset: Dataset) -> Dataset:
    """New samples for data of which only some views were chosen."""
    chosen = [name for name in new.views if name in dataset.views]
    return new.select(chosen) if chosen else new
