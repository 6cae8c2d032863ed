"""What `safe` rules out and what the gate refuses, on scores that the tests choose."""

import numpy as np
import pytest
from scipy import stats

from benchmarks import false_safe_rate as simulation
from mvbench.analysis.safeness import (
    Evidence,
    by_claim,
    gate_failures,
    holm_verdicts,
    repeats_wanted,
    safeness_tests,
)
from mvbench.records import LARGEST_CLUSTER, DataRecord, Remark, Scale
from mvbench.reporting.verdicts import judge, safeness_rows, statements, verdicts_text
from mvbench.stats.paired import collapse_p, paired_test, pairs_to_rule_out

MODES = {"default": (False, False), "lenient": (True, False), "strict": (False, True)}


def add(made, d, on_all=None, name="m", **changes):
    """A row with these differences on the complete samples, and with `on_all` on all."""
    made.add(name, [0.6 + each for each in d], alone=[0.6] * len(d))
    series = made.series[-1] = made.series[-1].model_copy(update=changes)
    for run, each in zip(series.full.runs, d if on_all is None else on_all, strict=True):
        run.scores["acc"] = 0.6 + each
    return series


def gate(made, mode="default"):
    """Its causes of failure, and all that it prints of the rows."""
    found = safeness_tests(made, jointly=True)
    text = " ".join(judge(made, found, *MODES[mode])[0])
    return set(gate_failures(made, by_claim(found), *MODES[mode])), text


def noise(n, mean=0.0, spread=0.002, seed=1000):
    d = np.random.default_rng(seed).normal(size=n)
    return (mean + spread * (d - d.mean()) / d.std(ddof=1)).tolist()


@pytest.mark.parametrize("share", [0.1, 0.15])
def test_the_exact_chance_of_ever_ruling_out_common_collapses_is_below_alpha(share):
    undecided, wrong = np.ones(1), 0  # by the number of collapses so far
    for n in range(1, 401):
        undecided = np.convolve(undecided, [1 - share, share])
        passes = np.array([collapse_p(count, n) < 0.05 for count in range(n + 1)])
        wrong, undecided = wrong + undecided[passes].sum(), undecided * ~passes
    assert (1 - share) ** 29 <= wrong < 0.05


def test_the_collapse_test_is_a_likelihood_ratio():
    for count, n in [(0, 29), (0, 60), (1, 80), (3, 200)]:
        rare, null = stats.binom.pmf(count, n, [0.02, 0.1])
        assert collapse_p(count, n) == pytest.approx(null / (7 / 8 * (count == 0) + rare / 8))
    assert [pairs_to_rule_out(count) for count in range(3)] == [29, 80, 100]
    assert (collapse_p(0, 100_000), collapse_p(5000, 10_000)) == (0, 1)


@pytest.mark.parametrize("sequential", [False, True])
def test_the_simulation_decides_as_the_product_does(sequential):
    rng = np.random.default_rng(1000)
    d = simulation.collapsing(0.02, 0.01)(rng, (30, 100))
    harmful = list(rng.normal(-0.013, 0.01, (2, 30, 100)))
    safe, unsafe = simulation.safe(d, sequential), simulation.unsafe(harmful, sequential, 3)
    for n in (4, 5, 28, 29, 79, 80, 100):
        for i in range(30):
            one, *two = (paired_test(x[i, :n], 0.01, sequential=sequential) for x in (d, *harmful))
            assert (Evidence([one]).verdict == "safe") == safe[i, n - 1]
            assert (Evidence(two, shared_by=3).verdict == "unsafe") == unsafe[i, n - 1]
    assert 0.1 < safe.mean() < 0.9
    assert 0.1 < unsafe.mean() < 0.9


@pytest.mark.parametrize(
    ("rule", "n"),
    [
        (simulation.called_safe(simulation.collapsing(0.1, 0)), 10_000),
        (simulation.called_safe(simulation.collapsing(0.1, 0.1)), 10_000),
        (simulation.called_unsafe(2, [1]), 10_000),
        (simulation.gate(2, 4), 3_000),
    ],
    ids=["collapses", "collapses among gains", "two comparisons", "the gate"],
)
def test_one_verdict_in_twenty_at_most_is_false(rule, n):
    fixed, sequential, _ = simulation.rates(rule, n, most=60)
    assert 0.03 < fixed.max() < 0.05 + 3.5 * (0.05 * 0.95 / n) ** 0.5
    assert sequential < 0.05 + 2 * (0.05 * 0.95 / n) ** 0.5


@pytest.mark.parametrize(
    ("d", "verdict", "needed"),
    [
        (noise(5), "likely safe", 29),
        (noise(28), "likely safe", 29),
        (noise(29), "safe", None),
        ([*noise(28, 0.1), -0.1], "safe", None),  # ten margins are not over ten
        ([*noise(28, 0.1), -0.11], "likely safe", 80),
        ([*noise(79, 0.1), -0.5], "safe", None),
        ([*noise(27, 0.2), -0.3, -0.3, -0.3], "inconclusive", None),
        (noise(3), "inconclusive", 29),
    ],
)
def test_the_repeats_that_safe_takes(made, d, verdict, needed):
    add(made, d)
    found = safeness_tests(made)
    row = safeness_rows(found)[0]
    assert (row["verdict"], row["repeats_needed"]) == (verdict, needed)
    assert bool(row["n_collapsed"]) == ("lost more than 10 points" in row["note"])
    assert ("too many for a safe verdict" in gate(made)[1]) == (row["n_collapsed"] == 3)
    if verdict == "likely safe":
        assert f" {needed - len(d)} more repeat" in next(statements(found)).sentence
        assert repeats_wanted(*by_claim(found)[0]) == needed
    assert (not gate(made)[0]) == (verdict == "safe")


def test_repeats_end_once_collapses_are_shown_to_be_common(made):
    add(made, [*noise(27, 0.2), *[-0.3] * 3])
    add(made, [*noise(22, 0.3), *[-0.15] * 8], name="worse")
    assert [repeats_wanted(*claim) for claim in by_claim(safeness_tests(made))] == [31, 0]


def test_a_collapse_is_ten_margins_in_the_metrics_own_unit(made):
    add(made, [*noise(28, 3), -0.4], scales={"acc": Scale(share=False)})
    verdicts = {margin: safeness_tests(made, margin)[0].verdict for margin in (0, 0.03, 0.05)}
    assert verdicts == {0: "likely safe", 0.03: "likely safe", 0.05: "safe"}
    assert "1 run in 10 loses over 0.5." in next(statements(safeness_tests(made, 0.05))).sentence


def test_identical_repeats_do_not_rule_out_collapses(made):
    add(made, noise(15) * 2, same_draw_as=[*range(15)] * 2)
    row = safeness_rows(safeness_tests(made))[0]
    assert (row["n_distinct"], row["verdict"], row["repeats_needed"]) == (15, "likely safe", 58)


def test_a_failed_run_is_no_clean_repeat(made):
    made.add("lost", [*noise(40, 0.6), "failed"], alone=[0.6] * 41)
    made.add("unpaired", noise(29, 0.6), alone=[*[0.6] * 28, "failed"])
    lost, unpaired = (row for row in safeness_rows(safeness_tests(made)) if row["headline"])
    assert lost["verdict"] == "inconclusive"
    assert (unpaired["verdict"], unpaired["repeats_needed"]) == ("likely safe", 30)


def test_holm_corrects_the_collapse_test_too():
    few, many = (Evidence([paired_test(noise(n), 0.01)]) for n in (29, 40))
    assert holm_verdicts([few, few]) == ["likely safe"] * 2
    assert holm_verdicts([few, many]) == ["safe"] * 2


@pytest.mark.parametrize(
    ("on_all", "causes"),
    [
        (noise(29), [set(), set(), set()]),
        (noise(29, -0.01), [set(), set(), {"open-beside"}]),
        (noise(29, -0.2), [{"unsafe-beside"}, {"unsafe-beside"}, {"unsafe-beside", "open-beside"}]),
        (
            [*noise(26), *[-0.3] * 3],
            [{"collapses-beside"}, set(), {"collapses-beside", "open-beside"}],
        ),
    ],
)
def test_the_gate_looks_beside_a_safe_headline(made, on_all, causes):
    add(made, noise(29), on_all)
    assert [gate(made, mode)[0] for mode in MODES] == causes


@pytest.mark.parametrize("suffix", ["_complete", "_incomplete"])
def test_one_degenerate_partition_fails_the_gate(made, suffix):
    data = {"id": "d", "n_samples": 200, "n_classes": 5, "view_shapes": {}}
    series = add(made, noise(29), data=DataRecord(**data))
    for run in series.runs:
        run.scores["missing_samples"] = 0.5
    assert not gate(made)[0]
    series.full.runs[7].scores[LARGEST_CLUSTER + suffix] = 1
    causes, text = gate(made)
    assert "flawed" in causes
    assert "degenerate" in text


@pytest.mark.parametrize(
    "change",
    [
        {"outdated": ["earlier-method"]},
        {"outdated": ["earlier-data"]},
        {"remarks": [Remark(kind="revision", then="1", now="2")]},
    ],
)
def test_an_outdated_row_fails_every_gate_and_is_never_plainly_safe(made, change):
    add(made, noise(29), **change)
    assert [gate(made, mode)[0] for mode in MODES] == [{"outdated"}] * 3
    found = safeness_tests(made)
    assert next(statements(found)).verdict == "safe (outdated)"
    for text in (gate(made)[1], verdicts_text(found, details=True)):
        assert text.startswith("safe (outdated): ")


@pytest.mark.parametrize(("source", "causes"), [("", {"unchecked"}), ("a digest", set())])
def test_a_file_that_cannot_be_checked_for_edits_fails_the_gate(made, source, causes):
    made.series[0] = add(made, noise(29)).with_method(origin="mine.py:Mine", source=source)
    assert gate(made, "lenient")[0] == causes


def test_the_gate_says_unsafe_only_when_it_fails_and_seldom_at_the_margin(made):
    rng, outcomes = np.random.default_rng(1000), []
    for _ in range(200):
        made.series.clear()
        for name in "abc":
            add(made, *rng.normal(-0.01, 0.01, (2, 5)).tolist(), name=name)
        causes, text = gate(made, "lenient")
        assert ("unsafe" in text) == bool(causes)
        outcomes.append((bool(causes), any(t.verdict == "unsafe" for t in safeness_tests(made))))
    jointly, singly = np.mean(outcomes, axis=0)
    assert jointly < 0.08 < 0.18 < singly


def test_repeats_go_on_until_the_gate_sees_the_harm(made):
    for name in "abc":
        add(made, noise(5, -0.3), name=name, max_repeats=50)
    assert safeness_tests(made)[0].verdict == "unsafe"
    assert "may be chance" in gate(made, "lenient")[1]
    assert repeats_wanted(*by_claim(safeness_tests(made, jointly=True))[0]) == 6
    add(made, noise(7, -0.3), max_repeats=50)
    assert repeats_wanted(*by_claim(safeness_tests(made, jointly=True))[-1]) == 0
