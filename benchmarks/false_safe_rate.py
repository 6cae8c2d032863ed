"""Simulate how often a verdict is false, and how many repeats --max-repeats uses.

    python -m benchmarks.false_safe_rate

The thresholds come from `mvbench.stats.paired`, and are applied to all experiments at once. A test
checks that the verdicts equal those of `Evidence`. A sequential experiment is judged after every
repeat, so a false verdict has at least as many chances here as under --max-repeats.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy import stats

from mvbench.analysis.safeness import shares
from mvbench.reporting.text import grid
from mvbench.stats.paired import ALPHA, COLLAPSE, MIN_PAIRS, critical_t, pairs_to_rule_out

MARGIN, SPREAD, LOSS = 0.01, 0.01, 0.3
REPEATS, MOST = (5, 29, 60), 200
FIRST_SAFE = pairs_to_rule_out(0)
EFFECTS = (0.4, 0.6, 1.0, 3.0)  # distances from the margin, in standard deviations
N_EXPERIMENTS, N_GATES = 100_000, 10_000
BATCH = 5_000  # experiments in memory at a time
SEED = 1000

# Experiments by repeats: the shape of the differences d, and of every decision on them.
Shape = tuple[int, int]
Method = Callable[[Generator, Shape], np.ndarray]
Rule = Callable[[Generator, Shape], tuple[np.ndarray, np.ndarray]]  # fixed and sequential verdicts


def normal(mean: float) -> Method:
    return lambda rng, shape: rng.normal(mean, SPREAD, shape)


def collapsing(chance: float, otherwise: float) -> Method:
    return lambda rng, shape: np.where(
        rng.random(shape) < chance, -LOSS, rng.normal(otherwise, SPREAD, shape)
    )


def heavy_tailed(rng: Generator, shape: Shape) -> np.ndarray:
    return SPREAD * rng.standard_t(3, shape) - MARGIN


NOT_SAFE: dict[str, Method] = {
    "loses 30 points on a tenth of the masks, else nothing": collapsing(0.1, 0),
    "the same, else gains 10 points": collapsing(0.1, 0.1),
    "loses the margin on average: normal": normal(-MARGIN),
    "the same, with heavy tails": heavy_tailed,
    "the same, through 30 points on 2% of the masks": collapsing(
        0.02, (0.02 * LOSS - MARGIN) / 0.98
    ),
}


def beyond(d: np.ndarray, alpha: float, sequential: bool) -> np.ndarray:
    """Whether the t-test on the repeats so far shows a mean above zero."""
    n = np.arange(1, d.shape[1] + 1)
    needed = [critical_t(alpha, k, sequential) if k >= MIN_PAIRS else np.inf for k in n.tolist()]
    mean = d.cumsum(axis=1) / n
    variance = ((d**2).cumsum(axis=1) - n * mean**2).clip(min=1e-30) / (n - 1).clip(min=1)
    return mean / np.sqrt(variance / n) > needed


def safe(d: np.ndarray, sequential: bool) -> np.ndarray:
    counts = (d < -COLLAPSE * MARGIN).cumsum(axis=1)
    needed = np.array([pairs_to_rule_out(count) for count in range(counts.max() + 1)])
    rare = needed[counts] <= np.arange(1, d.shape[1] + 1)
    return rare & beyond(d + MARGIN, ALPHA, sequential)


def unsafe(comparisons: list[np.ndarray], sequential: bool, shared_by: int = 1) -> np.ndarray:
    alpha = ALPHA / len(comparisons) / shared_by
    return np.any([beyond(-MARGIN - d, alpha, sequential) for d in comparisons], axis=0)


def called_safe(method: Method) -> Rule:
    def rule(rng: Generator, shape: Shape) -> tuple[np.ndarray, np.ndarray]:
        d = method(rng, shape)
        return safe(d, False), safe(d, True)

    return rule


def called_unsafe(n_comparisons: int, factors: list[int]) -> Rule:
    """A method that loses exactly the margin. Its tests are independent, nearly the worst case."""

    def rule(rng: Generator, shape: Shape) -> tuple[np.ndarray, np.ndarray]:
        fixed, sequential = np.zeros(shape, bool), np.zeros(shape, bool)
        for shared_by in factors:
            comparisons = [normal(-MARGIN)(rng, shape) for _ in range(n_comparisons)]
            fixed |= unsafe(comparisons, False, shared_by)
            sequential |= unsafe(comparisons, True, shared_by)
        return fixed, sequential

    return rule


def gate(n_rows: int, n_tests: int) -> Rule:
    return called_unsafe(1, shares([True, *[False] * (n_tests - 1)] * n_rows))


def rates(rule: Rule, n_experiments: int, most: int = MOST) -> tuple[np.ndarray, float, float]:
    """Return the share of experiments that get the rule's verdict, under three designs.

    They are a fixed number of repeats (one share for each number), a sequential experiment, and a
    fixed experiment that is then continued sequentially.
    """
    rng, totals = np.random.default_rng(SEED), np.zeros(most + 2)
    for start in range(0, n_experiments, BATCH):
        fixed, sequential = rule(rng, (min(BATCH, n_experiments - start), most))
        both = fixed[:, FIRST_SAFE - 1] | sequential[:, FIRST_SAFE - 1 :].any(axis=1)
        totals += [*fixed.sum(axis=0), sequential.any(axis=1).sum(), both.sum()]
    found = totals / n_experiments
    return found[:most], found[-2], found[-1]


def table(title: str, rules: dict[str, tuple[Rule, int]]) -> str:
    header = [title, *(f"{n} repeats" for n in REPEATS), f"worst of 5 to {MOST}"]
    header += [f"at most {MOST}", f"{FIRST_SAFE}, then at most {MOST}"]
    rows = []
    for name, (rule, n_experiments) in rules.items():
        fixed, *others = rates(rule, n_experiments)
        figures = [*(fixed[n - 1] for n in REPEATS), fixed.max(), *others]
        rows.append([name, *(f"{share:.1%}" for share in figures)])
    return grid(header, rows)


def cost_table(most: int = 60) -> str:
    rows = []
    for effect in EFFECTS:
        d = normal(effect * SPREAD - MARGIN)(np.random.default_rng(SEED), (N_GATES, most))
        decided = safe(d, True)
        used = np.where(decided.any(axis=1), decided.argmax(axis=1) + 1, most)
        fixed = stats.nct.sf(
            critical_t(ALPHA, FIRST_SAFE, False), FIRST_SAFE - 1, effect * FIRST_SAFE**0.5
        )
        rows.append(
            [
                f"{effect:g}",
                f"{decided.any(axis=1).mean():.0%}",
                f"{used.mean():.0f}",
                f"{fixed:.0%}",
            ]
        )
    header = ["Distance", f"Safe within {most}", "Mean repeats", f"Safe at a fixed {FIRST_SAFE}"]
    return grid(header, rows)


if __name__ == "__main__":
    false_safe = {name: (called_safe(method), N_EXPERIMENTS) for name, method in NOT_SAFE.items()}
    false_unsafe = {
        "one comparison": (called_unsafe(1, [1]), N_EXPERIMENTS),
        "two comparisons": (called_unsafe(2, [1]), N_EXPERIMENTS),
        "the gate: 4 rows of 8 tests": (gate(4, 8), N_GATES),
    }
    print(table("Called `safe`", false_safe), table("Called `unsafe`", false_unsafe), sep="\n\n")
    print(f"\n{cost_table()}")
