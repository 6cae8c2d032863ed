"""What the harness makes of fixed draws, and the trials that its search makes.

After raising a revision in mvbench/cache/key.py, record them again:
PYTHONPATH=tests python -m golden.harness
"""

import io
import json
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mvbench
from mvbench.cache import key
from mvbench.experiment.plan import make_plan
from mvbench.experiment.spec import define
from mvbench.fitting.runner import CellRunner
from mvbench.methods.base import SCALINGS

FILE = Path(__file__).with_name("harness.json")
COSTS = ("cpu_seconds", "peak_mb")
N_RANDOM_TRIALS = 5


class Probe(mvbench.Method):
    """It cuts the samples at quantiles of their length, so its labels follow all that it gets."""

    def __init__(self, n_clusters, random_state, scaling="none", power=2.0, view="both"):
        self.n_clusters, self.random_state, self.scaling = n_clusters, random_state, scaling
        self.power, self.view = power, view

    def fit(self, Xs):
        Xs = self.prepare(Xs)
        lengths = self.lengths(Xs)
        self.cuts_ = np.quantile(lengths, [0.31, 0.67])
        self.labels_ = self.cuts_.searchsorted(lengths)
        self.alternatives_ = {"all": self.labels_, "two": self.labels_.clip(max=1)}
        self.curves_ = {
            "given": [float(np.nanmean(np.abs(X))) for X in Xs],
            "seeds": [self.random_state % 1000, np.random.rand()],  # noqa: NPY002
        }
        return self

    def lengths(self, Xs):
        chosen = {"both": Xs, "first": Xs[:1] * 9 + Xs, "last": Xs[-1:] * 9 + Xs}[self.view]
        return sum(np.nansum(np.abs(X[:, :3], dtype=float) ** self.power, axis=1) for X in chosen)


class Predicts(Probe):
    def predict(self, Xs):
        return self.cuts_.searchsorted(self.lengths(self.prepare(Xs, reset=False)))

    def risk(self, Xs):
        return self.lengths(self.prepare(Xs, reset=False)).mean()


def dataset(wide):
    """Wide views are reduced: one holds counts, and one measurements with a wild row."""
    rng = np.random.RandomState(0)
    classes = np.arange(90) % 3
    views = {name: rng.normal(size=(90, 4)) + classes[:, None] for name in "ab"}
    if wide:
        topics = rng.rand(3, 600) < 0.1
        views["counts"] = rng.poisson(2 * topics[classes] + 0.01)
        views["wide"] = rng.normal(size=(90, 8)) * range(8, 0, -1) @ rng.normal(size=(8, 120))
        views["wide"][0] = 9999
    return mvbench.Dataset(views, np.where(np.arange(90) < 85, classes, np.nan))


def runs(method, wide=False, **keys):
    usual = {"datasets": [dataset(wide)], "methods": [method], "rates": 0.4, "repeats": 1}
    plan = make_plan(define(None, usual | {"seed": 1000} | keys))
    with tempfile.TemporaryDirectory() as folder:
        runner = CellRunner(plan.datasets.__getitem__, Path(folder))
        found = [runner.run(cell) for cell in plan.cells.values()]
    assert all(run.status == "finished" for run in found), [run.reason for run in found]
    return found


def figures(found):
    scores = [value for run in found for name, value in run.scores.items() if name not in COSTS]
    return [*scores, *(value for run in found for curve in run.curves.values() for value in curve)]


def harness_outputs():
    arms = {"claims": ["incomplete", "views"], "holdout": 0.2, "metrics": "silhouette"}
    cases = {
        "extension": runs(Probe, **arms),
        "prediction and risk": runs(Predicts, **arms),
        "oracle": runs({"name": Probe, "oracle": True}),
    }
    for fill in ("mean", "zero"):
        cases[f"{fill} fill"] = runs({"name": Predicts, "fill": fill}, holdout=0.2)
    for scaling in SCALINGS:
        cases[scaling] = runs({"name": Probe, "params": {"scaling": scaling}}, wide=True)
    return {name: figures(found) for name, found in cases.items()}


def search_outputs():
    """Optuna's version is in the cache key too, so what its model suggests goes by that."""
    space = {"power": {"low": 0.2, "high": 5, "log": True}, "view": ["both", "first", "last"]}
    method, outputs = {"name": Probe, "search_space": space}, {}
    for name, n_trials in (("random", N_RANDOM_TRIALS), (f"optuna {version('optuna')}", 9)):
        found = runs(method, tune=n_trials, tune_by="silhouette", tune_oracle=True)
        trials = pd.read_csv(io.StringIO(found[0].files["trials.csv"]))
        outputs[name] = [*trials.power, *trials.chosen, *figures(found)]
    return outputs


PARTS = {"HARNESS_REVISION": harness_outputs, "SEARCH_REVISION": search_outputs}


def changed(then, now):
    """A case that was added or removed changes no stored score."""
    near = {name: pytest.approx(values, rel=1e-3, abs=1e-6) for name, values in then.items()}
    return [name for name in near if name in now and now[name] != near[name]]


def regenerate():
    records = json.loads(FILE.read_text()) if FILE.exists() else {}
    for name, outputs in PARTS.items():
        then, revision, now = records.get(name), getattr(key, name), outputs()
        if then and revision <= then["revision"] and (cases := changed(then["outputs"], now)):
            sys.exit(f"These have changed: {', '.join(cases)}. Raise {name} first.")
        rounded = {case: [float(f"{value:.6g}") for value in now[case]] for case in now}
        records[name] = {"revision": revision, "outputs": rounded}
    FILE.write_text(json.dumps(records).replace("], ", "],\n") + "\n")


if __name__ == "__main__":
    regenerate()
