import importlib
import json
import random
from pathlib import Path

import numpy as np
import pytest

from mvbench import InputError
from mvbench.testing import CHECKS, check_method, method_under_test, run_checks

FILE = Path(__file__).with_name("broken_methods.py")

# The class, the checks that it must fail and no others, and words from the first one's message.
FAULTS = [
    ("Raises", ["labels"], "KeyError at broken_methods.py:"),
    ("Exits", ["labels"], "SystemExit"),
    ("RefusesAll", ["labels"], "declare what it cannot take"),
    ("NoLabels", ["labels"], "self.labels_"),
    ("TooFewLabels", ["labels"], "one label for each row"),
    ("FractionalLabels", ["labels"], "not whole numbers"),
    ("ShortAlternative", ["labels"], "alternatives_['short']"),
    ("Diverges", ["labels"], "learning rate"),
    ("Guesses", ["clusters"], "90% is needed"),
    ("MergesTwo", ["clusters"], "67%"),
    ("GuessesIncomplete", ["missing-views"], "Needs(complete=True)"),
    ("HidesItsNeed", ["missing-views", "needs"], "Needs(complete=True)"),
    ("ExpectsSorted", ["row-order", "clusters"], "100% on rows sorted by class"),
    ("LearnsFromTheTop", ["row-order"], "100% on the same rows shuffled"),
    ("Unseeded", ["seed"], "self.random_state"),
    ("ForgetsItsSeed", ["seed", "global-state"], "self.random_state"),
    ("FillsInPlace", ["input"], "fit changed the views"),
    ("ReordersTheList", ["input"], "fit changed the views"),
    ("ScalesInTransform", ["input"], "transform changed the views"),
    ("SeedsNumpy", ["global-state"], "of numpy.random"),
    ("SeedsPython", ["global-state"], "of random"),
    ("SeedsTorch", ["global-state"], "fork_rng"),
    ("AltersInInit", ["clone"], "unchanged under its own name"),
    ("AltersInFit", ["clone"], "fit changed n_init from 1 to 2"),
    ("ReturnsNothing", ["clone"], "return self"),
    ("PredictsOtherwise", ["predict"], "in 180 of the rows"),
    ("PredictsFromMemory", ["predict"], "shape (180,) for 60 rows"),
    ("RescalesInPredict", ["predict"], "reset=False"),
    ("NoisyRisk", ["risk"], "one finite number"),
    ("RiskIsAList", ["risk"], "TypeError"),
    ("NeedsASecondView", ["needs"], "Needs(min_views=2)"),
    ("TwoViewsOnly", ["needs"], "Needs(max_views=2)"),
    ("NeedsCompleteSamples", ["needs"], "min_complete"),
    ("NeedsAsDict", ["needs"], "mvbench.Needs"),
]


def results(name, **params):
    return {r.check: r for r in run_checks(method_under_test(f"{FILE}:{name}", params, {}))}


def having(status, found):
    return {name for name, result in found.items() if result.status == status}


@pytest.mark.parametrize(("name", "checks", "words"), FAULTS, ids=[fault[0] for fault in FAULTS])
def test_a_fault_fails_its_own_checks_and_says_what_to_change(name, checks, words):
    found = results(name)
    assert having("failed", found) == set(checks)
    assert words in found[checks[0]].message


def test_every_check_has_a_fault():
    assert {checks[0] for _, checks, _ in FAULTS} == set(CHECKS)


@pytest.mark.parametrize(
    ("name", "skipped"),
    [
        ("Sound", set()),
        ("Plain", {"clone"}),
        ("Deterministic", set()),
        ("FirstViewOnly", set()),
        ("Narrow", set()),
        ("CompleteOnly", {"missing-views"}),
        ("ImagesOnly", set()),
        ("RefusesOneView", set()),
        ("Oracle", set()),
    ],
)
def test_a_sound_method_passes_all_that_applies(name, skipped):
    assert having("passed", results(name)) == set(CHECKS) - {"predict", "risk"} - skipped


@pytest.mark.parametrize("stream", range(1, 6))
def test_a_method_that_often_collapses_is_not_failed_by_chance(stream):
    check_method(f"{FILE}:Erratic", n_init=stream)


def test_a_hard_coded_seed_earns_a_remark():
    assert "hard-coded" in results("HardCodedSeed")["seed"].message
    assert not results("Sound")["seed"].message


def test_the_callers_random_state_is_handed_back():
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    results("SeedsNumpy"), results("SeedsPython")
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before  # noqa: NPY002


def test_the_pytest_helper_takes_a_class_or_an_estimator_and_lists_each_failure(monkeypatch):
    monkeypatch.syspath_prepend(Path(FILE).parent)
    methods = importlib.import_module("broken_methods")
    sound, forgetful = methods.Sound, methods.ForgetsItsSeed(n_init=2)
    check_method(sound)
    with pytest.raises(AssertionError, match=r"\nseed: .*\nglobal-state: "):
        check_method(forgetful)
    with pytest.raises(InputError, match="Did you mean 'n_init'"):
        check_method(sound, n_inits=2)


def test_the_command_exits_with_1_on_a_failure(cli):
    result = cli("check", f"{FILE}:Unseeded")
    assert result.returncode == 1
    assert "FAILED   seed" in result.stdout
    assert "1 failed, 8 passed, 2 skipped" in result.stdout


def test_json_stays_apart_from_what_the_method_prints(cli):
    result = cli("check", f"{FILE}:Talks", "--format", "json")
    assert result.returncode == 0
    assert [row["check"] for row in json.loads(result.stdout)] == list(CHECKS)
    assert "from Python" in result.stderr
    assert "from a library" in result.stderr


def test_set_reaches_the_method(cli):
    assert cli("check", f"{FILE}:AltersInFit", "--set", "AltersInFit.n_init=2").returncode == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["kmeens"], "Did you mean 'kmeans'"),
        (["nowhere.py:X"], "There is no file"),
        (["kmeans", "--set", "graph.n_init=1"], "Unknown name in --set"),
        (["kmeans", "--set", "kmeans.n_init=0"], "n_init must be"),
        (["kmeans", "--set", "kmeans.n_clusters=4"], "Leave out n_clusters"),
    ],
)
def test_bad_input_exits_with_2(cli, arguments, words):
    result = cli("check", *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr
