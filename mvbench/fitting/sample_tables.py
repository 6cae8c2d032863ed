"""A cell's labels and mask as CSV, in the dataset's own order of rows."""

import csv
import io
from typing import Any

import numpy as np

from mvbench.data.csv_text import csv_text
from mvbench.data.draws import Draw


def sample_tables(draw: Draw, labels: np.ndarray | None) -> dict[str, str]:
    ids = {} if draw.dataset.ids is None else {"id": draw.dataset.ids}
    has = zip(draw.dataset.views, draw.dataset.mask.T.astype(int), strict=True)
    mask = {
        "position": np.arange(len(draw.rows)),
        "held_out": draw.held_out.astype(int),
        **{f"has_{name}": column for name, column in has},
    }
    tables = {"mask.csv": _table(draw, ids | mask)}
    if labels is not None:
        tables["labels.csv"] = _table(draw, ids | {"cluster": labels})
    return tables


def read_labels(text: str, draw: Draw) -> np.ndarray:
    """The inverse of `labels.csv`: the labels in the draw's order."""
    clusters = {int(row["row"]): int(row["cluster"]) for row in csv.DictReader(io.StringIO(text))}
    return np.array([clusters[row] for row in draw.rows])


def _table(draw: Draw, columns: dict[str, Any]) -> str:
    order = draw.rows.argsort()
    values = [column[order].tolist() for column in (draw.rows, *columns.values())]
    return csv_text(["row", *columns], zip(*values, strict=True))
