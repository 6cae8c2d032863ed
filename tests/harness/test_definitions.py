"""The same experiment or parameter, however it is given."""

import numpy as np
import pytest

import mvbench
from mvbench.cache.key import parameter_identity
from mvbench.experiment.spec import Experiment, define
from mvbench.plugins.parameters import plain
from mvbench.tox import environments

FILE = 'datasets = ["synthetic"]\nclaims = ["views"]\n[methods]\nname = "cca"\nlabel = "x"\n'


def test_no_safeness_overrides_the_claims_of_a_file_in_the_home_folder(tmp_path, monkeypatch):
    (tmp_path / "e.toml").write_text(FILE)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert define("~/e.toml", {}).claims == ["views"]
    assert define("~/e.toml", {"safeness": False}).claims == []


def test_a_tilde_that_names_no_user_is_part_of_the_files_name():
    with pytest.raises(mvbench.InputError, match="Cannot read the experiment file ~no-such-user"):
        define("~no-such-user.toml", {})


def test_a_single_table_of_methods_is_one_method_for_tox(tmp_path):
    (tmp_path / "e.toml").write_text(FILE)
    names = list(environments([tmp_path / "e.toml"]))
    assert names == ["e-synthetic-x", "e-report", "e-gate"]


def test_numpy_integers_and_sets_have_one_identity():
    assert parameter_identity(np.int64(3)) == parameter_identity(3)
    assert plain(frozenset("dbca")) == ["a", "b", "c", "d"]


def test_a_numpy_type_as_a_default_and_a_numpy_count_of_clusters(workdir):
    class Typed:
        def __init__(self, n_clusters, random_state, dtype=np.float32):
            self.n_clusters = n_clusters

        def fit(self, Xs):
            self.labels_ = np.arange(len(Xs[0])) % self.n_clusters

    methods = [Typed, {"name": "kmeans", "params": {"n_clusters": np.int64(2)}}]
    runs = mvbench.run(datasets="synthetic", methods=methods, repeats=1, debug=True)
    assert list(runs.status) == ["finished"] * 2


@pytest.mark.parametrize("key", ["views", "datasets"])
@pytest.mark.parametrize("value", [{"a": 2.5}, {"a": {"b": 1}}, [{"a": 1}]])
def test_a_bad_table_is_refused_by_its_key_and_no_type_of_python(key, value):
    with pytest.raises(mvbench.InputError, match=f"^{key} should be a "):
        Experiment.checked({key: value})
