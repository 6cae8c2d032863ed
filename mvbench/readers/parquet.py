"""Parquet files, with the index that pandas may have stored."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mvbench.errors import InputError
from mvbench.readers.cells import grid_of_values
from mvbench.readers.grid import BYTES_PER_CELL, BYTES_PER_TEXT, LARGEST_EXACT, RawTable
from mvbench.readers.reading import Reading, parsing


def load_parquet(path: Path, reading: Reading) -> RawTable:
    """By pyarrow, as `pandas.read_parquet` does, but with the size checked first."""
    options = reading.description.options(path.stem)
    options = options.model_copy(update={"header": True, "skip_rows": 0, "decimal": "."})
    with parsing(path.name), pa.OSFile(str(path)) as file:
        metadata = pq.read_metadata(file)
        schema = metadata.schema.to_arrow_schema()
        _claim_size(metadata, schema, path.name, reading)
        # Text stays a dictionary until its expanded size is known.
        parquet = pq.ParquetFile(
            file, metadata=metadata, read_dictionary=schema.names, page_checksum_verification=True
        )
        table, index = _index_first(parquet.read())
        if index and options.ids is None:
            options = options.model_copy(update={"ids": index})
        return grid_of_values(path.stem, path.name, *_cells(table, path.name, reading), options)


def _claim_size(metadata: pq.FileMetaData, schema: pa.Schema, name: str, reading: Reading) -> None:
    types = schema.types
    if any(map(pa.types.is_nested, set(types))):
        nested = next(field.name for field in schema if pa.types.is_nested(field.type))
        raise InputError(
            f"{name}, column '{nested}' holds lists or records. Save one column per feature."
        )
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    n_rows = max(metadata.num_rows, sum(group.num_rows for group in groups))
    row_size = sum(BYTES_PER_CELL + max(column.length, 0) for column in metadata.schema)
    reading.limit.check(n_rows * row_size + sum(g.total_byte_size for g in groups), name)
    reading.limit.claim(n_rows * row_size, name)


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


def _cells(table: pa.Table, name: str, reading: Reading) -> tuple[np.ndarray, pa.Array, np.ndarray]:
    """The numbers below a row for the header, the texts, and the place of each text."""
    n_rows, width = table.shape
    numbers = np.empty((n_rows + 1, width), order="F")
    numbers[0] = np.nan
    texts, places = [pa.array(table.column_names, pa.large_string())], [np.arange(width)]
    for at, column in enumerate(table.columns):
        if _holds_numbers(column):
            numbers[1:, at] = column.to_numpy()
        else:
            reading.limit.claim(BYTES_PER_TEXT * n_rows + _expanded_size(column), name)
            texts.append(column.cast(pa.large_string()).fill_null("").combine_chunks())
            places.append(np.arange(1, n_rows + 1) * width + at)
    return numbers, pa.concat_arrays(texts), np.concatenate(places)


def _holds_numbers(column: pa.ChunkedArray) -> bool:
    if pa.types.is_integer(column.type):  # a longer id would lose its last digits
        return all(abs(end.as_py() or 0) < LARGEST_EXACT for end in pc.min_max(column).values())
    return pa.types.is_floating(column.type) or pa.types.is_boolean(column.type)


def _expanded_size(column: pa.ChunkedArray) -> int:
    return sum(
        pc.sum(pc.binary_length(chunk.dictionary.cast(pa.string())).take(chunk.indices)).as_py()
        or 0
        for chunk in column.chunks
        if pa.types.is_dictionary(chunk.type)
    )
