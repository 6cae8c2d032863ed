"""The steps of each command, which the command line and the Python functions share."""

import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console

from mvbench.errors import InputError, RunStopped
from mvbench.plugins.listing import plugin_problems
from mvbench.reporting import files
from mvbench.reporting.document import Document
from mvbench.workers.resources import Resources

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mvbench.experiment.plan import Plan
    from mvbench.records import Results
    from mvbench.reporting.safeness import SafenessTest
    from mvbench.storage.store import Store

Location = str | os.PathLike[str] | None

# The imports below are late, so that bad input is refused before MLflow's seconds of loading.


@dataclass(frozen=True)
class Completed:
    """`n_failed` counts the cells of this command, whatever else the experiment holds."""

    contents: "Results"
    n_failed: int
    uri: str


def notices(quiet: bool = False) -> Console:
    return Console(stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False)


def plan_experiment(
    source: Location, overrides: Mapping[str, Any], max_mb: float | None, console: Console
) -> "Plan":
    from mvbench.experiment.files import define

    for problem in plugin_problems():
        console.print(problem, soft_wrap=True)
    experiment = define(source, overrides)

    from mvbench.experiment.plan import make_plan

    with redirect_stdout(sys.stderr):  # what a plugin prints on import is not data
        plan = make_plan(experiment, max_mb)
    for note in plan.notes:
        console.print(note, soft_wrap=True)
    return plan


def run_plan(plan: "Plan", uri: Location, resources: Resources, console: Console) -> Completed:
    from mvbench.experiment.runner import execute, is_cached
    from mvbench.storage.store import Store

    store = Store(plan.experiment.name, uri, create=True)
    execute(plan, store, resources, console)
    contents = _summarised(store)
    n_failed = sum(not is_cached(cell, contents) for cell in plan.cells.values())
    return Completed(contents, n_failed, store.uri)


def _summarised(store: "Store") -> "Results":
    from mvbench.ui.summaries import log_summaries

    try:
        with store.exclusive():
            contents = store.read()
            store.tidy()
            log_summaries(store, contents)
    except InputError as error:
        raise RunStopped(f"The cells are recorded, but not their summaries. {error}") from None
    return contents


def export_results(
    name: str, output: str | os.PathLike[str], uri: Location, console: Console
) -> None:
    from mvbench.reporting.sentences import progress
    from mvbench.storage.exports import check_destination, write_results

    path = Path(output).expanduser()
    check_destination(path)
    contents = stored(name, uri)
    n_series = write_results(contents, path)
    for line in (*progress(contents), f"{path} holds {n_series} rows of results."):
        console.print(line, soft_wrap=True)


def import_results(
    source: str | os.PathLike[str], name: str | None, uri: Location, console: Console
) -> "Results":
    from mvbench.experiment.spec import validated
    from mvbench.storage.exports import read_results
    from mvbench.storage.shipped import locate

    exported = read_results(locate(source))
    name = exported.name if name is None else validated({"name": name}).name

    from mvbench.storage import importing
    from mvbench.storage.store import Store

    imported, store = importing.marked(exported), Store(name, uri, create=True)
    with store.exclusive():
        present = store.read()
        others = importing.places(present, importing.kept_beside(imported.series, present))
        remedy = "Import them under another --name."
        importing.require_same_draws(imported, (place for _, place in others), remedy)
        store.plan(imported.series, present)
        n_new = importing.record_imported(imported, store, present)
    console.print(f"{name}: {len(imported.series)} rows imported, with {n_new} new runs.")
    return _summarised(store)


def preview_plan(plan: "Plan", uri: Location) -> list[dict[str, Any]]:
    from mvbench.experiment.preview import preview_rows
    from mvbench.records import Results
    from mvbench.storage.location import NothingStored

    try:
        contents = stored(plan.experiment.name, uri)
    except NothingStored:
        contents = Results(plan.experiment.name)
    return preview_rows(plan, contents)


def stored(name: str, uri: Location) -> "Results":
    from mvbench.storage.store import Store

    return Store(name, uri).read()


def report(
    name: str,
    uri: Location,
    *,
    metrics: Sequence[str],
    published: bool,
    diagnostics: bool,
    format: str | None,
    output: Location,
) -> Document:
    """With `output`, the files are written there and attached to the experiment."""
    folder = _checked_destination(format, output)
    if diagnostics and folder is None and format != "html":
        raise InputError("The diagnostics are figures: add -o FOLDER, or --format html.")

    from mvbench.reporting.report import report_document
    from mvbench.storage.store import Store
    from mvbench.ui.summaries import publish

    store = Store(name, uri)
    contents = store.read()

    def diagnose() -> "dict[str, Figure]":
        from mvbench.reporting.diagnostics import diagnostic_figures

        return diagnostic_figures(store, contents)

    document = report_document(contents, metrics, published, diagnose if diagnostics else None)
    if folder is not None:
        written = files.files(document)
        files.save(written, folder)
        # From a copy, as the user's folder may hold files that are not ours to upload.
        with tempfile.TemporaryDirectory() as copy:
            files.write_files(written, Path(copy))
            publish(store, contents, Path(copy))
    return document


def compare(
    name: str,
    uri: Location,
    *,
    method: str,
    metrics: Sequence[str],
    ranks: bool,
    format: str | None,
    output: Location,
) -> Document:
    """With `ranks`, the document's data are the mean ranks rather than the pairs."""
    folder = _checked_destination(format, output)

    from mvbench.reporting.comparison import comparison_document

    document = comparison_document(stored(name, uri), method, metrics)
    if folder is not None:
        files.save(files.files(document), folder)
    if ranks and not document.more_rows["ranks"]:
        document.warnings.append("Ranks need two fair methods that are finished on two datasets.")
    return replace(document, rows=document.more_rows["ranks"]) if ranks else document


def _checked_destination(format: str | None, output: Location) -> Path | None:
    files.check_format(format)
    if output is None:
        return None
    folder = Path(output).expanduser()
    files.check_folder(folder)
    return folder


def stored_findings(name: str, uri: Location, margin: float | None) -> "list[SafenessTest]":
    from mvbench.reporting.safeness import findings

    if margin is not None and not 0 <= margin < 1:
        raise InputError(f"margin is a fraction from 0 to 1, such as 0.01, not {margin:g}.")
    return findings(stored(name, uri), margin)
