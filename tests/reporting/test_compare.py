from itertools import product

import numpy as np
import pytest
from scipy import stats

from mvbench import InputError
from mvbench.analysis.comparison import against_rivals, outcome, scores_by_setting
from mvbench.analysis.rows import as_shown
from mvbench.reporting.comparison import comparison_document

BASE = np.array([0.5, 0.6, 0.7, 0.8, 0.55, 0.65])
LEAD = np.array([0.05, 0.04, 0.06, 0.05, 0.03, 0.07])


def test_pairs_match_scipy_and_holm_spans_all_settings(made):
    other = BASE - [0.1, 0, -0.05, 0.02, 0, 0.03]
    for rate, rival in ((0.1, BASE + LEAD), (0.5, other)):
        made.add("ours", BASE, rate=rate)
        made.add("rival", rival, rate=rate)
    behind, level = comparison_document(made, "ours").rows
    expected = stats.ttest_rel(BASE, other)
    assert (level["wins"], level["ties"], level["losses"]) == (3, 2, 1)
    assert level["p"] == level["p_holm"] == pytest.approx(expected.pvalue)
    assert (level["ci_low"], level["ci_high"]) == pytest.approx(expected.confidence_interval())
    assert behind["p_holm"] == pytest.approx(2 * stats.ttest_rel(BASE, BASE + LEAD).pvalue)
    assert (behind["verdict"], level["verdict"]) == ("worse", "inconclusive")


def test_missing_pairs_drop_out_without_shifting_the_others(made):
    made.add("ours", [None, *BASE[1:]])
    made.add("rival", [*(BASE - LEAD)[:3], "failed", *(BASE - LEAD)[4:]])
    (row,) = comparison_document(made, "ours").rows
    kept = [1, 2, 4, 5]
    assert (row["n_pairs"], row["mean_diff"]) == (4, pytest.approx(LEAD[kept].mean()))
    assert row["p"] == pytest.approx(stats.ttest_1samp(LEAD[kept], 0).pvalue)
    assert row["verdict"] == "inconclusive"
    assert "1 failed" in row["note"]


@pytest.mark.parametrize(("first", "verdict"), [(None, "better"), ("failed", "inconclusive")])
def test_a_method_is_not_better_by_the_repeats_it_survived(made, first, verdict):
    made.add("ours", [first, *BASE[1:]])
    made.add("rival", BASE - LEAD)
    assert comparison_document(made, "ours").rows[0]["verdict"] == verdict


def test_lower_is_better(made):
    made.add("ours", BASE, higher=False)
    made.add("rival", BASE + LEAD, higher=False)
    assert comparison_document(made, "ours").rows[0]["verdict"] == "better"


def test_other_data_masks_or_samples_are_never_paired(made):
    made.add("ours", BASE)
    made.add("other seed", BASE, seed=1)
    with pytest.raises(InputError, match="nothing to pair"):
        comparison_document(made, "ours")
    made.add("stale", BASE, data="edited")
    with pytest.raises(InputError, match="different data or masks"):
        comparison_document(made, "ours")
    made.add("partial", BASE - LEAD, share=0.5)
    document = comparison_document(made, "ours")
    assert [(row["n_pairs"], row["verdict"]) for row in document.rows] == [(0, "undefined")] * 2
    assert "other seed" in document.warnings[0]
    assert comparison_document(made, "ours", ["acc_complete"]).rows[1]["verdict"] == "better"


def test_a_method_is_named_by_its_name_or_else_its_title(made):
    made.add("peeks", BASE, method={"oracle": True})
    for k in (1, 2):
        made.add("grid", BASE, method={"params": {"k": k}, "changed": ["k"]})
    assert comparison_document(made, "peeks").rows[0]["label"] == "peeks (oracle)"
    rows = comparison_document(made, "grid [k=2]").rows
    assert [row["against_oracle"] for row in rows] == [True, False]
    with pytest.raises(InputError, match=r"several settings.*'grid \[k=1\]'"):
        comparison_document(made, "grid")
    with pytest.raises(InputError, match="no method 'gird'"):
        comparison_document(made, "gird")
    with pytest.raises(InputError, match="Did you mean 'acc'"):
        comparison_document(made, "peeks", ["ac"])


def test_ranks_count_each_dataset_once_and_only_whole_fair_means(made):
    scores = np.random.default_rng(0).uniform(size=(4, 2, 3))  # datasets, rates, methods
    for (dataset, rate, method), score in np.ndenumerate(scores):
        where = {"dataset": f"d{dataset}", "rate": rate / 2}
        made.add("abc"[method], [score] * 2, **where)
        if method == 0:
            made.add("peeks", [1, 1], method={"oracle": True}, **where)
            made.add("short", [1, "failed" if dataset == 2 else 1], **where)
    rows = comparison_document(made, "a").more_rows["ranks"]
    means = scores.mean(axis=1)
    expected = dict(zip("abc", stats.rankdata(-means, axis=1).mean(axis=0), strict=True))
    assert {row["label"]: row["mean_rank"] for row in rows} == pytest.approx(expected)
    assert rows[0]["friedman_p"] == pytest.approx(stats.friedmanchisquare(*means.T).pvalue)
    assert (rows[0]["n_datasets"], rows[0]["left_out"]) == (4, ["peeks (oracle)", "short"])


def test_ranks_are_on_shared_masks_and_say_why_each_method_is_left_out(made):
    for dataset in "de":
        made.add("few", [0.5, 0.5], dataset=dataset)
        made.add("many", [0.4, 0.4, 1, 1], dataset=dataset)
        made.add("peeks", [1], method={"oracle": True}, dataset=dataset)
        made.add("fragile", [1, "failed"], dataset=dataset)
    made.add("once", [1])
    document = comparison_document(made, "few")
    assert [row["label"] for row in document.more_rows["ranks"]] == ["few", "many"]
    for words in ("labels: peeks (oracle).", "every setting: once.", "or samples: fragile."):
        assert words in document.tables[-1].legend
    assert "degenerate" not in document.tables[-1].legend


@pytest.mark.parametrize(
    ("second", "label"),
    [
        ({}, "mine"),
        ({"params": {"k": 2}}, "mine (settings per dataset)"),
        ({"changed": []}, "mine (settings per dataset)"),
        ({"origin": "another"}, "mine (settings per dataset)"),
    ],
)
def test_a_label_that_means_something_else_on_each_dataset_says_so(made, second, label):
    first = {"labelled": True, "origin": "one", "params": {"k": 1}, "changed": ["k"]}
    for dataset, method in (("d", first), ("e", first | second)):
        made.add("mine", BASE, method=method, dataset=dataset)
        made.add("rival", BASE - LEAD, dataset=dataset)
    document = comparison_document(as_shown(made), "mine")
    assert {row["label"] for row in document.rows} == {label}
    assert [row["label"] for row in document.more_rows["ranks"]] == [label, "rival"]


def test_the_family_holds_only_chosen_rivals_with_enough_pairs(made):
    made.add("ours", BASE)
    for name, n in {"a": 6, "b": 6, "c": 6, "slow": 3}.items():
        made.add(name, (BASE + LEAD)[:n], method={"imported": True})
    made.add("b", BASE[:1], method={"imported": True, "params": {"k": 1}, "changed": ["k"]})
    made.add("peeks", BASE + LEAD, method={"oracle": True})

    def factors(*against):
        rows = comparison_document(made, "ours", against=against).rows
        return [row["p_holm"] and round(row["p_holm"] / row["p"]) for row in rows]

    assert factors() == [3, 3, 3, None, None, 1]
    assert factors("b", "slow") == [1, None]
    assert factors("a", "peeks", "a") == [2, 2]
    for name, words in {"ours": "the method itself", "z": "no method 'z'. Give --against"}.items():
        with pytest.raises(InputError, match=words):
            factors(name)


def test_a_rivals_name_means_its_defaults_even_beside_a_variant_of_ones_own(made):
    made.add("ours", BASE)
    made.add("b", BASE - LEAD, method={"params": {"k": 1}, "changed": ["k"]})
    made.add("b", BASE + LEAD, method={"imported": True})
    for name, title in {"b": "b (imported)", "b [k=1]": "b [k=1]"}.items():
        (row,) = comparison_document(made, "ours", against=[name]).rows
        assert row["against"] == title


def test_fifteen_points_behind_is_worse_and_level_is_not(made):
    rng = np.random.default_rng(1000)
    for dataset in "def":
        ours = rng.uniform(0.4, 0.6, 5)
        rivals = {"ahead": ours + 0.15 + rng.normal(0, 0.07, 5), "same": ours}
        rivals |= {f"level{n}": ours + rng.normal(0, 0.03, 5) for n in range(20)}
        for name, scores in {"ours": ours, **rivals}.items():
            made.add(name, scores, dataset=dataset)
    document = comparison_document(made, "ours", against=["ahead", "same", "level0"])
    verdicts = {row["against"]: row["verdict"] for row in document.more_rows["pooled"]}
    assert verdicts == {"ahead": "worse", "same": "inconclusive", "level0": "inconclusive"}
    assert {row["against"]: row["pooled_verdict"] for row in document.rows} == verdicts
    assert "Pooled over 3 datasets, it is worse." in document.statements[0].sentence
    assert {row["label"] for row in document.more_rows["ranks"]} == {"ours", *verdicts}


def test_the_pooled_answer_counts_a_dataset_once(made):
    leads = np.random.default_rng(1000).normal(0.02, 0.02, (5, 6))
    places = [("d", 0.1), ("d", 0.3), ("d", 0.5), ("e", 0.5), ("short", 0.5)]
    for (dataset, rate), lead in zip(places, leads, strict=True):
        made.add("ours", BASE, dataset=dataset, rate=rate)
        n = {"e": 5, "short": 2}.get(dataset)
        made.add("rival", (BASE - lead)[:n], dataset=dataset, rate=rate)
    (row,) = comparison_document(made, "ours").more_rows["pooled"]
    expected = stats.ttest_1samp((leads[:3, :5].mean(axis=0) + leads[3, :5]) / 2, 0)
    assert row["p"] == pytest.approx(expected.pvalue)
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(expected.confidence_interval())
    assert (row["datasets"], row["n_settings"], row["n_pairs"]) == (["d", "e"], 4, 5)
    assert (row["verdict"], row["note"]) == ("better", "without 1 setting of too few pairs")

    made.add("ours", ["failed"] * 5, dataset="hard")
    made.add("rival", BASE[:5], dataset="hard")
    (row,) = comparison_document(made, "ours").more_rows["pooled"]
    assert (row["verdict"], "ours: it has no score" in row["note"]) == ("inconclusive", True)


def test_a_false_pooled_verdict_is_rare_though_the_settings_move_together(made):
    for dataset, rate, name in product("def", (0.1, 0.5), ("ours", "a", "b")):
        made.add(name, [0.5] * 5, dataset=dataset, rate=rate)
    rng, n_false, n_experiments = np.random.default_rng(1000), 0, 400
    spreads = np.array([0.002, 0.01, 0.05])[:, None, None, None]
    for _ in range(n_experiments):
        noise = spreads * (rng.normal(size=(3, 1, 3, 5)) + rng.normal(size=(3, 5)))
        noise = noise + rng.normal(0, 0.002, (3, 2, 3, 5))  # datasets, rates, methods, repeats
        runs = (run for series in made.series for run in series.runs)
        for run, value in zip(runs, noise.ravel().tolist(), strict=True):
            run.scores["acc"] = 0.5 + value
        _, pooled = against_rivals(scores_by_setting(made, ["acc"])["acc"], ["ours"])
        n_false += any(outcome(each) != "inconclusive" for each in pooled)
    assert 0 < n_false <= stats.binom.ppf(0.95, n_experiments, 0.05)
