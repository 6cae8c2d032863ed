"""Methods with known behaviour, for testing the harness. They subclass nothing of mvbench."""

import os
import signal
import time
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans

from mvbench import Needs


def side_by_side(Xs):
    return np.nan_to_num(np.hstack(Xs))


def complete(Xs):
    return ~np.isnan(np.hstack(Xs)).any(axis=1)


class Plain:
    def __init__(self, n_clusters, random_state, n_init=3, folder=""):
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.n_init = n_init
        self.folder = folder

    def fit(self, Xs):
        if self.folder:
            np.savez(Path(self.folder, f"{time.time_ns()}-{os.getpid()}.npz"), *Xs)
        self.model = KMeans(self.n_clusters, n_init=self.n_init, random_state=self.random_state)
        self.model.fit(side_by_side(Xs)[self.learns_from(Xs)])
        self.labels_ = self.model.predict(side_by_side(Xs))
        self.curves_ = {"loss (sum)": [3.0, 2.0, 1.0]}
        return self.spoil(Xs) or self

    def learns_from(self, Xs):
        return slice(None)

    def spoil(self, Xs):
        pass

    def guess(self):
        rng = np.random.default_rng(self.random_state)
        self.labels_ = rng.integers(self.n_clusters, size=len(self.labels_))


class Ignores(Plain):
    def learns_from(self, Xs):
        return complete(Xs)

    def predict(self, Xs):
        return self.model.predict(side_by_side(Xs))

    def risk(self, Xs):
        return -self.model.score(side_by_side(Xs)) / len(Xs[0])


class Harmed(Plain):
    def spoil(self, Xs):
        if not complete(Xs).all():
            self.guess()


class HarmedByNoise(Plain):
    def spoil(self, Xs):
        if len(Xs) > 2:
            self.guess()


class NeedsComplete(Plain):
    needs = Needs(complete=True)


class NeedsTwoViews(Plain):
    needs = Needs(min_views=2)


class Offers(Plain):
    def spoil(self, Xs):
        good = self.labels_
        self.guess()
        self.alternatives_ = {"bad": self.labels_, "good": good}


class Unseeded(Plain):
    def spoil(self, Xs):
        self.labels_ = np.random.randint(self.n_clusters, size=len(Xs[0]))  # noqa: NPY002


class Vandal(Plain):
    def spoil(self, Xs):
        print("not data")
        for X in Xs:
            X[:] = 0


class Raises(Plain):
    def spoil(self, Xs):
        if not Path("mended").exists():
            raise RuntimeError("it [bold]broke")


class Diverges(Plain):
    def spoil(self, Xs):
        self.curves_ = {"loss": [1.0, float("nan")]}


class TooFewLabels(Plain):
    def spoil(self, Xs):
        self.labels_ = self.labels_[1:]


class Hangs(Plain):
    def spoil(self, Xs):
        Path(f"hanging-{os.getpid()}").touch()
        time.sleep(600)


class Crashes(Plain):
    def spoil(self, Xs):
        os.kill(os.getpid(), signal.SIGKILL)


def pretrain(X):
    with Path("pretrainings").open("a") as log:
        log.write("x")
    start = time.process_time()
    while time.process_time() < start + 0.3:
        pass
    return X.mean()


class Pretrains(Plain):
    def __init__(self, n_clusters, random_state, memory=None):
        super().__init__(n_clusters, random_state)
        self.memory = memory

    def spoil(self, Xs):
        self.memory.cache(pretrain)(side_by_side(Xs)[complete(Xs)])


class Greedy(Plain):
    def spoil(self, Xs):
        self.hoard = np.ones(100_000_000)
        time.sleep(600)


class Waits(Plain):
    """Each fit announces itself with a file, and goes on when the file `go` exists."""

    def spoil(self, Xs):
        self.guess()
        Path(f"waiting-{os.getpid()}").write_text(os.environ.get("CUDA_VISIBLE_DEVICES", ""))
        while not Path("go").exists():
            time.sleep(0.05)


class NotesEnvironment(Plain):
    """Writes one variable of its worker into a file named after `device`."""

    def __init__(self, n_clusters, random_state, device="cpu", variable="CUDA_VISIBLE_DEVICES"):
        super().__init__(n_clusters, random_state)
        self.device, self.variable = device, variable

    def spoil(self, Xs):
        Path(f"seen-{self.device[-1]}").write_text(os.environ.get(self.variable, "unset"))
