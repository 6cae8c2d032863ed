"""What DSMVC, SiMVC, CoMVC and EAMC all promise."""

import pickle

import numpy as np
import pytest
import torch

from mvbench import InputError, Unsuitable
from mvbench._toolkit.deep.fusion import keep_best, shared_width, until_settled, warmup
from mvbench_baselines.comvc import CoMVC
from mvbench_baselines.eamc import EAMC
from mvbench_baselines.simvc import SiMVC
from mvbench_dsmvc import DSMVC
from toy_data import accuracy, blobs

every_method = pytest.mark.parametrize("method", [DSMVC, SiMVC, CoMVC, EAMC])


def small(method, seed=0, **params):
    defaults = {"epochs": 3, "batch_size": 30, "widths": [32, 16], "learning_rate": 3e-3}
    if method is not EAMC:
        defaults["warmup_steps"] = 5
    if method is DSMVC:
        defaults["block_epochs"] = 2
    return method(3, seed, **defaults | params)


def bars(n_samples):
    """Images with a bar at one of three heights."""
    labels = np.arange(n_samples) % 3
    images = np.random.default_rng(0).random((n_samples, 1, 20, 20), dtype=np.float32) / 4
    for image, label in zip(images, labels, strict=True):
        image[0, 3 + 5 * label : 7 + 5 * label] += 1
    return images, labels


@every_method
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_finds_easy_clusters(method, precision):
    Xs, labels = blobs()
    model = small(method, epochs=15, n_init=2, precision=precision).fit(Xs)
    assert accuracy(labels, model.labels_) > 0.95
    if method is not EAMC:  # whose loss rises as its discriminators learn
        assert model.curves_["loss"][-1] < model.curves_["loss"][0]


@every_method
def test_a_seed_fixes_the_result_and_nothing_else_changes(method):
    Xs, _ = blobs(noise=2)
    originals, state = [X.copy() for X in Xs], torch.get_rng_state()
    first, again, other = (small(method, seed).fit(Xs) for seed in (0, 0, 1))
    assert first.curves_ == again.curves_ != other.curves_
    assert first.risk(Xs) == again.risk(Xs)
    np.testing.assert_array_equal(first.labels_, again.labels_)
    np.testing.assert_equal(Xs, originals)
    assert torch.get_rng_state().equal(state)


@every_method
def test_read_out_does_not_depend_on_the_batch(method):
    Xs, _ = blobs(noise=2)
    model = pickle.loads(pickle.dumps(small(method, precision="bfloat16").fit(Xs)))
    np.testing.assert_array_equal(model.predict(Xs), model.labels_)
    features = model.transform(Xs)
    assert features.shape == (150, 100)
    np.testing.assert_allclose(model.transform([X[:1] for X in Xs]), features[:1], atol=1e-4)


def test_bfloat16_changes_the_loss_only_by_rounding():
    Xs, _ = blobs()
    exact, rounded = (small(DSMVC, precision=p).fit(Xs).curves_ for p in ("float32", "bfloat16"))
    assert exact["loss"] != rounded["loss"]
    assert exact["loss"] == pytest.approx(rounded["loss"], rel=0.02)


@every_method
def test_incomplete_data_is_refused_with_the_remedy(method):
    incomplete, _ = blobs(missing=0.2)
    with pytest.raises(Unsuitable, match="--fill"):
        small(method).fit(incomplete)
    with pytest.raises(Unsuitable, match="30 samples lack a view"):
        small(method).fit(blobs()[0]).predict(incomplete)


@pytest.mark.parametrize("method", [DSMVC, SiMVC])
def test_one_view_is_enough(method):
    Xs, labels = blobs(dims=(8,))
    assert accuracy(labels, small(method, epochs=15, n_init=2).fit_predict(Xs)) > 0.95
    assert method.risk_across_views


@pytest.mark.parametrize("method", [CoMVC, EAMC])
def test_aligning_needs_two_views(method):
    with pytest.raises(Unsuitable, match="at least 2 views"):
        small(method).fit(blobs(dims=(8,))[0])


@every_method
@pytest.mark.parametrize("n_samples", [3, 20])
def test_fewer_samples_than_a_batch(method, n_samples):
    Xs, _ = blobs(n_samples)
    model = small(method).fit(Xs)
    assert model.labels_.shape == (n_samples,)
    assert np.isfinite(model.risk(Xs))


@every_method
@pytest.mark.parametrize("constant", [[0], [1], [0, 1]])
def test_constant_views_leave_the_loss_finite(method, constant):
    Xs, _ = blobs()
    for view in constant:
        Xs[view][:] = 7
    assert np.isfinite(small(method).fit(Xs).risk(Xs))


def test_a_constant_view_does_not_hide_the_clusters():
    (X, _), labels = blobs()
    found = small(DSMVC, epochs=15, n_init=2).fit_predict([X, np.ones((150, 4))])
    assert accuracy(labels, found) > 0.95


def test_the_cnn_finds_clusters_of_images():
    images, labels = bars(60)
    model = small(DSMVC, epochs=12, block_epochs=10, batch_size=15).fit([images, 1 - images])
    assert any(isinstance(part, torch.nn.Conv2d) for part in model._network.modules())
    assert accuracy(labels, model.labels_) > 0.95
    assert shared_width([(1, 28, 28)] * 2, [256]) == 288


@every_method
def test_images_and_vectors_mix(method):
    images, _ = bars(12)
    Xs = [images, blobs(12)[0][0], images[:, 0], images[:, :, :5, :5]]
    assert small(method).fit(Xs).transform(Xs).shape == (12, 100)


def test_the_warm_up_is_linear_and_ends_within_ten_epochs():
    assert [warmup(step, 4, 15) for step in (1, 2, 4, 9)] == [0.25, 0.5, 1, 1]
    assert [warmup(step, 150, 1) for step in (5, 10)] == [0.5, 1]
    assert warmup(1, 0, 15) == 1


@pytest.mark.parametrize(
    ("method", "params", "stop"), [(DSMVC, {"block_epochs": 10}, 40), (SiMVC, {}, 20)]
)
def test_stopping_early_only_cuts_the_schedule_short(method, params, stop):
    Xs, _ = blobs(450, dims=(8,))  # 15 steps an epoch, and no stop before the network's 300th
    short, full = (small(method, epochs=stop + 1, tol=tol, **params).fit(Xs) for tol in (0.02, 0))
    assert short.curves_["loss"] == full.curves_["loss"][:-1]
    np.testing.assert_array_equal(short.labels_, full.labels_)


@pytest.mark.parametrize(("last_move", "stop"), [(10, 20), (11, 40), (60, 60)])
def test_training_goes_on_while_labels_move(last_move, stop):
    class Drifting(torch.nn.Module):
        n_moved = 0

        def forward(self, views):
            moved = views[0] < self.n_moved
            return views[0], torch.hstack([~moved, moved]).float()

    def epochs():
        for epoch in range(1, 61):
            network.n_moved = 3 * min(epoch, last_move)  # of 200 samples, so 1.5% an epoch
            yield {}

    network, views = Drifting(), [torch.arange(200.0)[:, None]]
    schedule = {"period": 20, "since": 10, "steps_per_period": 300}
    assert len(list(until_settled(network, views, epochs(), 0.01, **schedule))) == stop


@pytest.mark.parametrize(("scores", "kept"), [([3, 1, 2], 4), ([1, 2, 3], 2), ([3, 2, 1], 5)])
def test_the_checkpoint_with_the_lowest_score_is_restored(scores, kept):
    network = torch.nn.Linear(1, 1)

    def epochs():
        for number in range(1, 6):
            network.bias.data.fill_(number)
            yield {"loss": number}

    assert len(list(keep_best(network, epochs(), iter(scores).__next__, every=2))) == 5
    assert network.bias.item() == kept


@pytest.mark.parametrize(
    ("method", "name", "value"),
    [
        (DSMVC, "n_init", 0),
        (DSMVC, "widths", "512"),
        (DSMVC, "device", "abacus"),
        (DSMVC, "precision", "half"),
        (SiMVC, "batch_size", 1),
        (SiMVC, "tol", 2),
        (SiMVC, "max_grad_norm", 0),
        (CoMVC, "temperature", 0),
        (CoMVC, "contrastive_weight", -1),
        (EAMC, "discriminator_rate", 0),
    ],
)
def test_a_bad_parameter_is_named(method, name, value):
    with pytest.raises(InputError, match=name):
        small(method, **{name: value}).fit(blobs()[0])


@every_method
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_trains_on_a_gpu(method):
    Xs, labels = blobs()
    model = small(method, epochs=15, n_init=2, device="cuda").fit(Xs)
    assert next(model._network.parameters()).is_cuda
    assert accuracy(labels, model.predict(Xs)) > 0.95
