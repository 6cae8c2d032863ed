"""The commands as Python functions. They return tables with the fields of `--format json`."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from mvbench.data.files import user_path
from mvbench.plugins.catalog import listing
from mvbench.reporting import writers
from mvbench.reporting.document import Document
from mvbench.steps import (
    Location,
    add_imported,
    as_list,
    make_comparison,
    make_report,
    notices,
    plan_experiment,
    preview_plan,
    read_results,
    read_safeness,
    run_plan,
)
from mvbench.workers import Resources

if TYPE_CHECKING:
    import pandas as pd

    from mvbench.analysis.rows import Names
    from mvbench.records import Results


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
    metrics: "Names" = (),
    rows: "Names" = (),
    datasets: "Names" = (),
    rates: float | Sequence[float] = (),
    tables: str | Sequence[str] = (),
    across: str = "rates",
    math: bool = False,
    published: bool = False,
    diagnostics: bool = False,
    format: str | None = None,
    output: Location = None,
    tracking_uri: Location = None,
) -> Any:
    """A DataFrame of each method's mean and standard deviation in each setting.

    With a `format` ("table", "markdown", "csv", "latex", "json", "bibtex", "html" or "protocol"),
    the text in that format instead. `output` is a folder for all formats and the figures, which are
    also attached to the experiment. `published` adds papers' figures whose setting is the same.
    `rows`, `datasets` and `metrics` choose and order those; a dict renames them too.
    """
    from mvbench.analysis.rows import Selection

    rates = [rates] if isinstance(rates, int | float) else rates
    selection = Selection(rows, datasets, rates, as_list(tables), across, math)
    document = make_report(
        name, tracking_uri, metrics, published, diagnostics, format, output, selection
    )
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
    from mvbench.reporting.verdicts import safeness_rows

    return _table(safeness_rows(read_safeness(name, tracking_uri, margin)))


def export_results(
    name: str, output: str | os.PathLike[str], *, tracking_uri: Location = None
) -> None:
    """Write the experiment's scores, repeat by repeat, to a file that others can import."""
    from mvbench.reporting.wording import progress
    from mvbench.storage.exports import check_destination, write_export

    path = user_path(output)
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


def _table(rows: list[dict[str, Any]]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(rows)


def _results_table(found: "Results") -> "pd.DataFrame":
    from mvbench.analysis.rows import result_rows

    return _table(result_rows(found))


def _table_or_text(document: Document, format: str | None) -> "pd.DataFrame | str":
    """A DataFrame has no place for the warnings, so they go to standard error."""
    if format in (None, "json", "csv", "bibtex"):
        for warning in document.warnings:
            notices().print(warning, soft_wrap=True)
    return _table(document.rows) if format is None else writers.render(document, format)
