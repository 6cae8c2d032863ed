"""A sound method, and one fault after another. Also loaded as `file.py:Class`."""

import os
import random

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.cluster import AgglomerativeClustering, KMeans

from mvbench import Needs, Unsuitable


def side_by_side(Xs):
    return np.hstack([np.where(np.isnan(X), np.nanmean(X, axis=0), X) for X in Xs])


class Plain:
    """Subclasses nothing, keeps its arguments under other names, and returns nothing from fit."""

    def __init__(self, n_clusters, random_state, n_init=1):
        self.k, self.seed, self.starts = n_clusters, random_state, n_init

    def fit(self, Xs):
        model = KMeans(self.k, n_init=self.starts, random_state=self.seed)
        self.labels_ = model.fit_predict(side_by_side(Xs))


class Sound(BaseEstimator):
    def __init__(self, n_clusters=8, random_state=None, n_init=1):
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.n_init = n_init

    def fit(self, Xs):
        self.model_ = KMeans(self.n_clusters, n_init=self.n_init, random_state=self.seed())
        self.labels_ = self.model_.fit_predict(side_by_side(Xs))
        self.spoil(Xs)
        return self

    def seed(self):
        return self.random_state

    def spoil(self, Xs):
        pass

    def guess(self, rows=slice(None)):
        rng = np.random.default_rng(self.random_state)
        self.labels_[rows] = rng.integers(self.n_clusters, size=len(self.labels_[rows]))


class Deterministic(Sound):
    def spoil(self, Xs):
        self.labels_ = AgglomerativeClustering(self.n_clusters).fit_predict(side_by_side(Xs))


class Erratic(Sound):
    """Sound, but every other start collapses, at random."""

    def spoil(self, Xs):
        if np.random.default_rng([self.random_state, self.n_init]).random() < 0.5:
            self.labels_[:] = 0


class FirstViewOnly(Sound):
    def fit(self, Xs):
        return super().fit(Xs[:1])


class Narrow(Sound):
    needs = Needs(min_views=3, max_views=3, min_complete=70, max_samples=90, max_features=2)

    def spoil(self, Xs):
        self.needs.check(np.column_stack([~np.isnan(X[:, 0]) for X in Xs]), Xs[0].shape[1], 3)
        assert all(X.shape[1] <= 2 for X in Xs)


class CompleteOnly(Sound):
    needs = Needs(complete=True)

    def spoil(self, Xs):
        assert not np.isnan(np.hstack(Xs)).any()


class ImagesOnly(Sound):
    takes_images = True

    def fit(self, Xs):
        if Xs[0].ndim != 4:
            raise Unsuitable("It takes images.")
        return super().fit([X.reshape(len(X), -1) for X in Xs])


class RefusesOneView(Sound):
    def spoil(self, Xs):
        if len(Xs) == 1:
            raise Unsuitable("One view is too few.")


class Oracle(Sound):
    oracle = True

    def spoil(self, Xs):
        self.alternatives_ = {"good": self.labels_.copy()}
        self.guess()


class Talks(Sound):
    def spoil(self, Xs):
        print("from Python")
        os.write(1, b"from a library\n")


class Raises(Sound):
    def spoil(self, Xs):
        raise KeyError("oops")


class Exits(Sound):
    def spoil(self, Xs):
        raise SystemExit(0)


class RefusesAll(Sound):
    def spoil(self, Xs):
        raise Unsuitable("No.")


class NoLabels(Sound):
    def spoil(self, Xs):
        del self.labels_


class TooFewLabels(Sound):
    def spoil(self, Xs):
        self.labels_ = self.labels_[1:]


class FractionalLabels(Sound):
    def spoil(self, Xs):
        self.labels_ = self.labels_ / 2


class ShortAlternative(Sound):
    def spoil(self, Xs):
        self.alternatives_ = {"short": self.labels_[1:]}


class Diverges(Sound):
    def spoil(self, Xs):
        self.curves_ = {"loss": [1.0, np.nan]}


class Guesses(Sound):
    def spoil(self, Xs):
        self.guess()


class MergesTwo(Sound):
    def spoil(self, Xs):
        self.labels_ = np.minimum(self.labels_, 1)


class GuessesIncomplete(Sound):
    def spoil(self, Xs):
        self.guess(np.isnan(np.hstack(Xs)).any(axis=1))


class HidesItsNeed(CompleteOnly):
    needs = Needs()


class ExpectsSorted(Sound):
    def spoil(self, Xs):
        self.labels_ = np.sort(self.labels_)


class LearnsFromTheTop(Sound):
    def spoil(self, Xs):
        X = side_by_side(Xs)
        self.labels_ = self.model_.fit(X[:50]).predict(X)


class Unseeded(Sound):
    def seed(self):
        return np.random.RandomState()


class ForgetsItsSeed(Sound):
    def seed(self):
        return None


class HardCodedSeed(Sound):
    def seed(self):
        return 42


class FillsInPlace(Sound):
    def spoil(self, Xs):
        np.nan_to_num(Xs[0], copy=False)


class ReordersTheList(Sound):
    def spoil(self, Xs):
        Xs.reverse()


class ScalesInTransform(Sound):
    def transform(self, Xs):
        Xs[0] *= 2


class SeedsNumpy(Sound):
    def spoil(self, Xs):
        np.random.seed(self.random_state)  # noqa: NPY002


class SeedsPython(Sound):
    def spoil(self, Xs):
        random.seed(0)


class SeedsTorch(Sound):
    def spoil(self, Xs):
        import torch

        torch.manual_seed(self.random_state)


class AltersInInit(Sound):
    def __init__(self, n_clusters=8, random_state=None, n_init=1):
        super().__init__(n_clusters, random_state, n_init + 1)


class AltersInFit(Sound):
    def spoil(self, Xs):
        self.n_init = 2


class ReturnsNothing(Sound):
    def fit(self, Xs):
        super().fit(Xs)


class PredictsOtherwise(Sound):
    def predict(self, Xs):
        return (self.model_.predict(side_by_side(Xs)) + 1) % self.n_clusters


class PredictsFromMemory(Sound):
    def predict(self, Xs):
        return self.labels_


class RescalesInPredict(Sound):
    def fit(self, Xs):
        return super().fit([X - np.nanmean(X, axis=0) for X in Xs])

    def predict(self, Xs):
        X = side_by_side(Xs)
        return self.model_.predict(X - X.mean(axis=0))


class NoisyRisk(Sound):
    def risk(self, Xs):
        return np.random.default_rng().random()


class RiskIsAList(Sound):
    def risk(self, Xs):
        return [1.0, 2.0]


class NeedsASecondView(Sound):
    def spoil(self, Xs):
        return Xs[1]


class TwoViewsOnly(Sound):
    needs = Needs(min_views=2)

    def spoil(self, Xs):
        _, _ = Xs


class NeedsCompleteSamples(Sound):
    def spoil(self, Xs):
        X = np.hstack(Xs)
        X[~np.isnan(X).any(axis=1)].max()


class NeedsAsDict(Sound):
    needs = {"complete": True}
