"""What every kernel and simple baseline promises, whatever its mathematics."""

import random
import subprocess
import sys

import numpy as np
import pytest

from mvbench import InputError, Method, Unsuitable
from mvbench_baselines import mvbench_methods
from toy_data import accuracy, blobs

ENTRIES = {entry.name: entry for entry in mvbench_methods()}
INCOMPLETE = ["bsv", "kmeans", "graph", "cca", "mkkm-ik", "ee-r-imvc", "os-lf-imvc", "sklearn"]
COMPLETE = ["spectral", "rmvc", "localized-simplemkkm", "op-lfmvc", "mvc-lfa"]
ALL = INCOMPLETE + COMPLETE
MEAN_FILLING = ["bsv", "kmeans", "sklearn"]


def make(name, n_clusters=3, seed=0, **params):
    return ENTRIES[name].resolve()(n_clusters, seed, **ENTRIES[name].params, **params)


def data_for(name, **kwargs):
    return blobs(missing=0.2 if name in INCOMPLETE else 0, **kwargs)


def test_registering_imports_nothing_heavy():
    code = "import sys, mvbench_baselines as b; b.mvbench_methods(); exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_no_baseline_is_the_default_and_names_are_unique():
    assert not any(entry.default for entry in mvbench_methods())
    assert len(ENTRIES) == len(mvbench_methods())


@pytest.mark.parametrize("name", ENTRIES)
def test_every_registration_builds_and_only_marked_ones_are_oracles(name):
    assert isinstance(make(name), Method)
    assert ENTRIES[name].oracle == (name == "bsv" or name.endswith("-oracle"))


@pytest.mark.parametrize("n_samples", [90, 400])  # either side of the switch to Lanczos
@pytest.mark.parametrize("name", ALL)
def test_recovers_easy_clusters(name, n_samples):
    Xs, truth = data_for(name, n_samples=n_samples)
    labels = make(name).fit_predict(Xs)
    assert labels.dtype.kind == "i"
    complete = ~np.isnan(np.hstack(Xs)).any(axis=1)
    assert accuracy(truth[complete], labels[complete]) == 1
    # An imputed row can be wrong: in ee-r-imvc it outweighs the observed one when few are absent.
    assert accuracy(truth, labels) >= (0.9 if name in [*MEAN_FILLING, "ee-r-imvc"] else 0.97)


@pytest.mark.parametrize("name", ALL)
def test_seed_fixes_labels_and_nothing_outside_changes(name):
    Xs, _ = data_for(name, n_samples=60, noise=20)
    before = [X.copy() for X in Xs]
    states = random.getstate(), np.random.get_state()[1:3]  # noqa: NPY002
    first, second = (make(name, 5, seed=7).fit_predict(Xs) for _ in range(2))
    make(name, 5, seed=None).fit(Xs)
    np.testing.assert_array_equal(first, second)
    np.testing.assert_equal(Xs, before)
    np.testing.assert_equal((random.getstate(), np.random.get_state()[1:3]), states)  # noqa: NPY002


@pytest.mark.parametrize("name", ALL)
def test_a_constant_view_does_no_harm(name):
    Xs, truth = blobs(60)
    assert accuracy(truth, make(name).fit_predict([np.full((60, 4), 0.1), *Xs])) == 1


@pytest.mark.parametrize("kept", [0, 1, 2])
@pytest.mark.parametrize("name", INCOMPLETE)
def test_a_view_that_almost_no_sample_has(name, kept):
    Xs, truth = blobs(60, dims=(8, 6, 5))
    Xs[2][kept:] = np.nan
    labels = make(name).fit_predict(Xs)
    assert accuracy(truth, labels) >= 0.95


@pytest.mark.parametrize("name", ALL)
def test_one_view(name):
    Xs, truth = blobs(60, dims=(8,))
    assert accuracy(truth, make(name).fit_predict(Xs)) == 1


@pytest.mark.parametrize("n", [2, 3])
@pytest.mark.parametrize("name", ALL)
def test_as_many_samples_as_clusters(name, n):
    labels = make(name, n).fit_predict(blobs(n, n_clusters=n)[0])
    assert labels.shape == (n,)
    assert set(labels) <= set(range(n))


@pytest.mark.parametrize("name", sorted(set(ALL) - set(MEAN_FILLING)))
def test_wholly_constant_data_is_refused(name):
    with pytest.raises(Unsuitable, match="constant"):
        make(name).fit([np.ones((20, 3))] * 2)


@pytest.mark.parametrize("name", COMPLETE)
def test_complete_data_methods_ask_for_a_fill(name):
    with pytest.raises(Unsuitable, match="--fill"):
        make(name).fit(blobs(missing=0.1)[0])


@pytest.mark.parametrize(
    ("name", "n_samples", "n_views", "params"),
    [
        *((name, 30_000, 2, {}) for name in ("mkkm-ik", "ee-r-imvc", "os-lf-imvc", *COMPLETE[1:])),
        ("spectral", 30_000, 2, {"affinity": "gaussian"}),
        ("sklearn", 30_000, 2, {"estimator": "AffinityPropagation"}),
        *((name, 8_000, 12, {}) for name in ("mkkm-ik", "rmvc", "localized-simplemkkm")),
    ],
)
def test_too_large_data_is_refused(name, n_samples, n_views, params):
    with pytest.raises(Unsuitable, match=r"at most|GiB"):
        make(name, **params).fit(blobs(n_samples, dims=(2,) * n_views)[0])


@pytest.mark.parametrize("name", ["kmeans", "cca"])
def test_predict_repeats_the_fit_and_labels_new_samples(name):
    Xs, truth = blobs(200, missing=0.2)
    method = make(name).fit([X[:150] for X in Xs])
    predicted = method.predict(Xs)
    np.testing.assert_array_equal(predicted[:150], method.labels_)
    assert accuracy(truth, predicted) >= 0.95


@pytest.mark.parametrize(
    ("name", "size", "default"),
    [
        ("ee-r-imvc", 11, "lambda=2^0"),
        ("os-lf-imvc", 31, "lambda=2^0"),
        ("mvc-lfa", 31, "lambda=2^0"),
        ("localized-simplemkkm", 19, "tau=0.4"),
    ],
)
def test_grid_offers_alternatives_and_leaves_the_labels_alone(name, size, default):
    Xs, _ = data_for(name, n_samples=60, noise=4)
    params = {} if name == "os-lf-imvc" else {"n_init": 1}
    plain, oracle = make(name, **params).fit(Xs), make(f"{name}-oracle", **params).fit(Xs)
    assert not hasattr(plain, "alternatives_")
    assert len(oracle.alternatives_) == size
    assert len({labels.tobytes() for labels in oracle.alternatives_.values()}) > 1
    np.testing.assert_array_equal(oracle.labels_, plain.labels_)
    np.testing.assert_array_equal(oracle.alternatives_[default], plain.labels_)


def test_bsv_offers_each_view():
    Xs, truth = blobs()
    noise = np.random.default_rng(0).normal(size=(150, 5))
    method = make("bsv").fit([noise, Xs[0]])
    assert accuracy(truth, method.alternatives_["view 1"]) < 0.6
    assert accuracy(truth, method.alternatives_["view 2"]) == accuracy(truth, method.labels_) == 1


@pytest.mark.parametrize(
    ("name", "parameter", "value"),
    [
        ("kmeans", "n_init", 0),
        ("graph", "n_neighbours", 0),
        ("graph", "scaling", "log"),
        ("cca", "ridge", -1),
        ("spectral", "affinity", "linear"),
        ("mkkm-ik", "initial_fill", "median"),
        ("ee-r-imvc", "prior_weight", float("inf")),
        ("os-lf-imvc", "start", "random"),
        ("mvc-lfa", "grid", "yes"),
        ("localized-simplemkkm", "tau", 0),
        ("localized-simplemkkm", "tau", 1.5),
        ("rmvc", "taus", []),
        ("rmvc", "taus", 0.4),
        ("pvc", "n_init", 0),
        ("ueaf", "weights", "even"),
        ("ueaf", "start", "zero"),
        ("comic", "max_joined", 2),
        ("cdimc-net", "graph_scaling", "log"),
    ],
)
def test_bad_parameters_are_named(name, parameter, value):
    with pytest.raises(InputError, match=parameter):
        make(name, **{parameter: value}).check_params()
