"""A method whose best setting is known, and whose trials can go wrong in every way."""

import os
import signal
import time
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans

from mvbench import Unsuitable


class Scrambles:
    """k-means, with a share of its labels made random."""

    search_space = {"share": {"low": 0.0, "high": 1.0}}

    def __init__(self, n_clusters, random_state, share=0.7, fault="", memory=None):
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.share = share
        self.fault = fault
        self.memory = memory

    def fit(self, Xs):
        with Path("fits.txt").open("a") as log:
            log.write(f"{len(Xs[0])} {self.share}\n")
        FAULTS[self.fault]()
        X = np.nan_to_num(np.hstack(Xs))
        find = self.memory.cache(clusters) if self.memory else clusters
        labels, rng = find(X, self.n_clusters), np.random.default_rng(self.random_state)
        guesses = rng.integers(self.n_clusters, size=len(X))
        self.labels_ = np.where(rng.random(len(X)) < self.share, guesses, labels)
        return self


class Pretrains(Scrambles):
    def fit(self, Xs):
        self.memory.cache(burn)(0.5)
        return super().fit(Xs)


def clusters(X, n_clusters):
    return KMeans(n_clusters, n_init=3, random_state=0).fit(X).labels_


def burn(seconds):
    with Path("burnt.txt").open("a") as log:
        log.write("once\n")
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass


def refuse():
    raise Unsuitable("Not for this data.")


FAULTS = {
    "": lambda: None,
    "raises": lambda: 1 / 0,
    "refuses": refuse,
    "hangs": lambda: time.sleep(600),
    "crashes": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "slow": lambda: time.sleep(1),
}
