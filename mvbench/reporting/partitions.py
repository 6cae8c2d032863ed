"""Partitions that find nothing: degenerate ones, and those that are no better than chance."""

import math
from collections.abc import Iterator

from mvbench.records import LARGEST_CLUSTER, MEAN_CLUSTER, Arm, Run, Series
from mvbench.reporting.samples import n_labelled, n_samples

LUMPED = 0.95  # of the samples in one cluster
TINY = 3  # samples in the mean cluster
# Of random partitions of n samples into even clusters, 99% have an ARI below 6 / n.
ABOVE_CHANCE, ABOVE_CHANCE_IN_SAMPLES = 0.01, 6
MIN_LABELLED = 20  # fewer tell neither chance nor safeness

DEGENERATE = "is degenerate"


def degeneracy(series: Series, run: Run, suffix: str = "") -> str:
    """What is wrong with the sizes of the run's clusters in a set of samples; empty if nothing."""
    largest = run.scores.get(LARGEST_CLUSTER + suffix, 0)
    size = run.scores.get(MEAN_CLUSTER + suffix, math.inf)
    n = n_samples(series, run, suffix) or 0
    # Where one class holds nearly all samples, so does the right partition.
    is_right = any(
        2 * value > 1 + chance and metric not in series.label_free
        for metric, value, chance in _beside_chance(series, run, suffix)
    )
    is_a_handful = suffix not in ("", "_complete") and n < MIN_LABELLED
    if is_a_handful or (is_right and (n_labelled(series, run, suffix) or 0) >= MIN_LABELLED):
        return ""
    if largest >= LUMPED:
        return f"{DEGENERATE} ({'all' if largest == 1 else 'nearly all'} samples in one cluster)"
    if size == 1 and n > series.setting.n_clusters:
        return f"{DEGENERATE} (singletons: each sample in a cluster of its own)"
    if size < TINY and n / size > 2 * series.setting.n_clusters:
        return f"{DEGENERATE} (far more clusters than asked for, of a sample or two each)"
    return ""


def always_degenerate(series: Series) -> bool:
    """Such a method is not ranked: singletons have perfect purity."""
    return all(degeneracy(series, run) for run in series.full.finished)


def flaw(series: Series, run: Run, suffix: str) -> str:
    """Degeneracy, or else chance."""
    if found := degeneracy(series, run, suffix):
        return found
    for metric, value, chance in _beside_chance(series, run, suffix):
        if metric in series.label_free and len(series.label_free) < len(series.metrics):
            continue  # the labels say more
        n = (n_samples if metric in series.label_free else n_labelled)(series, run, suffix) or 0
        if n >= MIN_LABELLED and value <= chance + ABOVE_CHANCE + ABOVE_CHANCE_IN_SAMPLES / n:
            return f"is no better than chance by {metric}"
    return ""


def flaws(series: Series, arm: Arm, suffix: str) -> dict[int, str]:
    """By repeat, for the finished runs; empty texts for the sound ones."""
    return {
        repeat: flaw(series, run, suffix)
        for repeat, run in enumerate(arm.runs)
        if run and run.status == "finished"
    }


def in_words(whose: str, found: dict[int, str]) -> list[str]:
    texts = list(found.values())
    return [
        f"{whose} partition {text} in {texts.count(text)} of {len(texts)} repeats"
        for text in dict.fromkeys(filter(None, texts))
    ]


def _beside_chance(series: Series, run: Run, suffix: str) -> Iterator[tuple[str, float, float]]:
    for metric, scale in series.scales.items():
        if scale.chance is not None and metric + suffix in run.scores:
            yield metric, run.scores[metric + suffix], scale.chance
