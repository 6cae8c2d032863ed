"""A few coordinates for each sample, by no method's rule, in which any clusters can be judged."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from mvbench.data.views import Views, flatten, presence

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
