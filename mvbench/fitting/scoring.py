"""Scores of predicted labels, and the tables of samples that a run keeps.

No other code that a cell runs reads the true labels. Where a method without `predict` left samples
unlabelled, its partition is extended to them, and scored on all samples as well.
"""

import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv
from scipy import sparse

from mvbench.data.digests import digest
from mvbench.data.draws import Draw
from mvbench.data.files import csv_text, inert
from mvbench.data.views import Views, flatten, presence
from mvbench.errors import OverLimit, Unsuitable
from mvbench.methods.needs import dense_views
from mvbench.plugins.entries import MetricEntry
from mvbench.records import EXTENDED, LARGEST_CLUSTER, MEAN_CLUSTER, N_LABELLED

SUFFIXES = ("", "_complete", "_incomplete", "_held_out", EXTENDED)  # of the sets of samples


@dataclass
class Scores:
    values: dict[str, float]
    reason: str = ""  # why a metric is undefined, where it says so
    met_limit: bool = False  # a metric would have needed too much memory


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
    met_limit = False
    for metric, (suffix, (partition, rows)) in product(metrics, sets.items()):
        try:
            same = suffix and np.array_equal(rows, training)
            value = values.get(metric.name) if same else _value(metric, draw, partition, rows)
        except Unsuitable as error:
            reasons += [] if suffix else [f"{metric.name} is undefined: {error}"]
            met_limit |= not suffix and isinstance(error, OverLimit)
            continue
        if value is not None:
            values[metric.name + suffix] = value
    has_class = draw.dataset.classes >= 0
    for suffix, (_, rows) in sets.items():
        if suffix != EXTENDED and rows.any():
            values |= _cluster_sizes(labels[rows], suffix)
            if count := (rows & has_class).sum():
                values[N_LABELLED + suffix] = float(count)
    return Scores(values, " ".join(reasons), met_limit)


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
    Xs = draw.dataset.Xs
    reference = classes[rows] if metric.needs_labels else dense_views([X[rows] for X in Xs])
    value = float(metric.resolve()(reference, labels[rows], **metric.params))
    return value if math.isfinite(value) else None


MOST_CLUSTERS = 1000  # bounds the work on a partition into singletons
_ROWS_AT_ONCE = 2048


def extended(Xs: Views, labels: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The labels, with each `wanted` sample in the cluster of the nearest centre.

    The labelled samples have every view, and give the centres and the scales. Features are
    standardised, and the squared distance is the sum over a sample's views of its mean over each
    view's features.
    """
    clusters, sizes = np.unique(labels[labels >= 0], return_counts=True)
    clusters = np.sort(clusters[np.argsort(-sizes, kind="stable")[:MOST_CLUSTERS]])
    known = np.flatnonzero(np.isin(labels, clusters))
    views = [_Centres(X, known, clusters.searchsorted(labels[known])) for X in flatten(Xs)]
    result, rows = labels.copy(), np.flatnonzero(wanted)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[start : start + _ROWS_AT_ONCE]
        result[some] = clusters[np.sum([view.distances(some) for view in views], axis=0).argmin(1)]
    return result


class _Centres:
    """Of one view."""

    def __init__(self, X: np.ndarray, known: np.ndarray, members: np.ndarray) -> None:
        observed = X[known]
        self._X = X
        self._mean, spread, varies = _moments(observed)
        self._weight = varies / np.where(varies, spread, 1) / np.sqrt(max(varies.sum(), 1))
        shares = 1 / np.bincount(members)[members]
        averaging = sparse.csr_array((shares, (members, np.arange(len(known)))))
        self._centres = (averaging @ observed - self._mean) * self._weight

    def distances(self, rows: np.ndarray) -> np.ndarray:
        """(rows, clusters), up to a constant in each row; zero where the view is absent."""
        X = self._X[rows]
        if sparse.issparse(X):
            axes = (self._centres * self._weight).T
            products = X @ axes - self._mean @ axes
        else:
            products = ((X - self._mean) * self._weight) @ self._centres.T
        return np.where(presence([X]), (self._centres**2).sum(axis=1) - 2 * products, 0)


def _moments(X: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, and whether it varies."""
    if not sparse.issparse(X):
        return X.mean(0, np.float64), X.std(0, np.float64), np.ptp(X, axis=0) > 0
    X = X.astype(np.float64)
    mean = X.mean(axis=0)
    spread = np.sqrt((X.power(2).mean(axis=0) - mean**2).clip(min=0))
    return mean, spread, (X.max(axis=0).toarray() > X.min(axis=0).toarray()) & (spread > 0)


LABELS, MASK, EMBEDDING = "labels.csv", "mask.csv", "embedding.csv"
_MOST_VALUES = 5_000_000  # of an embedding, which is some 60 MB of text


def sample_tables(draw: Draw, labels: np.ndarray | None) -> dict[str, str]:
    """A cell's mask and labels as CSV, in the dataset's own order of rows."""
    order = draw.rows.argsort()
    first = _identities(draw, order)
    has = zip(draw.dataset.views, draw.dataset.mask[order].T.astype(np.int8), strict=True)
    mask = {
        "position": order,
        "held_out": draw.held_out[order].astype(np.int8),
        **{f"has_{name}": column for name, column in has},
    }
    tables = {MASK: _table(first | mask)}
    if labels is not None:
        tables[LABELS] = _table(first | {"cluster": labels[order]})
    return tables


def embedding_table(draw: Draw, training: np.ndarray, embedding: np.ndarray) -> str:
    """Of a large one, the first rows of the draw, which are a random sample."""
    rows = np.flatnonzero(training)[: max(_MOST_VALUES // max(embedding.shape[1], 1), 1)]
    order = draw.rows[rows].argsort()
    values = {f"x{n}": column for n, column in enumerate(embedding[order].T.copy(), start=1)}
    return _table(_identities(draw, rows[order]) | values)


def read_labels(text: str, draw: Draw) -> np.ndarray:
    """The inverse of `labels.csv`: the labels in the draw's order."""
    table = csv.read_csv(
        io.BytesIO(text.encode()),
        parse_options=csv.ParseOptions(newlines_in_values=True),
        convert_options=csv.ConvertOptions(include_columns=["row", "cluster"]),
    )
    labels = np.empty(len(draw.rows), np.int64)
    order = draw.rows.argsort()
    if not np.array_equal(table["row"].to_numpy(), draw.rows[order]):
        raise ValueError("its rows are not those of the cell")
    labels[order] = table["cluster"].to_numpy()
    return labels


def _identities(draw: Draw, order: np.ndarray) -> dict[str, pa.Array]:
    columns = {"row": pa.array(draw.rows[order])}
    if draw.dataset.ids is not None:
        columns["id"] = pa.array(
            inert(each).encode(errors="replace") for each in draw.dataset.ids[order].tolist()
        )
    return columns


def _table(columns: dict[str, np.ndarray | pa.Array]) -> str:
    rows = io.BytesIO()
    table = pa.Table.from_arrays(list(columns.values()), list(map(str, range(len(columns)))))
    csv.write_csv(table, rows, csv.WriteOptions(include_header=False))
    return csv_text(list(columns), []).replace("\r\n", "\n") + rows.getvalue().decode()
