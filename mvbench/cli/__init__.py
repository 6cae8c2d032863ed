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
    Format,
    Option(
        "--format",
        help="The format of the output. Tables show scores in percent, and JSON and CSV give "
        "fractions.",
    ),
]
PlainFormatOption = Annotated[Format, Option("--format", help="The format of the output.")]
Name = Annotated[str, Argument(metavar="NAME", help="The name of an experiment in the store.")]
TrackingUri = Annotated[
    str | None,
    Option(
        metavar="URI",
        help="The MLflow store that holds the experiments. Default: the variable "
        "MLFLOW_TRACKING_URI, or else mlflow.db in the working folder.",
    ),
]
Jobs = Annotated[
    int | None,
    Option(
        metavar="N",
        help="How many cells to fit at the same time. Default: one for each physical core.",
    ),
]
Tune = Annotated[
    int | None,
    Option(
        metavar="TRIALS",
        help="Try this many choices of a method's parameters, and keep the one that scores "
        "best without the true labels. Default: no tuning.",
    ),
]
TuneBy = Annotated[
    str | None,
    Option(
        metavar="METRIC",
        help="The metric by which --tune chooses, which must need no labels. Default: agreement.",
    ),
]
MaxMb = Annotated[
    float | None,
    Option(
        metavar="MB",
        help="Refuse a dataset that would take more megabytes than this in memory. Default: "
        "the variable MVBENCH_MAX_MB, or else 2000.",
    ),
]


def set_option(what: str, example: str) -> Any:
    """Each command has other things whose parameters `--set` can reach."""
    text = f"Set a parameter of {what}, as in {example}. Repeatable."
    return Option("--set", metavar="NAME.PARAM=VALUE", help=text)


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
