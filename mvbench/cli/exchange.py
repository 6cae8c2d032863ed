"""`mvbench export` and `mvbench import`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from mvbench.cli.options import Name, TrackingUri
from mvbench.cli.output import notice, printable

app = Typer()


@app.command()
def export(
    name: Name,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="Such as mine.jsonl.")],
    tracking_uri: TrackingUri = None,
) -> None:
    """Write an experiment's scores, repeat by repeat, to a file that others can import."""
    from mvbench import api

    api.export_results(name, output, tracking_uri=tracking_uri)


@app.command("import")
def import_results(
    source: Annotated[
        str, Argument(help="An exported file, or a registered experiment that ships results.")
    ],
    name: Annotated[
        str | None, Option(help="The experiment to add them to. Default: the exported one's name.")
    ] = None,
    tracking_uri: TrackingUri = None,
) -> None:
    """Add exported results to an experiment, marked as imported."""
    from mvbench import steps

    results = steps.add_imported(source, name, tracking_uri)
    notice(printable(f"See them: mvbench report {shlex.quote(results.name)}"))
