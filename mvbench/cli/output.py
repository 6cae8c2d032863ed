"""Printing data. Text is never read as markup, and never cut off."""

import sys
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from mvbench.cli.options import Format
from mvbench.reporting.text import aligned, json_text, printable, rows_csv, wrapped

__all__ = ["notice", "print_data", "print_json", "print_paragraph", "print_table", "printable"]


def print_data(rows: list[dict[str, Any]], format: Format) -> None:
    sys.stdout.write(json_text(rows) if format is Format.json else rows_csv(rows))


def print_json(data: Any) -> None:
    sys.stdout.write(json_text(data))


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], left: Collection[int] = (0,)
) -> None:
    print(aligned(header, rows, left))


def print_paragraph(text: str, indent: str = "", hanging: str | None = None) -> None:
    print(wrapped(text, indent, hanging))


def notice(text: str) -> None:
    sys.stdout.flush()
    print(text, file=sys.stderr)
