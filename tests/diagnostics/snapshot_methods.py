"""Methods whose snapshots are known."""

import numpy as np
from sklearn.cluster import KMeans


class Learns:
    """It starts with one cluster and each sample's neighbour next to it, and ends with k-means."""

    def __init__(self, n_clusters, random_state, n_snapshots=0, a=1, b="x"):
        self.n_clusters, self.random_state, self.n_snapshots = n_clusters, random_state, n_snapshots
        self.a, self.b = a, b

    def fit(self, Xs):
        X = np.nan_to_num(np.hstack(Xs))
        self.labels_ = KMeans(self.n_clusters, random_state=self.random_state).fit_predict(X)
        self.curves_ = {"pretrain_loss": [9.0, 8.0], "loss": [4.0, 3.0, 2.0, 1.0]}
        rows = np.arange(len(X))
        self.sample_weights_ = np.where(rows % 2, rows / len(X), np.nan)
        shifted, itself = np.c_[rows[1:], rows[:-1]], np.c_[rows, rows]
        self.snapshots_ = [
            {"step": 0, "labels": 0 * rows, "neighbours": shifted},
            {"step": 4, "labels": self.labels_, "neighbours": itself, "features": X},
        ][: self.n_snapshots]
        return self


class Garbles(Learns):
    def fit(self, Xs):
        super().fit(Xs)
        for snapshot in self.snapshots_:
            snapshot["labels"] = snapshot["labels"][1:]
        return self
