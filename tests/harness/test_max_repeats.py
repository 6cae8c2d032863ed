"""Repeats that are added until a verdict, and the test that allows for it."""

import math
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, stats

import mvbench
from mvbench.stats.paired import anytime_critical_t, anytime_p, paired_test

FILE = Path(__file__).parents[1] / "bad_methods.py"
RUN = ["run", "--dataset", "synthetic", "--method", "kmeans"]


def run(*methods, **settings):
    specs = [{"name": f"{FILE}:{m}", "label": m} if isinstance(m, str) else m for m in methods]
    defaults = {"rates": [0.5], "safeness": True, "seed": 1000, "debug": True, "progress": False}
    runs = mvbench.run(datasets=["synthetic"], methods=specs, **defaults | settings)
    return runs, mvbench.safeness("default").query("headline").set_index("label")


@pytest.mark.parametrize(("t", "n"), [(1.5, 5), (6, 5), (2.5, 12), (3.2, 40)])
def test_the_e_value_is_the_bayes_factor_of_the_t_statistic(t, n):
    def weighted(effect):
        return stats.nct.pdf(t, n - 1, effect * math.sqrt(n)) * stats.halfnorm.pdf(effect)

    factor = integrate.quad(weighted, 0, 8)[0] / stats.t.pdf(t, n - 1)
    assert anytime_p(t, n) == pytest.approx(1 / factor, rel=1e-5)


def test_the_interval_holds_the_means_that_the_test_does_not_reject():
    d = np.random.default_rng(0).normal(size=12)
    test = paired_test(d, 0, sequential=True)
    assert paired_test(d, -test.ci_low, sequential=True).p_safe == pytest.approx(0.025)
    assert paired_test(d, -test.ci_high, sequential=True).p_unsafe == pytest.approx(0.025)
    assert anytime_critical_t(0.025, 3) == math.inf
    assert paired_test(d[:3], 0, sequential=True).ci_low is None


def test_only_open_verdicts_get_more_repeats_and_a_later_command_goes_on(cli):
    methods = ("OneCluster", "Noisy")
    _, rows = run("Sound", *methods, max_repeats=7, margin=0.02)
    assert rows.n_pairs.to_dict() == {"Sound": 7, "OneCluster": 5, "Noisy": 7}
    assert rows.verdict.tolist() == ["likely safe", "undefined", "inconclusive"]
    assert "stopped at 7 of at most 7 repeats" in " ".join(
        cli("safeness", "default").stdout.split()
    )

    runs, rows = run(*methods, max_repeats=100, margin=0.02)
    row = rows.loc["Noisy"]
    assert (row.verdict, row.sequential, row.repeats_raised) == ("safe", True, False)
    assert 29 <= row.n_pairs < 100
    scores = runs.query("label == 'Noisy'").pivot(index="repeat", columns="variant")["acc_complete"]
    d = (scores["full"] - scores["complete-only"]).to_numpy()
    assert row.p_safe == pytest.approx(anytime_p(stats.ttest_1samp(d, -0.02).statistic, len(d)))

    for settings in ({"max_repeats": 100}, {}):  # the test stays sequential without the flag
        again, rows = run(*methods, margin=0.02, **settings)
        assert again.run_id.tolist() == runs.run_id.tolist()
        assert rows.p_safe["Noisy"] == row.p_safe
    mvbench.export_results("default", "e.jsonl")
    mvbench.import_results("e.jsonl", name="theirs")
    assert mvbench.safeness("theirs").query("headline").p_safe.tolist() == rows.p_safe.tolist()


def test_suspected_harm_beside_a_safe_headline_gets_more_repeats(cli):
    keys = {"rates": [0.04], "seed": 1002, "set": {"synthetic": {"n_samples": 200}}}
    _, rows = run("GuessesOnIncomplete", max_repeats=5, **keys)
    assert rows.verdict.tolist() == ["likely safe"]
    assert "Undecided, with a mean loss beyond the margin" in cli("gate", "default").stdout
    run("GuessesOnIncomplete", max_repeats=15, **keys)
    assert cli("gate", "default", "--only-unsafe").returncode == 1


def test_likely_safe_goes_on_to_safe_which_gets_one_fixed_test(cli):
    _, rows = run({"name": "cca"})
    assert (rows.verdict.item(), rows.repeats_needed.item()) == ("likely safe", 29)
    gate = cli("gate", "default")
    assert (gate.returncode, "24 more repeats" in gate.stdout) == (1, True)
    for repeats in (29, 30):
        _, rows = run({"name": "cca"}, repeats=repeats)
        assert (rows.verdict.item(), rows.sequential.item()) == ("safe", repeats == 30)
        text = " ".join(cli("safeness", "default").stdout.split())
        assert ("fixed number of repeats came before" in text) == (repeats == 30)
    assert mvbench.gate("default")


def test_added_repeats_have_the_masks_of_a_fixed_design(workdir):
    added = run("Noisy", repeats=2, max_repeats=6, margin=0)[0]
    fixed = run("Noisy", repeats=6, name="fixed")[0]
    names = ["variant", "repeat", "data_id", "acc"]
    assert added[names].values.tolist() == fixed[names].values.tolist()


def test_neither_failures_nor_identical_repeats_are_repeated(workdir):
    rows = run({"name": "toy.py:Raises"}, max_repeats=30)[0]
    assert rows.repeat.max() == 4
    rows = run("Sound", rates=[], max_repeats=30, name="views")[0]
    assert rows.repeat.max() == 4


def test_a_pick_takes_all_its_candidates_along(workdir):
    grid = {"name": "toy.py:Plain", "grid": {"n_init": [1, 2]}, "pick": "silhouette"}
    runs, _ = run(grid, repeats=2, max_repeats=5)
    assert runs.groupby("label").repeat.max().tolist() == [4, 4, 4]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--rate", 0.5, "--safeness", "--repeats", 10], "is 8, below the 10 of --repeats"),
        (["--rate", 0.5], "needs a claim to test. Add --safeness"),
        (["--claim", "incomplete"], "no setting here has a comparison"),
        (["--views", 1, "--safeness"], "no setting here has a comparison"),
    ],
)
def test_one_message(cli, flags, words):
    result = cli(*RUN, "--max-repeats", 8, *flags)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert words in result.stderr
