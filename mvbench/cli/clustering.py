"""`mvbench cluster`."""

import os
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option, Typer

from mvbench.cli.data import Data, Views, load, set_tables
from mvbench.cli.options import Assignments, Fill, Format, FormatOption, MaxMb
from mvbench.cli.output import notice, print_data, print_table, printable
from mvbench.data.writing import write_whole
from mvbench.errors import InputError

app = Typer()


@app.command()
def cluster(
    data: Data,
    clusters: Annotated[str, Option(metavar="K|A-B", help="A count, or a range to compare.")],
    method: Annotated[str | None, Option(help="A registered name or file.py:Class.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The CSV to write. Default: standard output.")
    ] = None,
    views: Views = None,
    seed: int = 0,
    fill: Fill = None,
    assignments: Assignments = None,
    max_mb: MaxMb = None,
    format: FormatOption = Format.table,
) -> None:
    """Cluster your own data: each sample's id, its cluster, and which views it had."""
    from mvbench.clustering import cluster as clustering

    counts = _counts(clusters)
    _check_output(output, Path(data))
    recommended = None if method else clustering.recommended_method()
    method = method or clustering.default_method()
    names = [method.rpartition(":")[2], method]
    tables = set_tables(assignments, [data, *names])
    params = {key: value for name in names for key, value in tables.get(name, {}).items()}
    dataset = load(data, views, fill, max_mb, tables)
    for note in dataset.notes:
        notice(printable(note))
    if recommended not in (None, method):
        notice(f"Using {method}. For most data, --method {recommended} is recommended.")
    options: dict[str, Any] = {"method": method, "params": params, "fill": fill, "seed": seed}
    comparison, count = [], counts[0]
    try:
        with redirect_stdout(sys.stderr):  # what a method prints is not data
            if len(counts) > 1:
                comparison = clustering.compare_counts(dataset, counts, **options).to_dict(
                    "records"
                )
                count = next(row["clusters"] for row in comparison if row["suggested"])
            table = clustering.cluster(dataset, count, **options)
    except InputError:
        raise
    except Exception as error:
        notice(f"Error: {method} failed: {type(error).__name__}: {error}")
        raise Exit(1) from None

    flags = dict.fromkeys(table.filter(regex="^has_"), int)
    rows = table.astype(flags).round({"confidence": 4}).to_dict("records")
    if output is not None:
        _write(output, rows)
    if comparison:
        _print_comparison(comparison, format)
    elif output is None or format is not Format.table:
        print_data(rows, format)
    sizes = ", ".join(map(str, table["cluster"].value_counts().sort_index()))
    advice = " Add -o FILE to save them." if comparison else ""
    where = f" Written to {output}." if output else advice
    notice(f"{method} put {len(rows)} samples into clusters of {sizes}.{where}")


def _counts(text: str) -> range:
    match = re.fullmatch(r"\s*(\d{1,9})(?:\s*-\s*(\d{1,9}))?\s*", text)
    if not match or not 2 <= int(match[1]) <= int(match[2] or match[1]):
        raise InputError(f"--clusters takes a count from 2, or a range such as 2-8, not '{text}'.")
    return range(int(match[1]), int(match[2] or match[1]) + 1)


def _check_output(output: Path | None, data: Path) -> None:
    if output is None:
        return
    if output.is_dir() or not output.parent.is_dir() or not os.access(output.parent, os.W_OK):
        raise InputError(f"Cannot write {output}: name a file in a folder that you can write to.")
    if data.suffix.lower() == ".toml" and data.is_file():
        from mvbench.io.description import load_description

        _refuse_within(output, data.parent / (load_description(data).path or "."))
    _refuse_within(output, data)


def _refuse_within(output: Path, data: Path) -> None:
    if data.resolve() in (output.resolve(), output.resolve().parent):
        raise InputError(
            f"Writing {output} would overwrite the data, or be read as part of it next time. "
            "Name a file elsewhere."
        )


def _write(output: Path, rows: list[dict[str, Any]]) -> None:
    from mvbench.data.csv_text import csv_text

    write_whole(output, csv_text(list(rows[0]), (row.values() for row in rows)))


def _print_comparison(rows: list[dict[str, Any]], format: Format) -> None:
    if format is not Format.table:
        print_data(rows, format)
        return
    names = list(rows[0])[:-1]
    print_table(
        [*names, ""],
        (
            [
                *(f"{row[n]:.3f}" if isinstance(row[n], float) else str(row[n]) for n in names),
                "suggested" if row["suggested"] else "",
            ]
            for row in rows
        ),
        left=(),
    )
    print("Stability: agreement (ARI) with the clusters of random 80% subsets; 1 is perfect.")
    print("Suggested: the best score among stabilities of 0.8 or more, or else the most stable.")
