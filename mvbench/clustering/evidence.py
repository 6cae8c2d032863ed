"""Whether to trust a clustering: a method returns clusters whether or not the data has any.

To tell, k-means divides the samples and two kinds of data made to have no clusters: the same
features, each shuffled among the samples; and one Gaussian cloud of the same covariance, as in
SigClust (Liu, Hayes, Nobel and Marron, JASA 2008). Extreme samples, and clusters that follow a
covariate or the missing views, are further reasons for caution.
"""

import shlex
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import linalg, stats
from sklearn.cluster import KMeans

from mvbench.data.dataset import Dataset
from mvbench.data.views import Views, flatten, presence
from mvbench.errors import abbreviate

# A few coordinates for each sample, by no method's rule, in which any clusters can be judged

MOST_FEATURES = 1000  # of a view: those that vary most
MOST_SAMPLES = 600  # from which the axes are learnt
COMPONENTS = 10  # of a view
CLIP = 5  # standard deviations
RIDGE = 0.1  # of the mean variance, when absent views are predicted from present ones


def most_varied(Xs: Views, new_Xs: Views | None = None) -> Views:
    """The features that vary most in `Xs`, or those of `new_Xs`. An absent view stays NaN."""
    views = []
    for X, present, source in zip(flatten(Xs), presence(Xs).T, flatten(new_Xs or Xs), strict=True):
        some = np.flatnonzero(present)
        variances = X[some[:: len(some) // MOST_SAMPLES + 1]].var(axis=0, dtype=np.float64)
        views.append(source[:, np.sort(np.argsort(-variances, kind="stable")[:MOST_FEATURES])])
    return views


@dataclass(frozen=True)
class Geometry:
    """Each view's principal components, side by side, with zeros where a view is absent."""

    scores: np.ndarray
    view_of: np.ndarray  # each column
    mask: np.ndarray

    @classmethod
    def of(cls, views: Views, rows: np.ndarray | None = None) -> Self:
        """The axes are those of the samples in `rows`."""
        mask = presence(views)
        learn = np.ones(len(mask), bool) if rows is None else np.isin(np.arange(len(mask)), rows)
        blocks = [_components(X, X[learn & has]) for X, has in zip(views, mask.T, strict=True)]
        view_of = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
        return cls(np.nan_to_num(np.hstack(blocks)), view_of, mask)

    def covariance(self) -> np.ndarray:
        """Between two views it shrinks with the samples that lack either, which keeps it valid."""
        scaled = self.scores / np.sqrt(np.maximum(self.mask.sum(axis=0), 1))[self.view_of]
        return scaled.T @ scaled

    def points(self) -> np.ndarray:
        """With absent views predicted, or else the incomplete samples would form clusters."""
        points, covariance = self.scores.copy(), self.covariance()
        patterns, members = np.unique(self.mask, axis=0, return_inverse=True)
        ridge = RIDGE * covariance.diagonal().mean() + np.finfo(float).tiny
        for number, has in enumerate(patterns[:, self.view_of]):
            if not has.all():
                known = covariance[np.ix_(has, has)] + ridge * np.eye(has.sum())
                weights = np.linalg.solve(known, covariance[np.ix_(has, ~has)])
                rows = members == number
                points[np.ix_(rows, ~has)] = points[np.ix_(rows, has)] @ weights
        return points


def _components(X: np.ndarray, learnt: np.ndarray) -> np.ndarray:
    """Of the standardised features, scaled so that all of them together have a variance of 1."""
    if len(learnt) < 2:
        return np.zeros((len(X), 1))
    centre, spread = learnt.mean(axis=0, dtype=np.float64), learnt.std(axis=0, dtype=np.float64)
    spread[spread == 0] = np.inf

    def standard(rows: np.ndarray) -> np.ndarray:
        return np.clip((rows - centre) / spread, -CLIP, CLIP) / np.sqrt(X.shape[1])

    Z = standard(learnt)
    is_wide = Z.shape[1] > len(Z)
    gram = Z @ Z.T if is_wide else Z.T @ Z
    largest = [max(len(gram) - COMPONENTS, 0), len(gram) - 1]
    axes = linalg.eigh(gram, subset_by_index=largest)[1]
    if is_wide:
        axes = np.linalg.qr(Z.T @ axes[:, ::-1])[0]
    blocks = np.array_split(X, len(X) // 10_000 + 1)
    return np.vstack([standard(rows) @ axes for rows in blocks])


# Whether there are clusters at all

LEAST_SAMPLES = 12
COUNTS = range(2, 9)
N_REFERENCES = 12
CLEAR = 4.5  # standard deviations of the references
SPLIT = 0.1  # of a feature's variance, within its two parts; a uniform feature keeps 0.25
SPLIT_OF_MANY = 0.15  # from 100 distinct values, where that share is known better
AROUND = 8
GAP_CHANCE = 1e-3
RELATED = 1.15
LEAST_FOR_LEVEL = 20  # features; without their level, fewer would seem related
FEW_FEATURES = 50  # among more, one may be split by chance

Finding = Literal["clusters", "continuum", "noise"]


@dataclass(frozen=True)
class Structure:
    """For each count, the share of the variance that stays within the clusters of k-means."""

    counts: list[int]
    observed: np.ndarray
    shuffled: np.ndarray  # (references, counts)
    cloud: np.ndarray
    has_split_feature: bool  # shuffling keeps the clusters that a single feature makes

    def is_tighter_than(self, references: np.ndarray) -> np.ndarray:
        logs = np.log(references)
        return logs.mean(axis=0) - np.log(self.observed) > CLEAR * logs.std(axis=0, ddof=1) + 1e-3

    @property
    def finding(self) -> Finding:
        related = self.is_tighter_than(self.shuffled).any()
        if self.has_split_feature or (related and self.is_tighter_than(self.cloud).any()):
            return "clusters"
        return "continuum" if related else "noise"


def structure_of(
    views: Views, are_counts: Sequence[bool], wanted: Sequence[int], rng: np.random.RandomState
) -> Structure | None:
    """None if the samples are too few to tell. The largest `wanted` count is among those tried.

    The gaps between one count and the next do not split a feature.
    """
    n_samples = len(views[0])
    if n_samples < LEAST_SAMPLES:
        return None
    counts = sorted({min(count, n_samples // 3) for count in (*COUNTS, max(wanted))})
    geometry, n_features = Geometry.of(views), sum(X.shape[1] for X in views)
    shuffled = (Geometry.of([_shuffled(X, rng) for X in views]) for _ in range(N_REFERENCES))
    clouds = (_cloud(geometry, rng) for _ in range(N_REFERENCES))
    measured = [X for X, is_counted in zip(views, are_counts, strict=True) if not is_counted]
    return Structure(
        counts,
        _within(geometry, counts, rng),
        np.array([_within(each, counts, rng) for each in shuffled]),
        np.array([_within(each, counts, rng) for each in clouds]),
        any(is_split(feature, n_features) for X in measured for feature in X.T),
    )


def is_split(feature: np.ndarray, n_features: int) -> bool:
    """Whether its distinct values fall into parts of at least a tenth each."""
    values = np.unique(feature[~np.isnan(feature)]).astype(np.float64)
    n, trim = len(values), len(values) // 10 + 1
    if n < LEAST_SAMPLES:
        return False
    # Beside the median of the steps around it, a step of a smooth density is rarely this long.
    steps = np.diff(values)
    at = trim + steps[trim:-trim].argmax()
    usual = np.median(np.delete(steps, at)[max(at - AROUND, 0) : at + AROUND])
    if n * n_features * (1 + steps[at] / usual / (2 * AROUND)) ** -AROUND < GAP_CHANCE:
        return True
    if n < 2 * LEAST_SAMPLES or n_features > FEW_FEATURES:
        return False
    sizes = np.arange(trim, n - trim)
    between = (values - values.mean()).cumsum()[sizes - 1] ** 2 / (sizes * (n - sizes))
    return bool(between.max() > (1 - (SPLIT if n < 100 else SPLIT_OF_MANY)) * values.var())


def telling_views(views: Views) -> list[int]:
    """The numbers of those that are not plainly noise, or of all if all are.

    Each view counts alike, so three features of noise would drown what hundreds of others show.
    So would a small cloud of related features that has nothing to do with the other views.
    """
    geometry = Geometry.of(views)
    mask, view_of, covariance = geometry.mask, geometry.view_of, geometry.covariance()
    spread = np.sqrt(covariance.diagonal() / mask.sum(axis=0).clip(min=1)[view_of])
    shared = (mask.T.astype(float) @ mask)[np.ix_(view_of, view_of)]
    # How far the components of two views covary, beside the standard error of that.
    errors = np.outer(spread, spread) * np.sqrt(shared)
    is_related = (abs(covariance) > CLEAR * errors + 1e-9) & (view_of[:, None] != view_of)
    is_lone = [not is_related[view_of == number].any() for number in range(len(views))]
    kept = [
        number
        for number, (X, rows) in enumerate(zip(views, mask.T, strict=True))
        if not is_lone[number]
        or relatedness(X[rows]) > RELATED
        or any(is_split(feature, X.shape[1]) for feature in X.T)
    ]
    small = [n for n in kept if len(kept) > 1 and is_lone[n] and views[n].shape[1] <= COMPONENTS]
    rest = [n for n in kept if n not in small or _have_clusters([views[n]])]
    if rest and rest != kept and _have_clusters([views[n] for n in rest]):
        return rest
    return kept or list(range(len(views)))


def _have_clusters(views: Views) -> bool:
    rows, rng = presence(views).any(axis=1), np.random.RandomState(0)
    structure = structure_of([X[rows] for X in views], [False] * len(views), COUNTS, rng)
    return structure is not None and structure.finding == "clusters"


def relatedness(X: np.ndarray) -> float:
    """The largest eigenvalue of the features' correlations, over the largest that noise has.

    That is the edge of Marchenko and Pastur's law.
    """
    X = X[:, np.ptp(X, axis=0) > 0] if len(X) else X
    if not X.size:
        return 0.0
    largest = X.shape[1] * _components(X, X).var(axis=0).max()
    return float(largest / (1 + np.sqrt(X.shape[1] / len(X))) ** 2)


def _shuffled(X: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    rows, X = presence([X])[:, 0], X.copy()
    X[rows] = np.random.default_rng(rng.randint(2**31)).permuted(X[rows], axis=0)
    return X


def _cloud(geometry: Geometry, rng: np.random.RandomState) -> Geometry:
    """With exactly the covariance of the data, so that only the shape differs."""
    n_samples, width = geometry.scores.shape
    _, spreads, axes = np.linalg.svd(geometry.points(), full_matrices=False)
    draws = rng.standard_normal((n_samples, min(n_samples, width)))
    points = np.linalg.qr(draws - draws.mean(axis=0))[0] * spreads @ axes
    return replace(geometry, scores=points * geometry.mask[:, geometry.view_of])


def _within(geometry: Geometry, counts: list[int], rng: np.random.RandomState) -> np.ndarray:
    points = geometry.points()
    total = len(points) * points.var(axis=0).sum()
    with warnings.catch_warnings(action="ignore"):  # of fewer distinct points than clusters
        inertias = [KMeans(k, n_init=2, random_state=rng).fit(points).inertia_ for k in counts]
    return (np.array(inertias) + 1e-9) / (total + 1e-9)


def without_artefacts(
    dataset: Dataset, Xs: Views, depths: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """The most varied features, without what would pass for structure.

    The columns of one category exclude one another, and the logarithms of counts keep a trace of
    their sample's depth and of its largest counts.
    """
    views = {}
    for name, X, present in zip(dataset.views, Xs, dataset.mask.T, strict=True):
        coded = _one_hot_columns(X, np.flatnonzero(present)) if name in dataset.features else []
        if len(coded) == X.shape[1]:
            continue
        (X,) = most_varied([np.delete(X, coded, axis=1) if coded else X])
        if name in depths:
            X = without_trend(_without_level(X, present), depths[name], present)
        views[name] = X
    return views or dict(zip(dataset.views, most_varied(Xs), strict=True))


def _without_level(X: np.ndarray, present: np.ndarray) -> np.ndarray:
    """When a few large counts make up the total, scaling by it moves all the others together."""
    if X.shape[1] < LEAST_FOR_LEVEL or X[present].min() < 0:  # components keep no such level
        return X
    slopes = -np.expm1(-X[present]).mean(axis=0)  # of log(1 + x), by log x
    variances = X[present].var(axis=0)
    weights = slopes / np.where(variances, variances, np.inf)
    return np.asarray(X - np.outer(X @ weights / (slopes @ weights or 1), slopes))


def without_trend(X: np.ndarray, depths: np.ndarray, present: np.ndarray) -> np.ndarray:
    """In the features' means. And wide rows get one length, as a shallow sample scatters more."""
    powers = np.vander(depths - depths[present].mean(), 3).astype(np.float32)
    X = X - powers @ (np.linalg.pinv(powers[present], rcond=1e-4) @ X[present])
    if X.shape[1] < FEW_FEATURES:  # on a ring or a ball's skin, they would seem to group
        return X
    spread = X[present].std(axis=0)
    lengths = np.linalg.norm(X / np.where(spread, spread, 1), axis=1, keepdims=True)
    return np.asarray(X / np.where(lengths, lengths, 1))


def _one_hot_columns(X: np.ndarray, rows: np.ndarray) -> list[int]:
    """Each run of columns of 0 and 1 in which every one of these samples has a single 1."""
    found: list[int] = []
    run: list[int] = []
    ones = np.zeros(len(rows))
    for column in np.flatnonzero(np.isin(X[rows[:MOST_SAMPLES]], (0, 1)).all(axis=0)).tolist():
        if not np.isin(X[rows, column], (0, 1)).all():
            continue
        run.append(column)
        ones += X[rows, column]
        while ones.max(initial=0) > 1:
            ones -= X[rows, run.pop(0)]
        if ones.all():
            found, run, ones = found + run, [], np.zeros(len(rows))
    return found


# What else the clusters follow

FOLLOWS = 0.5
CHANCE = 1e-3
MOST_LEVELS = 12  # of numbers that stand for categories


class Relation(NamedTuple):
    """Of the clusters to one value for each sample."""

    strength: float  # Cramér's V for categories, or else the correlation ratio of the ranks
    p: float
    is_categorical: bool

    @classmethod
    def of(cls, labels: np.ndarray, values: np.ndarray) -> Self:
        known = pd.notna(values)
        labels, values = labels[known], values[known]
        (clusters, names), (levels, called) = pd.factorize(labels), pd.factorize(values)
        is_categorical = values.dtype.kind != "f" or len(called) <= MOST_LEVELS
        if min(len(names), len(called)) < 2 or (is_categorical and 2 * len(called) > len(values)):
            return cls(0.0, 1.0, is_categorical)  # one value for all, or nearly one for each
        if is_categorical:
            table = stats.contingency.crosstab(clusters, levels).count
            test, most = stats.chi2_contingency(table, correction=False), min(table.shape) - 1
        else:
            test, most = stats.kruskal(*(values[labels == name] for name in names)), 1
        strength = np.sqrt(test.statistic / most / len(values))
        return cls(float(strength), float(test.pvalue), is_categorical)

    @property
    def is_followed(self) -> bool:
        return self.strength > FOLLOWS and self.p < CHANCE


# The cautions, as sentences for the owner of the data

EXTREME = 8  # times the median distance from the centre
MOST = 0.8

FINDINGS = {
    "noise": "There is no evidence of clusters: the samples group no better than they do once "
    "each feature is shuffled. Any clusters are arbitrary.",
    "continuum": "The features are related, but the samples group no better than one Gaussian "
    "cloud does. Take the clusters as parts of a continuum, not as separate groups.",
}


def extreme_samples(views: Views, judged: Views) -> np.ndarray:
    """(samples, views) booleans: which of `judged` are far beyond four in five of `views`."""
    extreme = np.zeros((len(judged[0]), len(judged)), bool)
    for number, (X, rows) in enumerate(zip(views, presence(views).T, strict=True)):
        some = X[np.flatnonzero(rows)[:: rows.sum() // 1000 + 1]]
        centre = np.median(some, axis=0)
        spread = np.quantile(abs(some - centre), MOST, axis=0, method="lower")
        varies = spread > 0
        own, theirs = (
            np.linalg.norm((each - centre)[:, varies] / spread[varies].astype(float), axis=1)
            for each in (some, judged[number])
        )
        usual, far = np.quantile(own, [0.5, MOST], method="lower")
        extreme[:, number] = (theirs > max(EXTREME * usual, EXTREME / 2 * far)) & (len(some) > 5)
    return extreme


def cautions_of_new_samples(new: Dataset, extreme: np.ndarray) -> Iterator[str]:
    if extreme.any():
        yield (
            "Some new samples lie far from all the earlier ones, perhaps in other units, so their "
            f"labels and confidence mean little: {_named(new, extreme)}."
        )


def _named(dataset: Dataset, extreme: np.ndarray) -> str:
    rows = np.flatnonzero(extreme.any(axis=1))
    return abbreviate(rows if dataset.ids is None else dataset.ids[rows], 10)


def cautions_of_data(
    dataset: Dataset, extreme: np.ndarray, structure: Structure | None
) -> Iterator[str]:
    if extreme.any():
        views = np.array(list(dataset.views))[extreme.any(axis=0)]
        yield (
            f"Extreme values in {abbreviate(views)} can distort all clusters. Check these samples "
            f"({extreme.any(axis=1).sum()}), and correct them or leave them out: "
            f"{_named(dataset, extreme)}."
        )
    if structure is None:
        yield "The samples are too few to tell whether they have any clusters."
    elif structure.finding in FINDINGS:
        yield FINDINGS[structure.finding]


def cautions_of_covariates(relations: Mapping[str, Relation]) -> Iterator[str]:
    for name, relation in relations.items():
        if relation.is_followed:
            option = f"--remove-batch {shlex.quote(name)}"
            advice = f" If it is a batch, {option} removes it." if relation.is_categorical else ""
            yield (
                f"The clusters follow {name} (strength {relation.strength:.2f} of 1), and may "
                f"show little else.{advice}"
            )


def cautions_of_clusters(
    dataset: Dataset, labels: np.ndarray, asked: int, method: str
) -> Iterator[str]:
    _, members, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(sizes) != asked:
        yield (
            f"{method} ignored the count, or did not reach it: asked for {asked} clusters, it "
            f"gave {len(sizes)}."
        )
    followed = []
    for name, has in zip(dataset.views, dataset.mask.T, strict=True):
        if Relation.of(labels, has).is_followed:
            shares = np.bincount(members, has) / sizes
            followed.append(f"{name} ({shares.min():.0%} to {shares.max():.0%})")
    if followed:
        yield (
            "The clusters follow which views were measured, and may describe that rather than the "
            f"samples. The share of a cluster that has the view: {abbreviate(followed)}."
        )
