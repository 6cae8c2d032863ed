"""The plain formats: terminal text, Markdown, JSON and CSV.

Users' text is never read as markup, and never cut off.
"""

import json
import math
import re
import shutil
import textwrap
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from mvbench.data.files import csv_text
from mvbench.reporting.document import BLANK, Document, Item, Table

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_SIGNS = {"best": "*", "second": "+", "tied": "~"}


def printable(text: str) -> str:
    """A name from a file must not move the cursor or start a line."""
    return _CONTROL.sub(" ", text)


def aligned(header: Sequence[str], rows: Iterable[Sequence[str]], left: Collection[int]) -> str:
    """Columns as wide as their text. Those not in `left` hold figures and are aligned right."""
    from rich.cells import cell_len

    lines = [[printable(text) for text in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    rules = ["-" * width if name else "" for name, width in zip(header, widths, strict=True)]
    lines.insert(1, rules)

    def padded(column: int, text: str) -> str:
        gap = " " * (widths[column] - cell_len(text))
        return text + gap if column in left else gap + text

    return "\n".join("  ".join(map(padded, range(len(line)), line)).rstrip() for line in lines)


def wrapped(text: str, indent: str = "", hanging: str | None = None) -> str:
    width = min(shutil.get_terminal_size((100, 24)).columns, 100)
    return textwrap.fill(
        printable(text),
        max(width, len(indent) + 30),
        initial_indent=indent,
        subsequent_indent=indent if hanging is None else hanging,
        break_long_words=False,
        break_on_hyphens=False,
    )


def terminal(document: Document) -> str:
    statements = "\n".join(
        wrapped(f"{each.verdict}: {each.sentence}" if each.verdict else each.sentence, hanging="  ")
        for each in document.statements
    )
    parts = [*map(_table, document.tables), statements, *map(wrapped, document.warnings)]
    return "\n".join(f"{part}\n" for part in parts if part)


def _table(table: Table) -> str:
    """Groups of several columns stand beneath one another, as a terminal is narrow."""
    labels, n_columns = range(table.n_labels), len(table.header)
    span = table.groups[0][1] if table.groups else 1
    step = span if span > 1 else n_columns
    parts = [
        _columns(table, [*labels, *range(start, min(start + step, n_columns))])
        for start in range(table.n_labels, n_columns, step) or [n_columns]
    ]
    legend = wrapped(f"{table.legend.format(**_SIGNS)} {table.disclosure}".strip())
    return "\n".join([printable(table.title), "\n\n".join(parts), legend, *footnote_lines(table)])


def footnote_lines(table: Table) -> list[str]:
    return [wrapped(f"({mark}) {text}", hanging="    ") for text, mark in table.footnotes.items()]


def _columns(table: Table, shown: list[int]) -> str:
    rows = [[row[column] for column in shown] for row in table.rows]
    names = table.flat_header
    # Signs hang in a gutter of their own, so that the figures stay in line.
    gutters = [max(len(_signs(item)) for item in column) for column in zip(*rows, strict=True)]
    gutters[: table.n_labels] = [0] * table.n_labels
    header = [names[column] + " " * gutter for column, gutter in zip(shown, gutters, strict=True)]
    lines = (
        [item.text + _signs(item).ljust(gutter) for item, gutter in zip(row, gutters, strict=True)]
        for row in rows
    )
    return aligned(header, lines, range(table.n_labels))


def _signs(item: Item) -> str:
    signs = _SIGNS.get(item.emphasis, "") + (_SIGNS["tied"] if item.tied else "")
    if item.mark:
        signs += f"({item.mark})"
    return f" {signs}" if signs else ""


def json_text(data: Any) -> str:
    return json.dumps(_without_nan(data), indent=1) + "\n"


def rows_csv(rows: list[dict[str, Any]]) -> str:
    header = list(dict.fromkeys(name for row in rows for name in row))
    cells = ([_flat(row.get(name)) for name in header] for row in rows)
    return csv_text(header, cells).replace("\r\n", "\n") if rows else ""


def _flat(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, dict | list) else _without_nan(value)


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_nan(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


_MARKUP = re.compile(r"[\\`*_\[\]|#~$]")
_STYLES = {"": "{}", "best": "**{}**", "second": "<ins>{}</ins>", "aside": "*{}*"}


def markdown(document: Document) -> str:
    statements = "\n".join(
        (f"- **{each.verdict}**: " if each.verdict else "- ")
        + _escape(f"{each.sentence} {each.evidence}".strip())
        for each in document.statements
    )
    parts = [
        f"# {_escape(document.title)}",
        *(f"> {_escape(warning)}" for warning in document.warnings),
        *map(table_text, document.tables),
        *(["## Verdicts", statements] if statements else []),
        *(["## Protocol", _escape(document.protocol)] if document.protocol else []),
    ]
    return "\n\n".join(parts) + "\n"


def table_text(table: Table) -> str:
    header = [_escape(text) for text in table.flat_header]
    cells = grid(header, (map(_item, row) for row in table.rows), table.n_labels)
    legend = _escape(table.typeset_notes)
    notes = [_escape(f"({mark}) {text}") for text, mark in table.footnotes.items()]
    return "\n\n".join([f"## {_escape(table.title)}", cells, legend, *notes])


def grid(header: Sequence[str], rows: Iterable[Iterable[str]], n_labels: int = 1) -> str:
    """A table of cells that are Markdown already. The columns after the labels align right."""
    rules = [":--"] * n_labels + ["--:"] * (len(header) - n_labels)
    return "\n".join(f"| {' | '.join(line)} |" for line in (header, rules, *rows))


def _item(item: Item) -> str:
    style = _STYLES[item.emphasis if item.text != BLANK else ""]
    text = style.format(_escape(item.text)) + (" †" if item.tied else "")
    return f"{text} ({item.mark})" if item.mark else text


def _escape(text: str) -> str:
    # Entities, as not every dialect lets a backslash disarm a tag.
    text = printable(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _MARKUP.sub(r"\\\g<0>", text)
