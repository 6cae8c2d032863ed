"""What PVC, UEAF, CDIMC-net, COMPLETER, BMVC and COMIC all promise."""

import pickle

import numpy as np
import pytest
import torch

from mvbench import InputError, Unsuitable
from mvbench_baselines.bmvc import BMVC
from mvbench_baselines.cdimc_net import CDIMCNet
from mvbench_baselines.comic import COMIC
from mvbench_baselines.completer import Completer
from mvbench_baselines.pvc import PVC
from mvbench_baselines.ueaf import UEAF
from toy_data import accuracy, blobs

QUICK = {
    PVC: {"max_iter": 3},
    UEAF: {"max_iter": 3},
    CDIMCNet: {
        "hidden_size": 16,
        "min_width": 1,
        "pretrain_epochs": 2,
        "rounds": 2,
        "epochs_per_round": 1,
    },
    Completer: {"hidden_size": 16, "code_size": 4, "epochs": 2, "warmup_epochs": 1},
    BMVC: {},
    COMIC: {"max_iter": 3},
}
ENOUGH = {
    CDIMCNet: {"hidden_size": 64, "min_width": 32, "pretrain_epochs": 150, "rounds": 5},
    Completer: {
        "hidden_size": 32,
        "code_size": 3,
        "epochs": 60,
        "warmup_epochs": 10,
        "learning_rate": 0.01,
        "precision": "float32",  # at so high a rate, rounding can decide the optimum
    },
    COMIC: {"max_iter": 10},
}
each_method = pytest.mark.parametrize("method", QUICK)


def quick(method, n_clusters=3, seed=0):
    return method(n_clusters, seed, **QUICK[method])


def data_for(method, *args, **kwargs):
    return blobs(*args, missing=0 if method.needs.complete else 0.3, **kwargs)


@each_method
def test_easy_clusters_are_recovered(method):
    # COMIC's released threshold is a squared length, so it splits much tighter clusters.
    Xs, truth = data_for(method, 150, (30, 25, 20), noise=0.8)
    labels = method(3, 0, **ENOUGH.get(method, {})).fit_predict(Xs)
    assert accuracy(truth, labels) > 0.95


@each_method
def test_the_seed_alone_decides_and_nothing_outside_changes(method):
    Xs, _ = data_for(method, 40, noise=3)
    for X in Xs:
        X.flags.writeable = False
    numpy_state, torch_state = pickle.dumps(np.random.get_state()), torch.get_rng_state()  # noqa: NPY002
    first, again, other, _ = (quick(method, seed=seed).fit(Xs) for seed in (0, 0, 1, None))
    assert first.labels_.dtype.kind == "i"
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(first)).labels_, again.labels_)
    assert first.curves_ == again.curves_
    assert (first.curves_ == other.curves_) == (method is COMIC)
    assert pickle.dumps(np.random.get_state()) == numpy_state  # noqa: NPY002
    assert torch.equal(torch.get_rng_state(), torch_state)


@each_method
@pytest.mark.filterwarnings("ignore:A view fits the codes")
@pytest.mark.parametrize(
    "Xs",
    [
        [blobs(20)[0][0], np.ones((20, 4))],
        [np.zeros((20, 4)), blobs(20)[0][0]],
        [np.zeros((6, 2)), np.zeros((6, 3))],
        [np.repeat(X, 10, axis=0) for X in blobs(3)[0]],
        [1e6 * X for X in blobs(20)[0]],
        blobs(20, (1, 1))[0],
        blobs(2)[0],
    ],
    ids=["constant", "zero", "all zero", "duplicates", "huge", "one feature", "two samples"],
)
def test_degenerate_data_gives_labels(method, Xs):
    model = quick(method, n_clusters=2).fit(Xs)
    assert model.labels_.shape == (len(Xs[0]),)
    assert all(np.isfinite(curve).all() for curve in model.curves_.values())


@each_method
def test_too_many_samples_are_refused(method):
    with pytest.raises(Unsuitable, match="at most"):
        quick(method).fit([np.ones((method.needs.max_samples + 1, 1))] * 2)


@pytest.mark.parametrize(
    ("method", "Xs", "reason"),
    [
        (BMVC, blobs(20, missing=0.5)[0], "complete data"),
        (COMIC, blobs(20, missing=0.5)[0], "complete data"),
        (PVC, blobs(20, missing=1)[0], "complete samples"),
        (Completer, blobs(20, missing=1)[0], "complete samples"),
        (PVC, blobs(20, (4,))[0], "2 views"),
        (Completer, blobs(20, (4,))[0], "2 views"),
        (CDIMCNet, [np.ones((5, 2)), np.full((5, 2), np.nan)], "No sample has view 2"),
    ],
)
def test_unsuitable_data_is_refused_with_the_reason(method, Xs, reason):
    with pytest.raises(Unsuitable, match=reason):
        quick(method).fit(Xs)


@pytest.mark.parametrize("method", [UEAF, CDIMCNet])
def test_some_need_no_complete_sample(method):
    assert quick(method).fit_predict(blobs(20, missing=1)[0]).shape == (20,)


@pytest.mark.parametrize(
    ("method", "name", "value"),
    [
        (PVC, "lam", -1),
        (UEAF, "r", 1),
        (UEAF, "lam2", 0),
        (UEAF, "grid", "yes"),
        (CDIMCNet, "rounds", 0),
        (CDIMCNet, "precision", "half"),
        (Completer, "pairs", "none"),
        (Completer, "device", "abacus"),
        (BMVC, "gamma", 1),
        (BMVC, "n_anchors", 0),
        (COMIC, "edge_share", 0),
        (COMIC, "rule", "both"),
    ],
)
def test_a_bad_parameter_is_named(method, name, value):
    with pytest.raises(InputError, match=f"^{name} "):
        method(3, **{name: value}).fit(blobs(20)[0])
