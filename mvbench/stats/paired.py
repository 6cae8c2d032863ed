"""Paired tests on differences d, of shape (pairs,), signed so that positive is better."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

ALPHA = 0.05
MIN_PAIRS = 5
_ROUNDING = 1e-12  # differences of scores carry rounding error; less than this is a tie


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
    d = np.asarray(differences, np.float64)
    n = len(d)
    if n == 0:
        return PairedTest(0)
    mean, enough = float(d.mean()), n > 1
    half_width = float(stats.t.ppf(1 - ALPHA / 2, n - 1)) * _standard_error(d) if enough else 0.0
    beyond = int((d < -margin - _ROUNDING).sum())
    return PairedTest(
        n_pairs=n,
        mean_diff=mean,
        ci_low=mean - half_width if enough else None,
        ci_high=mean + half_width if enough else None,
        p_safe=p_above_zero(d + margin) if enough else None,
        p_unsafe=p_above_zero(-(d + margin)) if enough else None,
        p_gain=p_above_zero(d) if enough else None,
        p_wilcoxon=_wilcoxon_above_zero(d + margin) if enough else None,
        wins=int((d > _ROUNDING).sum()),
        ties=int((abs(d) <= _ROUNDING).sum()),
        losses=int((d < -_ROUNDING).sum()),
        worst_diff=float(d.min()),
        n_beyond_margin=beyond,
        loss_share_bound=share_bound(beyond, n),
    )


def p_above_zero(d: np.ndarray) -> float:
    """One-sided t-test. Without variance, the sign of the mean decides."""
    mean, error = float(d.mean()), _standard_error(d)
    if error <= _ROUNDING:
        return 0.0 if mean > _ROUNDING else 1.0
    return float(stats.t.sf(mean / error, len(d) - 1))


def share_bound(count: int, n: int) -> float:
    """Clopper and Pearson's exact one-sided 95% upper bound on a share."""
    return 1.0 if count == n else float(stats.beta.ppf(1 - ALPHA, count + 1, n - count))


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
    if gap <= _ROUNDING:
        return None
    n = np.arange(max(MIN_PAIRS, len(d) + 1), most + 1)
    # The usual approximation to the noncentral t: sqrt(n) gap / spread >= t(1 - alpha) + t(power).
    enough = np.sqrt(n) * gap >= spread * (stats.t.ppf(1 - ALPHA, n - 1) + stats.t.ppf(0.8, n - 1))
    return int(n[enough.argmax()]) if enough.any() else None


def _standard_error(d: np.ndarray) -> float:
    return float(d.std(ddof=1)) / math.sqrt(len(d))


def _wilcoxon_above_zero(d: np.ndarray) -> float:
    """Zeros are dropped and ties share their rank. Exact up to 50 pairs, ties or not."""
    d = d.round(12)
    d = d[d != 0]
    if len(d) > 50:
        return float(stats.wilcoxon(d, alternative="greater").pvalue)
    # With ties SciPy enumerates all 2^n signs, which takes seconds; convolving takes microseconds.
    doubled_ranks = (2 * stats.rankdata(abs(d))).round().astype(int)
    chances = np.zeros(doubled_ranks.sum() + 1)
    chances[0] = 1
    for rank in doubled_ranks:
        chances = (chances + np.roll(chances, rank)) / 2
    return float(chances[doubled_ranks[d > 0].sum() :].sum())
