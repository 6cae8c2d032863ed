"""Parquet files, with the index that pandas may have stored."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mvbench.errors import InputError
from mvbench.io.grid import BYTES_PER_CELL, CHUNK, RawTable, make_grid
from mvbench.io.reading import Reading, parsing


def load_parquet(path: Path, reading: Reading) -> RawTable:
    options = reading.description.options(path.stem)
    options = options.model_copy(update={"header": True, "skip_rows": 0, "decimal": "."})
    with parsing(path.name), path.open("rb") as file:
        metadata = pq.read_metadata(file)
        schema = metadata.schema.to_arrow_schema()
        _check_size(metadata, schema, path.name, reading)
        # Text stays a dictionary until its expanded size is known.
        parquet = pq.ParquetFile(
            file, read_dictionary=schema.names, page_checksum_verification=True
        )
        table = parquet.read(use_threads=False)
        reading.limit.check(sum(map(_text_size, table.columns)), path.name)
        table, index = _index_first(table)
        if index and options.ids is None:
            options = options.model_copy(update={"ids": index})
        return make_grid(path.stem, path.name, _rows(table), options, reading)


def _check_size(metadata: pq.FileMetaData, schema: pa.Schema, name: str, reading: Reading) -> None:
    for field in schema:
        if pa.types.is_nested(field.type):
            raise InputError(
                f"{name}, column '{field.name}' holds lists or records. "
                "Save one column per feature."
            )
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    n_rows = max(metadata.num_rows, sum(group.num_rows for group in groups))
    row_size = sum(BYTES_PER_CELL + max(column.length, 0) for column in metadata.schema)
    reading.limit.check(n_rows * row_size + sum(g.total_byte_size for g in groups), name)


def _text_size(column: pa.ChunkedArray) -> int:
    return sum(
        pc.sum(pc.binary_length(chunk.dictionary.cast(pa.string())).take(chunk.indices)).as_py()
        or 0
        for chunk in column.chunks
        if pa.types.is_dictionary(chunk.type)
    )


def _index_first(table: pa.Table) -> tuple[pa.Table, str | None]:
    """The table as pandas would write it to CSV, and the name of its index."""
    indexes = (table.schema.pandas_metadata or {}).get("index_columns", [])
    if len(indexes) != 1:
        return table, None
    (index,) = indexes
    if isinstance(index, str) and index in table.column_names:
        name = "" if index.startswith("__index_level_") else index
        return table.drop_columns(index).add_column(0, name, table[index]), name
    if isinstance(index, dict) and (index["name"] or index["start"]):  # a range, stored as bounds
        numbers = index["start"] + index["step"] * np.arange(len(table))
        return table.add_column(0, index["name"] or "", pa.array(numbers)), index["name"]
    return table, None


def _rows(table: pa.Table) -> Iterator[Sequence[str]]:
    yield table.column_names
    for batch in table.to_batches(max(CHUNK // max(table.num_columns, 1), 100)):
        columns = (c.cast(pa.int8()) if pa.types.is_boolean(c.type) else c for c in batch.columns)
        yield from zip(
            *(c.cast(pa.string()).fill_null("").to_pylist() for c in columns), strict=True
        )
