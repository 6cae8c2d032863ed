"""The command line, which only parses and prints. Here is what its commands share.

Text is never read as markup, and never cut off.
"""

import json
import sys
from collections.abc import Collection, Iterable, Sequence
from enum import StrEnum
from typing import Annotated, Any

from typer import Argument, Option

from mvbench.errors import InputError
from mvbench.reporting.text import aligned, json_text, rows_csv, wrapped
from mvbench.reporting.text import printable as printable


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"


FormatOption = Annotated[
    Format, Option("--format", help="Tables show percent; JSON and CSV hold fractions.")
]
Name = Annotated[str, Argument(metavar="NAME", help="The experiment's name in the store.")]
TrackingUri = Annotated[
    str | None,
    Option(metavar="URI", help="The MLflow store. Default: MLFLOW_TRACKING_URI, else mlflow.db."),
]
Jobs = Annotated[int | None, Option(help="Workers. Default: one for each core.")]
Tune = Annotated[
    int | None, Option(metavar="TRIALS", help="Search for parameters, without labels.")
]
TuneBy = Annotated[
    str | None, Option(metavar="METRIC", help="Another label-free criterion for --tune.")
]
Fill = Annotated[
    str | None,
    Option(
        metavar="mean|zero",
        help="Fills absent views for methods that need complete data, and a file's missing cells.",
    ),
]
MaxMb = Annotated[
    float | None, Option(metavar="MB", help="The most that a file may expand to in memory.")
]
Assignments = Annotated[
    list[str] | None,
    Option(
        "--set", metavar="NAME.PARAM=VALUE", help="A method's, protocol's or dataset's parameter."
    ),
]


def parse_assignments(assignments: list[str] | None) -> dict[str, dict[str, Any]]:
    tables: dict[str, dict[str, Any]] = {}
    for assignment in assignments or ():
        key, equals, text = assignment.partition("=")
        name, _, parameter = key.strip().rpartition(".")  # the name may be file.py:Class
        if not (equals and name and parameter):
            raise InputError(f"--set takes NAME.PARAM=VALUE, not '{assignment}'.")
        tables.setdefault(name, {})[parameter] = _value(text)
    return tables


def _value(text: str) -> Any:
    """JSON, or a Python literal; anything else is text."""
    from ast import literal_eval

    for parse in (json.loads, literal_eval):
        try:
            return parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError):
            continue
    return text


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
