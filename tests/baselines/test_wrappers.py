import random
import sys

import numpy as np
import pytest
import sklearn
from sklearn.cluster import AgglomerativeClustering

from mvbench import InputError
from mvbench_baselines.ee_r_imvc import EERIMVC
from mvbench_baselines.imml_wrapper import IMMLClusterer
from mvbench_baselines.shared.wrapping import integer_labels
from mvbench_baselines.sklearn_wrapper import SklearnClusterer
from toy_data import accuracy, blobs


@pytest.mark.parametrize(
    ("estimator", "options"),
    [
        ("BisectingKMeans", None),
        ("GaussianMixture", {"covariance_type": "diag"}),
        ("DBSCAN", {"eps": 0.6}),
        ("AgglomerativeClustering", {"distance_threshold": 3.0}),
        ("AgglomerativeClustering", {"distance_threshold": None}),
    ],
)
def test_sklearn_clusterers_run_by_name(estimator, options):
    Xs, truth = blobs()
    method = SklearnClusterer(3, 0, estimator=estimator, options=options)
    assert accuracy(truth, method.fit_predict(Xs)) == 1


def test_sklearn_gets_the_filled_views_and_the_options():
    Xs, _ = blobs(missing=0.4, noise=4)
    X = np.hstack(Xs)
    expected = AgglomerativeClustering(3, linkage="complete").fit_predict(
        np.where(np.isnan(X), np.nanmean(X, axis=0), X)
    )
    method = SklearnClusterer(
        3, 0, estimator="AgglomerativeClustering", options={"linkage": "complete"}, scaling="none"
    )
    np.testing.assert_array_equal(method.fit_predict(Xs), expected)


def test_unassigned_samples_form_one_cluster():
    assert integer_labels([4, -1, None, 0, np.nan, 4]).tolist() == [1, 2, 2, 0, 2, 1]


@pytest.mark.parametrize("wrapper", [SklearnClusterer, IMMLClusterer])
@pytest.mark.parametrize("name", ["os.getcwd", "k_means", "FeatureAgglomeration", "MKKMIK", ["x"]])
def test_only_clusterers_can_be_named(wrapper, name):
    with pytest.raises(InputError, match="estimator must be one of"):
        wrapper(estimator=name).check_params()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_ini": 3}, "Did you mean 'n_init'"),
        ({"n_init": -3}, "n_init"),
        ({"random_state": 1}, "sets random_state itself"),
        ("n_init=3", "must be a table"),
    ],
)
def test_bad_options_are_found_before_any_work(options, message):
    with pytest.raises(InputError, match=message):
        SklearnClusterer(options=options).check_params()


def test_fingerprint_holds_the_version():
    assert sklearn.__version__ in SklearnClusterer().fingerprint()


@pytest.mark.parametrize("call", ["check_params", "fingerprint"])
def test_absent_imml_names_the_extra(monkeypatch, call):
    monkeypatch.setitem(sys.modules, "imml", None)
    monkeypatch.setitem(sys.modules, "imml.cluster", None)
    with pytest.raises(InputError, match=r"mvbench\[imml\]"):
        getattr(IMMLClusterer(), call)()


@pytest.mark.parametrize("estimator", ["NEMO", "EEIMVC", "OPIMC", "PIMVC"])
def test_imml_clusterers_run_and_leave_the_global_generators_alone(estimator):
    Xs, truth = blobs(60, missing=0.2)
    method = IMMLClusterer(3, 0, estimator=estimator)
    assert method.fingerprint().startswith("imml 0.")
    states = random.getstate(), np.random.get_state()[1:3]  # noqa: NPY002
    labels = method.fit_predict(Xs)
    np.testing.assert_equal((random.getstate(), np.random.get_state()[1:3]), states)  # noqa: NPY002
    np.testing.assert_array_equal(method.fit_predict(Xs), labels)
    assert accuracy(truth, labels) > 0.9


def test_imml_eeimvc_on_our_kernel_reaches_our_objective():
    Xs, _ = blobs(missing=0.4, noise=1)
    options = {"kernel": "gaussian"}
    theirs = IMMLClusterer(3, 0, estimator="EEIMVC", options=options, scaling="minmax").fit(Xs)
    ours = EERIMVC(3, 0).fit(Xs)
    assert ours.curves_["objective"][-1] == pytest.approx(theirs.estimator_.loss_[-1], rel=0.02)


@pytest.mark.parametrize("options", [{"engine": "octave"}, {"kernel": "rbf"}, {"lambda": 1}])
def test_bad_imml_options(options):
    with pytest.raises(InputError, match=next(iter(options))):
        IMMLClusterer(estimator="EEIMVC", options=options).check_params()
