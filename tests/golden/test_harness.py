"""Stored cells serve for as long as the harness keeps its revision, so its scores must stay too."""

import json

import pytest

from golden import harness
from mvbench.cache import key

RECORDS = json.loads(harness.FILE.read_text())


@pytest.mark.parametrize("name", harness.PARTS)
def test_outputs_are_as_recorded_for_the_revision(name):
    then, now = RECORDS[name], harness.PARTS[name]()
    assert getattr(key, name) == then["revision"], "Run: PYTHONPATH=tests python -m golden.harness"
    assert {case for case in now if not case.startswith("optuna")} <= then["outputs"].keys()
    assert not harness.changed(then["outputs"], now), f"If that is meant, raise {name}."


@pytest.mark.parametrize(
    ("name", "target", "value", "case"),
    [
        ("HARNESS_REVISION", "data.views.observed_means", lambda Xs: [1] * len(Xs), "mean fill"),
        ("HARNESS_REVISION", "methods.base._WILD_ABOVE", 1e9, "reduced"),
        ("HARNESS_REVISION", "fitting.scoring.MOST_CLUSTERS", 2, "extension"),
        ("SEARCH_REVISION", "fitting.tuning._RANDOM_TRIALS", 2, "random"),
    ],
)
def test_a_change_is_noticed(monkeypatch, name, target, value, case):
    monkeypatch.setattr(f"mvbench.{target}", value)
    assert case in harness.changed(RECORDS[name]["outputs"], harness.PARTS[name]())


@pytest.mark.parametrize("name", harness.PARTS)
def test_a_raised_revision_gives_other_cells(monkeypatch, name):
    def keys():
        method = {"name": harness.Probe, "search_space": {"power": [1, 2]}}
        settings = {"datasets": "synthetic", "methods": [method], "repeats": 1, "tune": 2}
        return harness.make_plan(harness.define(None, settings)).cells.keys()

    before = keys()
    monkeypatch.setattr(key, name, getattr(key, name) + 1)
    assert before.isdisjoint(keys())
