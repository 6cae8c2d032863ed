"""Scores of predicted labels. No other code that a cell runs reads the true ones."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from mvbench.data.draws import Draw
from mvbench.plugins.entries import MetricEntry


def score(draw: Draw, labels: np.ndarray, metrics: Sequence[MetricEntry]) -> dict[str, float]:
    """Each metric on each set of samples that was labelled: `acc`, `acc_complete` and so on."""
    labelled = labels >= 0
    training = labelled & ~draw.held_out
    sets = {
        "": training,
        "_complete": training & draw.complete,
        "_incomplete": training & ~draw.complete,
        "_held_out": labelled & draw.held_out,
    }
    scores = {"labelled_share": float(labelled[~draw.held_out].mean())}
    for metric in metrics:
        for suffix, rows in sets.items():
            same = suffix and np.array_equal(rows, training)
            value = scores.get(metric.name) if same else _value(metric, draw, labels, rows)
            if value is not None:
                scores[metric.name + suffix] = value
    return scores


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
