"""The baselines beside what their authors' code gave on the same arrays.

Each file in reference/ names its repository and commit, and says in its notes how it was run.
Where the original starts at random, only levels are compared.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from sklearn.cluster import KMeans

from mvbench import MethodEntry, load_dataset
from mvbench.plugins.catalog import catalog
from mvbench.toolkit import unit_rows
from mvbench_baselines import comic, pvc, rmvc
from mvbench_baselines.shared import late_fusion
from toy_data import accuracy

digit = cache(lambda: load_dataset("digit"))


class Case:
    def __init__(self, name, number=0):
        record = json.loads((Path(__file__).parent / "reference" / f"{name}.json").read_text())
        self.name, self.parameters = name, record["parameters"]
        self.original = record["cases"][number]
        given = self.original["input"]
        self.classes = digit().classes[given["rows"]]
        views = dict(zip(digit().views, digit().Xs, strict=True))
        self.Xs = [views[view][given["rows"]] for view in given.get("views", [])]
        for row, pattern in enumerate(given.get("mask", [])):
            for X, observed in zip(self.Xs, pattern, strict=True):
                if observed == "0":
                    X[row] = np.nan

    def __getitem__(self, key):
        return np.array(self.original[key])

    def fit(self, **params):
        method = catalog().get(MethodEntry, self.name).resolve()
        return method(**{"random_state": 0, **self.parameters, **params}).fit(self.Xs)

    def agreement(self, model):
        return accuracy(self["labels"], model.labels_)

    def gain(self, model):
        """In points of accuracy over the original."""
        return 100 * accuracy(self.classes, model.labels_) - self["accuracy"]


@pytest.mark.parametrize("name", ["ee-r-imvc", "mkkm-ik", "mvc-lfa", "op-lfmvc", "os-lf-imvc"])
def test_a_kernel_method_takes_the_originals_steps(name, monkeypatch):
    case = Case(name)
    if "start_centres" in case.original:
        start = KMeans()
        start.cluster_centers_ = case["start_centres"]
        monkeypatch.setattr(late_fusion, "fit_kmeans", lambda *_: start)
    model = case.fit()
    np.testing.assert_allclose(model.curves_["objective"], case["objective"], rtol=1e-4)
    np.testing.assert_allclose(model.weights_, case["view_weights"], atol=1e-4)
    assert case.agreement(model) >= 0.98


def test_localized_simplemkkm_reaches_the_originals_minimum_by_other_steps():
    case = Case("localized-simplemkkm")
    model = case.fit(n_init=50)
    ends = np.array(model.curves_["objective"])[[0, -1]]
    np.testing.assert_allclose(ends, case["objective"][[0, -1]], rtol=1e-4)
    np.testing.assert_allclose(model.weights_, case["view_weights"], atol=5e-3)
    assert case.agreement(model) >= 0.98


def test_rmvc_blends_given_partitions_as_the_original_does():
    case = Case("rmvc")
    given = case.original["input"]
    candidates, singles = np.array(given["candidates"]), np.array(given["single_views"])
    weights = rmvc.candidate_weights(list(candidates), list(singles))
    np.testing.assert_allclose(weights, case["candidate_weights"], atol=1e-4)
    Z = rmvc.blend(list(candidates), weights, 10)
    start = rmvc.rotate(np.linalg.svd(Z, full_matrices=False)[0][:, :10])[0]
    labels = rmvc.refine(Z, start).argmax(axis=1)
    assert max(accuracy(theirs, labels) for theirs in case["labels"]) >= 0.98


class Draws(np.random.RandomState):
    """Hands out given rows in place of random ones."""

    def __init__(self, *rows):
        super().__init__(0)
        self.rows = iter(rows)

    def choice(self, *_, **__):
        return next(self.rows)


def test_bmvc_from_the_originals_start():
    case = Case("bmvc")
    draws = Draws(case["anchor_rows"], case["start_sample_rows"], case["start_centroid_rows"])
    model = case.fit(random_state=draws, scaling="none")
    np.testing.assert_allclose(model.view_weights_, case["view_weights"], atol=1e-4)
    assert case.agreement(model) >= 0.98


def test_comic_takes_the_originals_steps():
    case = Case("comic")
    model = case.fit(scaling="none", centre=False, max_joined=1)
    np.testing.assert_allclose(model.curves_["objective"], case["objective"], rtol=1e-4)
    np.testing.assert_allclose([comic.View(X, 10, 0.9).eps for X in case.Xs], case["eps"], 1e-5)
    assert case.agreement(model) >= 0.98


def test_a_noise_view_leaves_comic_one_cluster_unless_it_loses_its_vote():
    case = Case("comic", 1)
    case.Xs.append(np.random.RandomState(0).standard_normal((300, 240)).astype(np.float32))
    unscaled = {"scaling": "none", "centre": False, "max_iter": 15}
    original = case.fit(**unscaled, max_joined=1)
    np.testing.assert_allclose(original.curves_["objective"], case["objective"][:15], rtol=1e-4)
    assert original.n_clusters_ == case["n_clusters"]
    assert case.gain(case.fit(**unscaled)) > 30


@pytest.mark.parametrize("number", [0, 1])
def test_pvc_reaches_the_originals_level(number, monkeypatch):
    case = Case("pvc", number)
    if case.original["input"]["scaling"] != "none":
        case.Xs = [unit_rows(X) for X in case.Xs]
    # Record the original's stopping quantity as the curve.
    objective = pvc.Factorisation.objective
    monkeypatch.setattr(pvc.Factorisation, "objective", lambda model, _=1: objective(model, 1))
    model = case.fit(scaling="none", n_init=1)
    theirs = case["objective_with_unsquared_norms"][-1]
    assert model.curves_["objective"][-1] == pytest.approx(theirs, rel=0.05)
    assert (~model.embedding_.any(axis=1)).sum() == case["zero_codes"]
    assert abs(case.gain(model)) < 10


@pytest.mark.parametrize("number", [0, 1, 2])
def test_ueaf_reaches_the_originals_level_and_its_defaults_pass_it(number):
    case = Case("ueaf", number)
    model = case.fit(scaling="none", centre=False, weights="learned", start="noise")
    assert model.curves_["objective"][-1] == pytest.approx(case["objective"][-1], rel=0.2)
    assert abs(case.gain(model)) < 10
    assert case.gain(case.fit()) > 25


def test_completer_starts_with_the_originals_losses():
    case = Case("completer")
    model = case.fit(scaling="none", epochs=6, device="cpu")
    # The start is random, and the gap closes as both train. The sixth epoch also predicts.
    np.testing.assert_allclose(model.curves_["loss"], case["loss"][:6], atol=0.1)
    assert model.curves_["loss"][-1] == pytest.approx(case["loss"][5], abs=0.02)


def test_cdimc_net_starts_with_the_originals_losses():
    case = Case("cdimc-net")
    model = case.fit(
        scaling="standard",
        min_width=1,
        graph_scaling="none",
        pretrain_epochs=4,
        rounds=1,
        epochs_per_round=1,
        device="cpu",
    )
    np.testing.assert_allclose(
        model.curves_["pretraining_loss"], case["pretraining_loss"][:4], 0.02
    )
