"""What each masking protocol promises."""

import hashlib
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.random import RandomState

from mvbench import Dataset, InputError
from mvbench_registry.protocols import PROTOCOLS

RUN = {entry.name: entry.resolve() for entry in PROTOCOLS}
MASKS = ["samples", "one-view", "per-view", "cells", "by-class", "by-value"]


def make(n_samples, n_views, absent=0.0, seed=0):
    rng = RandomState(seed)
    views = {f"v{v}": rng.random_sample((n_samples, 2)) for v in range(n_views)}
    views["v0"] = views["v0"].reshape(n_samples, 1, 1, 2)
    mask = rng.random_sample((n_samples, n_views)) >= absent
    mask[np.arange(n_samples), rng.randint(n_views, size=n_samples)] = True
    return Dataset(views, np.arange(n_samples) % 4, ids=np.arange(n_samples)).hide(mask)


seeds = st.integers(0, 2**32 - 1)
datasets = st.builds(make, st.integers(2, 100), st.integers(1, 6), st.sampled_from([0, 0.2]), seeds)


def count_and_limit(name, dataset, percent):
    """In whole numbers: how many things the protocol is asked to hide, and how many it can."""
    n, n_views = dataset.mask.shape
    has = dataset.mask.sum(axis=1)
    n_complete = (has == n_views).sum() if n_views > 1 else 0
    if name == "cells":
        return n * n_views * percent // 100, has.sum() - n
    limits = {"one-view": n_complete, "per-view": n_complete * (n_views - 1) // n_views}
    return n * percent // 100, limits.get(name, (has > 1).sum())


@pytest.mark.parametrize("name", MASKS)
@given(datasets, st.integers(0, 100), seeds)
def test_a_mask_hides_exactly_what_its_rate_says_or_refuses(name, dataset, percent, seed):
    count, limit = count_and_limit(name, dataset, percent)
    if count > limit or (percent and not limit):
        with pytest.raises(InputError, match="largest possible rate"):
            RUN[name](dataset, percent / 100, RandomState(seed))
        return
    after = RUN[name](dataset, percent / 100, RandomState(seed))
    lost = dataset.mask & ~after.mask
    losers = lost.any(axis=1)
    assert after.mask.any(axis=1).all()
    if name == "cells":
        assert lost.sum() == count
    elif name == "per-view":
        assert (lost.sum(axis=0) == count).all()
    else:
        assert losers.sum() == count
    if name == "one-view":
        assert (after.mask[losers].sum(axis=1) == 1).all()
        assert np.ptp(after.mask[losers].sum(axis=0)) <= 1
    if name == "by-value":
        assert lost.sum() == count


@pytest.mark.parametrize("name", MASKS)
@given(datasets, seeds)
def test_the_largest_rate_named_works_and_only_hides(name, dataset, seed):
    try:
        RUN[name](dataset, rate := 1.0, RandomState(seed))
    except InputError as refusal:
        rate = float(re.search(r"rate is (.*)\.$", str(refusal))[1])
    after, again = (RUN[name](dataset, rate, RandomState(seed)) for _ in range(2))
    np.testing.assert_array_equal(after.mask, again.mask)
    np.testing.assert_array_equal(after.labels, dataset.labels)
    np.testing.assert_array_equal(after.ids, dataset.ids)
    for X, original, rows in zip(after.Xs, dataset.Xs, after.mask.T, strict=True):
        assert (X[rows] == original[rows]).all()


@pytest.mark.parametrize("name", ["per-view", "cells"])
@pytest.mark.parametrize(("n_views", "largest"), [(2, 0.5), (5, 0.8)])
def test_at_the_limit_every_sample_has_one_view(name, n_views, largest):
    dataset = make(200, n_views)
    assert (RUN[name](dataset, largest, RandomState(0)).mask.sum(axis=1) == 1).all()
    with pytest.raises(InputError, match=f"largest possible rate is {largest}"):
        RUN[name](dataset, largest + 0.01, RandomState(0))


@pytest.mark.parametrize(
    ("name", "incomplete", "absent"),
    [
        ("samples", 0.5, 0.25),
        ("one-view", 0.5, 5 / 12),
        ("per-view", 0.985, 0.5),
        ("cells", 0.99, 0.5),
        ("by-class", 0.5, 0.25),
        ("by-value", 0.5, 1 / 12),
    ],
)
def test_half_means_what_the_manual_says_for_six_views(name, incomplete, absent):
    mask = RUN[name](make(20_000, 6), 0.5, RandomState(0)).mask
    assert 1 - mask.all(axis=1).mean() == pytest.approx(incomplete, abs=0.005)
    np.testing.assert_allclose(1 - mask.mean(axis=0), absent, atol=0.01)
    assert mask[:10_000].mean() == pytest.approx(mask[10_000:].mean(), abs=0.015)


def test_samples_keeps_each_number_of_views_equally_often():
    kept = RUN["samples"](make(8000, 5), 1.0, RandomState(0)).mask.sum(axis=1)
    np.testing.assert_allclose(np.bincount(kept) / 8000, [0, 0.25, 0.25, 0.25, 0.25], atol=0.02)


@pytest.mark.parametrize("odds", [1, 8])
def test_by_class_hits_classes_in_proportion_to_their_weights(odds):
    dataset = make(200_000, 2)
    hit = ~RUN["by-class"](dataset, 0.02, RandomState(0), odds=odds).mask.all(axis=1)
    weights = np.geomspace(1, odds, 4)
    shares = np.sort(np.bincount(dataset.labels[hit])) / hit.sum()
    np.testing.assert_allclose(shares, weights / weights.sum(), atol=0.025)


def test_by_class_favours_no_class_over_repeats():
    dataset = make(40, 2)
    masks = [RUN["by-class"](dataset, 0.25, RandomState(s), odds=1e9).mask for s in range(30)]
    assert {np.bincount(dataset.labels[~m.all(axis=1)]).argmax() for m in masks} == {0, 1, 2, 3}


def test_by_class_needs_labels_but_not_for_every_sample():
    dataset = make(40, 2)
    partly = replace(dataset, labels=np.array(["a", "b", None, None] * 10))
    assert not RUN["by-class"](partly, 1.0, RandomState(0)).mask.all(axis=1).any()
    with pytest.raises(InputError, match="needs labels"):
        RUN["by-class"](replace(dataset, labels=None), 0.5, RandomState(0))


@pytest.mark.parametrize("odds", [1, 9])
def test_by_value_hides_the_low_half_more_often_by_the_root_of_the_odds(odds):
    dataset = make(100_000, 2)
    mask = RUN["by-value"](dataset, 0.05, RandomState(1), odds=odds).mask  # 0 drew the data
    for X, hidden in zip(dataset.Xs, ~mask.T, strict=True):
        low = X.reshape(-1, 2).sum(axis=1) < 1
        assert low[hidden].mean() == pytest.approx(odds**0.5 / (1 + odds**0.5), abs=0.03)


@pytest.mark.parametrize("name", ["by-class", "by-value"])
@pytest.mark.parametrize("odds", [0.5, "ten", float("nan"), float("inf")])
def test_bad_odds_are_refused(name, odds):
    with pytest.raises(InputError, match="odds must be"):
        RUN[name](make(10, 2), 0.5, RandomState(0), odds=odds)


@pytest.mark.parametrize("name", ["natural", "none"])
def test_natural_and_none_keep_the_datas_own_mask(name):
    dataset = make(30, 3, absent=0.3)
    np.testing.assert_array_equal(RUN[name](dataset, None, RandomState(0)).mask, dataset.mask)


# A change here changes every stored result of that protocol.
DIGESTS = {
    "samples": "33cdfefc0daab34f",
    "one-view": "e64b445b584f73f3",
    "per-view": "54d031370ff8a122",
    "cells": "4af1380076f8034b",
    "by-class": "776944eca86037cb",
    "by-value": "fc8ab0061ec858ad",
}


def digest(name):
    masks = [
        RUN[name](make(200, n_views, absent), 0.3, RandomState(7)).mask
        for n_views, absent in [(2, 0), (6, 0), (4, 0.2)]
    ]
    return hashlib.sha256(np.hstack(masks).tobytes()).hexdigest()[:16]


@pytest.mark.parametrize("name", MASKS)
def test_masks_are_pinned(name):
    assert digest(name) == DIGESTS[name]
