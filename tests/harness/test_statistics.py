import numpy as np
import pytest
from scipy import stats

from mvbench.analysis.safeness import Evidence, holm_verdicts
from mvbench.stats.paired import holm, paired_test, repeats_to_decide, share_bound

GOOD = paired_test([0.02, 0.01, 0.03, 0.02, 0.01], 0.01)
BAD = paired_test([-0.2, -0.1, -0.3, -0.2, -0.1], 0.01)
NOISY = paired_test([0.2, -0.2, 0.1, -0.1, 0.0], 0.01)


@pytest.mark.parametrize("n", [2, 5, 12, 60])
def test_tests_and_intervals_match_scipy(n):
    d = np.random.default_rng(n).normal(0, 0.02, n)
    test = paired_test(d, 0.01)
    assert test.p_safe == pytest.approx(stats.ttest_1samp(d, -0.01, alternative="greater").pvalue)
    assert test.p_unsafe == pytest.approx(stats.ttest_1samp(d, -0.01, alternative="less").pvalue)
    assert test.p_gain == pytest.approx(stats.ttest_1samp(d, 0, alternative="greater").pvalue)
    assert (test.ci_low, test.ci_high) == pytest.approx(
        stats.ttest_1samp(d, 0).confidence_interval()
    )
    assert test.p_wilcoxon == pytest.approx(stats.wilcoxon(d + 0.01, alternative="greater").pvalue)


def test_ties_by_hand():
    test = paired_test([0.0, 0.1, 0.1, -0.1, 0.3], 0)
    assert (test.wins, test.ties, test.losses, test.worst_diff) == (3, 1, 1, -0.1)
    # Ranks 2, 2, 2, 4: four of the 16 choices of sign give a positive sum of 8 or more.
    assert test.p_wilcoxon == pytest.approx(4 / 16)


@pytest.mark.parametrize(
    ("difference", "verdict"),
    [(0, "likely safe"), (-0.02, "unsafe"), (0.95 - 0.96, "inconclusive")],
)
def test_without_variance_the_side_of_the_margin_decides(difference, verdict):
    assert Evidence([paired_test([difference] * 5, 0.01)]).verdict == verdict


def test_the_bound_on_the_share_of_losses_is_exact():
    assert share_bound(0, 10) == pytest.approx(1 - 0.05**0.1)
    assert share_bound(3, 10) == pytest.approx(
        stats.binomtest(3, 10, alternative="less").proportion_ci().high
    )
    assert share_bound(10, 10) == 1


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])


@pytest.mark.parametrize(
    ("evidence", "verdict"),
    [
        (Evidence([GOOD, GOOD]), "likely safe"),
        (Evidence([GOOD, NOISY]), "inconclusive"),
        (Evidence([GOOD, BAD]), "unsafe"),
        (Evidence([GOOD, None]), "undefined"),
        (Evidence([BAD, None]), "unsafe"),
        (Evidence([GOOD], lost_runs=1), "inconclusive"),
        (Evidence([paired_test([0.5] * 4, 0.01)]), "inconclusive"),
    ],
)
def test_the_rule(evidence, verdict):
    assert evidence.verdict == verdict


def test_holm_withdraws_a_narrow_verdict_but_not_for_an_undefined_setting():
    narrow = Evidence([paired_test([0.03, -0.01, 0.02, 0.0, 0.0], 0.01)])
    assert 0.025 < narrow.p_mean < 0.05
    assert holm_verdicts([narrow, Evidence([NOISY])]) == ["inconclusive"] * 2
    assert holm_verdicts([narrow, Evidence([None])]) == ["likely safe", "undefined"]


def test_the_advised_repeats_decide_about_four_times_in_five():
    d = np.array([0.03, -0.03, 0.01, -0.01, 0.0])
    n = repeats_to_decide(d, 0.01)
    draws = np.random.default_rng(0).normal(0, d.std(ddof=1), (4000, n))
    decided = stats.ttest_1samp(draws, -0.01, axis=1, alternative="greater").pvalue < 0.05
    assert decided.mean() == pytest.approx(0.8, abs=0.03)
