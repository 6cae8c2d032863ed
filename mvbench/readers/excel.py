"""Excel workbooks: each visible sheet is a table.

The cells come typed from openpyxl, as they do for `pandas.read_excel`. That function itself would
lose the zeros of an id shown as 007, and pad the sheet before its size is known.
"""

import re
import warnings
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from openpyxl import load_workbook

from mvbench.errors import abbreviate
from mvbench.readers.cells import grid_of_values
from mvbench.readers.grid import BYTES_PER_CELL, BYTES_PER_TEXT, LARGEST_EXACT, RawTable, no_data
from mvbench.readers.headings import plain
from mvbench.readers.reading import Reading, parsing


def load_excel(path: Path, reading: Reading) -> list[RawTable]:
    """The archive's unpacked size was checked when its format was detected."""
    grids = []
    with parsing(path.name), path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which hold no data
        with closing(load_workbook(file, read_only=True, data_only=True, keep_links=False)) as book:
            sheets = [sheet for sheet in book.worksheets if _is_in_use(sheet)]
            if skipped := [sheet.title for sheet in book.worksheets if sheet not in sheets]:
                reading.note(
                    f"{path.name}: skipped the hidden, empty or explanatory sheets "
                    f"{abbreviate(skipped)}."
                )
            for sheet in sheets:
                name = sheet.title if len(sheets) > 1 else path.stem
                source = f"{path.name}, sheet {name}" if len(sheets) > 1 else path.name
                grids.append(_sheet_grid(sheet, name, source, reading))
    if not grids:
        raise no_data(path.name)
    return grids


def _is_in_use(sheet: Any) -> bool:
    sheet.reset_dimensions()  # the recorded ones are often wrong
    rows = sheet.iter_rows(max_row=1000, values_only=True)
    is_shown = sheet.sheet_state == "visible" and plain(sheet.title) not in ("readme", "legend")
    return is_shown and any(row.count(None) < len(row) for row in rows)


def _sheet_grid(sheet: Any, name: str, source: str, reading: Reading) -> RawTable:
    rows: list[np.ndarray] = []
    texts: dict[tuple[int, int], str] = {}
    width = 0
    for row in sheet.iter_rows():
        width = max(width, len(row))
        reading.limit.check(2 * BYTES_PER_CELL * (len(rows) + 1) * (width + 1), source)
        values = [_value(cell) for cell in row]
        for column, value in enumerate(values):
            if isinstance(value, str):
                reading.limit.claim(BYTES_PER_TEXT + len(value), source)
                texts[len(rows), column], values[column] = value, np.nan
        rows.append(np.array(values, np.float64))
    reading.limit.claim(BYTES_PER_CELL * len(rows) * width, source)
    numbers = np.full((len(rows), width), np.nan)
    for padded, row in zip(numbers, rows, strict=True):
        padded[: len(row)] = row
    places = np.array([row * width + column for row, column in texts], np.int64)
    cells = pa.array(list(texts.values()), pa.large_string())
    return grid_of_values(name, source, numbers, cells, places, reading.description.options(name))


def _value(cell: Any) -> float | str:
    value = cell.value
    if isinstance(value, int):
        # The format 000 is how a spreadsheet keeps the zeros of an id such as 007.
        zeros = cell.number_format if re.fullmatch("00+", cell.number_format or "") else ""
        is_exact = not zeros and abs(value) < LARGEST_EXACT
        return value if is_exact else str(int(value)).zfill(len(zeros))
    return np.nan if value is None else value if isinstance(value, float) else str(value)
