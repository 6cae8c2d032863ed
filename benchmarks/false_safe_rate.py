"""How often a method that loses exactly the margin is called safe, and what --max-repeats costs.

python benchmarks/false_safe_rate.py
"""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.random import Generator
from scipy import stats

from mvbench.analysis.safeness import Evidence
from mvbench.experiment.run import next_count
from mvbench.reporting.text import grid
from mvbench.stats.paired import ALPHA, MIN_PAIRS, paired_test

MARGIN, SPREAD, COLLAPSE = 0.01, 0.01, 0.3
REPEATS, MAX_REPEATS = (5, 10, 30), (20, 50, 200)
EFFECTS = (0.4, 0.6, 0.8, 1.0, 1.5, 3.0)  # distances from the margin, in standard deviations
N_EXPERIMENTS = 10_000
SEED = 1000

Noise = Callable[[Generator, tuple[int, int]], np.ndarray]  # with a mean of zero


def collapsing(chance: float) -> Noise:
    def noise(rng: Generator, shape: tuple[int, int]) -> np.ndarray:
        return rng.normal(0, SPREAD, shape) - COLLAPSE * ((rng.random(shape) < chance) - chance)

    return noise


NOISES: dict[str, Noise] = {
    "normal": lambda rng, shape: rng.normal(0, SPREAD, shape),
    "heavy tails (t, 3 degrees of freedom)": lambda rng, shape: SPREAD * rng.standard_t(3, shape),
    "10% of runs lose 30 points": collapsing(0.1),
    "2% of runs lose 30 points": collapsing(0.02),
}


def at_the_margin(noise: Noise, repeats: int) -> np.ndarray:
    return noise(np.random.default_rng([SEED, repeats]), (N_EXPERIMENTS, repeats)) - MARGIN


def fixed(d: np.ndarray) -> str:
    return Evidence([paired_test(d, MARGIN)]).verdict


def sequential(d: np.ndarray) -> tuple[str, int]:
    """The verdict and the repeats that `--repeats 5 --max-repeats len(d)` would end with."""
    n = MIN_PAIRS
    while True:
        verdict = Evidence([paired_test(d[:n], MARGIN, sequential=True)]).verdict
        if verdict != "inconclusive" or n == len(d):
            return verdict, n
        n = next_count(n, len(d))


def fixed_then_sequential(d: np.ndarray) -> str:
    first = fixed(d[:MIN_PAIRS])
    return sequential(d)[0] if first == "inconclusive" else first


def share_safe(verdicts: Iterable[str]) -> str:
    return f"{np.mean([verdict == 'safe' for verdict in verdicts]):.1%}"


def fixed_repeats_for(power: float, effect: float) -> int:
    """The fewest with which the one-sided t-test has that power, by the noncentral t."""
    n = np.arange(MIN_PAIRS, 1000)
    powers = stats.nct.sf(stats.t.ppf(1 - ALPHA, n - 1), n - 1, effect * np.sqrt(n))
    return int(n[np.argmax(powers >= min(power, 1 - 1 / N_EXPERIMENTS))])


def false_safe_table() -> str:
    header = ["Differences", *(f"{n} repeats" for n in REPEATS)]
    header += [*(f"at most {n}" for n in MAX_REPEATS), f"5, then at most {MAX_REPEATS[1]}"]
    rows = (
        [
            name,
            *(share_safe(map(fixed, at_the_margin(noise, n))) for n in REPEATS),
            *(share_safe(sequential(d)[0] for d in at_the_margin(noise, n)) for n in MAX_REPEATS),
            share_safe(map(fixed_then_sequential, at_the_margin(noise, MAX_REPEATS[1]))),
        ]
        for name, noise in NOISES.items()
    )
    return grid(header, rows)


def cost_table() -> str:
    rows = []
    for effect in EFFECTS:
        experiments = at_the_margin(NOISES["normal"], MAX_REPEATS[1]) + effect * SPREAD
        verdicts, used = zip(*map(sequential, experiments), strict=True)
        n_fixed = fixed_repeats_for(verdicts.count("safe") / N_EXPERIMENTS, effect)
        rows.append([f"{effect:g}", share_safe(verdicts), f"{np.mean(used):.1f}", str(n_fixed)])
    header = ["Distance", "Called safe", "Mean repeats", "Fixed repeats of equal power"]
    return grid(header, rows)


if __name__ == "__main__":
    print(false_safe_table(), cost_table(), sep="\n\n")
