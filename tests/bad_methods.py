"""Methods that must not pass for safe, each with one fault."""

import numpy as np
from sklearn.cluster import KMeans


class Sound:
    """k-means on the complete samples; the others go to the nearest centre in their own views."""

    def __init__(self, n_clusters, random_state):
        self.n_clusters = n_clusters
        self.random_state = random_state

    def fit(self, Xs):
        X = np.hstack(Xs)
        self.incomplete = np.isnan(X).any(axis=1)
        model = KMeans(self.n_clusters, n_init=3, random_state=0).fit(X[~self.incomplete])
        distances = np.nansum((X[:, None] - model.cluster_centers_) ** 2, axis=2)
        self.rng = np.random.default_rng(self.random_state)
        self.labels_ = self.changed(distances.argmin(axis=1))
        return self

    def changed(self, labels):
        return labels

    def guesses(self, labels):
        return self.rng.integers(self.n_clusters, size=len(labels))


class OneCluster(Sound):
    def changed(self, labels):
        return np.zeros_like(labels)


class NearlyOneCluster(Sound):
    def changed(self, labels):
        return np.where(np.arange(len(labels)) < 3, labels + 1, 0)


class Singletons(Sound):
    def changed(self, labels):
        return np.arange(len(labels))


class Random(Sound):
    def changed(self, labels):
        return self.guesses(labels)


class GuessesOnIncomplete(Sound):
    def changed(self, labels):
        return np.where(self.incomplete, self.guesses(labels), labels)


class CollapsesAtTimes(Sound):
    """In both arms at once, so that the differences show nothing."""

    def changed(self, labels):
        return np.zeros_like(labels) if self.rng.random() < 0.3 else labels


class Noisy(Sound):
    """Both arms guess a tenth of their labels, each its own."""

    def changed(self, labels):
        if not self.incomplete.any():
            self.rng = self.rng.spawn(1)[0]
        return np.where(self.rng.random(len(labels)) < 0.1, self.guesses(labels), labels)


class GuessesInPredictToo(GuessesOnIncomplete):
    """Both arms guess alike, so that the differences show nothing."""

    def predict(self, Xs):
        return self.guesses(Xs[0])


class Pairs(Sound):
    def changed(self, labels):
        return np.arange(len(labels)) // 2


class LumpsOneView(Sound):
    def fit(self, Xs):
        self.labels_ = super().fit(Xs).labels_ * (len(Xs) > 1)
        return self
