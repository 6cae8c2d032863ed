"""The deep methods' input: wide views are weighted and reduced."""

import tracemalloc

import numpy as np
import pytest

from mvbench import Method, MethodEntry
from mvbench.methods.base import n_components
from mvbench.plugins.catalog import catalog
from small_settings import BRIEF, small_settings
from toy_data import accuracy

RIVALS = ["proimp", "divide", "dvimc", "cpspan", "dcg", "freecsl", "completer", "cdimc-net"]
OF_THE_PAPERS = ["dsimvc", "dsimvc-fast", "dsmvc", "dsmvc-corners", "simvc", "comvc", "eamc"]


class Plugin(Method):
    def __init__(self, n_clusters=3, random_state=None, scaling="reduced"):
        self.n_clusters, self.random_state, self.scaling = n_clusters, random_state, scaling

    def fit(self, Xs):
        self.prepare(Xs)
        return self


def texts(n=120, words=600, seed=0):
    """Counts of about 20 words a text. Half come from its topic, and the rest from any."""
    rng = np.random.default_rng(seed)
    topics = np.arange(n) % 3
    rates = rng.dirichlet(np.full(words, 0.05), size=3)[topics] + 1 / words
    return rng.poisson(10 * rates * rng.uniform(0.5, 2, (n, 1))).astype(np.float32), topics


def measurements(n, width, seed=0):
    rng = np.random.default_rng(seed)
    signal = rng.standard_normal((n, 10)) @ rng.standard_normal((10, width))
    return (signal + 0.1 * rng.standard_normal((n, width))).astype(np.float32)


def method(name, tmp_path, **params):
    entry = catalog().get(MethodEntry, name)
    return entry.resolve()(3, 0, **{**entry.params, **small_settings(name, tmp_path), **params})


def unit(X):
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def cosines_in_components(weighted, k=10):
    centred = weighted - weighted.mean(axis=0)
    Z = unit(centred @ np.linalg.svd(centred, full_matrices=False)[2][:k].T)
    return Z @ Z.T


def test_counts_become_directions_in_the_components_of_their_tf_idf_rows():
    # Few enough rows for the randomised decomposition to be exact.
    X = texts(18)[0]
    idf = np.log(1 + len(X) / np.count_nonzero(X, axis=0).clip(min=1))
    (Z,) = Plugin().prepare([X])
    assert (Z.shape, Z.dtype) == ((18, 10), np.float32)
    expected = cosines_in_components(unit(np.sqrt(X.astype(float)) * idf))
    np.testing.assert_allclose(Z @ Z.T / 10, expected, atol=1e-3)


@pytest.mark.parametrize("scaling", ["reduced", "reduced-standard"])
def test_measurements_are_reduced_whatever_their_units(scaling):
    X = measurements(80, 101)
    units = np.random.default_rng(1).uniform(0.01, 100, 101)
    (Z,) = Plugin(scaling=scaling).prepare([X * units + 5])
    expected = cosines_in_components((X - X.min(axis=0)) / np.ptp(X, axis=0))
    np.testing.assert_allclose(Z @ Z.T / 10, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("scaling", "plain"),
    [("reduced", "minmax"), ("reduced-standard", "standard"), ("reduced-widest", "minmax")],
)
def test_a_narrow_view_is_only_scaled(scaling, plain):
    Xs = [measurements(40, 100), texts(40, 600)[0][:, :100]]
    np.testing.assert_equal(Plugin(scaling=scaling).prepare(Xs), Plugin(scaling=plain).prepare(Xs))


@pytest.mark.parametrize(
    ("rows", "clusters", "expected"),
    [(100, 2, 10), (100, 7, 14), (1200, 5, 30), (10**6, 10, 50), (1600, 100, 200)],
)
def test_the_components_grow_with_the_clusters_and_the_rows(rows, clusters, expected):
    assert n_components(rows, clusters) == expected


@pytest.mark.parametrize("X", [texts(60)[0], measurements(60, 150)], ids=["counts", "dense"])
def test_absent_rows_stay_absent_and_a_new_row_is_reduced_alone_as_in_company(X):
    has = np.arange(60) % 4 > 0
    other, model = np.ones((60, 2)), Plugin()
    Z = model.prepare([np.where(has[:, None], X, np.nan), other])[0]
    assert np.isnan(Z[~has]).all()
    np.testing.assert_allclose(Z[has], Plugin().prepare([X[has]])[0], atol=1e-4)
    np.testing.assert_allclose(
        model.prepare([X[1:2], other[:1]], reset=False)[0], Z[1:2], atol=1e-4
    )


@pytest.mark.parametrize("n_filled", [20, 140])
def test_rows_filled_with_the_mean_stay_at_zero(n_filled):
    X = measurements(60, 150)
    (Z,) = Plugin().prepare([np.vstack([X, np.tile(X.mean(axis=0), (n_filled, 1))])])
    np.testing.assert_allclose(Z[60:], 0, atol=1e-3)
    np.testing.assert_allclose(Z[:60] @ Z[:60].T, gram(X), atol=1e-2)


@pytest.mark.parametrize("wild", [[9999], [-1e6, 1e9]])
def test_wild_rows_change_no_other_row(wild):
    X = measurements(60, 150)
    (Z,) = Plugin().prepare([np.vstack([X, *(np.full(150, value) for value in wild)])])
    np.testing.assert_allclose(Z[:60] @ Z[:60].T, gram(X), atol=1e-2)


def gram(X):
    (Z,) = Plugin().prepare([X])
    return Z @ Z.T


def test_the_callers_arrays_are_left_alone():
    Xs = [texts(30)[0], measurements(30, 150)]
    before = [X.copy() for X in Xs]
    Plugin().prepare(Xs)
    np.testing.assert_equal(Xs, before)


def test_a_view_has_no_more_components_than_its_rows_span():
    X = texts(30)[0]
    for view, width in ((X[:4], 3), (np.repeat(X[:2], 9, axis=0), 1), (X[[0] * 9], 1)):
        (Z,) = Plugin().prepare([view])
        assert Z.shape[1] == width
    assert not Z.any()


def awkward_views():
    X = texts(24)[0]
    return {
        "fewer rows than components": np.where(np.arange(24)[:, None] < 4, X, np.nan),
        "constant": np.full((24, 6000), 0.1),
        "all zero": np.zeros((24, 6000)),
        "rows of zeros": X * (np.arange(24)[:, None] > 2),
        "negative": -X,
        "huge": 1e30 * X,
    }


@pytest.mark.parametrize("name", [*RIVALS, "dsimvc", "dsmvc"])
def test_an_awkward_wide_view_gives_labels(name, tmp_path):
    for kind, view in awkward_views().items():
        small = small_settings(name, tmp_path)
        model = method(name, tmp_path, **{key: BRIEF[key] for key in small.keys() & BRIEF})
        if model.needs.complete and np.isnan(view).any():
            continue
        Xs = [texts(24, seed=1)[0], view]
        assert np.array_equal(model.fit(Xs).predict(Xs), model.labels_), kind
        assert np.isfinite(model.transform(Xs)).all(), kind


@pytest.mark.parametrize("name", RIVALS + OF_THE_PAPERS)
def test_every_deep_method_reduces_words_and_very_wide_measurements(name, tmp_path):
    views = method(name, tmp_path).prepare([texts(30)[0], measurements(30, 5001)])
    assert [X.shape[1] for X in views] == [10, 10]


@pytest.mark.parametrize("name", OF_THE_PAPERS)
def test_views_like_those_of_the_two_papers_keep_their_authors_scaling(name, tmp_path):
    rng = np.random.default_rng(0)
    # By width and share of non-zero entries: BDGP's two, USPS, VOC's words and a view of CCV.
    shapes = [(1750, 0.13), (79, 0.025), (784, 0.14), (399, 0.02), (5000, 0.2)]
    Xs = [rng.uniform(size=(30, d)) * (rng.uniform(size=(30, d)) < share) for d, share in shapes]
    prepared = method(name, tmp_path).prepare(Xs)
    np.testing.assert_equal(prepared, Plugin(scaling="minmax").prepare(Xs))


@pytest.mark.parametrize("name", ["cpspan", "divide"])
def test_a_network_finds_topics_only_in_the_reduced_view(name):
    (X, topics), (Y, _) = texts(words=2000), texts(words=2000, seed=1)
    kind = catalog().get(MethodEntry, name).resolve()
    narrow = {"widths": [64]} if name == "cpspan" else {"hidden_size": 64}
    reduced, plain = (
        accuracy(topics, kind(3, 0, **narrow, **scaling).fit_predict([X, Y]))
        for scaling in ({}, {"scaling": "standard"})
    )
    assert reduced > 0.9 > 0.7 > plain


def test_memory_is_a_few_copies_of_the_view():
    X = texts(6000, 300)[0]
    tracemalloc.start()
    Plugin().prepare([X])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * X.nbytes
