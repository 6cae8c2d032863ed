import json
import pickle
import random

import joblib
import numpy as np
import pytest
import torch

from mvbench import InputError, Unsuitable, load_dataset
from mvbench.toolkit import presence
from mvbench_dsimvc import DSIMVC, mvbench_methods
from mvbench_dsimvc.schedule import default_steps
from toy_data import accuracy, blobs

SETTINGS = {entry.name: entry.params for entry in mvbench_methods()}
SMALL = {
    "head_starts": 2,
    "widths": [32, 32],
    "feature_dim": 8,
    "pretrain_rate": 3e-3,
    "learning_rate": 3e-3,
}
BRIEF = {"pretrain_steps": 5, "warmup_steps": 5, "iterations": 4}
ENOUGH = {"pretrain_steps": 40, "warmup_steps": 40, "iterations": 30}

every_setting = pytest.mark.parametrize("name", SETTINGS)
both_starts = pytest.mark.parametrize("name", ["dsimvc", "dsimvc-fast"])


def small(name="dsimvc", seed=0, **changes):
    return DSIMVC(3, seed, **{**SETTINGS[name], **SMALL, **BRIEF, **changes})


def complete_rows(Xs):
    return [X[presence(Xs).all(axis=1)] for X in Xs]


@every_setting
def test_it_finds_clusters_and_predicts_new_samples(name):
    Xs, truth = blobs(200, dims=(8, 6, 7), missing=0.5)
    seen, new = [X[:150] for X in Xs], [X[150:] for X in Xs]
    model = small(name, **ENOUGH).fit(seen)
    assert np.array_equal(model.predict(seen), model.labels_)
    assert accuracy(truth, np.concatenate([model.labels_, model.predict(new)])) > 0.95
    features = model.transform(new)
    assert features.shape == (50, 8)
    np.testing.assert_allclose(np.linalg.norm(features, axis=1), 1, rtol=1e-5)
    assert model.risk(complete_rows(new)) < small(name).fit(seen).risk(complete_rows(new))
    assert np.array_equal(pickle.loads(pickle.dumps(model)).transform(new), features)


@both_starts
def test_one_view_is_clustered(name):
    Xs, truth = blobs(dims=(8,))
    model = small(name, **ENOUGH).fit(Xs)
    assert accuracy(truth, model.labels_) > 0.95
    assert np.isfinite(model.risk(Xs))


def test_the_default_network_is_the_papers():
    model = DSIMVC(3, 0, pretrain_steps=1, warmup_steps=1, iterations=1).fit(blobs(9)[0])
    shapes = [w.shape[::-1] for w in model.learner_.parameters() if w.ndim == 2]
    encoder = [(500, 500), (500, 2000), (2000, 512)]
    heads = [(512, 512), (512, 128), (512, 512), (512, 3)]
    assert shapes == [(8, 500), *encoder, (6, 500), *encoder, *heads]


@every_setting
def test_parameters_are_json(name):
    assert json.loads(json.dumps(DSIMVC(**SETTINGS[name]).get_params()))["n_clusters"] == 8


def test_the_schedule_follows_the_complete_samples_alone():
    Xs, _ = blobs(2000, missing=0.45)
    unset = dict.fromkeys(BRIEF)
    curves = (
        small(widths=[2], batch_size=4, weighted=False, refresh="never", **unset).fit(Xs).curves_
    )
    lengths = [len(curves[name]) for name in ("pretrain_loss", "warmup_loss", "complete_loss")]
    assert lengths == list(default_steps(1100).values()) != list(default_steps(2000).values())
    assert default_steps(5) == default_steps(1000)
    assert default_steps(10**6) == default_steps(5000)


@both_starts
def test_the_seed_alone_decides_and_nothing_outside_changes(name):
    Xs, _ = blobs(missing=0.4)
    copies = [X.copy() for X in Xs]
    for X in Xs:
        X.flags.writeable = False

    def global_state():
        numpy_state = np.random.get_state()  # noqa: NPY002
        return joblib.hash((random.getstate(), numpy_state, torch.get_rng_state().numpy()))

    before = global_state()
    first, again, other, _ = (small(name, seed).fit(Xs) for seed in (0, 0, 1, None))
    assert global_state() == before
    assert np.array_equal(first.transform(Xs), again.transform(Xs))
    assert not np.array_equal(first.transform(Xs), other.transform(Xs))
    np.testing.assert_equal(Xs, copies)


class Recorder:
    """The least that `memory` must offer."""

    def __init__(self):
        self.results = {}

    def cache(self, func):
        def cached(*args):
            key = joblib.hash(args)
            if key not in self.results:
                self.results[key] = func(*args)
            return self.results[key]

        return cached


@both_starts
def test_both_arms_share_one_pretraining_and_the_cache_changes_nothing(name):
    Xs, _ = blobs(missing=0.5)
    memory, first_losses = Recorder(), set()
    for arm in (Xs, complete_rows(Xs)):
        shared, apart = (small(name, batch_size=16, memory=m).fit(arm) for m in (memory, None))
        assert np.array_equal(shared.labels_, apart.labels_)
        assert np.array_equal(shared.transform(Xs), apart.transform(Xs))
        first_losses.add(apart.curves_["complete_loss"][0])
    assert len(first_losses) == 1  # the same weights met the same first batch

    small(name, batch_size=16, memory=memory, weighted=False, iterations=2).fit(Xs)
    assert len(memory.results) == 1
    small(name, seed=1, batch_size=16, memory=memory).fit(Xs)
    small(name, batch_size=16, memory=memory, warmup_steps=2).fit(Xs)
    assert len(memory.results) == 3


def test_memory_may_be_a_folder_or_a_joblib_memory(tmp_path):
    Xs, _ = blobs(missing=0.5)
    expected = small().fit(Xs).transform(Xs)
    for memory in (tmp_path, str(tmp_path), joblib.Memory(str(tmp_path), verbose=0)):
        assert np.array_equal(small(memory=memory).fit(Xs).transform(Xs), expected)
    assert len(list(tmp_path.glob("mvbench/*"))) == 1


def test_snapshots_watch_training_without_changing_it():
    Xs, _ = blobs(60, missing=0.5)
    watched, plain = small(n_snapshots=3).fit(Xs), small().fit(Xs)
    assert plain.snapshots_ == []
    assert watched.curves_ == plain.curves_
    assert [snapshot["step"] for snapshot in watched.snapshots_] == [0, 2, 4]
    last, incomplete = watched.snapshots_[-1], ~presence(Xs).all(axis=1)
    assert np.array_equal(last["labels"], plain.labels_)
    assert np.array_equal(last["features"], plain.transform(Xs))
    assert np.array_equal(np.bincount(last["neighbours"][:, 0], minlength=60), 3 * incomplete)
    assert [snapshot["step"] for snapshot in small(n_snapshots=1).fit(Xs).snapshots_] == [4]
    assert len(small(n_snapshots=99).fit(Xs).snapshots_) == 5


def test_incomplete_samples_alone_have_weights():
    Xs, _ = blobs(60, missing=0.5)
    incomplete = ~presence(Xs).all(axis=1)
    learned, fixed = (small(weighted=flag).fit(Xs).sample_weights_ for flag in (True, False))
    assert np.array_equal(np.isfinite(learned), incomplete)
    assert 0 < np.nanmin(learned) < np.nanmax(learned) < 1
    assert (fixed[incomplete] == 1).all()


@both_starts
@pytest.mark.parametrize(("n_complete", "n_incomplete"), [(3, 0), (3, 20), (20, 1), (20, 0)])
@pytest.mark.parametrize("constant_views", [0, 1, 2])
def test_it_survives_tiny_and_constant_data(name, n_complete, n_incomplete, constant_views):
    Xs, _ = blobs(n_complete + n_incomplete)
    for X in Xs[:constant_views]:
        X[:] = 7
    Xs[1][n_complete:] = np.nan
    model = small(name, n_neighbours=5, n_snapshots=2).fit(Xs)
    assert model.labels_.shape == (n_complete + n_incomplete,)
    assert set(model.labels_) <= {0, 1, 2}
    assert ("imputed_loss" in model.curves_) == (n_incomplete > 0)
    assert np.isfinite(model.transform(Xs)).all()


@both_starts
def test_new_samples_may_all_lack_a_view(name):
    Xs, _ = blobs(missing=0.5)
    model, rows = small(name).fit(Xs), ~presence(Xs)[:, 0]
    alone = model.transform([X[rows] for X in Xs])
    np.testing.assert_allclose(alone, model.transform(Xs)[rows], atol=1e-5)


def test_too_few_complete_samples_do_not_suit_it():
    Xs, _ = blobs(20)
    Xs[0][2:] = np.nan
    with pytest.raises(Unsuitable, match="at least 3 complete samples"):
        small().fit(Xs)


def test_a_network_too_large_for_memory_does_not_suit_it():
    with pytest.raises(Unsuitable, match="GB of memory"):
        small(widths=[10**6, 10**6]).fit(blobs()[0])


def test_risk_refuses_incomplete_samples():
    Xs, _ = blobs(missing=0.5)
    with pytest.raises(InputError, match="complete samples"):
        small().fit(Xs).risk(Xs)


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        ("widths", []),
        ("widths", [8, 0]),
        ("iterations", 0),
        ("warmup_steps", 1.5),
        ("batch_size", 1),
        ("learning_rate", 0),
        ("gamma", 2),
        ("warmup_dropout", 1),
        ("weighted", "no"),
        ("refresh", "often"),
        ("head_init", "zeros"),
        ("device", "abacus"),
        ("memory", 3),
    ],
)
def test_a_bad_parameter_is_named(parameter, value):
    with pytest.raises(InputError, match=parameter):
        small(**{parameter: value}).fit(blobs()[0])


@pytest.mark.parametrize("parameter", ["pretrain_rate", "learning_rate", "lookahead_rate"])
def test_divergence_raises_rather_than_giving_labels(parameter):
    with pytest.raises(FloatingPointError, match="NaN"):
        small(**{parameter: 1e30}).fit(blobs(missing=0.5)[0])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@every_setting
def test_it_trains_on_cuda(name):
    Xs, truth = blobs(missing=0.5)
    model = small(name, device="cuda", n_snapshots=2, **ENOUGH).fit(Xs)
    assert all(w.is_cuda for w in model.learner_.parameters())
    assert accuracy(truth, model.labels_) > 0.95
    assert np.array_equal(model.predict(Xs), model.labels_)
    assert np.isfinite(model.risk(complete_rows(Xs)))


def test_the_fast_variant_finds_a_hundred_clear_clusters_at_full_length():
    data = load_dataset("synthetic", n_samples=1000, n_clusters=100, dims=[50, 50], noise=0.3)
    Xs = [X.copy() for X in data.Xs]
    for X, lacking in zip(
        Xs, np.random.default_rng(0).permutation(1000)[:500].reshape(2, -1), strict=True
    ):
        X[lacking] = np.nan
    model = DSIMVC(100, 0, **SETTINGS["dsimvc-fast"]).fit(Xs)
    assert accuracy(data.classes, model.labels_) > 0.85
