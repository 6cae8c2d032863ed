"""A search chooses only sound partitions with the number of clusters that was asked for."""

import numpy as np
import pytest

import mvbench
from mvbench.fitting.tuning import Trial, choose_params, search
from mvbench.methods.resolving import find_criterion, resolve_method, tuned
from mvbench.methods.spec import MethodSpec
from mvbench.records import Tuning


class Cuts:
    """The defaults cut the data badly, and each other way wins by the silhouette."""

    search_space = {"way": ["even", "coarse", "outliers"]}

    def __init__(self, n_clusters, random_state, way="even"):
        self.way = way

    def fit(self, Xs):
        x = Xs[0][:, 0]
        cuts = {"even": np.quantile(x, [0.2, 0.7]), "coarse": [5], "outliers": [500, 1500]}
        self.labels_ = np.searchsorted(cuts[self.way], x)


@pytest.mark.parametrize("outliers", [[], [1000, 2000]])
def test_run_and_cluster_pass_over_unsound_trials(workdir, outliers):
    x = np.r_[np.linspace(0, 1, 50), np.linspace(9, 10, 50), outliers]
    data = mvbench.Dataset({"a": np.c_[x, x / 2]}, np.arange(len(x)) % 3)
    tuning = {"tune": 3, "tune_by": "silhouette"}
    rows = mvbench.run(
        datasets=[data], methods=[Cuts], repeats=1, debug=True, tune_oracle=True, **tuning
    )
    assert rows.chosen.tolist() == [{"way": "even"}] * 2
    assert "2 of 3 trials" in rows.reason[0]

    spec = MethodSpec(name=Cuts)
    method = tuned(resolve_method(spec), spec, 3, find_criterion("silhouette"))
    assert choose_params(method, method.search, data.Xs, 3, 0)[0] == {}


def searches(attempt, higher):
    space = {"x": {"low": 0.0, "high": 1.0, "log": False}}
    tuning = Tuning(trials=20, criterion="", space=space, declared=True)
    for seed in range(1000, 1006):
        yield search(tuning, {"x": 0.1}, higher, seed, lambda p: attempt(p.get("x", 0.1)))[5:]


@pytest.mark.parametrize("sign", [1, -1])
def test_the_search_leaves_a_failing_range_that_lies_uphill(sign):
    def attempt(x):
        return Trial({"x": x}, value=sign * x) if x < 0.5 else Trial({"x": x}, "failed")

    lost = [trial.value is None for trials in searches(attempt, sign > 0) for trial in trials]
    assert np.mean(lost) < 0.6  # 0.87 if the model is not told of failures


@pytest.mark.parametrize("higher", [True, False])
def test_the_search_closes_in_on_the_right_number_of_clusters(higher):
    def attempt(x):
        return Trial({"x": x}, miss=abs(x - 0.8))

    misses = [trial.miss for trials in searches(attempt, higher) for trial in trials]
    assert np.median(misses) < 0.15  # 0.3 at random
