"""Several methods over several datasets: mean ranks, Friedman's test and Nemenyi's distance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from mvbench.errors import letter
from mvbench.stats.paired import ALPHA, MIN_PAIRS, holm, p_different


@dataclass(frozen=True)
class RankTest:
    n_datasets: int
    mean_ranks: list[float]  # by method; 1 is best
    statistic: float  # Friedman's, corrected for ties
    p: float  # by the chi-squared approximation
    critical_difference: float


def rank_test(scores: Sequence[Sequence[float]] | np.ndarray) -> RankTest:
    """`scores` has shape (datasets, methods), both 2 or more, and higher is better."""
    ranks = _ranks(np.asarray(scores))
    n, k = ranks.shape
    centred = ranks - (k + 1) / 2
    # SciPy's own function refuses two methods, and gives NaN when everything ties.
    spread = float((centred**2).sum())
    statistic = (k - 1) * float((centred.sum(axis=0) ** 2).sum()) / spread if spread else 0.0
    q = _critical_range(k) / math.sqrt(2)
    return RankTest(
        n_datasets=n,
        mean_ranks=ranks.mean(axis=0).tolist(),
        statistic=statistic,
        p=float(scipy.special.chdtrc(k - 1, statistic)),
        critical_difference=q * math.sqrt(k * (k + 1) / (6 * n)),
    )


def _critical_range(k: int) -> float:
    """The range that k standard normals exceed with chance ALPHA: the studentized range's quantile.

    With the largest at z, the others must lie within q below it. `scipy.stats` has this
    distribution, but takes longer to import than a whole report takes.
    """
    z, step = np.linspace(-9, 9, 721, retstep=True)
    weights = k * step * np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
    low, high = 0.0, 20.0
    while high - low > 1e-14:
        q = (low + high) / 2
        within = weights @ (scipy.special.ndtr(z) - scipy.special.ndtr(z - q)) ** (k - 1)
        low, high = (q, high) if within < 1 - ALPHA else (low, q)
    return high


def mean_ranks(scores: np.ndarray) -> np.ndarray:
    """`scores` has shape (..., datasets, methods), and higher is better."""
    return _ranks(scores).mean(axis=-2)


def rank_intervals(scores: np.ndarray) -> list[tuple[float | None, float | None]]:
    """For each method, 95% bounds on the mean rank that endless repeats would give it.

    `scores` has shape (methods, datasets, repeats). Too few repeats give no interval.

    On each dataset a method ranks below the rivals that are shown to beat it, and above those that
    it is shown to beat; the others may lie on either side. Holm's correction is over all its pairs,
    so the bounds fail only if one of these findings is false. Resampling gives narrower bounds, but
    cannot see on which side of a near tie the truth lies.
    """
    n_methods, n_datasets, n_repeats = scores.shape
    if n_repeats < MIN_PAIRS:
        return [(None, None)] * n_methods
    intervals: list[tuple[float | None, float | None]] = []
    for method in range(n_methods):
        leads = (scores[method] - np.delete(scores, method, axis=0)).reshape(-1, n_repeats)
        shown = np.less(holm([p_different(d) or 0.0 for d in leads.tolist()]), ALPHA)
        wins, losses = (int((shown & (sign * leads.sum(axis=1) > 0)).sum()) for sign in (1, -1))
        intervals.append((1 + losses / n_datasets, n_methods - wins / n_datasets))
    return intervals


def _ranks(scores: np.ndarray) -> np.ndarray:
    """Along the last axis; 1 for the highest, and ties share their ranks."""
    scores = np.round(scores, 12)
    own, others = scores[..., :, None], scores[..., None, :]
    return (others > own).sum(axis=-1) + ((others == own).sum(axis=-1) + 1) / 2


def indistinct_spans(test: RankTest) -> list[tuple[float, float]]:
    """The widest spans of mean ranks within which no two methods are shown to differ."""
    ranks = sorted(test.mean_ranks)
    if test.p >= ALPHA:  # Nemenyi's test only follows a significant Friedman test
        return [(ranks[0], ranks[-1])]
    spans, reached = [], 0
    for first, rank in enumerate(ranks):
        last = sum(other - rank < test.critical_difference for other in ranks) - 1
        if last > max(first, reached):
            spans.append((rank, ranks[last]))
            reached = last
    return spans


def group_letters(test: RankTest) -> list[str]:
    """For each method, a letter for each indistinct span that holds it. A is the best span.

    Two methods share a letter exactly if they are not shown to differ, so a method that
    differs from all others has a letter of its own.
    """
    spans = indistinct_spans(test)
    alone = {r for r in test.mean_ranks if not any(low <= r <= high for low, high in spans)}
    groups = list(enumerate(sorted([*spans, *((rank, rank) for rank in alone)])))
    return [
        "".join(letter(number).upper() for number, (low, high) in groups if low <= rank <= high)
        for rank in test.mean_ranks
    ]
