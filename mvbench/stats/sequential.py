"""A one-sided t-test that stays valid however the data decide when to stop.

Its e-value is the Bayes factor of the t statistic, for a half-normal prior of scale 1 on the mean
over the standard deviation, against a mean of zero. With normal differences and a mean
of zero or less, the chance that it ever reaches 1 / alpha is at most alpha, by Ville's inequality.
"""

import math
from functools import cache

from scipy import optimize, special

_LARGEST_T = 1e6  # the e-value has reached its limit long before


def anytime_p(t: float, n: int) -> float:
    """The reciprocal of the e-value after n observations, for a mean above zero."""
    if t <= 0:
        return 1.0
    t, df, shrinkage = min(t, _LARGEST_T), n - 1, n + 1
    ratio = (df + t**2) / (df + t**2 / shrinkage)
    log_two_sided = (n * math.log(ratio) - math.log(shrinkage)) / 2
    positive = special.stdtr(n, t * n / math.sqrt(shrinkage * df + t**2))  # under the posterior
    return min(1.0, math.exp(-log_two_sided) / (2 * float(positive)))


@cache
def anytime_critical_t(alpha: float, n: int) -> float:
    """The t at which `anytime_p` falls to alpha; infinite if n observations cannot get there."""
    if anytime_p(_LARGEST_T, n) >= alpha:
        return math.inf
    return float(optimize.brentq(lambda t: anytime_p(t, n) - alpha, 0, _LARGEST_T))
