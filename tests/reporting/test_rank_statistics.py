import numpy as np
import pytest
from scipy import stats

from mvbench.analysis.safeness import Evidence
from mvbench.stats.paired import mean_interval, p_different, paired_test, sample_std
from mvbench.stats.ranks import RankTest, group_letters, indistinct_spans, rank_intervals, rank_test


@pytest.mark.parametrize("n", [2, 5, 40])
def test_the_two_sided_test_and_the_intervals_match_scipy(n):
    a, b = np.random.default_rng(n).normal(0.8, 0.02, (2, n))
    expected = stats.ttest_rel(a, b)
    assert p_different(a - b) == pytest.approx(expected.pvalue)
    assert mean_interval(a - b, 0.9) == pytest.approx(expected.confidence_interval(0.9))
    assert sample_std(a) == pytest.approx(a.std(ddof=1))


def test_without_variance_or_without_pairs():
    assert p_different([0.1] * 5) == 0
    assert p_different([0.3 - 0.2 - 0.1] * 5) == 1
    assert mean_interval([0.5] * 3) == (0.5, 0.5)
    assert p_different([0.1]) is mean_interval([0.1]) is sample_std([0.1]) is None


def test_wilcoxon_with_ties_and_zeros_matches_full_enumeration():
    d = np.array([1, -1, 2, 2, -2, 0, 3, 1]) / 8
    exact = stats.wilcoxon(d, alternative="greater", method=stats.PermutationMethod())
    assert paired_test(d, 0).p_wilcoxon == pytest.approx(exact.pvalue)
    assert paired_test([0.0] * 5, 0).p_wilcoxon == 1


@pytest.mark.parametrize("levels", [3, 1000])
def test_friedman_matches_scipy_with_and_without_ties(levels):
    scores = np.random.default_rng(0).integers(levels, size=(8, 4)) / levels
    test, expected = rank_test(scores), stats.friedmanchisquare(*scores.T)
    assert (test.statistic, test.p) == pytest.approx((expected.statistic, expected.pvalue))


def test_two_methods_by_hand():
    # Three wins, a loss and a tie: the sign test's (3 - 1)^2 / 4.
    test = rank_test([[2, 1], [2, 1], [2, 1], [1, 2], [1, 1]])
    assert test.mean_ranks == pytest.approx([1.3, 1.7])
    assert test.statistic == pytest.approx(1)
    assert test.critical_difference == pytest.approx(stats.norm.ppf(0.975) / 5**0.5)


def test_when_everything_ties():
    test = rank_test([[0.3, 0.1 + 0.2, 0.3]] * 4)
    assert (test.mean_ranks, test.statistic, test.p) == ([2, 2, 2], 0, 1)


@pytest.mark.parametrize("k", [2, 3, 22, 300])
def test_the_critical_difference_matches_scipys_studentized_range(k):
    q = stats.studentized_range.ppf(0.95, k, np.inf)
    expected = q * (k * (k + 1) / 12 / 4) ** 0.5
    assert rank_test(np.eye(4, k)).critical_difference == pytest.approx(expected, rel=1e-9)


def test_wilcoxon_with_many_tied_pairs_matches_scipy():
    d = np.random.default_rng(0).integers(-3, 5, 90) / 8
    expected = stats.wilcoxon(d, alternative="greater").pvalue
    assert paired_test(d, 0).p_wilcoxon == pytest.approx(expected)


def test_the_critical_difference_is_exceeded_one_time_in_twenty():
    # Under the null, mean ranks differ as independent normals of variance k (k + 1) / 12 n do.
    k, n = 5, 14
    ranks = np.random.default_rng(0).normal(0, (k * (k + 1) / 12 / n) ** 0.5, (40_000, k))
    exceeded = np.ptp(ranks, axis=1) > rank_test(np.eye(n, k)).critical_difference
    assert exceeded.mean() == pytest.approx(0.05, abs=0.004)


def test_rank_intervals_pair_the_repeats():
    masks = np.linspace(0, 1, 10)  # some are far easier than others, for every method alike
    scores = np.array([masks + 0.03, masks + 0.01 * (-1) ** np.arange(10), masks])[:, None]
    assert rank_intervals(scores) == [(1, 1), (2, 3), (2, 3)]
    assert rank_intervals(scores[..., :3]) == [(None, None)] * 3


@pytest.mark.parametrize(("n_datasets", "gap"), [(1, 0.5), (3, 0.01), (8, 0.01), (8, 1), (3, 4)])
def test_rank_intervals_cover_every_method_at_five_repeats(n_datasets, gap):
    """Near ties that all lean one way are the hardest case."""
    rng, ranks = np.random.default_rng(1000), np.arange(1, 5)
    draws = rng.normal(-gap * ranks[:, None, None], size=(300, 4, n_datasets, 5))
    low, high = np.moveaxis([rank_intervals(scores) for scores in draws], -1, 0)
    assert ((low <= ranks) & (ranks <= high)).mean(axis=0).min() >= 0.95
    assert gap < 4 or (high - low).mean() < 0.5


def test_spans_are_the_widest_and_follow_friedman():
    ranks = [2.4, 1.0, 1.5, 1.8, 5.0]
    assert indistinct_spans(RankTest(9, ranks, 20, 0.01, 1.0)) == [(1.0, 1.8), (1.5, 2.4)]
    assert indistinct_spans(RankTest(9, ranks, 2, 0.5, 1.0)) == [(1.0, 5.0)]


@pytest.mark.parametrize("n", [5, 10])
def test_at_the_margin_one_verdict_in_twenty_is_falsely_likely_safe(n):
    draws = np.random.default_rng(1000 + n).normal(-0.01, 0.02, (5000, n))
    rate = np.mean([Evidence([paired_test(d, 0.01)]).verdict == "likely safe" for d in draws])
    assert rate == pytest.approx(0.05, abs=3 * (0.05 * 0.95 / len(draws)) ** 0.5)


def test_a_method_that_differs_from_all_others_has_a_letter_of_its_own():
    ranks = [3.5, 1.0, 2.5, 3.0, 5.0]
    assert group_letters(RankTest(9, ranks, 20, 0.01, 0.8)) == ["C", "A", "B", "BC", "D"]
    assert group_letters(RankTest(9, ranks, 2, 0.5, 0.8)) == ["A"] * 5
    assert group_letters(RankTest(999, list(range(1, 29)), 20, 0.01, 0.5))[-2:] == ["A2", "B2"]
