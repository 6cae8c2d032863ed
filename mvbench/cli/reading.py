"""The commands that read an experiment from the store."""

import sys
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option, Typer

from mvbench.cli import (
    Format,
    FormatOption,
    Name,
    TrackingUri,
    notice,
    print_data,
    printable,
)

if TYPE_CHECKING:
    from mvbench.reporting.document import Document


class DocumentFormat(StrEnum):
    table = "table"
    markdown = "markdown"
    csv = "csv"
    latex = "latex"
    json = "json"
    bibtex = "bibtex"
    html = "html"
    protocol = "protocol"


DocumentFormatOption = Annotated[
    DocumentFormat,
    Option(
        "--format",
        help="The format to print. Tables show scores in percent, and JSON and CSV give "
        "fractions. The format protocol, which `compare` lacks, describes the experiment "
        "in a paragraph.",
    ),
]
Folder = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        metavar="FOLDER",
        help="Also write the tables, in every format, and the figures to this folder.",
    ),
]

app = Typer()


@app.command()
def results(
    name: Name, format: FormatOption = Format.table, tracking_uri: TrackingUri = None
) -> None:
    """List every run of an experiment, with its scores."""
    from mvbench.analysis.rows import result_rows
    from mvbench.reporting.report import results_text
    from mvbench.steps import read_results

    found = read_results(name, tracking_uri)
    if format is Format.table:
        print(results_text(found))
    else:
        print_data(result_rows(found), format)
    if found.n_waiting:
        cells = "cell has" if found.n_waiting == 1 else "cells have"
        notice(f"{found.n_waiting} planned {cells} not run yet.")


@app.command()
def report(
    name: Name,
    metric: Annotated[
        list[str] | None,
        Option(
            metavar="NAME[=TEXT]",
            help="Show only this metric, such as nmi or acc_complete; =TEXT renames it. "
            "Repeatable. Default: all of the experiment's metrics.",
        ),
    ] = None,
    row: Annotated[
        list[str] | None,
        Option(
            metavar="NAME[=TEXT]",
            help="Show only this method's row; =TEXT renames it. Repeatable, in the order that "
            "you want. Default: all rows.",
        ),
    ] = None,
    dataset: Annotated[
        list[str] | None,
        Option(
            metavar="NAME[=TEXT]",
            help="Show only this dataset; =TEXT renames it. Repeatable, in the order that you "
            "want. Default: all datasets.",
        ),
    ] = None,
    rate: Annotated[
        list[float] | None,
        Option(
            "--rate",
            metavar="RATE",
            help="Show only this missing rate. Repeatable. Default: all rates.",
        ),
    ] = None,
    table: Annotated[
        list[str] | None,
        Option(
            metavar="main|scores|ranks|costs|verdicts",
            help="Show only this table. main is a paper's main table, with all datasets, rates "
            "and metrics together. Repeatable. Default: all except main.",
        ),
    ] = None,
    across: Annotated[
        str,
        Option(
            metavar="rates|datasets",
            help="Whether the columns of the scores table are missing rates or datasets.",
        ),
    ] = "rates",
    math: Annotated[
        bool,
        Option(
            "--math", help="Typeset $...$ in a row's name as mathematics, in LaTeX and in figures."
        ),
    ] = False,
    published: Annotated[
        bool,
        Option(
            "--published", help="Add the scores that papers have published for the same settings."
        ),
    ] = False,
    diagnostics: Annotated[
        bool,
        Option(
            "--diagnostics",
            help="Add figures of the training that `mvbench run --diagnostics` recorded, and of "
            "the scores over a parameter grid. Needs -o or --format html.",
        ),
    ] = False,
    format: DocumentFormatOption = DocumentFormat.table,
    output: Folder = None,
    tracking_uri: TrackingUri = None,
) -> None:
    """Summarise an experiment in tables and figures.

    The report gives each method's mean score ± standard deviation in each setting, and then the
    mean ranks, the costs and any verdicts.
    """
    from mvbench import steps
    from mvbench.analysis.rows import Selection

    selection = Selection(row or (), dataset or (), rate or (), table or (), across, math)
    document = steps.make_report(
        name, tracking_uri, metric or [], published, diagnostics, format, output, selection
    )
    _print_document(document, format, output)
    if output is not None:
        notice("The report is attached to the experiment too: mvbench ui")


@app.command()
def compare(
    name: Name,
    method: Annotated[
        str,
        Option(
            "--method",
            metavar="METHOD",
            help="The method to test, by the name that it has in the experiment's tables.",
        ),
    ],
    against: Annotated[
        list[str] | None,
        Option(
            metavar="RIVAL",
            help="A method to test it against. Repeatable. Default: every other method.",
        ),
    ] = None,
    metric: Annotated[
        list[str] | None,
        Option(
            "--metric",
            metavar="METRIC",
            help="The metric to compare, such as nmi or acc_complete. Repeatable. Default: the "
            "main metric, which is acc if the data has labels.",
        ),
    ] = None,
    ranks: Annotated[
        bool,
        Option(
            "--ranks",
            help="With --format json or csv, print the mean ranks instead of the tests in each "
            "setting.",
        ),
    ] = False,
    pooled: Annotated[
        bool,
        Option(
            "--pooled",
            help="With --format json or csv, print the pooled test against each rival instead of "
            "the tests in each setting.",
        ),
    ] = False,
    format: DocumentFormatOption = DocumentFormat.table,
    output: Folder = None,
    tracking_uri: TrackingUri = None,
) -> None:
    """Test whether one method is better than its rivals.

    Runs on the same mask are compared in pairs. There is a test for each setting, and a test pooled
    over all settings. With several datasets, the mean ranks are shown too.
    """
    from mvbench import steps

    document = steps.make_comparison(
        name, tracking_uri, method, against or [], metric or [], ranks, pooled, format, output
    )
    _print_document(document, format, output)


@app.command()
def leaderboard(
    add: Annotated[
        list[str] | None,
        Option(
            metavar="NAME_OR_FILE",
            help="Also rank the methods of this experiment in your store, or of this export file. "
            "Repeatable.",
        ),
    ] = None,
    metric: Annotated[
        str | None,
        Option("--metric", metavar="METRIC", help="The metric to rank by. Default: acc."),
    ] = None,
    rate: Annotated[
        float | None,
        Option(
            "--rate",
            metavar="RATE",
            help="The missing rate to rank at, which must have shipped results. Default: 0.5.",
        ),
    ] = None,
    format: DocumentFormatOption = DocumentFormat.table,
    output: Folder = None,
    tracking_uri: TrackingUri = None,
) -> None:
    """Rank the built-in methods by their shipped results.

    The ranking on the unseen suite comes first, and the development suite follows. The command fits
    nothing, and needs no data.
    """
    from mvbench import steps

    document = steps.make_leaderboard(add or [], tracking_uri, metric, rate, format, output)
    _print_document(document, format, output)


def _print_document(document: "Document", format: DocumentFormat, output: Path | None) -> None:
    from mvbench.reporting.writers import render

    # A terminal shows both streams, and must not show the warnings twice.
    shown = replace(document, warnings=[]) if format is DocumentFormat.table else document
    sys.stdout.write(render(shown, format))
    for warning in document.warnings:
        notice(printable(warning))
    if output is not None:
        notice(f"Tables, figures and BibTeX are in {output}; open {output / document.stem}.html")


@app.command()
def safeness(
    name: Name,
    margin: Annotated[
        float | None,
        Option(
            metavar="LOSS",
            help="The largest mean loss of score to treat as harmless; 0.01 is one percentage "
            "point of accuracy. Default: the margin that the experiment was run with.",
        ),
    ] = None,
    format: FormatOption = Format.table,
    tracking_uri: TrackingUri = None,
) -> None:
    """Show whether more data made a method worse.

    The command gives the verdicts on harm from incomplete samples or from one more view, with every
    test behind them. The experiment must have been run with --safeness.
    """
    from mvbench.reporting.verdicts import safeness_rows, verdicts_text
    from mvbench.steps import read_safeness

    found = read_safeness(name, tracking_uri, margin)
    if not found:
        notice(f"'{name}' has no comparisons. Run it again with --safeness, which adds only those.")
    if format is Format.table:
        print(verdicts_text(found, details=True), end="")
    else:
        print_data(safeness_rows(found), format)


@app.command()
def gate(
    name: Name,
    only_unsafe: Annotated[
        bool,
        Option(
            "--only-unsafe",
            help="Let undecided verdicts pass. An unsafe verdict, an outdated result, or a failed "
            "or missing cell still fails the gate.",
        ),
    ] = False,
    strict: Annotated[
        bool,
        Option(
            "--strict",
            help="Require the verdict safe on every metric and set of samples, and not only in "
            "the main test.",
        ),
    ] = False,
    tracking_uri: TrackingUri = None,
) -> None:
    """Exit with status 1 unless every method is safe.

    Use it in a script or in continuous integration. The gate also fails on outdated results, failed
    or missing cells, degenerate clusterings, and harm on any metric or set of samples.
    """
    from mvbench import steps

    _, lines, passed = steps.judge_gate(name, tracking_uri, only_unsafe, strict)
    print("\n".join(map(printable, lines)))
    raise Exit(not passed)


@app.command()
def ui(
    port: Annotated[
        int | None,
        Option(
            min=1,
            max=65535,
            metavar="PORT",
            help="The port to listen on. Default: the first free port from 5000.",
        ),
    ] = None,
    tracking_uri: TrackingUri = None,
) -> None:
    """Browse the store in MLflow's web interface.

    Only this machine can reach the server. Stop it with Ctrl-C.
    """
    from mvbench import steps
    from mvbench.storage import location
    from mvbench.ui import pages

    uri = location.tracking_uri(tracking_uri)
    if uri.startswith(("http://", "https://")):
        print(f"The store is a server with its own UI: open {location.redacted(uri)}")
        return
    port = port or pages.free_port()
    try:
        with pages.started(uri, port) as process:
            found = pages.experiments(uri)
            steps.renew_summaries([each.name for each in found], uri)
            for each in found[:10]:
                print(f"{printable(each.name)}: {pages.home_page(port)}/{each.experiment_id}")
            print(f"All experiments: {pages.home_page(port)}", flush=True)
            notice("Open one of these in a browser. Ctrl-C stops the server.")
            process.wait()
    except KeyboardInterrupt:
        return
    notice("MLflow's server has stopped.")
    raise Exit(1)
