"""What stands behind a score: how many samples, and whether the partition found anything.

A partition finds nothing if it is degenerate, or no better than chance. A `suffix` names a set of
samples, as in `acc_complete`.
"""

import math
from collections.abc import Iterator
from statistics import fmean
from typing import Literal, NamedTuple

from mvbench.records import (
    FULL,
    LARGEST_CLUSTER,
    LUMPED,
    MEAN_CLUSTER,
    N_LABELLED,
    Arm,
    Run,
    Series,
)

TINY = 3  # samples in the mean cluster
# Of random partitions of n samples into even clusters, 99% have an ARI below 6 / n.
ABOVE_CHANCE, ABOVE_CHANCE_IN_SAMPLES = 0.01, 6
MIN_LABELLED = 20  # fewer tell neither chance nor safeness


class Flaw(NamedTuple):
    kind: Literal["one-cluster", "lumped", "singletons", "tiny-clusters", "chance"]
    metric: str = ""  # by which it is at chance

    @property
    def degenerate(self) -> bool:
        return self.kind != "chance"


FlawsByRepeat = dict[int, Flaw | None]  # of the finished runs; None for a sound one


def n_labelled(series: Series, run: Run, suffix: str) -> float | None:
    """In the set of samples. For a run from version 1, as if every sample had a label."""
    if N_LABELLED in run.scores:
        return run.scores.get(N_LABELLED + suffix, 0)
    if series.data is None or series.data.n_classes is None:
        return None
    return n_samples(series, run, suffix)


def n_samples(series: Series, run: Run, suffix: str) -> float | None:
    if series.data is None:
        return None
    incomplete = run.scores.get("missing_samples", 0)
    held_out = (1 - incomplete) * series.setting.holdout
    shares = {"_complete": 1 - incomplete - held_out, "_incomplete": incomplete}
    return series.data.n_samples * (shares | {"_held_out": held_out}).get(suffix, 1 - held_out)


def mean_labelled(series: Series, suffix: str) -> float | None:
    """Over the repeats."""
    counts = [n_labelled(series, run, suffix) for run in series.full.finished]
    known = [count for count in counts if count is not None]
    return fmean(known) if known else None


def incomplete_share(series: Series, variant: str = FULL) -> float | None:
    """What the protocol really left incomplete, which for most is not its rate."""
    runs = (run for run in series.arms[variant].runs if run)
    shares = [run.scores["missing_samples"] for run in runs if "missing_samples" in run.scores]
    return fmean(shares) if shares else None


def degeneracy(series: Series, run: Run, suffix: str = "") -> Flaw | None:
    """What is wrong with the sizes of the run's clusters in a set of samples, if anything."""
    largest = run.scores.get(LARGEST_CLUSTER + suffix, 0)
    size = run.scores.get(MEAN_CLUSTER + suffix, math.inf)
    if largest < LUMPED and size >= TINY:
        return None
    n = n_samples(series, run, suffix) or 0
    # Where one class holds nearly all samples, so does the right partition.
    is_right = any(
        2 * value > 1 + chance and metric not in series.label_free
        for metric, value, chance in _beside_chance(series, run, suffix)
    )
    is_a_handful = suffix not in ("", "_complete") and n < MIN_LABELLED
    if is_a_handful or (is_right and (n_labelled(series, run, suffix) or 0) >= MIN_LABELLED):
        return None
    if largest >= LUMPED:
        return Flaw("one-cluster" if largest == 1 else "lumped")
    if size == 1 and n > series.setting.n_clusters:
        return Flaw("singletons")
    if size < TINY and n / size > 2 * series.setting.n_clusters:
        return Flaw("tiny-clusters")
    return None


def always_degenerate(series: Series) -> bool:
    """Such a method is not ranked: singletons have perfect purity."""
    return all(degeneracy(series, run) for run in series.full.finished)


def flaw(series: Series, run: Run, suffix: str) -> Flaw | None:
    """Degeneracy, or else chance."""
    if found := degeneracy(series, run, suffix):
        return found
    for metric, value, chance in _beside_chance(series, run, suffix):
        if metric in series.label_free and len(series.label_free) < len(series.metrics):
            continue  # the labels say more
        n = (n_samples if metric in series.label_free else n_labelled)(series, run, suffix) or 0
        if n >= MIN_LABELLED and value <= chance + ABOVE_CHANCE + ABOVE_CHANCE_IN_SAMPLES / n:
            return Flaw("chance", metric)
    return None


def flaws(series: Series, arm: Arm, suffix: str) -> FlawsByRepeat:
    return {
        repeat: flaw(series, run, suffix)
        for repeat, run in enumerate(arm.runs)
        if run and run.status == "finished"
    }


def _beside_chance(series: Series, run: Run, suffix: str) -> Iterator[tuple[str, float, float]]:
    for metric, scale in series.scales.items():
        if scale.chance is not None and metric + suffix in run.scores:
            yield metric, run.scores[metric + suffix], scale.chance
