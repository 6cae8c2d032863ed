"""A cell's labels and mask as CSV, in the dataset's own order of rows."""

import io

import numpy as np
import pyarrow as pa
from pyarrow import csv

from mvbench.data.csv_text import csv_text, inert
from mvbench.data.draws import Draw

LABELS = "labels.csv"


def sample_tables(draw: Draw, labels: np.ndarray | None) -> dict[str, str]:
    order = draw.rows.argsort()
    first = {"row": pa.array(draw.rows[order])}
    if draw.dataset.ids is not None:
        first["id"] = pa.array(
            inert(each).encode(errors="replace") for each in draw.dataset.ids[order].tolist()
        )
    has = zip(draw.dataset.views, draw.dataset.mask[order].T.astype(np.int8), strict=True)
    mask = {
        "position": order,
        "held_out": draw.held_out[order].astype(np.int8),
        **{f"has_{name}": column for name, column in has},
    }
    tables = {"mask.csv": _table(first | mask)}
    if labels is not None:
        tables[LABELS] = _table(first | {"cluster": labels[order]})
    return tables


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


def _table(columns: dict[str, np.ndarray | pa.Array]) -> str:
    rows = io.BytesIO()
    table = pa.Table.from_arrays(list(columns.values()), list(map(str, range(len(columns)))))
    csv.write_csv(table, rows, csv.WriteOptions(include_header=False))
    return csv_text(list(columns), []).replace("\r\n", "\n") + rows.getvalue().decode()
