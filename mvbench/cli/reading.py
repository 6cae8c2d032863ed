"""The commands that read an experiment from the store."""

from typing import Annotated

from typer import Option, Typer

from mvbench.cli.options import Format, FormatOption, Name, TrackingUri
from mvbench.cli.output import notice, print_data

app = Typer()


@app.command()
def results(
    name: Name, format: FormatOption = Format.table, tracking_uri: TrackingUri = None
) -> None:
    """One row for each run."""
    from mvbench.cli.tables import print_results
    from mvbench.commands import stored
    from mvbench.reporting.results import result_rows

    contents = stored(name, tracking_uri)
    rows = result_rows(contents)
    if format is Format.table:
        print_results(rows, list(dict.fromkeys(m for s in contents.series for m in s.metrics)))
    else:
        print_data(rows, format)
    if contents.n_waiting:
        notice(f"{contents.n_waiting} planned cells have not run yet.")


@app.command()
def report(
    name: Name, format: FormatOption = Format.table, tracking_uri: TrackingUri = None
) -> None:
    """Mean ± standard deviation for each method and setting."""
    from mvbench.cli.tables import print_means
    from mvbench.commands import stored
    from mvbench.reporting.means import mean_rows

    contents = stored(name, tracking_uri)
    if not contents.series:
        notice(f"The experiment '{name}' holds no runs of mvbench.")
    if format is not Format.table:
        print_data(mean_rows(contents), format)
    elif contents.series:
        print_means(contents)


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
    from mvbench.cli.tables import print_verdicts
    from mvbench.commands import stored_findings
    from mvbench.reporting.safeness import finding_rows

    found = stored_findings(name, tracking_uri, margin)
    if not found:
        notice(f"'{name}' has no comparisons. Run it again with --safeness, which adds only those.")
    if format is Format.table:
        print_verdicts(found, details=True)
    else:
        print_data(finding_rows(found), format)
