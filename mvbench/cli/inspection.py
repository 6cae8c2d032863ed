"""`mvbench inspect`."""

from typing import Any

from typer import Typer

from mvbench.cli import (
    Assignments,
    Fill,
    Format,
    FormatOption,
    MaxMb,
    print_data,
    print_json,
    print_paragraph,
    print_table,
)
from mvbench.cli.data import Data, Views, load, set_tables

_MOST_SHOWN = 20
_BAR_WIDTH = 30

app = Typer()


@app.command()
def inspect(
    data: Data,
    views: Views = None,
    fill: Fill = None,
    assignments: Assignments = None,
    max_mb: MaxMb = None,
    format: FormatOption = Format.table,
) -> None:
    """How a dataset or file was understood."""
    from mvbench.data.dataset import describe

    description = describe(load(data, views, fill, max_mb, set_tables(assignments, [data])))
    if format is Format.table:
        _print_description(description)
    elif format is Format.json:
        print_json(description)
    else:
        print_data([description], format)


def _print_description(description: dict[str, Any]) -> None:
    n_samples, names = description["n_samples"], description["view_names"]
    print(f"{n_samples} samples, {description['n_incomplete']} of them incomplete.")
    print_paragraph(_classes(description))
    if description["credit"]:
        print_paragraph(f"Credit: {description['credit']}")
    print(f"\nViews, and the {'ids' if description['has_ids'] else 'samples'} that two share:")
    views = zip(names, description["view_shapes"], description["overlap"], strict=True)
    print_table(
        ["view", "features", *names],
        ([name, " x ".join(map(str, shape)), *map(str, shared)] for name, shape, shared in views),
    )
    if description["n_incomplete"]:
        _print_patterns(description["patterns"], names)
    if description["notes"]:
        print("\nHow it was read:")
    for note in description["notes"]:
        print_paragraph(note, "- ", "  ")


def _classes(description: dict[str, Any]) -> str:
    if description["n_classes"] is None:
        return "No labels."
    sizes = [f"{label} ({size})" for label, size in description["class_sizes"].items()]
    more = ", ..." if len(sizes) > _MOST_SHOWN else ""
    unlabelled = description["n_unlabelled"]
    text = f"{len(sizes)} classes: {', '.join(sizes[:_MOST_SHOWN])}{more}."
    return f"{text} {unlabelled} samples have no label." if unlabelled else text


def _print_patterns(patterns: list[dict[str, Any]], names: list[str]) -> None:
    print("\nMissingness (# present, . absent):")
    largest = patterns[0]["n_samples"]
    rows = [
        [
            *(("#" if name in pattern["views"] else ".") * len(name) for name in names),
            str(pattern["n_samples"]),
            "=" * max(1, round(_BAR_WIDTH * pattern["n_samples"] / largest)),
        ]
        for pattern in patterns[:_MOST_SHOWN]
    ]
    print_table([*names, "samples", ""], rows, left=[*range(len(names)), len(names) + 1])
    if rest := patterns[_MOST_SHOWN:]:
        print(f"and {len(rest)} rarer patterns, of {sum(p['n_samples'] for p in rest)} samples.")
