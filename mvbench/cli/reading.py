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
    Option("--format", help="Tables show shares in percent; JSON and CSV hold fractions."),
]
Metrics = Annotated[
    list[str] | None, Option("--metric", help="Such as nmi, or acc_complete. Repeatable.")
]
Folder = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FOLDER", help="Write every format and the figures there."),
]

app = Typer()


@app.command()
def results(
    name: Name, format: FormatOption = Format.table, tracking_uri: TrackingUri = None
) -> None:
    """One row for each run."""
    from mvbench.analysis.rows import result_rows
    from mvbench.reporting.report import results_text
    from mvbench.steps import read_results

    found = read_results(name, tracking_uri)
    if format is Format.table:
        print(results_text(found))
    else:
        print_data(result_rows(found), format)
    if found.n_waiting:
        notice(f"{found.n_waiting} planned cells have not run yet.")


@app.command()
def report(
    name: Name,
    metric: Metrics = None,
    row: Annotated[
        list[str] | None,
        Option(metavar="NAME[=TEXT]", help="Show this row, in this order, so named. Repeatable."),
    ] = None,
    dataset: Annotated[
        list[str] | None, Option(metavar="NAME[=TEXT]", help="As --row, for a dataset.")
    ] = None,
    rate: Annotated[list[float] | None, Option(help="Show only this rate. Repeatable.")] = None,
    table: Annotated[
        list[str] | None,
        Option(
            metavar="main|scores|ranks|costs|verdicts",
            help="Only these. main: a block for each rate, and the metrics under each dataset.",
        ),
    ] = None,
    across: Annotated[
        str, Option(metavar="rates|datasets", help="What runs along the top.")
    ] = "rates",
    math: Annotated[
        bool, Option("--math", help="In LaTeX, $...$ in a row's name is mathematics.")
    ] = False,
    published: Annotated[
        bool, Option("--published", help="Add papers' figures where their setting is the same.")
    ] = False,
    diagnostics: Annotated[
        bool, Option("--diagnostics", help="Add the figures of training and sensitivity.")
    ] = False,
    format: DocumentFormatOption = DocumentFormat.table,
    output: Folder = None,
    tracking_uri: TrackingUri = None,
) -> None:
    """Mean ± standard deviation for each method and setting, with figures and verdicts."""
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
    method: Annotated[str, Option(help="The method to set against the others, as tables name it.")],
    against: Annotated[
        list[str] | None,
        Option(metavar="RIVAL", help="Test against this rival. Repeatable. Default: all others."),
    ] = None,
    metric: Metrics = None,
    ranks: Annotated[
        bool, Option("--ranks", help="In JSON and CSV: the mean ranks instead of the pairs.")
    ] = False,
    pooled: Annotated[
        bool, Option("--pooled", help="In JSON and CSV: one row for each rival, over all settings.")
    ] = False,
    format: DocumentFormatOption = DocumentFormat.table,
    output: Folder = None,
    tracking_uri: TrackingUri = None,
) -> None:
    """One method against its rivals, paired by mask: in each setting, pooled, and by rank."""
    from mvbench import steps

    document = steps.make_comparison(
        name, tracking_uri, method, against or [], metric or [], ranks, pooled, format, output
    )
    _print_document(document, format, output)


@app.command()
def leaderboard(
    add: Annotated[
        list[str] | None,
        Option(metavar="NAME_OR_FILE", help="An experiment or export to rank too. Repeatable."),
    ] = None,
    metric: Annotated[str | None, Option(help="Default: acc.")] = None,
    rate: Annotated[float | None, Option(help="Default: 0.5.")] = None,
    format: DocumentFormatOption = DocumentFormat.table,
    output: Folder = None,
    tracking_uri: TrackingUri = None,
) -> None:
    """Methods ranked on the unseen and development suites. It needs no data and no store."""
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
        float | None, Option(help="A loss that does not matter. Default: the experiment's.")
    ] = None,
    format: FormatOption = Format.table,
    tracking_uri: TrackingUri = None,
) -> None:
    """Whether incomplete samples, or a new view, do a method no harm."""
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
        bool, Option("--only-unsafe", help="Let every verdict pass but unsafe.")
    ] = False,
    strict: Annotated[
        bool, Option("--strict", help="Demand safe on every metric and set of samples.")
    ] = False,
    tracking_uri: TrackingUri = None,
) -> None:
    """Exit with 1 unless every row is safe and current, with no harm beside its headline."""
    from mvbench import steps

    _, lines, passed = steps.judge_gate(name, tracking_uri, only_unsafe, strict)
    print("\n".join(map(printable, lines)))
    raise Exit(not passed)


@app.command()
def ui(
    port: Annotated[
        int | None, Option(min=1, max=65535, help="Default: the first free one from 5000.")
    ] = None,
    tracking_uri: TrackingUri = None,
) -> None:
    """Serve MLflow's web interface on the store, to this machine only, until Ctrl-C."""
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
