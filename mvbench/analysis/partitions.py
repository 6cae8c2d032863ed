"""How many samples stand behind a score, and how many of them were incomplete.

Partitions that find nothing: degenerate ones, and those that are no better than chance.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from statistics import fmean

from mvbench.records import FULL, LARGEST_CLUSTER, MEAN_CLUSTER, N_LABELLED, Arm, Run, Series

FEW = 50  # labelled samples, below which one of them moves a share by over 2 points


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


def incomplete_in_words(all_series: Iterable[Series]) -> str:
    """Beside each rate. Settings with the same shares are named together."""
    shares: dict[str, dict[float | None, list[float]]] = defaultdict(lambda: defaultdict(list))
    datasets = {}
    for series in all_series:
        setting = series.setting
        if (share := incomplete_share(series)) is not None and (share or setting.rate):
            shares[setting.title_without_rate][setting.rate].append(share)
            datasets[setting.title_without_rate] = setting.dataset_title
    dataset_suffices = len(set(datasets.values())) == len(datasets)
    alike = defaultdict(list)
    for title, by_rate in shares.items():
        parts = (
            f"{fmean(by_rate[rate]):.0%}" + ("" if rate is None else f" at rate {rate:g}")
            for rate in sorted(by_rate, key=lambda rate: rate or 0)
        )
        alike[", ".join(parts)].append(datasets[title] if dataset_suffices else title)
    groups = [
        f"{text} ({' and '.join(names)})" if len(alike) > 1 else text
        for text, names in alike.items()
    ]
    return f"Incomplete samples: {'; '.join(groups)}." if groups else ""


def labelled_in_words(all_series: Iterable[Series]) -> str:
    """Empty if every dataset has many samples, each with a label, or has no labels."""
    sentences: dict[str, None] = {}
    for series in all_series:
        if (data := series.data) is None or not data.n_labelled:
            continue
        name, parts = series.setting.dataset_title, []
        if data.n_labelled < data.n_samples:
            parts.append(
                f"In {name}, {data.n_labelled} of {data.n_samples} samples have a label, and the "
                "metrics that need labels are scored on those alone."
            )
        if data.n_labelled < FEW:
            parts.append(
                f"The {data.n_labelled} labelled samples of {name} are few: one is "
                f"{100 / data.n_labelled:.1f}% of them."
            )
        sentences |= dict.fromkeys(parts)
    return " ".join(sentences)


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
