"""How often a method that loses exactly the margin is called safe.

python benchmarks/false_safe_rate.py
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from mvbench.stats.paired import paired_test
from mvbench.stats.verdict import Evidence

MARGIN, SPREAD, COLLAPSE = 0.01, 0.01, 0.3
REPEATS = (5, 10, 30)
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


def false_safe_rate(noise: Noise, repeats: int) -> float:
    experiments = noise(np.random.default_rng([SEED, repeats]), (N_EXPERIMENTS, repeats)) - MARGIN
    verdicts = [Evidence([paired_test(d, MARGIN)]).verdict for d in experiments]
    return verdicts.count("safe") / N_EXPERIMENTS


if __name__ == "__main__":
    print("| Differences |", *(f"{repeats} repeats |" for repeats in REPEATS))
    print("|---|" + "--:|" * len(REPEATS))
    for name, noise in NOISES.items():
        print(f"| {name} |", *(f"{false_safe_rate(noise, n):.1%} |" for n in REPEATS), flush=True)
