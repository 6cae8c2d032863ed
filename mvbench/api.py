"""The steps of each command. The command line calls these, and so does Python.

The functions that `mvbench` exports return tables with the fields of `--format json`. Imports are
late, so that bad input is refused before MLflow's seconds of loading.
"""

import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console

from mvbench.errors import InputError, RunStopped
from mvbench.plugins.listing import listing, plugin_problems
from mvbench.reporting import files
from mvbench.reporting.document import Document
from mvbench.workers.resources import Resources

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from mvbench.experiment.plan import Plan
    from mvbench.records import Results, Series
    from mvbench.reporting.safeness import SafenessTest
    from mvbench.storage.store import Store

Location = str | os.PathLike[str] | None


def run(
    experiment: Location = None,
    *,
    tracking_uri: Location = None,
    jobs: int | None = None,
    timeout: float | None = None,
    max_memory: float | None = None,
    scheduler: str | None = None,
    debug: bool = False,
    max_mb: float | None = None,
    progress: bool = True,
    **settings: Any,
) -> "pd.DataFrame":
    """Run the cells that are not in the store yet, and return the experiment's results.

    `experiment` is a registered name or a file. `settings` are the keys of an experiment file;
    they narrow or override it, or alone define one. Here a method may also be a class or an
    estimator, and a dataset a `Dataset`: `datasets={"mine": dataset}` gives it a name.
    A cell that fails raises nothing: look at the `status` column. With `debug`, the cells are
    fitted in this process.
    """
    console = notices(quiet=not progress)
    resources = Resources(jobs, timeout, max_memory, scheduler, debug)
    plan = plan_experiment(experiment, settings, max_mb, console)
    return _results_table(run_plan(plan, tracking_uri, resources, console)[0])


def preview(
    experiment: Location = None,
    *,
    tracking_uri: Location = None,
    max_mb: float | None = None,
    **settings: Any,
) -> "pd.DataFrame":
    """The cells that `run` would run, and those it has cached. Nothing is written."""
    plan = plan_experiment(experiment, settings, max_mb, notices())
    return _table(preview_plan(plan, tracking_uri))


def results(name: str, *, tracking_uri: Location = None) -> "pd.DataFrame":
    """One row for each run of the experiment."""
    return _results_table(read_results(name, tracking_uri))


def report(
    name: str,
    *,
    metrics: str | Sequence[str] = (),
    published: bool = False,
    diagnostics: bool = False,
    format: str | None = None,
    output: Location = None,
    tracking_uri: Location = None,
) -> Any:
    """A DataFrame of each method's mean and standard deviation in each setting.

    With a `format` ("table", "markdown", "csv", "latex", "json", "bibtex" or "html"), the text in
    that format instead. `output` is a folder for all formats and the figures, which are also
    attached to the experiment. `published` adds papers' figures where their setting is the same.
    """
    document = make_report(name, tracking_uri, metrics, published, diagnostics, format, output)
    return _table_or_text(document, format)


def compare(
    name: str,
    method: str,
    *,
    metrics: str | Sequence[str] = (),
    ranks: bool = False,
    format: str | None = None,
    output: Location = None,
    tracking_uri: Location = None,
) -> Any:
    """A DataFrame of `method` against each other method in each setting, paired by mask.

    With `ranks`, of the mean ranks across datasets. `format` and `output` are as in `report`,
    but nothing is attached.
    """
    document = make_comparison(name, tracking_uri, method, metrics, ranks, format, output)
    return _table_or_text(document, format)


def safeness(
    name: str, *, margin: float | None = None, tracking_uri: Location = None
) -> "pd.DataFrame":
    """The verdicts: one row for each claim, setting, method, comparison, metric and sample set."""
    from mvbench.reporting.safeness_rows import safeness_rows

    return _table(safeness_rows(read_safeness(name, tracking_uri, margin)))


def export_results(
    name: str, output: str | os.PathLike[str], *, tracking_uri: Location = None
) -> None:
    """Write the experiment's scores, repeat by repeat, to a file that others can import."""
    from mvbench.reporting.sentences import progress
    from mvbench.storage.exports import check_destination, write_export

    path = Path(output).expanduser()
    check_destination(path)
    found = read_results(name, tracking_uri)
    n_series = write_export(found, path)
    for line in (*progress(found), f"{path} holds {n_series} rows of results."):
        notices().print(line, soft_wrap=True)


def import_results(
    source: str | os.PathLike[str], *, name: str | None = None, tracking_uri: Location = None
) -> "pd.DataFrame":
    """Add a file's or a registered experiment's results to `name`, and return all its results."""
    return _results_table(add_imported(source, name, tracking_uri))


def available(kind: str) -> "pd.DataFrame":
    """The installed "datasets", "protocols", "methods", "metrics", "experiments" or "plugins"."""
    return _table(listing(kind))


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
    from mvbench.experiment.shipped import add_shipped

    with redirect_stdout(sys.stderr):  # what a plugin prints on import is not data
        plan = make_plan(experiment, max_mb)
    if experiment.shipped:
        add_shipped(plan)
    for note in plan.notes:
        console.print(note, soft_wrap=True)
    return plan


def run_plan(
    plan: "Plan", uri: Location, resources: Resources, console: Console
) -> "tuple[Results, int]":
    """The experiment's results, and how many cells of this plan failed."""
    from mvbench.experiment.runner import execute
    from mvbench.experiment.sequential import further_rounds

    store = _open(plan.experiment.name, uri, create=True)
    n_failed = execute(plan, store, resources, console)
    for more in further_rounds(plan, store):
        console.print(f"Rows with an open verdict get more repeats: {len(more.series)}.")
        n_failed += execute(more, store, resources, console)
    return _summarised(store, plan), n_failed


def preview_plan(plan: "Plan", uri: Location) -> list[dict[str, Any]]:
    from mvbench.experiment.preview import preview_rows
    from mvbench.records import Results
    from mvbench.storage.location import NothingStored

    try:
        stored = _open(plan.experiment.name, uri).read()
    except NothingStored:
        stored = Results(plan.experiment.name)
    return preview_rows(plan, stored)


def read_results(name: str, uri: Location) -> "Results":
    from mvbench.reporting.marks import as_shown

    return as_shown(_open(name, uri).read())


def read_safeness(name: str, uri: Location, margin: float | None) -> "list[SafenessTest]":
    from mvbench.reporting.safeness import safeness_tests

    if margin is not None and not 0 <= margin < 1:
        raise InputError(f"margin is a fraction from 0 to 1, such as 0.01, not {margin:g}.")
    return safeness_tests(read_results(name, uri), margin)


def add_imported(source: str | os.PathLike[str], name: str | None, uri: Location) -> "Results":
    from mvbench.experiment.spec import Experiment
    from mvbench.reporting.marks import with_revision_marks
    from mvbench.storage.exports import read_export
    from mvbench.storage.importing import kept_beside, positions, require_same_draws
    from mvbench.storage.shipped import locate

    imported = read_export(locate(source))
    name = imported.name if name is None else Experiment.checked({"name": name}).name
    store = _open(name, uri, create=True)
    with store.exclusive():
        others = positions(kept_beside(imported.series, store.read().series))
        require_same_draws(imported.series, others, "Import them under another --name.")
        store.save(with_revision_marks(imported.series))
    notices().print(f"{name}: {len(imported.series)} rows imported.")
    return _summarised(store)


def others_results(source: str, uri: Location) -> "list[Series]":
    """Those of a file; or those imported under a name, and the rest of what is shipped under it."""
    from mvbench.reporting.marks import with_revision_marks
    from mvbench.storage import location
    from mvbench.storage.exports import read_export
    from mvbench.storage.importing import kept_beside
    from mvbench.storage.shipped import locate, shipped_files

    imported: list[Series] = []
    if source in shipped_files() or not os.path.isfile(source):  # noqa: PTH113  (any text)
        with suppress(location.NothingStored):
            location.require_created(location.tracking_uri(uri))  # before MLflow is loaded
            imported = [s for s in _open(source, uri).read().series if s.method.imported]
    if source in shipped_files() or not imported:
        imported += kept_beside(imported, read_export(locate(source)).series)
    return with_revision_marks(imported)


def make_report(
    name: str,
    uri: Location,
    metrics: str | Sequence[str],
    published: bool,
    diagnostics: bool,
    format: str | None,
    output: Location,
) -> Document:
    """With `output`, the files are written there and attached to the experiment."""
    folder = _checked_destination(format, output)
    if diagnostics and folder is None and format != "html":
        raise InputError("The diagnostics are figures: add -o FOLDER, or --format html.")

    from mvbench.reporting.marks import as_shown
    from mvbench.reporting.report import report_document
    from mvbench.ui.summaries import log_summaries

    store = _open(name, uri)
    if diagnostics or folder is not None:
        store.relocate()
    found = as_shown(store.read())

    def diagnose() -> "dict[str, Figure]":
        from mvbench.reporting.diagnostics import diagnostic_figures

        return diagnostic_figures(store, found)

    document = report_document(found, _names(metrics), published, diagnose if diagnostics else None)
    if folder is not None:
        rendered = files.files(document)
        files.save(rendered, folder)
        # From a copy, as the user's folder may hold files that are not ours to upload.
        with tempfile.TemporaryDirectory() as copy:
            files.write_files(rendered, Path(copy))
            log_summaries(store, found, Path(copy))
        store.tidy()
    return document


def make_comparison(
    name: str,
    uri: Location,
    method: str,
    metrics: str | Sequence[str],
    ranks: bool,
    format: str | None,
    output: Location,
) -> Document:
    """With `ranks`, the document's data are the mean ranks rather than the pairs."""
    folder = _checked_destination(format, output)

    from mvbench.reporting.comparison import comparison_document

    document = comparison_document(read_results(name, uri), method, _names(metrics))
    if folder is not None:
        files.save(files.files(document), folder)
    if ranks and not document.more_rows["ranks"]:
        document.warnings.append("Ranks need two fair methods that are finished on two datasets.")
    return replace(document, rows=document.more_rows["ranks"]) if ranks else document


def _open(name: str, uri: Location, create: bool = False) -> "Store":
    from mvbench.storage.store import Store

    return Store(name, uri, create=create)


def _summarised(store: "Store", plan: "Plan | None" = None) -> "Results":
    from mvbench.experiment.schedule import with_outdated_marks
    from mvbench.reporting.marks import as_shown
    from mvbench.ui.summaries import log_summaries

    try:
        with store.exclusive():
            stored = store.read()
            if plan is not None:  # a file may have been edited while the cells ran
                stored.series = with_outdated_marks(stored.series, plan)
                store.save(stored.own.series)
            found = as_shown(stored)
            log_summaries(store, found, description=plan.experiment.description if plan else "")
            store.tidy()
    except InputError as error:
        raise RunStopped(f"The cells are recorded, but not their summaries. {error}") from None
    return found


def _checked_destination(format: str | None, output: Location) -> Path | None:
    files.check_format(format)
    if output is None:
        return None
    folder = Path(output).expanduser()
    files.check_folder(folder)
    return folder


def _names(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _table(rows: list[dict[str, Any]]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(rows)


def _results_table(found: "Results") -> "pd.DataFrame":
    from mvbench.reporting.results import result_rows

    return _table(result_rows(found))


def _table_or_text(document: Document, format: str | None) -> "pd.DataFrame | str":
    """A DataFrame has no place for the warnings, so they go to standard error."""
    if format in (None, "json", "csv", "bibtex"):
        for warning in document.warnings:
            notices().print(warning, soft_wrap=True)
    return _table(document.rows) if format is None else files.render(document, format)
