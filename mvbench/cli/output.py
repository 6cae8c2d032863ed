"""Printing data. Text is never read as markup, and never cut off."""

import json
import math
import re
import sys
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from mvbench.cli.options import Format

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def print_data(rows: list[dict[str, Any]], format: Format) -> None:
    if format is Format.json:
        print_json(rows)
        return
    from mvbench.data.csv_text import csv_text

    header = list(dict.fromkeys(name for row in rows for name in row))
    cells = ([_flat(row.get(name)) for name in header] for row in rows)
    sys.stdout.write(csv_text(header, cells).replace("\r\n", "\n") if rows else "")


def print_json(data: Any) -> None:
    print(json.dumps(_without_nan(data), indent=1))


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], left: Collection[int] = (0,)
) -> None:
    """Columns as wide as their text. Those not in `left` hold figures and are aligned right."""
    from rich.cells import cell_len

    lines = [[printable(text) for text in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width * bool(name) for name, width in zip(header, widths, strict=True)])
    for line in lines:
        gaps = [" " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True)]
        cells = (
            t + g if i in left else g + t for i, (t, g) in enumerate(zip(line, gaps, strict=True))
        )
        print("  ".join(cells).rstrip())


def print_paragraph(text: str, indent: str = "", hanging: str | None = None) -> None:
    import shutil
    import textwrap

    width = min(shutil.get_terminal_size((100, 24)).columns, 100)
    print(
        textwrap.fill(
            printable(text),
            max(width, len(indent) + 30),
            initial_indent=indent,
            subsequent_indent=indent if hanging is None else hanging,
            break_long_words=False,
            break_on_hyphens=False,
        )
    )


def printable(text: str) -> str:
    """A name from a file must not move the cursor or start a line."""
    return _CONTROL.sub(" ", text)


def notice(text: str) -> None:
    sys.stdout.flush()
    print(text, file=sys.stderr)


def _flat(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, dict | list) else _without_nan(value)


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_nan(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
