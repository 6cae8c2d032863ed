"""The commands, from Python. Each table has the fields of the command's `--format json`."""

import os
from collections.abc import Sequence
from typing import Any

import pandas as pd

from mvbench import commands
from mvbench.commands import Location
from mvbench.plugins.listing import listing
from mvbench.reporting.document import Document
from mvbench.reporting.files import render
from mvbench.reporting.results import result_rows
from mvbench.reporting.safeness import finding_rows
from mvbench.workers.resources import Resources


def run(
    experiment: Location = None,
    *,
    tracking_uri: Location = None,
    jobs: int | None = None,
    timeout: float | None = None,
    max_memory: float | None = None,
    scheduler: str | None = None,
    max_mb: float | None = None,
    progress: bool = True,
    **settings: Any,
) -> pd.DataFrame:
    """Run the cells that are not in the store yet, and return the experiment's results.

    `experiment` is a registered name or a file. `settings` are the keys of an experiment file;
    they narrow or override it, or alone define one. Here a method may also be a class or an
    estimator, and a dataset a `Dataset`: `datasets={"mine": dataset}` gives it a name.
    A cell that fails raises nothing: look at the `status` column.
    """
    console = commands.notices(quiet=not progress)
    resources = Resources(jobs, timeout, max_memory, scheduler)
    plan = commands.plan_experiment(experiment, settings, max_mb, console)
    completed = commands.run_plan(plan, tracking_uri, resources, console)
    return pd.DataFrame(result_rows(completed.contents))


def preview(
    experiment: Location = None,
    *,
    tracking_uri: Location = None,
    max_mb: float | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """The cells that `run` would run, and those it has cached. Nothing is written."""
    plan = commands.plan_experiment(experiment, settings, max_mb, commands.notices())
    return pd.DataFrame(commands.preview_plan(plan, tracking_uri))


def results(name: str, *, tracking_uri: Location = None) -> pd.DataFrame:
    """One row for each run of the experiment."""
    return pd.DataFrame(result_rows(commands.stored(name, tracking_uri)))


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
    document = commands.report(
        name,
        tracking_uri,
        metrics=_names(metrics),
        published=published,
        diagnostics=diagnostics,
        format=format,
        output=output,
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
    document = commands.compare(
        name,
        tracking_uri,
        method=method,
        metrics=_names(metrics),
        ranks=ranks,
        format=format,
        output=output,
    )
    return _table_or_text(document, format)


def safeness(
    name: str, *, margin: float | None = None, tracking_uri: Location = None
) -> pd.DataFrame:
    """The verdicts: one row for each claim, setting, method, comparison, metric and sample set."""
    return pd.DataFrame(finding_rows(commands.stored_findings(name, tracking_uri, margin)))


def export_results(
    name: str, output: str | os.PathLike[str], *, tracking_uri: Location = None
) -> None:
    """Write the experiment's scores, repeat by repeat, to a file that others can import."""
    commands.export_results(name, output, tracking_uri, commands.notices())


def import_results(
    source: str | os.PathLike[str], *, name: str | None = None, tracking_uri: Location = None
) -> pd.DataFrame:
    """Add a file's or a registered experiment's results to `name`, and return all its results."""
    contents = commands.import_results(source, name, tracking_uri, commands.notices())
    return pd.DataFrame(result_rows(contents))


def available(kind: str) -> pd.DataFrame:
    """The installed "datasets", "protocols", "methods", "metrics", "experiments" or "plugins"."""
    return pd.DataFrame(listing(kind))


def _names(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _table_or_text(document: Document, format: str | None) -> pd.DataFrame | str:
    """A DataFrame has no place for the warnings, so they go to standard error."""
    if format in (None, "json", "csv", "bibtex"):
        for warning in document.warnings:
            commands.notices().print(warning, soft_wrap=True)
    return pd.DataFrame(document.rows) if format is None else render(document, format)
