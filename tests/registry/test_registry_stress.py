"""What the stress protocols promise, alone and chained with a mask."""

import hashlib

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.random import RandomState
from numpy.testing import assert_allclose, assert_array_equal

from mvbench import Dataset, InputError
from mvbench_registry.protocols import PROTOCOLS
from mvbench_registry.protocols.masks import samples
from mvbench_registry.protocols.stress import misalign, noise_view, noisy

STRESSES = [(noise_view, None), (noisy, 0.5), (misalign, 0.5)]


def make(n_samples, rate=0.0, seed=0):
    rng = RandomState(seed)
    views = {
        "image": rng.random_sample((n_samples, 1, 2, 2)),
        "small": rng.random_sample((n_samples, 2)),
        "last": rng.random_sample((n_samples, 3)) * [1, 100, 0] + 5,
    }
    return samples(Dataset(views, np.arange(n_samples) % 3), rate, rng)


seeds = st.integers(0, 2**32 - 1)
datasets = st.builds(make, st.integers(20, 60), st.sampled_from([0, 0.5]), seeds)
view_names = st.sampled_from(["image", "small", "last"])


@pytest.mark.parametrize(("stress", "rate"), STRESSES)
@given(datasets, view_names, seeds)
def test_stress_touches_one_view_and_hides_nothing(stress, rate, dataset, view, seed):
    after = stress(dataset, rate, RandomState(seed), view=view)
    by_number = stress(dataset, rate, RandomState(seed), view=list(dataset.views).index(view) + 1)
    assert_array_equal(after.mask[:, :3], dataset.mask)
    assert_array_equal(after.labels, dataset.labels)
    for name, X in after.views.items():
        assert_array_equal(X, by_number.views[name])
        same = name in dataset.views and np.array_equal(X, dataset.views[name], equal_nan=True)
        assert same == (name != ("noise" if stress is noise_view else view))


@pytest.mark.parametrize(("stress", "rate"), STRESSES)
@given(seeds)
def test_stress_chains_before_and_after_a_mask(stress, rate, seed):
    rng = RandomState(seed)
    before = samples(stress(make(40), rate, rng), 0.5, rng)
    after = stress(samples(make(40), 0.5, rng), rate, rng)
    assert before.mask.all(axis=1).sum() == after.mask.all(axis=1).sum() == 20


@given(datasets, view_names, st.integers(0, 100), seeds)
def test_misalign_moves_exactly_its_share_and_loses_no_row(dataset, view, percent, seed):
    rows = dataset.mask[:, list(dataset.views).index(view)]
    count = rows.sum() * percent // 100
    assume(count != 1)
    after = misalign(dataset, percent / 100, RandomState(seed), view=view)
    old, new = (d.views[view][rows].reshape(rows.sum(), -1) for d in (dataset, after))
    assert (old != new).any(axis=1).sum() == count
    assert sorted(old.tolist()) == sorted(new.tolist())


def test_misalign_refuses_to_move_a_single_row():
    with pytest.raises(InputError, match="takes two"):
        misalign(make(10), 0.1, RandomState(0))


@pytest.mark.parametrize("rate", [0, 0.3, 1])
def test_noisy_replaces_its_share_of_the_variance(rate):
    dataset = make(20_000, 0.5)
    rows = dataset.mask[:, -1]
    old, new = (d.views["last"][rows] for d in (dataset, noisy(dataset, rate, RandomState(1))))
    assert_allclose(new.mean(axis=0), old.mean(axis=0), rtol=0.02)
    assert_allclose(new.std(axis=0), old.std(axis=0), rtol=0.02)
    for feature in (0, 1):
        explained = np.corrcoef(old[:, feature], new[:, feature])[0, 1] ** 2
        assert explained == pytest.approx(1 - rate, abs=0.02)


def test_noisy_also_reaches_an_images_blank_background():
    images = np.zeros((50, 1, 2, 2))
    images[::2, 0, 0, 0] = 1
    assert noisy(Dataset({"image": images}), 0.5, RandomState(0)).Xs[0].std(axis=0).min() > 0.1


def test_a_noise_view_is_standard_normal_whatever_the_data():
    one, other = (noise_view(make(5000, 0.5, seed), None, RandomState(9)) for seed in (0, 1))
    noise = one.views["noise"]
    assert_array_equal(noise, other.views["noise"])
    assert noise.shape == one.views["image"].shape
    assert_allclose([noise.mean(), noise.std()], [0, 1], atol=0.03)
    assert list(noise_view(one, None, RandomState(0)).views)[-2:] == ["noise", "noise2"]


@pytest.mark.parametrize(("stress", "rate"), STRESSES)
@pytest.mark.parametrize("view", ["lats", 0, 4, True, 1.5])
def test_an_unknown_view_is_refused_with_the_choices(stress, rate, view):
    with pytest.raises(InputError, match="image, small, last, or give a number from 1 to 3"):
        stress(make(10), rate, RandomState(0), view=view)


# A change here changes every stored result of that protocol.
DIGESTS = {
    "noise-view": "8fa10317c4c27f53",
    "noisy": "3022938c920463e4",
    "misalign": "80355281bc484204",
}


def digest(name):
    entry = next(entry for entry in PROTOCOLS if entry.name == name)
    changed = entry.resolve()(make(30, 0.5), entry.rate, RandomState(7)).Xs[-1]
    return hashlib.sha256(np.nan_to_num(changed).astype("<f2").tobytes()).hexdigest()[:16]


@pytest.mark.parametrize("name", ["noise-view", "noisy", "misalign"])
def test_stress_is_pinned(name):
    assert digest(name) == DIGESTS[name]
