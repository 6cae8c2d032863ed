"""`mvbench cluster`."""

import re
import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option, Typer

from mvbench.cli import (
    Assignments,
    Fill,
    Format,
    FormatOption,
    MaxMb,
    Tune,
    TuneBy,
    notice,
    print_data,
    print_table,
    printable,
)
from mvbench.cli.cluster_outputs import check_output, page_path
from mvbench.cli.data import Data, Views, load, set_tables
from mvbench.data.files import write_whole
from mvbench.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from mvbench.clustering.analysis import Clusters

app = Typer()


@app.command()
def cluster(
    data: Data,
    clusters: Annotated[
        str | None, Option(metavar="K|A-B", help="A count, or a range to compare. Default: 2-8.")
    ] = None,
    method: Annotated[str | None, Option(help="A registered name or file.py:Class.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The CSV to write. Default: standard output.")
    ] = None,
    page: Annotated[
        Path | None,
        Option(help="The HTML page to write. Default: beside the CSV, or else clusters.html."),
    ] = None,
    no_page: Annotated[bool, Option("--no-page", help="Write no page.")] = False,
    assign: Annotated[
        str | None, Option(metavar="NEW", help="Label these further samples with DATA's clusters.")
    ] = None,
    normalise: Annotated[
        bool,
        Option(
            "--normalise", "--normalize", help="Scale raw counts to one total; take logarithms."
        ),
    ] = False,
    views: Views = None,
    seed: int = 0,
    tune: Tune = None,
    tune_by: TuneBy = None,
    fill: Fill = None,
    assignments: Assignments = None,
    max_mb: MaxMb = None,
    format: FormatOption = Format.table,
) -> None:
    """Cluster your own data: a CSV of each sample's cluster, and a page that explains them."""
    from mvbench.clustering import cluster as clustering
    from mvbench.clustering.analysis import Analysis
    from mvbench.fitting.fit import require_predict
    from mvbench.methods.resolving import cause
    from mvbench.readers import load_new_samples

    counts = None if clusters is None else _counts(clusters)
    for source in filter(None, (data, assign)):
        check_output(output, source)
        check_output(page, source)
    page = None if no_page else page_path(page, output)
    recommended = None if method else clustering.recommended_method()
    method = str(clustering.chosen_method(method or None, assigns=bool(assign)))
    names = [method.rpartition(":")[2], method]
    tables = set_tables(assignments, [data, *names])
    params = {key: value for name in names for key, value in tables.get(name, {}).items()}
    resolved = clustering.resolve(method, params, fill, seed, tune or 0, tune_by)
    dataset, new = load(data, views, fill, max_mb, tables), None
    if assign:
        require_predict(resolved)
        new = load_new_samples(assign, dataset, fill, max_mb)
        new = clustering.within_views(new, dataset) if views else new
    dataset, new = clustering.prepared(dataset, new, normalise=normalise)
    for note in (*dataset.notes, *(f"New samples: {note}" for note in (new.notes if new else ()))):
        notice(printable(note))
    if recommended not in (None, method):
        notice(f"Using {method}. For most data, --method {recommended} is recommended.")
    elif recommended and assign:
        notice(f"Using {method}, which can label new samples: the clusters are that method's.")

    counts = counts or clustering.default_counts(dataset)
    analysis = Analysis(dataset, resolved, counts, seed)
    try:
        with redirect_stdout(sys.stderr):  # what a method prints is not data
            comparison = analysis.comparison() if len(counts) > 1 else None
            count = analysis.chosen_count(comparison)
            found = analysis.clusters(count, new) if count else None
    except InputError:
        raise
    except Exception as error:
        notice(f"Error: {method} failed: {cause(error)}")
        raise Exit(1) from None

    if found and tune:
        _print_choice(method, found.chosen, found.tuning_note)
    _report(method, found, comparison, output, format)
    for caution in found.cautions if found else analysis.data_cautions:
        notice(printable(f"Warning: {caution}"))
    if page:
        from mvbench.clustering.page import cluster_page

        write_whole(page, cluster_page(Path(data).resolve().name, analysis, comparison, found))
        notice(printable(f"The page: {page}"))


def _report(
    method: str,
    found: "Clusters | None",
    comparison: "pd.DataFrame | None",
    output: Path | None,
    format: Format,
) -> None:
    from mvbench.data.files import csv_text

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
    table = found.table if found.assigned is None else found.assigned
    flags = dict.fromkeys(table.filter(regex="^has_"), int)
    rows = table.astype(flags).round({"confidence": 4}).to_dict("records")
    if output is not None:
        write_whole(output, csv_text(list(rows[0]), (row.values() for row in rows)))
    if prints_rows and (output is None or format is not Format.table):
        print_data(rows, format)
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
    from mvbench.clustering.page import STABILITY, SUGGESTED, comparison_cells

    if format is Format.table:
        print_table(*comparison_cells(comparison), left=())
        print(STABILITY, SUGGESTED, sep="\n")
    else:
        print_data(comparison.to_dict("records"), format)
