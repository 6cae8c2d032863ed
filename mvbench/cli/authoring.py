"""`mvbench new-plugin` and `mvbench check`."""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from mvbench.cli.options import Assignments, Format, parse_assignments
from mvbench.cli.output import notice, print_data, print_paragraph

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
    name: Annotated[str, Argument(metavar="NAME", help="Of the folder, and of what it adds.")],
    kind: Annotated[Kind, Option(help="What the plugin adds.")] = Kind.method,
) -> None:
    """Write a small, working plugin package in ./NAME."""
    from mvbench.authoring.scaffold import write_plugin

    for path in write_plugin(name, kind.value, Path()):
        print(path)
    print(f"\nNext:\n  pip install -e ./{name}")
    print(f"  mvbench check {name}" if kind is Kind.method else f"  mvbench list {kind}s {name}")
    print(f"  mvbench run {name}/experiment.toml")


@app.command()
def check(
    method: Annotated[str, Argument(metavar="METHOD", help="A registered name or file.py:Class.")],
    assignments: Assignments = None,
    format: Annotated[Format, Option("--format")] = Format.table,
) -> None:
    """Test that a method keeps the contract, with about ten fits on small data."""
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
