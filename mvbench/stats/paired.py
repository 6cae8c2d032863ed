"""Paired tests on differences d, of shape (pairs,), signed so that positive is better.

A large report makes tens of thousands of these, so they call the distribution functions in
`scipy.special`. Those in `scipy.stats` cost a hundred times as much, and a second to import.
"""

import itertools
import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy  # which loads each of its packages on first use

ALPHA = 0.05
MIN_PAIRS = 5
COLLAPSE = 10  # a pair that loses more than so many margins has collapsed
COLLAPSE_SHARE = 0.1  # safeness needs fewer pairs than this to collapse
ROUNDING = 1e-12  # differences of scores carry rounding error; less than this is a tie
_LARGEST_T = 1e6  # the e-value has reached its limit long before


@dataclass(frozen=True)
class PairedTest:
    """A figure that the number of pairs does not allow is None."""

    n_pairs: int
    mean_diff: float | None = None
    ci_low: float | None = None  # two-sided, 95%
    ci_high: float | None = None
    p_safe: float | None = None  # against mean d <= -margin
    p_unsafe: float | None = None  # against mean d >= -margin
    p_gain: float | None = None  # against mean d <= 0
    p_wilcoxon: float | None = None  # the signed-rank counterpart of p_safe
    wins: int = 0
    ties: int = 0
    losses: int = 0
    worst_diff: float | None = None
    n_beyond_margin: int = 0
    loss_share_bound: float | None = None
    n_collapsed: int = 0
    p_collapse: float | None = None  # against a share of collapses of COLLAPSE_SHARE or more
    n_distinct: int = 0  # the pairs that count as observations
    negligible: bool = False  # the differences are too small to show harm or gain

    @property
    def gain_shown(self) -> bool:
        enough = self.n_distinct >= MIN_PAIRS and not self.negligible
        return enough and self.p_gain is not None and self.p_gain < ALPHA

    @property
    def collapses(self) -> bool:
        """Whether the pairs so far speak against safeness, whatever their mean."""
        return self.n_collapsed / max(self.n_pairs, 1) >= COLLAPSE_SHARE

    @property
    def collapses_shown(self) -> bool:
        """Whether they do so by more than chance, by the binomial test."""
        count = self.n_collapsed * self.n_distinct // max(self.n_pairs, 1)
        return bool(scipy.special.bdtrc(count - 1, self.n_distinct, COLLAPSE_SHARE) < ALPHA)

    @property
    def pairs_to_rule_out_collapses(self) -> int:
        """In all, if no further one collapses and they repeat one another as often as so far."""
        if not self.n_pairs:
            return pairs_to_rule_out(0)
        needed = pairs_to_rule_out(math.ceil(self.n_collapsed * self.n_distinct / self.n_pairs))
        return math.ceil(needed * self.n_pairs / self.n_distinct)


def paired_test(
    differences: Sequence[float] | np.ndarray,
    margin: float,
    n_distinct: int | None = None,
    sequential: bool = False,
) -> PairedTest:
    """Where pairs repeat one another, the mean and spread are of all, and n is `n_distinct`.

    With `sequential`, the p-values and the interval hold whenever the pairs were stopped.
    """
    d = [float(each) for each in differences]
    if not d:
        return PairedTest(0)
    n = n_distinct or len(d)
    mean, error = _mean_and_error(d, n)
    low, high = mean_interval(d, n_distinct=n, sequential=sequential) or (None, None)
    beyond = sum(each < -margin - ROUNDING for each in d)
    collapsed = sum(each < -COLLAPSE * margin - ROUNDING for each in d)

    def p_above_zero(value: float) -> float | None:
        return _p_above_zero(value, error, n, sequential) if n > 1 else None

    has_ranks = n == len(d) > 1 and not sequential
    return PairedTest(
        n_pairs=len(d),
        mean_diff=mean,
        ci_low=low,
        ci_high=high,
        p_safe=p_above_zero(mean + margin),
        p_unsafe=p_above_zero(-(mean + margin)),
        p_gain=p_above_zero(mean),
        p_wilcoxon=_wilcoxon_above_zero([each + margin for each in d]) if has_ranks else None,
        wins=sum(each > ROUNDING for each in d),
        ties=sum(abs(each) <= ROUNDING for each in d),
        losses=sum(each < -ROUNDING for each in d),
        worst_diff=min(d),
        n_beyond_margin=beyond,
        loss_share_bound=share_bound(math.ceil(beyond * n / len(d)), n),
        n_collapsed=collapsed,
        p_collapse=collapse_p(math.ceil(collapsed * n / len(d)), n),
        n_distinct=n,
    )


def p_different(d: Sequence[float], n_distinct: int | None = None) -> float | None:
    """Two-sided t-test against a mean of zero."""
    if (n := n_distinct or len(d)) < 2:
        return None
    mean, error = _mean_and_error(d, n)
    return min(1.0, 2 * _p_above_zero(abs(mean), error, n))


def mean_interval(
    values: Sequence[float],
    level: float = 1 - ALPHA,
    n_distinct: int | None = None,
    sequential: bool = False,
) -> tuple[float, float] | None:
    """Student's two-sided interval for the mean, or the means that no sequential test rejects."""
    if (n := n_distinct or len(values)) < 2:
        return None
    mean, error = _mean_and_error(values, n)
    t = critical_t((1 - level) / 2, n, sequential)
    return (mean - t * error, mean + t * error) if math.isfinite(t) else None


def sample_std(values: Sequence[float]) -> float | None:
    """With n - 1."""
    return _mean_and_error(values, 1)[1] if len(values) > 1 else None


def share_bound(count: int, n: int) -> float:
    """Clopper and Pearson's exact one-sided 95% upper bound on a share."""
    return 1.0 if count == n else float(scipy.special.betaincinv(count + 1, n - count, 1 - ALPHA))


def collapse_p(count: int, n: int) -> float:
    """Against a chance of collapse of COLLAPSE_SHARE or more, after `count` collapses in n pairs.

    It is the reciprocal of a binomial likelihood ratio, so by Ville's inequality it holds for any
    distribution of the differences, at every n at once. The alternative is that no pair collapses,
    or with a weight of 1/8 that one in fifty does. That weight lets a method outlive a collapse,
    and still leaves 29 clean pairs enough, which is the least for any test: 0.9^28 > 0.05.
    """
    log_null = count * math.log(COLLAPSE_SHARE) + (n - count) * math.log(1 - COLLAPSE_SHARE)
    log_rare = math.log(1 / 8) + count * math.log(1 / 50) + (n - count) * math.log(49 / 50)
    log_mixed = log_rare if count else math.log(7 / 8 + math.exp(log_rare))
    return math.exp(min(0, log_null - log_mixed))


@cache
def pairs_to_rule_out(count: int) -> int:
    """The fewest pairs among which `count` collapses are few enough."""
    return next(n for n in itertools.count(count) if collapse_p(count, n) < ALPHA)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, in the order given."""
    p = np.asarray(p_values, np.float64)
    order = p.argsort(kind="stable")
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted.tolist()


def repeats_to_decide(
    differences: Sequence[float], margin: float, most: int = 1000, sequential: bool = False
) -> int | None:
    """The pairs that give a verdict four times in five, if the mean and spread seen are true."""
    d = np.asarray(differences, np.float64)
    if len(d) < 2:
        return MIN_PAIRS
    gap, spread = abs(float(d.mean()) + margin), float(d.std(ddof=1))
    if gap <= ROUNDING:
        return None

    def suffices(n: int) -> bool:
        """The usual approximation to the noncentral t."""
        needed = critical_t(ALPHA, n, sequential) + critical_t(0.2, n, False)
        return math.sqrt(n) * gap >= spread * needed

    counts = range(max(MIN_PAIRS, len(d) + 1), most + 1)
    first = bisect_left(counts, True, key=suffices)
    return counts[first] if first < len(counts) else None


def anytime_p(t: float, n: int) -> float:
    """The reciprocal of the e-value after n observations, for a mean above zero.

    This one-sided t-test stays valid however the data decide when to stop. Its e-value is the Bayes
    factor of the t statistic, for a half-normal prior of scale 1 on the mean over the standard
    deviation, against a mean of zero. With normal differences and a mean of zero or less, the
    chance that it ever reaches 1 / alpha is at most alpha, by Ville's inequality.
    """
    if t <= 0:
        return 1.0
    t, df, shrinkage = min(t, _LARGEST_T), n - 1, n + 1
    ratio = (df + t**2) / (df + t**2 / shrinkage)
    log_two_sided = (n * math.log(ratio) - math.log(shrinkage)) / 2
    # The chance of a positive mean, under the posterior.
    positive = scipy.special.stdtr(n, t * n / math.sqrt(shrinkage * df + t**2))
    return min(1.0, math.exp(-log_two_sided) / (2 * float(positive)))


@cache
def anytime_critical_t(alpha: float, n: int) -> float:
    """The t at which `anytime_p` falls to alpha; infinite if n observations cannot get there."""
    if anytime_p(_LARGEST_T, n) >= alpha:
        return math.inf
    return float(scipy.optimize.brentq(lambda t: anytime_p(t, n) - alpha, 0, _LARGEST_T))


def critical_t(alpha: float, n: int, sequential: bool) -> float:
    return (
        anytime_critical_t(alpha, n)
        if sequential
        else float(scipy.special.stdtrit(n - 1, 1 - alpha))
    )


def _mean_and_error(values: Sequence[float], n: int) -> tuple[float, float]:
    """The standard error is that of a mean of n."""
    mean = math.fsum(values) / len(values)
    variance = math.fsum((each - mean) ** 2 for each in values) / max(len(values) - 1, 1)
    return mean, math.sqrt(variance / n)


def _p_above_zero(mean: float, error: float, n: int, sequential: bool = False) -> float:
    """One-sided t-test. Without variance, the sign of the mean decides."""
    t = mean / error if error > ROUNDING else math.inf if mean > ROUNDING else -math.inf
    return anytime_p(t, n) if sequential else float(scipy.special.stdtr(n - 1, -t))


def _wilcoxon_above_zero(differences: Sequence[float]) -> float:
    """Zeros are dropped and ties share their rank. Exact up to 50 pairs, ties or not."""
    d = np.round(differences, 12)
    d = d[d != 0]
    sizes, ordered = abs(d), np.sort(abs(d))
    doubled_ranks = ordered.searchsorted(sizes) + ordered.searchsorted(sizes, "right") + 1
    if len(d) > 50:  # the normal approximation, in which each rank has either sign
        z = (np.sign(d) * doubled_ranks).sum() / math.sqrt((doubled_ranks**2).sum())
        return float(scipy.special.ndtr(-z))
    # With ties SciPy enumerates all 2^n signs, which takes seconds; convolving takes microseconds.
    ways = np.zeros(doubled_ranks.sum() + 1)
    ways[0] = 1
    for rank in doubled_ranks.tolist():
        ways[rank:] = ways[rank:] + ways[:-rank]
    return float(ways[doubled_ranks[d > 0].sum() :].sum()) / 2 ** len(d)
