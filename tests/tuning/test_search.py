"""The sampler, and the built-in methods' spaces."""

import inspect
from itertools import product
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from golden.outputs import NAMES, views
from mvbench import MethodEntry
from mvbench.fitting.costs import sharing_work
from mvbench.fitting.tuning import Trial, search
from mvbench.methods.resolving import find_criterion, resolve_method, tuned
from mvbench.methods.spec import MethodSpec, checked_space
from mvbench.plugins.catalog import catalog
from mvbench.records import Tuning
from mvbench_baselines.ee_r_imvc import EERIMVC
from mvbench_baselines.graph import FusedGraph
from mvbench_baselines.shared import late_fusion
from mvbench_consensus.metric import agreement
from small_settings import small_settings

WITHOUT_SPACE = {"consensus", "command", "sklearn", "imml"}
FAIR = [name for name in NAMES if not catalog().get(MethodEntry, name).oracle and name != "bsv"]


def tried(space, defaults, n_trials, seed=0, merit=lambda params: 0.0):
    tuning = Tuning(trials=n_trials, criterion="", space=checked_space(space), declared=True)
    found = search(tuning, defaults, True, seed, lambda p: Trial(p, value=merit(defaults | p)))
    return [defaults | trial.params for trial in found]


@settings(max_examples=15)
@given(st.lists(st.integers(0, 4), min_size=1), st.integers(0, 5), st.integers(1, 14))
def test_no_setting_is_tried_twice_and_a_small_space_is_tried_whole(numbers, default, n_trials):
    space = {"k": numbers, "kind": ["a", [1, 2]]}
    points = [{"k": k, "kind": kind} for k, kind in product(set(numbers), space["kind"])]
    defaults = {"k": default, "kind": "a"}
    found = tried(space, defaults, n_trials, merit=lambda params: params["k"])
    assert found[0] == defaults
    assert all(each in points and found.count(each) == 1 for each in found[1:])
    assert len(found) == min(n_trials, len(points) + (defaults not in points))


def test_ranges_keep_their_type_bounds_and_scale():
    space = {"k": {"low": 1, "high": 3}, "x": {"low": 1e-6, "high": 1, "log": True}}
    found = tried(space, {"k": None, "x": "auto"}, 30)[1:]
    assert {(type(each["k"]), each["k"]) for each in found} == {(int, 1), (int, 2), (int, 3)}
    assert 1e-6 <= min(each["x"] for each in found) < 1e-4 < max(each["x"] for each in found) <= 1
    assert len(tried({"k": space["k"]}, {"k": 2}, 30)) == 3


def test_later_trials_learn_from_earlier_ones():
    space = {"x": {"low": 0.0, "high": 1.0}}
    runs = [tried(space, {"x": 1.0}, 15, s, lambda p: -abs(p["x"] - 0.2)) for s in range(8)]
    early, late = (
        fmean(abs(each["x"] - 0.2) for run in runs for each in run[part])
        for part in (slice(1, 5), slice(10, 15))
    )
    assert late < 0.7 * early


@pytest.mark.parametrize("name", FAIR)
def test_a_built_in_space_is_valid_and_holds_the_defaults(name):
    kind = catalog().get(MethodEntry, name).resolve()
    if name in WITHOUT_SPACE:
        assert not hasattr(kind, "search_space")
        return
    defaults = {key: p.default for key, p in inspect.signature(kind).parameters.items()}
    for key, values in checked_space(kind.search_space).items():
        assert defaults[key] in values or key == "scaling"
        for value in values:
            kind(**{key: value}).check_params()


def test_a_subclass_searches_those_inherited_parameters_that_it_takes():
    class Narrow(FusedGraph):
        def __init__(self, n_clusters, random_state, n_neighbours=10):
            super().__init__(n_clusters, random_state, n_neighbours=n_neighbours)

    spec = MethodSpec(name=Narrow)
    method = tuned(resolve_method(spec), spec, 3, find_criterion(None))
    assert list(method.record.tuning.space) == ["n_neighbours"]


@pytest.mark.parametrize(
    "name",
    [
        "graph",
        "cca",
        "spectral",
        "ee-r-imvc",
        "os-lf-imvc",
        "ueaf",
        "mkkm-ik",
        "localized-simplemkkm",
        "cdimc-net",
        "cpspan",
        "dvimc",
        "freecsl",
    ],
)
def test_shared_work_changes_no_label_and_no_score(name, tmp_path):
    kind = catalog().get(MethodEntry, name).resolve()
    Xs = views(kind.needs.complete)
    Xs[0] = np.hstack([Xs[0]] * 50)  # so wide that PCA draws random numbers
    changes = [{}, *({key: values[-1]} for key, values in kind.search_space.items()), {}]

    def fits():
        models = [kind(4, 0, **small_settings(name, tmp_path) | each).fit(Xs) for each in changes]
        found = [(m.labels_.tolist(), getattr(m, "curves_", None)) for m in models]
        return found, [agreement(Xs, m.labels_) for m in models[:2]]

    with sharing_work():
        shared = fits()
    assert shared == fits()


def test_kernels_and_pretraining_are_computed_once(monkeypatch, tmp_path):
    kernels, Xs = [], views(False)
    view_kernel = late_fusion.view_kernel
    monkeypatch.setattr(late_fusion, "view_kernel", lambda X: kernels.append(1) or view_kernel(X))
    pretrainings = []

    class Counting(catalog().get(MethodEntry, "cpspan").resolve()):
        def _pretrain(self, network, samples):
            pretrainings.append(1)
            return super()._pretrain(network, samples)

    with sharing_work():
        for weight in (0.1, 1.0, 10.0):
            EERIMVC(4, 0, prior_weight=weight, n_init=1).fit(Xs)
            Counting(4, 0, **small_settings("cpspan", tmp_path), alignment_weight=weight).fit(Xs)
    assert (len(kernels), len(pretrainings)) == (len(Xs), 1)
