"""Scores of predicted labels. No other code that a cell runs reads the true ones."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from mvbench.data.digests import digest
from mvbench.data.draws import Draw
from mvbench.errors import Unsuitable
from mvbench.fitting.extension import extended
from mvbench.plugins.entries import MetricEntry
from mvbench.records import EXTENDED, LARGEST_CLUSTER, MEAN_CLUSTER, N_LABELLED


@dataclass
class Scores:
    values: dict[str, float]
    reason: str = ""  # why a metric is undefined, where it says so


def score(draw: Draw, labels: np.ndarray, metrics: Sequence[MetricEntry]) -> Scores:
    """Each metric on each set of samples that was labelled: `acc`, `acc_complete` and so on."""
    labelled = labels >= 0
    training = labelled & ~draw.held_out
    sets = {
        "": (labels, training),
        "_complete": (labels, training & draw.complete),
        "_incomplete": (labels, training & ~draw.complete),
        "_held_out": (labels, labelled & draw.held_out),
    }
    if (left := ~labelled & ~draw.held_out).any():
        sets[EXTENDED] = extended(draw.dataset.Xs, labels, left), ~draw.held_out
    values, reasons = {"labelled_share": float(labelled[~draw.held_out].mean())}, []
    for metric, (suffix, (partition, rows)) in product(metrics, sets.items()):
        try:
            same = suffix and np.array_equal(rows, training)
            value = values.get(metric.name) if same else _value(metric, draw, partition, rows)
        except Unsuitable as error:
            reasons += [] if suffix else [f"{metric.name} is undefined: {error}"]
            continue
        if value is not None:
            values[metric.name + suffix] = value
    has_class = draw.dataset.classes >= 0
    for suffix, (_, rows) in sets.items():
        if suffix != EXTENDED and rows.any():
            values |= _cluster_sizes(labels[rows], suffix)
            if count := (rows & has_class).sum():
                values[N_LABELLED + suffix] = float(count)
    return Scores(values, " ".join(reasons))


def _cluster_sizes(labels: np.ndarray, suffix: str) -> dict[str, float]:
    """By which a degenerate partition is known."""
    sizes = np.unique(labels, return_counts=True)[1]
    return {
        LARGEST_CLUSTER + suffix: float(sizes.max() / len(labels)),
        MEAN_CLUSTER + suffix: float(sizes.mean()),
    }


def partition_id(draw: Draw, labels: np.ndarray) -> str:
    """Equal for the same clusters, whatever their numbers and the order of the samples."""
    _, first, members = np.unique(
        labels[draw.rows.argsort()], return_index=True, return_inverse=True
    )
    return digest(first[members].astype(np.int64))


def best_of(labelings: Mapping[str, np.ndarray], draw: Draw, metric: MetricEntry) -> str:
    """The oracle's choice."""
    if len(labelings) == 1:
        return next(iter(labelings))
    sign = 1 if metric.higher_is_better else -1

    def merit(name: str) -> float:
        value = _value(metric, draw, labelings[name], labelings[name] >= 0)
        return -math.inf if value is None else sign * value

    return max(labelings, key=merit)


def missing_rates(draw: Draw) -> dict[str, float]:
    """What the protocol really did, in both senses that "missing rate" has in the field."""
    mask = draw.dataset.mask
    return {
        "missing_samples": float((~mask.all(axis=1)).mean()),
        "missing_cells": float((~mask).mean()),
    }


def _value(metric: MetricEntry, draw: Draw, labels: np.ndarray, rows: np.ndarray) -> float | None:
    classes = draw.dataset.classes
    rows = rows & (classes >= 0) if metric.needs_labels else rows
    if not rows.any():
        return None
    reference = classes[rows] if metric.needs_labels else [X[rows] for X in draw.dataset.Xs]
    value = float(metric.resolve()(reference, labels[rows], **metric.params))
    return value if math.isfinite(value) else None
