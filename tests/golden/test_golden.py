"""A built-in method keeps its labels and defaults for as long as it keeps its revision."""

import json

import pytest

from golden.outputs import NAMES, REGENERATE, declared, fitted_labels, mismatch, read
from golden.regenerate import regenerate
from mvbench import MethodEntry
from mvbench.plugins.catalog import catalog
from mvbench_baselines.kmeans import ConcatKMeans

RECORDS = read()


@pytest.mark.parametrize("name", NAMES)
def test_revision_and_defaults_are_as_recorded(name):
    method = catalog().get(MethodEntry, name).resolve()
    assert type(vars(method).get("revision")) is int, "Declare `revision` in the class itself."
    problem = mismatch(name, RECORDS.get(name), declared(name))
    assert not problem, problem


@pytest.mark.parametrize("name", NAMES)
def test_labels_are_as_recorded(name, tmp_path):
    assert "labels" in RECORDS.get(name, {}), f"{name} has no golden labels. Run: {REGENERATE}"
    new = declared(name) | {"labels": fitted_labels(name, tmp_path)}
    problem = mismatch(name, RECORDS[name], new)
    assert not problem, problem


def test_every_record_names_a_registered_method():
    assert set(RECORDS) <= set(NAMES)


def test_no_record_is_one_large_cluster_which_any_method_would_match():
    for name, record in RECORDS.items():
        for labels in record["labels"].values():
            assert max(map(labels.count, set(labels))) < 0.8 * len(labels), name


OLD = {"revision": 2, "defaults": {"k": 1}, "labels": {"labels_": "a" * 50 + "b" * 50}}


@pytest.mark.parametrize(
    "change",
    [
        {"labels": {"labels_": "b" * 50 + "a" * 50}},
        {"labels": {"labels_": "a" * 52 + "b" * 48}},
        {"defaults": {"k": 1, "added": 0}},
    ],
)
def test_renamed_clusters_rounding_and_new_parameters_need_no_revision(change):
    assert mismatch("m", OLD, OLD | change) is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": {"labels_": "a" * 53 + "b" * 47}}, "3.0% of the samples changed cluster"),
        ({"labels": {"labels_": "a" * 50 + "b" * 47 + "ccc"}}, "raise the method's revision"),
        ({"labels": OLD["labels"] | {"round 1": "a" * 100}}, "added or removed: round 1"),
        ({"defaults": {"k": 2}}, "the default of k went from 1 to 2"),
        ({"defaults": {}}, "the parameter k is gone"),
        ({"revision": 3}, "the revision was raised. Regenerate"),
        ({"revision": 1}, "the revision fell"),
    ],
)
def test_a_mismatch_says_what_changed(change, message):
    assert message in mismatch("m", OLD, OLD | change)


def test_a_method_without_a_record_is_a_mismatch():
    assert "no golden entry" in mismatch("m", None, OLD)


@pytest.mark.parametrize(
    "change", [{"defaults": {"n_init": -1}}, {"labels": {"labels_": "ab" * 75}}]
)
def test_regenerating_a_changed_method_needs_a_raised_revision(change, tmp_path, monkeypatch):
    path, before = tmp_path / "golden.json", {"kmeans": RECORDS["kmeans"] | change}
    path.write_text(json.dumps(before))
    with pytest.raises(SystemExit, match="raise the method's revision"):
        regenerate(path, ["kmeans"])
    assert read(path) == before
    monkeypatch.setattr(ConcatKMeans, "revision", ConcatKMeans.revision + 1)
    regenerate(path, ["kmeans"])
    assert mismatch("kmeans", read(path)["kmeans"], RECORDS["kmeans"] | declared("kmeans")) is None
