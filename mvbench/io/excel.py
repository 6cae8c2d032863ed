"""Excel workbooks: each visible sheet is a table."""

import re
import warnings
from contextlib import closing
from pathlib import Path
from typing import Any

from openpyxl import load_workbook

from mvbench.io.grid import RawTable, make_grid, no_data
from mvbench.io.reading import Reading, abbreviate, parsing


def load_excel(path: Path, reading: Reading) -> list[RawTable]:
    """The archive's unpacked size was checked when its format was detected."""
    grids = []
    with parsing(path.name), path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which hold no data
        with closing(load_workbook(file, read_only=True, data_only=True, keep_links=False)) as book:
            sheets = [sheet for sheet in book.worksheets if _is_in_use(sheet)]
            if skipped := [sheet.title for sheet in book.worksheets if sheet not in sheets]:
                reading.note(
                    f"{path.name}: skipped the hidden or empty sheets {abbreviate(skipped)}."
                )
            for sheet in sheets:
                name = sheet.title if len(sheets) > 1 else path.stem
                source = f"{path.name}, sheet {name}" if len(sheets) > 1 else path.name
                options = reading.description.options(name)
                mark = options.decimal or "."
                rows = ([_text(cell, mark) for cell in row] for row in sheet.iter_rows())
                grids.append(make_grid(name, source, rows, options, reading))
    if not grids:
        raise no_data(path.name)
    return grids


def _is_in_use(sheet: Any) -> bool:
    sheet.reset_dimensions()  # the recorded ones are often wrong
    rows = sheet.iter_rows(max_row=1000, values_only=True)
    return sheet.sheet_state == "visible" and any(row.count(None) < len(row) for row in rows)


def _text(cell: Any, decimal_mark: str) -> str:
    value = cell.value
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal_mark)
    if isinstance(value, int):
        # The format 000 is how a spreadsheet keeps the zeros of an id such as 007.
        zeros = cell.number_format if re.fullmatch("0+", cell.number_format or "") else ""
        return str(int(value)).zfill(len(zeros))
    return "" if value is None else str(value)
