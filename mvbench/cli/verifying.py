"""`mvbench verify`."""

import math
import sys
from collections import Counter, defaultdict
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from mvbench.cli.options import Format, FormatOption, Jobs, TrackingUri
from mvbench.cli.output import print_data, print_paragraph, print_table
from mvbench.errors import InputError
from mvbench.workers.resources import Resources

if TYPE_CHECKING:
    from mvbench.experiment.verification import Verification

app = Typer()


@app.command()
def verify(
    name: Annotated[
        str,
        Argument(
            metavar="NAME", help="An experiment with shipped or imported results, or an export."
        ),
    ],
    method: Annotated[list[str] | None, Option(help="Only this method. Repeatable.")] = None,
    dataset: Annotated[list[str] | None, Option(help="Only this dataset. Repeatable.")] = None,
    cpu_seconds: Annotated[
        float, Option(metavar="SECONDS", help="The budget, by the recorded costs.")
    ] = 120,
    jobs: Jobs = None,
    format: FormatOption = Format.table,
    tracking_uri: TrackingUri = None,
) -> None:
    """Run shipped or imported repeats again, and exit with 1 if their scores disagree."""
    from mvbench import steps
    from mvbench.experiment import verification

    if not cpu_seconds >= 0:
        raise InputError(f"cpu-seconds must be 0 or more, not {cpu_seconds:g}.")
    resources, rows = Resources(jobs), steps.others_results(name, tracking_uri)
    with redirect_stdout(sys.stderr):  # what a plugin prints on import is not data
        found = verification.verify(
            rows, method or [], dataset or [], cpu_seconds, resources, steps.notices()
        )
    if not any(each.reruns for each in found):
        why = found[0].note.removesuffix(".") if found else ""
        raise InputError(f"No row can be run again here: {why or 'none has a finished run'}.")
    if format is Format.table:
        _print_verifications(found, verification.TOLERANCE)
    else:
        print_data([each.row for each in found], format)
    raise Exit(any(each.outcome == "disagrees" for each in found))


def _print_verifications(found: list["Verification"], tolerance: float) -> None:
    checked = [(each.series, each.row) for each in found if each.reruns]
    print_table(
        ["method", "setting", "outcome", "runs", "largest difference", "tolerance"],
        (
            [
                *(series.method.title, series.setting.title, row["outcome"]),
                f"{row['n_checked']} of {row['n_runs']}",
                *(_points(row["largest_difference"]), _points(row["tolerance"])),
            ]
            for series, row in checked
        ),
        left=range(3),
    )
    print()
    for series, row in checked:
        if row["note"]:
            print_paragraph(f"{series.title}: {row['note']}.", hanging="  ")
    unchecked = defaultdict(list)
    for each in (each for each in found if not each.reruns):
        unchecked[each.note or "no run finished"].append(each.series.method.name)
    for why, names in unchecked.items():
        rows = ", ".join(f"{name} ({count})" for name, count in Counter(names).items())
        print_paragraph(f"Rows not checked: {rows}; {why.removesuffix('.')}.", hanging="  ")
    n_disagree = sum(row["outcome"] == "disagrees" for _, row in checked)
    print_paragraph(
        f"Rows that agree: {len(checked) - n_disagree}; that disagree: {n_disagree}. Differences "
        f"are in points. Every score of a repeat may differ by {100 * tolerance:g}, or more "
        "where a note says so, since rounding differs between processors."
    )


def _points(value: float) -> str:
    return f"{100 * value:.2f}" if math.isfinite(value) else "-"
