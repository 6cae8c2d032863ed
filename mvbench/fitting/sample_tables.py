"""A cell's labels, mask and embedding as CSV, in the dataset's own order of rows."""

import io

import numpy as np
import pyarrow as pa
from pyarrow import csv

from mvbench.data.draws import Draw
from mvbench.data.files import csv_text, inert

LABELS, EMBEDDING = "labels.csv", "embedding.csv"
_MOST_VALUES = 5_000_000  # of an embedding, which is some 60 MB of text


def sample_tables(draw: Draw, labels: np.ndarray | None) -> dict[str, str]:
    order = draw.rows.argsort()
    first = _identities(draw, order)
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
