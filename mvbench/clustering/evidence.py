"""Whether to trust a clustering: a method returns clusters whether or not the data has any.

To tell, k-means divides the samples and two kinds of data made to have no clusters: the same
features, each shuffled among the samples; and one Gaussian cloud of the same covariance, as in
SigClust (Liu, Hayes, Nobel and Marron, JASA 2008). Raw counts, extreme samples and clusters that
follow the missing views are further reasons for caution.
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd
from scipy import linalg
from scipy.special import chdtrc
from sklearn.cluster import KMeans

from mvbench.data.dataset import Dataset
from mvbench.data.views import Views, flatten, presence
from mvbench.errors import InputError, abbreviate

# A few coordinates for each sample, by no method's rule, in which any clusters can be judged

MOST_FEATURES = 1000  # of a view: those that vary most
MOST_SAMPLES = 600  # from which the axes are learnt
COMPONENTS = 10  # of a view
CLIP = 5  # standard deviations
RIDGE = 0.1  # of the mean variance, when absent views are predicted from present ones


def most_varied(Xs: Views, taken_from: Views) -> Views:
    """The features that vary most in `Xs`. An absent view stays a row of NaN."""
    views = []
    for X, present, source in zip(flatten(Xs), presence(Xs).T, flatten(taken_from), strict=True):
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
AROUND = 8
GAP_CHANCE = 1e-3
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
    views: Views, wanted: Sequence[int], rng: np.random.RandomState
) -> Structure | None:
    """None if the samples are too few to tell. The largest `wanted` count is among those tried."""
    n_samples = len(views[0])
    if n_samples < LEAST_SAMPLES:
        return None
    counts = sorted({min(count, n_samples // 3) for count in (*COUNTS, max(wanted))})
    geometry, n_features = Geometry.of(views), sum(X.shape[1] for X in views)
    shuffled = (Geometry.of([_shuffled(X, rng) for X in views]) for _ in range(N_REFERENCES))
    clouds = (_cloud(geometry, rng) for _ in range(N_REFERENCES))
    return Structure(
        counts,
        _within(geometry, counts, rng),
        np.array([_within(each, counts, rng) for each in shuffled]),
        np.array([_within(each, counts, rng) for each in clouds]),
        any(_is_split(feature, n_features) for X in views for feature in X.T),
    )


def _is_split(feature: np.ndarray, n_features: int) -> bool:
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
    return bool(between.max() > (1 - SPLIT) * values.var())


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


def without_categories(dataset: Dataset) -> Views:
    """The columns of one category exclude one another, which would pass for structure."""
    views = []
    for (name, X), present in zip(dataset.views.items(), dataset.mask.T, strict=True):
        coded = _one_hot_columns(X, np.flatnonzero(present)) if name in dataset.features else []
        if len(coded) < X.shape[1]:
            views.append(np.delete(X, coded, axis=1) if coded else X)
    return views or dataset.Xs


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


# Raw counts, in which a sample's total says more of the assay than of the sample

SEVERALFOLD = 2.5  # between the 5th and the 95th percentile of the totals
LEAST_FEATURES = 5
MANY_FEATURES = 50
ROWS_JUDGED = 200


def _count_totals(dataset: Dataset) -> dict[str, np.ndarray]:
    """For each view of counts, the total of each sample that has any.

    A few columns of whole numbers are as likely clinical, unless their totals differ severalfold.
    """
    found = {}
    for name, X in dataset.views.items():
        if X.ndim == 2 and X.shape[1] >= LEAST_FEATURES and _are_counts(_some_rows(X)):
            totals = X.sum(axis=1, dtype=np.float64)
            if X.shape[1] >= MANY_FEATURES or _fold_range(totals[totals > 0]) > SEVERALFOLD:
                found[name] = totals[totals > 0]
    return found


def _fold_range(totals: np.ndarray) -> float:
    low, high = np.quantile(totals, [0.05, 0.95])
    return float(high / low)


def _are_whole(X: np.ndarray) -> bool:
    """Nearly all that are not zero, as a fill may have put in a few means."""
    rows = _some_rows(X)
    return bool((rows != np.round(rows)).sum() <= 0.1 * np.count_nonzero(rows))


def normalised(dataset: Dataset, new: Dataset | None) -> tuple[Dataset, Dataset | None]:
    """log(1 + x) of the counts, after each sample is scaled to the data's median total."""
    totals = {name: float(np.median(each)) for name, each in _count_totals(dataset).items()}
    if not totals:
        raise InputError("--normalise is for raw counts, and no view holds any. Leave it out.")
    for name in totals:
        if new and _are_whole(dataset.views[name]) and not _are_whole(new.views[name]):
            raise InputError(f"In {name} the new samples are not counts. Give their raw counts.")
    note = f"Scaled each sample to the median total, and took log(1 + x): {', '.join(totals)}."
    scaled = replace(dataset, views=_log_scaled(dataset, totals), notes=(*dataset.notes, note))
    return scaled, new and replace(new, views=_log_scaled(new, totals))


def _log_scaled(dataset: Dataset, totals: Mapping[str, float]) -> dict[str, np.ndarray]:
    views = dict(dataset.views)
    for name, total in totals.items():
        own = views[name].sum(axis=1, keepdims=True)
        views[name] = np.log1p(np.maximum(views[name], 0) * (total / np.where(own > 0, own, 1)))
    return views


def _some_rows(X: np.ndarray) -> np.ndarray:
    return X[np.flatnonzero(presence([X])[:, 0])[:ROWS_JUDGED]]


def _are_counts(rows: np.ndarray) -> bool:
    """Whole numbers beyond a rating scale, or the expected counts of a tool such as RSEM."""
    largest = rows.max(axis=0)
    if rows.min() < 0 or largest.max() <= 10:
        return False
    if rows.shape[1] < MANY_FEATURES:
        return _are_whole(rows) and bool((largest > 10).mean() > 0.7)
    return _are_whole(rows) or bool(largest.max() > 1000 and rows.mean() > 2 * np.median(rows))


# The cautions, as sentences for the owner of the data

EXTREME = 8  # times the median distance from the centre
MOST = 0.8
FOLLOWS = 0.5  # Cramér's V between the clusters and having a view
CHANCE = 1e-3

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
    for name, totals in _count_totals(dataset).items():
        if (fold := _fold_range(totals)) > SEVERALFOLD:
            yield (
                f"{name} looks like raw counts, and the samples' totals differ "
                f"{fold:.0f}-fold. The clusters may follow those totals, such as sequencing "
                "depth. --normalise scales each sample to one total and takes logarithms."
            )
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
        if has.all() or len(sizes) < 2:
            continue
        shares = np.bincount(members, has) / sizes
        explained = np.average((shares - has.mean()) ** 2, weights=sizes) / has.var()
        if explained > FOLLOWS**2 and chdtrc(len(sizes) - 1, len(has) * explained) < CHANCE:
            followed.append(f"{name} ({shares.min():.0%} to {shares.max():.0%})")
    if followed:
        yield (
            "The clusters follow which views were measured, and may describe that rather than the "
            f"samples. The share of a cluster that has the view: {abbreviate(followed)}."
        )


# The comparison of counts, for the page and the terminal

STABILITY = "Stability: agreement (ARI) with the clusters of random 80% subsets; 1 is perfect."
SUGGESTED = "Suggested: the best score among stabilities of 0.8 or more, or else the most stable."


def comparison_cells(comparison: pd.DataFrame) -> tuple[list[str], list[list[str]]]:
    """The header and the rows, for the page and the terminal."""
    shown = comparison.drop(columns="suggested")
    if (shown["found"] == shown["clusters"]).all():
        shown = shown.drop(columns="found")
    rows = [
        [
            *(f"{v:.3f}" if isinstance(v, float) else str(v) for v in row.values()),
            "suggested" if chosen else "",
        ]
        for row, chosen in zip(shown.to_dict("records"), comparison["suggested"], strict=True)
    ]
    return [*shown.columns, ""], rows
