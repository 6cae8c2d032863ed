"""`mvbench list`."""

from typing import Annotated, Any

from typer import Argument, Typer

from mvbench.cli.options import Format, FormatOption
from mvbench.cli.output import notice, print_data, print_paragraph

app = Typer()


@app.command("list")
def list_installed(
    kind: Annotated[
        str, Argument(help="datasets, protocols, methods, metrics, experiments or plugins.")
    ],
    format: FormatOption = Format.table,
) -> None:
    """What is installed."""
    from mvbench.plugins.listing import listing, plugin_problems

    rows = listing(kind)
    if format is Format.table:
        width = max((len(row["name"]) for row in rows), default=0) + 2
        for row in rows:
            print_paragraph(_description(row), row["name"].ljust(width), " " * width)
    else:
        print_data(rows, format)
    for problem in plugin_problems() if kind != "plugins" else ():
        notice(problem)


def _description(row: dict[str, Any]) -> str:
    if "summary" not in row:
        return f"{row['package']} {row['version']}" + f": ERROR: {row['error']}" * bool(
            row["error"]
        )
    marks = ["oracle"] * (row.get("oracle", False) and "oracle" not in row["summary"])
    marks += ["default"] * row.get("default", False) + [row.get("caveat", "")]
    return " ".join([row["summary"] or "-", *(f"[{mark}]" for mark in marks if mark)])
