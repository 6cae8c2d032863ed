"""CSV in which users' text stays text when a spreadsheet opens it."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_NUMBER = re.compile(r"-\d+(\.\d+)?")


def csv_text(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> str:
    """A text that would be taken for a formula gets a leading apostrophe."""
    text = io.StringIO()
    writer = csv.writer(text)  # its \r\n ending makes it quote a lone \r too
    writer.writerows([inert(value) for value in row] for row in (header, *rows))
    return text.getvalue()


def inert(value: Any) -> Any:
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return "'" + value
    return value
