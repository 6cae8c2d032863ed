"""The commands, from Python. Each table has the fields of the command's `--format json`."""

from typing import Any

import pandas as pd

from mvbench import commands
from mvbench.commands import Location
from mvbench.plugins.listing import listing
from mvbench.reporting.means import mean_rows
from mvbench.reporting.results import result_rows
from mvbench.reporting.safeness import finding_rows


def run(
    experiment: Location = None,
    *,
    tracking_uri: Location = None,
    jobs: int | None = None,
    timeout: float | None = None,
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
    commands.check_limits(jobs, timeout)
    plan = commands.plan_experiment(experiment, settings, max_mb, console)
    completed = commands.run_plan(plan, tracking_uri, jobs, timeout, console)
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


def report(name: str, *, tracking_uri: Location = None) -> pd.DataFrame:
    """Mean and standard deviation for each method and setting, with the count of repeats."""
    return pd.DataFrame(mean_rows(commands.stored(name, tracking_uri)))


def safeness(
    name: str, *, margin: float | None = None, tracking_uri: Location = None
) -> pd.DataFrame:
    """The verdicts: one row for each claim, setting, method, comparison, metric and sample set."""
    return pd.DataFrame(finding_rows(commands.stored_findings(name, tracking_uri, margin)))


def available(kind: str) -> pd.DataFrame:
    """The installed "datasets", "protocols", "methods", "metrics", "experiments" or "plugins"."""
    return pd.DataFrame(listing(kind))
