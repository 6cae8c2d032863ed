"""What the methods since 2022 all promise, beyond `mvbench check`."""

import pickle

import numpy as np
import pytest
import torch

import mvbench
from mvbench import InputError, MethodEntry, ProtocolEntry, Unsuitable
from mvbench.data.draws import DrawSpec, Step, draw
from mvbench.plugins.catalog import catalog
from mvbench.toolkit import presence
from small_settings import BRIEF, SMALL
from toy_data import blobs

DEEP = ["proimp", "divide", "dvimc", "cpspan", "dcg", "freecsl"]
ALL = [*DEEP, "imvc-cbg", "simvc-sa"]
NEED_COMPLETE = {"proimp", "divide", "dcg"}
NEED_TWO_VIEWS = NEED_COMPLETE | {"cpspan", "freecsl"}


def quick(name, n_clusters=3, seed=0, **changed):
    entry = catalog().get(MethodEntry, name)
    small = SMALL[name.removesuffix("-oracle")]
    params = {key: BRIEF.get(key, value) for key, value in small.items()}
    return entry.resolve()(n_clusters, seed, **{**entry.params, **params, **changed})


def assert_sound(model, n_samples):
    assert model.labels_.shape == (n_samples,)
    assert model.curves_
    assert all(np.isfinite(curve).all() for curve in model.curves_.values())


@pytest.mark.parametrize("name", ALL)
def test_degenerate_data_gives_labels(name):
    X, Y = blobs(20)[0]
    rare = np.where(np.arange(20)[:, None] < 2, Y, np.nan)
    for Xs in (
        [X, np.ones((20, 4))],
        [np.repeat(each[:3], 7, axis=0) for each in (X, Y)],
        [1e6 * X, 1e6 * Y],
        [X[:, :1], Y[:, :1]],
        [X[:2], Y[:2]],
        [X, rare],
    ):
        assert_sound(quick(name, 2).fit(Xs), len(Xs[0]))


@pytest.mark.parametrize("name", DEEP)
def test_batches_that_lack_a_view_or_hold_one_sample_do_no_harm(name):
    Xs, _ = blobs(25, (6, 5, 4), missing=0.6)
    assert_sound(quick(name, batch_size=3).fit(Xs), 25)


@pytest.mark.parametrize("name", ALL)
def test_data_that_cannot_train_is_refused_and_the_rest_gets_labels(name):
    for Xs, refusing, reason in (
        (blobs(20, missing=1)[0], NEED_COMPLETE, "2 complete samples"),
        (blobs(20, (4,))[0], NEED_TWO_VIEWS, "2 views"),
        ([blobs(20)[0][0], np.full((20, 2), np.nan)], DEEP, "complete samples|has view 2"),
    ):
        if name in refusing:
            with pytest.raises(Unsuitable, match=reason):
                quick(name).fit(Xs)
        else:
            assert_sound(quick(name).fit(Xs), 20)


@pytest.mark.parametrize("name", [name for name in ALL if name != "simvc-sa"])
def test_a_new_sample_is_embedded_alone_as_in_company(name):
    Xs, _ = blobs(30, (6, 5, 4), missing=0.6)
    model = pickle.loads(pickle.dumps(quick(name).fit(Xs)))
    together = model.transform(Xs)
    np.testing.assert_array_equal(model.predict(Xs), model.labels_)
    for row in np.unique(presence(Xs), axis=0, return_index=True)[1]:
        alone = model.transform([X[[row]] for X in Xs])
        np.testing.assert_allclose(alone[0], together[row], atol=1e-4)


@pytest.mark.parametrize("name", ["proimp", "divide"])
def test_incomplete_samples_do_not_train(name):
    Xs, _ = blobs(30, missing=0.5)
    complete = presence(Xs).all(axis=1)
    # Each view's incomplete rows trade places, which leaves its scaling as it was.
    others = [X.round().copy() for X in Xs]
    for X, has in zip(others, presence(Xs).T, strict=True):
        X[has & ~complete] = X[has & ~complete][::-1]
    models = [quick(name, scaling="none").fit(each) for each in ([X.round() for X in Xs], others)]
    assert not np.array_equal(others[0], Xs[0].round(), equal_nan=True)
    torch.testing.assert_close(*(dict(m.network_.named_parameters()) for m in models))


@pytest.mark.parametrize("name", [*DEEP, "completer", "cdimc-net", "dsimvc", "dsmvc"])
def test_precision_device_and_threads_mean_the_same_everywhere(name):
    Xs, _ = blobs(30, missing=0 if name == "dsmvc" else 0.3)
    short = {"iterations": 2, "pretrain_steps": 2, "warmup_steps": 2} if name == "dsimvc" else {}
    threads = torch.get_num_threads()
    exact, rounded = (quick(name, precision=p, **short).fit(Xs) for p in ("float32", "bfloat16"))
    first = next(iter(exact.curves_))
    assert exact.curves_[first] != rounded.curves_[first]
    assert rounded.curves_[first][0] == pytest.approx(exact.curves_[first][0], rel=0.05)
    np.testing.assert_array_equal(rounded.predict(Xs), rounded.labels_)
    assert (exact.device, torch.get_num_threads()) == ("cpu", threads)
    for parameter, value in (("device", "meta"), ("device", "cuda:99"), ("precision", "half")):
        with pytest.raises(InputError, match=f"^{parameter} "):
            quick(name, **{parameter: value}).check_params()


@pytest.mark.parametrize("name", DEEP)
def test_too_large_a_network_is_refused_before_it_is_built(name):
    method = catalog().get(MethodEntry, name).resolve()
    with pytest.raises(Unsuitable, match="GB of memory"):
        method(2, scaling="minmax").fit([np.ones((4, 300_000), np.float32)] * 2)


@pytest.mark.parametrize(
    ("name", "count"), [("dcg", 2), ("imvc-cbg", 16), ("simvc-sa", 90)], ids=str
)
def test_only_the_oracle_offers_what_the_release_picks_from(name, count):
    Xs, _ = blobs(20, missing=0.3)
    brief = {} if name == "dcg" else {"max_iter": 2, "n_init": 1}
    plain, oracle = (quick(each, **brief).fit(Xs) for each in (name, f"{name}-oracle"))
    assert (len(plain.alternatives_), len(oracle.alternatives_)) == (0, count)
    assert plain.curves_ == oracle.curves_
    assert any(np.array_equal(plain.labels_, each) for each in oracle.alternatives_.values())
    assert catalog().get(MethodEntry, f"{name}-oracle").oracle


def test_hidden_values_change_no_label():
    Xs, truth = blobs(40, noise=2)
    spec = DrawSpec(("a", "b"), (Step(catalog().get(ProtocolEntry, "samples"), 0.5, {}),), 0, 0, 0)
    drawn = draw(mvbench.Dataset(dict(zip("ab", Xs, strict=True)), truth), spec)
    altered = [X.copy() for X in Xs]
    for X, has in zip(altered, drawn.dataset.mask.T, strict=True):
        X[drawn.rows[~has]] = 1e4
    again = draw(mvbench.Dataset(dict(zip("ab", altered, strict=True)), truth), spec)
    for name in ALL:
        first, second = (quick(name).fit(each.dataset.Xs) for each in (drawn, again))
        assert first.curves_ == second.curves_
        np.testing.assert_array_equal(first.labels_, second.labels_)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("name", [*DEEP, "completer", "cdimc-net"])
def test_a_cuda_gpu_starts_as_the_cpu_does(name):
    Xs, _ = blobs(40, (6, 5, 4), missing=0.4)
    on_cpu, on_gpu = (quick(name, device=d, precision="float32").fit(Xs) for d in ("cpu", "cuda"))
    first = next(iter(on_cpu.curves_))
    assert on_gpu.curves_[first][0] == pytest.approx(on_cpu.curves_[first][0], rel=0.01)
    np.testing.assert_array_equal(on_gpu.predict(Xs), on_gpu.labels_)
    assert quick(name, device="cuda").fit(Xs).curves_ == on_gpu.curves_
