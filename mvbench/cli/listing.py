"""`mvbench list`."""

from typing import Annotated, Any

from typer import Argument, Typer

from mvbench.cli.options import Format, FormatOption
from mvbench.cli.output import notice, print_data, print_paragraph, printable
from mvbench.plugins.parameters import as_text

app = Typer()

_NEEDS = {
    "min_views": "{} or more views",
    "max_views": "at most {} views",
    "complete": "complete data",
    "min_complete": "{} or more complete samples",
    "max_samples": "at most {:,} samples",
    "max_features": "at most {:,} features a view",
}


@app.command("list")
def list_installed(
    kind: Annotated[
        str, Argument(help="datasets, protocols, methods, metrics, experiments or plugins.")
    ],
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="Show this one's parameters, needs and source.")
    ] = None,
    format: FormatOption = Format.table,
) -> None:
    """What is installed."""
    from mvbench.authoring.details import details
    from mvbench.plugins.catalog import listing, plugin_problems

    rows = listing(kind) if name is None else [details(kind, name)]
    if format is not Format.table:
        print_data(rows, format)
    elif name is not None:
        _print_details(rows[0])
    else:
        width = max((len(row["name"]) for row in rows), default=0) + 2
        for row in rows:
            print_paragraph(_description(row), row["name"].ljust(width), " " * width)
    for problem in plugin_problems() if kind != "plugins" else ():
        notice(problem)


def _print_details(row: dict[str, Any]) -> None:
    facts = {key: value for key, value in row.items() if value not in (None, "", [], {})}
    doc, params = facts.pop("doc", ""), facts.pop("params", {})
    facts["package"] = f"{row['package']} {facts.pop('version', '')}"
    if needs := facts.get("needs"):
        facts["needs"] = needs_in_words(needs) or "nothing special"
    for key, value in facts.items():
        if value is not False or key in ("higher_is_better", "needs_labels"):
            text = ", ".join(value) if isinstance(value, list) else as_text(value)
            print_paragraph(text, f"{key:18}", " " * 18)
    for number, (key, value) in enumerate(params.items()):
        print(f"{'' if number else 'parameters':18}{printable(f'{key}={as_text(value)}')}")
    if doc:
        print("", *map(printable, doc.splitlines()), sep="\n")


def needs_in_words(needs: dict[str, Any]) -> list[str]:
    return [_NEEDS[key].format(n) for key, n in needs.items() if n and (key, n) != ("min_views", 1)]


def _description(row: dict[str, Any]) -> str:
    if "summary" not in row:
        package = f"{row['package']} {row['version']}"
        return f"{package}: ERROR: {row['error']}" if row["error"] else package
    marks = []
    if row.get("oracle") and "oracle" not in row["summary"]:
        marks.append("oracle")
    if row.get("default"):
        marks.append("default")
    if row.get("caveat"):
        marks.append(row["caveat"])
    return " ".join([row["summary"] or "-", *(f"[{mark}]" for mark in marks)])
