"""Paired tests on differences d, of shape (pairs,), signed so that positive is better.

A large report makes tens of thousands of these, so they call the distribution functions in
`scipy.special`, which cost a hundredth of those in `scipy.stats`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special, stats

ALPHA = 0.05
MIN_PAIRS = 5
ROUNDING = 1e-12  # differences of scores carry rounding error; less than this is a tie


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

    @property
    def gain_shown(self) -> bool:
        return self.n_pairs >= MIN_PAIRS and self.p_gain is not None and self.p_gain < ALPHA


def paired_test(differences: Sequence[float] | np.ndarray, margin: float) -> PairedTest:
    d = [float(each) for each in differences]
    n = len(d)
    if n == 0:
        return PairedTest(0)
    mean, error = _mean_and_error(d)
    low, high = mean_interval(d) or (None, None)
    beyond = sum(each < -margin - ROUNDING for each in d)
    return PairedTest(
        n_pairs=n,
        mean_diff=mean,
        ci_low=low,
        ci_high=high,
        p_safe=_p_above_zero(mean + margin, error, n) if n > 1 else None,
        p_unsafe=_p_above_zero(-(mean + margin), error, n) if n > 1 else None,
        p_gain=_p_above_zero(mean, error, n) if n > 1 else None,
        p_wilcoxon=_wilcoxon_above_zero([each + margin for each in d]) if n > 1 else None,
        wins=sum(each > ROUNDING for each in d),
        ties=sum(abs(each) <= ROUNDING for each in d),
        losses=sum(each < -ROUNDING for each in d),
        worst_diff=min(d),
        n_beyond_margin=beyond,
        loss_share_bound=share_bound(beyond, n),
    )


def p_different(d: Sequence[float]) -> float | None:
    """Two-sided t-test against a mean of zero."""
    if len(d) < 2:
        return None
    mean, error = _mean_and_error(d)
    return min(1.0, 2 * _p_above_zero(abs(mean), error, len(d)))


def mean_interval(values: Sequence[float], level: float = 1 - ALPHA) -> tuple[float, float] | None:
    """Student's two-sided interval for the mean."""
    if len(values) < 2:
        return None
    mean, error = _mean_and_error(values)
    half_width = float(special.stdtrit(len(values) - 1, (1 + level) / 2)) * error
    return mean - half_width, mean + half_width


def sample_std(values: Sequence[float]) -> float | None:
    """With n - 1."""
    return _mean_and_error(values)[1] * math.sqrt(len(values)) if len(values) > 1 else None


def share_bound(count: int, n: int) -> float:
    """Clopper and Pearson's exact one-sided 95% upper bound on a share."""
    return 1.0 if count == n else float(special.betaincinv(count + 1, n - count, 1 - ALPHA))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, in the order given."""
    p = np.asarray(p_values, np.float64)
    order = p.argsort(kind="stable")
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted.tolist()


def repeats_to_decide(differences: Sequence[float], margin: float, most: int = 1000) -> int | None:
    """The pairs that give a verdict four times in five, if the mean and spread seen are true."""
    d = np.asarray(differences, np.float64)
    if len(d) < 2:
        return MIN_PAIRS
    gap, spread = abs(float(d.mean()) + margin), float(d.std(ddof=1))
    if gap <= ROUNDING:
        return None
    n, quantiles = _power_quantiles(max(MIN_PAIRS, len(d) + 1), most)
    # The usual approximation to the noncentral t: sqrt(n) gap / spread >= t(1 - alpha) + t(power).
    enough = np.sqrt(n) * gap >= spread * quantiles
    return int(n[enough.argmax()]) if enough.any() else None


@cache
def _power_quantiles(fewest: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    n = np.arange(fewest, most + 1)
    return n, special.stdtrit(n - 1, 1 - ALPHA) + special.stdtrit(n - 1, 0.8)


def _mean_and_error(values: Sequence[float]) -> tuple[float, float]:
    n = len(values)
    mean = math.fsum(values) / n
    return mean, math.sqrt(math.fsum((each - mean) ** 2 for each in values) / max(n - 1, 1) / n)


def _p_above_zero(mean: float, error: float, n: int) -> float:
    """One-sided t-test. Without variance, the sign of the mean decides."""
    if error <= ROUNDING:
        return 0.0 if mean > ROUNDING else 1.0
    return float(special.stdtr(n - 1, -mean / error))


def _wilcoxon_above_zero(differences: Sequence[float]) -> float:
    """Zeros are dropped and ties share their rank. Exact up to 50 pairs, ties or not."""
    d = np.round(differences, 12)
    d = d[d != 0]
    if len(d) > 50:
        return float(stats.wilcoxon(d, alternative="greater").pvalue)
    # With ties SciPy enumerates all 2^n signs, which takes seconds; convolving takes microseconds.
    sizes, ordered = abs(d), np.sort(abs(d))
    doubled_ranks = ordered.searchsorted(sizes) + ordered.searchsorted(sizes, "right") + 1
    ways = np.zeros(doubled_ranks.sum() + 1)
    ways[0] = 1
    for rank in doubled_ranks.tolist():
        ways[rank:] = ways[rank:] + ways[:-rank]
    return float(ways[doubled_ranks[d > 0].sum() :].sum()) / 2 ** len(d)
