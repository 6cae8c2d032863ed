"""What a method's snapshots show, worked out after its fit with the labels that it never saw."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel

from mvbench.data.draws import Draw
from mvbench.fitting.scoring import score
from mvbench.plugins.entries import MetricEntry
from mvbench.records import Scale

FILE = "diagnostics.json"
OPT_IN = "n_snapshots"
N_SNAPSHOTS = 11
FINAL = -1  # the step of an embedding from `transform`

_N_MAPS = 4
_MAP_SAMPLES = 1000
_EARLIER_STAGE = re.compile("pre.?train|warm.?up", re.IGNORECASE)

Snapshot = Mapping[str, Any]


class Diagnosis(BaseModel, ser_json_inf_nan="constants"):
    """The content of diagnostics.json. The whole numbers among its keys are training steps."""

    objectives: dict[str, list[float]] = {}
    scores: dict[str, dict[int, float]] = {}
    unscaled: list[str] = []  # the scores that are no shares
    consistency: dict[int, float] = {}  # the share of donors that are of their sample's class
    weights: list[float] = []  # the final weight of each sample that has one
    weights_consistency: list[float | None] = []  # that share, for each of these samples
    maps: dict[int, list[tuple[float, float]]] = {}  # t-SNE
    map_classes: list[int] = []  # -1 where there is no label


def diagnose(
    method: Any,
    curves: Mapping[str, list[float]],
    draw: Draw,
    training: np.ndarray,
    metrics: Sequence[MetricEntry],
    embedding: np.ndarray | None = None,
) -> Diagnosis:
    """Rows in a snapshot are those that `fit` was given: the `training` rows of the draw."""
    classes = draw.dataset.classes[training]
    snapshots = sorted(getattr(method, "snapshots_", None) or (), key=_step)
    neighbours = _by_step(snapshots, "neighbours")
    diagnosis = Diagnosis(objectives=_objectives(curves))
    diagnosis.scores = _scores(_by_step(snapshots, "labels", len(classes)), draw, training, metrics)
    for metric in metrics:
        values = diagnosis.scores.get(metric.name, {}).values()
        if not Scale(share=metric.share).is_share(values):
            diagnosis.unscaled.append(metric.name)
    for step, pairs in neighbours.items():
        if (alike := _alike(pairs, classes)[1]).size:
            diagnosis.consistency[step] = float(alike.mean())
    if (weights := getattr(method, "sample_weights_", None)) is not None:
        weights = _checked(weights, "sample_weights_", len(classes))
        weighted = np.isfinite(weights)
        shares = _shares(neighbours[max(neighbours)] if neighbours else np.empty((0, 2)), classes)
        diagnosis.weights = weights[weighted].tolist()
        diagnosis.weights_consistency = [
            None if np.isnan(s) else s for s in shares[weighted].tolist()
        ]
    features = _by_step(snapshots, "features", len(classes))
    if embedding is not None and not features:
        features = {FINAL: embedding}
    if features := {step: each for step, each in features.items() if _has_shape(each)}:
        # The rows are in random order, so the first ones are a random sample.
        diagnosis.maps = {step: _tsne(features[step][:_MAP_SAMPLES]) for step in _spaced(features)}
        diagnosis.map_classes = classes[:_MAP_SAMPLES].tolist()
    return diagnosis


def checked_embedding(embedding: Any, n_rows: int) -> np.ndarray:
    return _checked(embedding, "result of transform", n_rows).reshape(n_rows, -1).astype(np.float32)


def _step(snapshot: Snapshot) -> int:
    if not isinstance(snapshot, Mapping) or "step" not in snapshot:
        raise ValueError('Each item of snapshots_ must be a dict with a "step".')
    return int(snapshot["step"])


def _by_step(
    snapshots: Sequence[Snapshot], name: str, n_rows: int | None = None
) -> dict[int, np.ndarray]:
    return {
        _step(snapshot): _checked(snapshot[name], f'"{name}" of a snapshot', n_rows)
        for snapshot in snapshots
        if snapshot.get(name) is not None
    }


def _checked(values: Any, name: str, n_rows: int | None) -> np.ndarray:
    array = np.asarray(values)
    if n_rows is not None and array.shape[:1] != (n_rows,):
        raise ValueError(f"The {name} has the shape {array.shape}, for {n_rows} samples.")
    return array


def _objectives(curves: Mapping[str, list[float]]) -> dict[str, list[float]]:
    """The losses of the stage that the snapshots cover, which leaves out any pre-training."""
    losses = {name: curve for name, curve in curves.items() if "loss" in name.lower() and curve}
    return {name: curve for name, curve in losses.items() if not _EARLIER_STAGE.search(name)}


def _scores(
    labelings: Mapping[int, np.ndarray],
    draw: Draw,
    training: np.ndarray,
    metrics: Sequence[MetricEntry],
) -> dict[str, dict[int, float]]:
    traces: dict[str, dict[int, float]] = defaultdict(dict)
    for step, labels in labelings.items():
        spread = np.full(len(training), -1)
        spread[training] = np.unique(labels, return_inverse=True)[1]
        scores = score(draw, spread, metrics).values
        for name in (metric.name for metric in metrics if metric.name in scores):
            traces[name][step] = scores[name]
    return dict(traces)


def _alike(pairs: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the (sample, donor) pairs with both labels: the sample, and whether the labels agree."""
    if pairs.size and (pairs.shape[1:] != (2,) or pairs.min() < 0 or pairs.max() >= len(classes)):
        raise ValueError('The "neighbours" of a snapshot must be (sample, donor) row numbers.')
    samples, donors = pairs.reshape(-1, 2).astype(int).T
    known = (classes[samples] >= 0) & (classes[donors] >= 0)
    return samples[known], (classes[samples] == classes[donors])[known]


def _shares(pairs: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """For each sample, the share of its donors that are of its class; NaN if it has none."""
    samples, alike = _alike(pairs, classes)
    n_donors = np.bincount(samples, minlength=len(classes))
    return np.bincount(samples, alike, len(classes)) / np.where(n_donors, n_donors, np.nan)


def _has_shape(features: np.ndarray) -> bool:
    """Features that are all alike, or not finite, make no map."""
    shown = features[:_MAP_SAMPLES]
    return bool(np.isfinite(shown).all() and np.ptp(shown, axis=0).any())


def _spaced(by_step: Mapping[int, Any]) -> list[int]:
    steps = list(by_step)
    places = np.unique(np.linspace(0, len(steps) - 1, _N_MAPS).round().astype(int))
    return [steps[place] for place in places]


def _tsne(features: np.ndarray) -> list[tuple[float, float]]:
    from sklearn.manifold import TSNE

    features = features.reshape(len(features), -1).astype(np.float32)
    # A start from principal components keeps successive maps alike, where there are two of them.
    init = "pca" if features.shape[1] > 1 else "random"
    perplexity = min(30, (len(features) - 1) / 3)
    tsne = TSNE(perplexity=perplexity, max_iter=500, init=init, random_state=0)
    return [(round(x, 2), round(y, 2)) for x, y in tsne.fit_transform(features).tolist()]
