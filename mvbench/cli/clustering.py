"""`mvbench inspect` and `mvbench cluster`."""

import re
import shlex
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, Typer

from mvbench.cli import (
    Format,
    MaxMb,
    PlainFormatOption,
    Tune,
    TuneBy,
    notice,
    parse_assignments,
    print_data,
    print_json,
    print_paragraph,
    print_table,
    printable,
    set_option,
)
from mvbench.data.files import Job, csv_text, names_file, user_path
from mvbench.errors import InputError, abbreviate, unknown

if TYPE_CHECKING:
    import pandas as pd

    from mvbench.clustering import Clusters


Data = Annotated[
    str, Argument(metavar="DATA", help="A file, a folder, or a name from `mvbench list datasets`.")
]
Views = Annotated[
    str | None,
    Option(
        metavar="K|NAMES",
        help="Use only the first K views, or the views named, as in rna,protein. Default: all "
        "views.",
    ),
]


_MOST_SHOWN = 20
_BAR_WIDTH = 30


app = Typer()


@app.command()
def inspect(
    data: Data,
    views: Views = None,
    fill: Annotated[
        str | None,
        Option(
            metavar="mean|zero",
            help="Fill all of a file's missing values with the feature's mean or with zero, as "
            "`mvbench run --fill` does. Default: treat them as `mvbench cluster` does.",
        ),
    ] = None,
    assignments: Annotated[
        list[str] | None, set_option("a registered dataset", "synthetic.n_samples=100")
    ] = None,
    max_mb: MaxMb = None,
    format: PlainFormatOption = Format.table,
) -> None:
    """Show how mvbench reads a dataset.

    The command lists the views, the classes and the incomplete samples, and says what it guessed
    about the files.
    """
    from mvbench.data.dataset import describe
    from mvbench.readers import Gaps, load_with_gaps

    params, selection = _set_tables(assignments, [data]).get(data), _selection(views, data)
    # As `cluster` reads it, or with --fill as `run` does.
    dataset = load_with_gaps(data, params, fill, max_mb, Gaps(fills=True, drops=not fill))
    description = describe(dataset if selection is None else dataset.select(selection))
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
    if description["covariates"]:
        print_paragraph(f"Covariates: {abbreviate(description['covariates'], 20)}.")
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


@app.command()
def cluster(
    data: Data,
    clusters: Annotated[
        str | None,
        Option(
            metavar="K|A-B",
            help="The number of clusters, or a range such as 2-8 from which to choose the best "
            "number. Default: search for the number.",
        ),
    ] = None,
    method: Annotated[
        str | None,
        Option(
            "--method",
            metavar="METHOD",
            help="The method to use: your own file.py:Class, or a name from `mvbench list "
            "methods`. Default: consensus.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write each sample's cluster to this CSV file. Without it, the clusters are "
            "printed only if you give --assign or one number of --clusters.",
        ),
    ] = None,
    page: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Write the HTML page to this file. Default: the CSV file's name with .html, or "
            "else clusters.html.",
        ),
    ] = None,
    no_page: Annotated[bool, Option("--no-page", help="Do not write the HTML page.")] = False,
    assign: Annotated[
        str | None,
        Option(
            metavar="NEW",
            help="Place the samples of this file or folder into the clusters found in DATA. The "
            "CSV then lists these new samples.",
        ),
    ] = None,
    skip: Annotated[
        list[str] | None,
        Option(
            metavar="STEP",
            help="Leave out a step of the data's preparation: drop, fill, normalise, centre, "
            "select, reduce, ignore or all. Repeatable.",
        ),
    ] = None,
    normalise: Annotated[
        bool,
        Option(
            "--normalise",
            "--normalize",
            help="Normalise every view that could hold raw counts. Default: only the views that "
            "clearly do.",
        ),
    ] = False,
    remove_batch: Annotated[
        str | None,
        Option(
            metavar="COVARIATE",
            help="Remove a batch effect before clustering. Each group of this covariate, such as "
            "each plate, is shifted to the same mean.",
        ),
    ] = None,
    views: Views = None,
    seed: Annotated[
        int,
        Option(metavar="N", help="The seed for every random choice, such as the method's starts."),
    ] = 0,
    tune: Tune = None,
    tune_by: TuneBy = None,
    fill: Annotated[
        str | None,
        Option(
            metavar="mean|zero",
            help="Fill a file's missing values with the feature's mean, which is the default, or "
            "with zero. If given, it also fills absent views for a method that needs "
            "complete data.",
        ),
    ] = None,
    assignments: Annotated[
        list[str] | None, set_option("the method or a registered dataset", "cca.ridge=3")
    ] = None,
    max_mb: MaxMb = None,
    format: PlainFormatOption = Format.table,
) -> None:
    """Cluster your own data, and explain the clusters.

    The results are a CSV file with each sample's cluster, and an HTML page that describes the
    clusters. No labels are needed.
    """
    from mvbench.clustering import analyse, default_method
    from mvbench.methods.resolving import cause

    counts = None if clusters is None else _counts(clusters)
    if page and output and not no_page and page.resolve() == output.resolve():
        raise InputError("--page and -o name the same file. Give each its own.")
    outputs = [path for path in (output, None if no_page else page) if path]
    job = Job("cluster", user_path(data) if names_file(data) else data)
    job.check(*outputs)
    method = method or default_method()
    names = [method.rpartition(":")[2], method]
    tables = _set_tables(assignments, [data, *names])
    analysis = analyse(
        data,
        counts,
        method=method,
        params={key: value for name in names for key, value in tables.get(name, {}).items()},
        fill=fill,
        seed=seed,
        tune=tune or 0,
        tune_by=tune_by,
        normalise=normalise or None,
        skip=[step for steps in skip or () for step in steps.split(",")],
        remove_batch=remove_batch,
        assign=assign or None,
        data_params=tables.get(data),
        views=_selection(views, data),
        max_mb=max_mb,
        outputs=outputs,
    )
    page = None if no_page else page or _default_page(job, output)
    of_new = analysis.new.notes if analysis.new else ()
    notes = [*analysis.dataset.notes, *analysis.steps]
    for note in (*notes, *(f"New samples: {note}" for note in of_new)):
        notice(printable(note))
    try:
        with redirect_stdout(sys.stderr):  # what a method prints is not data
            found = analysis.choose()
            comparison = analysis.comparison() if analysis.compares else None
    except InputError:
        raise
    except Exception as error:
        notice(f"Error: {method} failed: {cause(error)}")
        raise Exit(1) from None

    for caution in found.cautions if found else analysis.data_cautions:
        notice(printable(f"Warning: {caution}"))
    if found and tune:
        _print_choice(method, found.chosen, found.tuning_note)
    contents = {}
    if found and output:
        rows = _records(found.rows)
        contents[output] = csv_text(list(rows[0]), (row.values() for row in rows))
    if page:
        from mvbench.clustering.page import cluster_page

        contents[page] = cluster_page(Path(data).resolve().name, analysis, comparison, found)
    job.write(contents)
    _report(method, found, comparison, output, format)
    if page:
        notice(printable(f"The page: {page}"))


def _default_page(job: Job, output: Path | None) -> Path | None:
    path = output.with_suffix(".html") if output else Path("clusters.html")
    if path != output:
        with suppress(InputError):
            job.check(path)
            return path
    notice(printable(f"No page is written, as {path} is in the way. Name one with --page."))
    return None


def _records(table: "pd.DataFrame") -> list[dict[str, Any]]:
    flags = dict.fromkeys(table.select_dtypes(bool), int)
    return list(table.astype(flags).round({"confidence": 4}).to_dict("records"))


def _report(
    method: str,
    found: "Clusters | None",
    comparison: "pd.DataFrame | None",
    output: Path | None,
    format: Format,
) -> None:
    prints_rows = comparison is None or (found is not None and found.assigned is not None)
    if comparison is not None:
        ignores_count = comparison["found"].nunique() == 1
        if ignores_count:
            notice(f"{method} finds its own number of clusters, and ignored --clusters.")
        if not ignores_count or format is not Format.table:
            with redirect_stdout(sys.stderr if prints_rows else sys.stdout):
                _print_comparison(comparison, format)
    if found is None:
        notice(
            "No count is suggested, and no clusters were written. --clusters K makes some anyway."
        )
        return
    table = found.rows
    if prints_rows and (output is None or format is not Format.table):
        print_data(_records(table), format)
    sizes = ", ".join(map(str, found.table["cluster"].value_counts().sort_index()))
    added = "" if found.assigned is None else f", and labelled {len(table)} new samples"
    advice = "" if prints_rows else " Add -o FILE to save them."
    where = f" Written to {output}." if output else advice
    notice(f"{method} put {len(found.table)} samples into clusters of {sizes}{added}.{where}")


def _print_choice(method: str, chosen: dict[str, Any], tuning_note: str) -> None:
    from mvbench.plugins.parameters import as_text

    if tuning_note:
        notice(printable(tuning_note))
    if flags := [f"--set {shlex.quote(f'{method}.{k}={as_text(v)}')}" for k, v in chosen.items()]:
        notice(printable(f"The parameters used: {' '.join(flags)}"))


def _counts(text: str) -> range:
    match = re.fullmatch(r"\s*(\d{1,9})(?:\s*-\s*(\d{1,9}))?\s*", text)
    if not match or not 2 <= int(match[1]) <= int(match[2] or match[1]):
        raise InputError(f"--clusters takes a count from 2, or a range such as 2-8, not '{text}'.")
    return range(int(match[1]), int(match[2] or match[1]) + 1)


def _print_comparison(comparison: "pd.DataFrame", format: Format) -> None:
    from mvbench.clustering.counts import LEGEND, comparison_cells

    if format is Format.table:
        print_table(*comparison_cells(comparison), left=())
        for sentence in LEGEND:
            print_paragraph(sentence)
    else:
        print_data(comparison.to_dict("records"), format)


def _set_tables(assignments: list[str] | None, names: list[str]) -> dict[str, dict[str, Any]]:
    tables = parse_assignments(assignments)
    if unused := tables.keys() - set(names):
        raise unknown("name in --set:", min(unused), set(names))
    return tables


def _selection(views: str | None, data: str) -> int | Sequence[str] | None:
    """As an experiment reads `views`."""
    if not views:
        return None
    from mvbench.experiment.spec import Experiment

    return Experiment.checked({"views": [views]}).views_of(data)[0]
