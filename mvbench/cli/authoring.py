"""The commands for those who write plugins: `list`, `new-plugin` and `check`."""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, Typer

from mvbench.cli import (
    Format,
    PlainFormatOption,
    notice,
    parse_assignments,
    print_data,
    print_paragraph,
    printable,
    set_option,
)
from mvbench.plugins.parameters import as_text

if TYPE_CHECKING:
    from mvbench.testing import Result

app = Typer()


class Kind(StrEnum):
    method = "method"
    dataset = "dataset"
    protocol = "protocol"
    metric = "metric"


@app.command("new-plugin")
def new_plugin(
    name: Annotated[
        str,
        Argument(
            metavar="NAME",
            help="The name of the new method, dataset, protocol or metric, such as my-idea. The "
            "folder gets the same name.",
        ),
    ],
    kind: Annotated[Kind, Option(help="What the plugin adds to mvbench.")] = Kind.method,
) -> None:
    """Create a small, working plugin for you to edit.

    The plugin is an installable package in the new folder ./NAME.
    """
    from mvbench.authoring.scaffold import write_plugin

    for path in write_plugin(name, kind.value, Path()):
        print(path)
    print(f"\nNext:\n  pip install -e ./{name}")
    print(f"  mvbench check {name}" if kind is Kind.method else f"  mvbench list {kind}s {name}")
    print(f"  mvbench run {name}/experiment.toml")


@app.command()
def check(
    method: Annotated[
        str,
        Argument(
            metavar="METHOD",
            help="The method to test: your own file.py:Class, or a name from `mvbench list "
            "methods`.",
        ),
    ],
    assignments: Annotated[list[str] | None, set_option("the method", "cca.ridge=3")] = None,
    format: PlainFormatOption = Format.table,
) -> None:
    """Test a method for common mistakes.

    The method is fitted about ten times on small, generated data. The exit status is 1 if a check
    fails.
    """
    from mvbench.plugins.catalog import plugin_problems
    from mvbench.testing import method_under_test, run_checks

    for problem in plugin_problems():
        notice(problem)
    with _output_to_stderr():
        pending = run_checks(method_under_test(method, {}, parse_assignments(assignments)))
    results = []
    while True:
        with _output_to_stderr():
            result = next(pending, None)
        if result is None:
            break
        results.append(result)
        if format is Format.table:
            _print_result(result)
    counts = Counter(result.status for result in results)
    if format is Format.table:
        print(f"\n{method}: " + ", ".join(f"{counts[s]} {s}" for s in sorted(counts)) + ".")
    else:
        print_data([asdict(result) for result in results], format)
    if counts["failed"]:
        raise Exit(1)


def _print_result(result: "Result") -> None:
    status = result.status.upper() if result.status == "failed" else result.status
    head = f"{status:9}{result.check:15}"
    if not result.message:
        print(head.rstrip())
    for line in result.message.splitlines():
        print_paragraph(line, head, " " * len(head))
        head = " " * len(head)


@contextmanager
def _output_to_stderr() -> Iterator[None]:
    """What a method or its child processes print must not mix with the results."""
    sys.stdout.flush()
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)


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
        str,
        Argument(
            metavar="KIND",
            help="What to list: datasets, protocols, methods, metrics, experiments or plugins.",
        ),
    ],
    name: Annotated[
        str | None,
        Argument(
            metavar="[NAME]",
            help="Describe only the item of this name, in full, with its parameters and its "
            "source.",
        ),
    ] = None,
    format: PlainFormatOption = Format.table,
) -> None:
    """List the installed methods, datasets and more."""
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
    params = facts.pop("params", {})
    passages = [facts.pop(key) for key in ("doc", "bibtex") if key in facts]
    facts["package"] = f"{row['package']} {facts.pop('version', '')}"
    if needs := facts.get("needs"):
        facts["needs"] = needs_in_words(needs) or "nothing special"
    for key, value in facts.items():
        if value is not False or key in ("higher_is_better", "needs_labels"):
            text = ", ".join(map(str, value)) if isinstance(value, list) else as_text(value)
            print_paragraph(text, f"{key:18}", " " * 18)
    for number, (key, value) in enumerate(params.items()):
        print(f"{'' if number else 'parameters':18}{printable(f'{key}={as_text(value)}')}")
    for passage in passages:
        print("", *map(printable, passage.splitlines()), sep="\n")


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
