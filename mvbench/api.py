"""The commands as Python functions. They return tables with the fields of `--format json`."""

import io
import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from mvbench import steps
from mvbench.errors import InputError
from mvbench.plugins.catalog import listing
from mvbench.steps import Location, as_list, notices
from mvbench.workers import Resources

if TYPE_CHECKING:
    from mvbench.analysis.rows import Names
    from mvbench.records import Results, Run, Series
    from mvbench.reporting.document import Document
    from mvbench.storage.store import Store


class Checked(pd.DataFrame):
    """The table of a check. It is true only if the check passed.

    A part of it, or a copy, is a plain DataFrame, whose truth pandas refuses to tell.
    """

    _metadata = ["passed"]  # how pandas is told of an attribute that is no column
    passed: bool

    def __bool__(self) -> bool:
        return self.passed


class LoadedRun:
    """What `load_run` returns. Each part is read on first use, and says why if it is not there."""

    def __init__(
        self, store: "Store", found: "Results", series: "Series", variant: str, repeat: int
    ) -> None:
        from mvbench.records import FULL

        self._store, self._series = store, series
        self._run = cast("Run", series.arms[variant].runs[repeat])
        self._is_first = (variant, repeat) == (FULL, 0)
        self._diagnosed = found.runs.get(series.diagnostics or "")
        self.view_names = list(series.arms[variant].view_names)
        self.title = f"{series.title}, {'' if variant == FULL else f'{variant}, '}repeat {repeat}"

    def __repr__(self) -> str:
        return f"<run of {self.title}>"

    @cached_property
    def labels(self) -> np.ndarray:
        from mvbench.fitting.scoring import LABELS

        self._require_finished(self._run, "labels")
        return self._columns(self._run, LABELS, "^cluster$", -1)[:, 0]

    @cached_property
    def mask(self) -> np.ndarray:
        from mvbench.fitting.scoring import MASK

        return self._columns(self._run, MASK, "^has_", False)

    @cached_property
    def held_out(self) -> np.ndarray:
        from mvbench.fitting.scoring import MASK

        return self._columns(self._run, MASK, "^held_out$", False)[:, 0]

    @cached_property
    def curves(self) -> "dict[str, pd.Series]":
        return {
            name: pd.Series(points, name=name).sort_index().rename_axis("step")
            for name, points in self._store.curves(self._run).items()
        }

    @cached_property
    def embedding(self) -> np.ndarray:
        from mvbench.fitting.scoring import EMBEDDING

        self._require_finished(self._run, "embedding")
        why = (
            "It is kept only by a run with --diagnostics, for repeat 0 of a method that has "
            "`transform`, and is neither tuned nor in a grid."
        )
        if self._diagnosed is None or not self._is_first:
            raise InputError(f"{self.title} has no embedding. {why}")
        self._require_finished(self._diagnosed, "embedding")
        return self._columns(self._diagnosed, EMBEDDING, r"^x\d+$", np.nan, why)

    def _require_finished(self, run: "Run", what: str) -> None:
        if run.status != "finished":
            raise InputError(
                f"{self.title} has no {what}, as its status is '{run.status}': {run.reason}"
            )

    def _columns(
        self, run: "Run", file: str, pattern: str, absent: Any, why: str = ""
    ) -> np.ndarray:
        """With a row for every sample of the dataset, also for those that the file lacks."""
        text = self._store.artifact(run, file) or ""
        try:
            table = pd.read_csv(io.StringIO(text), index_col="row").filter(regex=pattern)
            n_samples = self._series.data.n_samples if self._series.data else table.index.max() + 1
            values = np.full((n_samples, table.shape[1]), absent)
            values[table.index] = table.to_numpy(values.dtype)
        except (ValueError, IndexError):
            why = why or "It was deleted from the store, or damaged."
            raise InputError(f"{self.title} has no readable {file}. {why}") from None
        return values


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
) -> pd.DataFrame:
    """Run an experiment, and return its results as `results` does.

    Cells that are already in the store are not fitted again, unless they failed. A cell that fails
    raises no exception, so check the `status` column.

    experiment: a TOML file, or the name of a registered experiment.
    settings: any keys of an experiment file, such as `name`, `datasets`, `methods` and `rates`.
        They replace the values of `experiment`, or define an experiment by themselves. A method may
        also be a class or an estimator. A dataset may also be a `Dataset`, which you can name as in
        `datasets={"mine": dataset}`.
    jobs: how many cells to fit at the same time. The default is one for each physical core.
    timeout: the most seconds that a cell, or one trial of its tuning, may take.
    max_memory: the most megabytes that a worker process may use.
    scheduler: the address of a Dask cluster on which to fit the cells.
    debug: fit the cells in this process, so that `breakpoint()` and profilers work.
    max_mb: the most megabytes that a dataset may take in memory. The default is the variable
        MVBENCH_MAX_MB, or else 2000.
    progress: whether to print progress and notes to standard error.
    """
    console = notices(quiet=not progress)
    resources = Resources(jobs, timeout, max_memory, scheduler, debug)
    plan = steps.plan_experiment(experiment, settings, max_mb, console, debug)
    return _results_table(steps.run_plan(plan, tracking_uri, resources, console)[0])


def preview(
    experiment: Location = None,
    *,
    tracking_uri: Location = None,
    max_mb: float | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Return a DataFrame with a row for each cell of an experiment, without fitting any.

    The arguments are those of `run`. The column `cached` is true for the cells that `run` would not
    fit again. `estimated_cpu_seconds` is a cell's cost, if earlier runs show it. Nothing is written
    to the store.
    """
    plan = steps.plan_experiment(experiment, settings, max_mb, notices())
    return pd.DataFrame(steps.preview_plan(plan, tracking_uri))


def results(name: str, *, tracking_uri: Location = None) -> pd.DataFrame:
    """Return a DataFrame with a row for each run of the experiment `name`, with its scores."""
    return _results_table(steps.read_results(name, tracking_uri))


def load_run(name: str, *, tracking_uri: Location = None, **fields: Any) -> LoadedRun:
    """Load the cluster labels, the mask and other details of one run.

    name: the experiment's name in the store.
    fields: values of the columns of `results` that identify the run, such as `method`, `dataset`,
        `rate` and `repeat`, or its `run_id`. By default, `repeat` is 0 and `variant` is "full", the
        ordinary fit on all samples.

    The result has the attributes `labels`, `mask`, `view_names`, `held_out`, `curves` and
    `embedding`. Its arrays list the samples in the dataset's own order. If you use an attribute
    that the run lacks, an InputError says why it is missing.
    """
    from mvbench.analysis.rows import find_run

    store, found = steps.open_results(name, tracking_uri)
    series, variant, repeat = find_run(found, fields)
    if series.method.imported:
        raise InputError(
            f"{series.title} is imported, and an export holds only scores. For its labels, mask, "
            "curves and embedding, run the method yourself."
        )
    for warning in series.warnings:
        notices().print(f"{series.title}: {warning}.", soft_wrap=True)
    return LoadedRun(store, found, series, variant, repeat)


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
    """Return a DataFrame of each method's mean score and standard deviation in each setting.

    name: the experiment's name in the store.
    metrics, rows, datasets: the metrics, methods and datasets to show, in the order given. A
        dictionary from each name to a text also renames them. By default, all are shown.
    rates: the missing rates to show. By default, all are shown.
    tables: any of "main", "scores", "ranks", "costs" and "verdicts". The default is all of them
        except "main", which is laid out as a paper's main table.
    across: whether the columns of the "scores" table are "rates" or "datasets".
    math: typeset `$...$` in a row's name as mathematics, in LaTeX and in figures.
    published: add the scores that papers have published for the same settings.
    diagnostics: add figures of the training, and of the scores over a parameter grid. This needs
        `output` or the format "html".
    format: return text instead of a DataFrame. Choose "table", "markdown", "csv", "latex", "json",
        "bibtex", "html" or "protocol". The last is a paragraph that describes the experiment.
    output: a folder to which every format and the figures are written. These files are also
        attached to the experiment in the store.
    """
    from mvbench.analysis.rows import Selection

    rates = [rates] if isinstance(rates, int | float) else rates
    selection = Selection(rows, datasets, rates, as_list(tables), across, math)
    document = steps.make_report(
        name, tracking_uri, metrics, published, diagnostics, format, output, selection
    )
    return _table_or_text(document, format)


def compare(
    name: str,
    method: str,
    *,
    against: str | Sequence[str] = (),
    metrics: str | Sequence[str] = (),
    ranks: bool = False,
    pooled: bool = False,
    format: str | None = None,
    output: Location = None,
    tracking_uri: Location = None,
) -> Any:
    """Test one method against its rivals, and return a DataFrame of the tests.

    Runs on the same mask are compared in pairs. There is a row for each rival, setting and metric.

    name: the experiment's name in the store.
    method: the method to test, by the name that it has in the experiment's tables.
    against: the rivals. The default is every other method.
    metrics: the metrics to compare. The default is the main metric, "acc" if the data has labels.
    ranks: return the mean ranks over the datasets instead.
    pooled: return one test for each rival instead, pooled over all settings.
    format, output: as in `report`, but there is no format "protocol", and no file is attached to an
        experiment.
    """
    document = steps.make_comparison(
        name, tracking_uri, method, as_list(against), metrics, ranks, pooled, format, output
    )
    return _table_or_text(document, format)


def leaderboard(
    add: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (),
    *,
    metric: str | None = None,
    rate: float | None = None,
    format: str | None = None,
    output: Location = None,
    tracking_uri: Location = None,
) -> Any:
    """Return a DataFrame that ranks the built-in methods by their shipped results.

    The rows of the unseen suite come first; see the column `suite`. The function fits nothing and
    needs no data.

    add: export files, or experiments in your store, whose methods are ranked too.
    metric: the metric to rank by. The default is "acc".
    rate: the missing rate to rank at, which must have shipped results. The default is 0.5.
    format, output: as in `report`, but no file is attached to an experiment.
    """
    sources = [add] if isinstance(add, str | os.PathLike) else add
    document = steps.make_leaderboard(sources, tracking_uri, metric, rate, format, output)
    return _table_or_text(document, format)


def safeness(
    name: str, *, margin: float | None = None, tracking_uri: Location = None
) -> pd.DataFrame:
    """Return a DataFrame of verdicts on whether incomplete samples, or one more view, do harm.

    Each row is one test. It compares a method's runs in one setting with its runs on less data, by
    one metric and on one set of samples. The column `headline` marks the main verdicts.

    name: an experiment that was run with `safeness=True`.
    margin: the largest mean loss of score to treat as harmless, where 0.01 is one percentage point
        of accuracy. The default is the margin that the experiment was run with.
    """
    from mvbench.reporting.verdicts import safeness_rows

    return pd.DataFrame(safeness_rows(steps.read_safeness(name, tracking_uri, margin)))


def gate(
    name: str, *, only_unsafe: bool = False, strict: bool = False, tracking_uri: Location = None
) -> Checked:
    """Check that every method of an experiment is safe, as in `assert mvbench.gate(name)`.

    The result is a DataFrame that counts as true only if the gate passes. Its attribute `passed`
    says the same. The rows are those of `safeness`, but imported results are left out, and the
    verdict "unsafe" is corrected for the number of tests. The reasons for the decision are printed
    to standard error.

    name: an experiment that was run with `safeness=True`.
    only_unsafe: let undecided verdicts pass. An unsafe verdict, an outdated result, or a failed or
        missing cell still fails the gate.
    strict: require "safe" on every metric and set of samples, and not only in the main test.
    """
    from mvbench.reporting.text import printable
    from mvbench.reporting.verdicts import safeness_rows

    found, lines, passed = steps.judge_gate(name, tracking_uri, only_unsafe, strict)
    notices().print("\n".join(map(printable, lines)), soft_wrap=True)
    return _checked(safeness_rows(found), passed)


def verify(
    name: str | os.PathLike[str],
    *,
    methods: str | Sequence[str] = (),
    datasets: str | Sequence[str] = (),
    cpu_seconds: float = 120,
    jobs: int | None = None,
    progress: bool = True,
    tracking_uri: Location = None,
) -> Checked:
    """Check shipped or imported scores by fitting some of their repeats again.

    The result is a DataFrame with a row for each method and setting, whose `outcome` is "agrees",
    "disagrees" or "not checked". It counts as true if no row disagrees, so you can write `assert
    mvbench.verify(name)`. If no row can be checked, InputError is raised.

    name: an export file, or the name of an experiment that has shipped or imported results.
    methods, datasets: check only these. A method named here gets at least one repeat.
    cpu_seconds: how much CPU time to spend. Repeats are chosen until their recorded times use up
        this budget.
    jobs, progress: as in `run`.
    """
    console = notices(quiet=not progress)
    found, passed = steps.verify(
        name, tracking_uri, as_list(methods), as_list(datasets), cpu_seconds, jobs, console
    )
    return _checked([each.row for each in found], passed)


def export_results(
    name: str, output: str | os.PathLike[str], *, tracking_uri: Location = None
) -> None:
    """Write an experiment's scores, repeat by repeat, to a file that others can import.

    name: the experiment's name in the store.
    output: the file to write, such as "mine.jsonl".
    """
    steps.export(name, output, tracking_uri)


def import_results(
    source: str | os.PathLike[str], *, name: str | None = None, tracking_uri: Location = None
) -> pd.DataFrame:
    """Add exported or shipped results to an experiment, and return all of its results.

    source: an export file, or the name of a registered experiment that has shipped results.
    name: the experiment to add the results to. The default is the name that they were exported
        under.
    """
    return _results_table(steps.add_imported(source, name, tracking_uri))


def available(kind: str) -> pd.DataFrame:
    """Return a DataFrame that lists what is installed.

    kind: "datasets", "protocols", "methods", "metrics", "experiments" or "plugins".
    """
    return pd.DataFrame(listing(kind))


def _checked(rows: list[dict[str, Any]], passed: bool) -> Checked:
    table = Checked(rows)
    table.passed = passed
    return table


def _results_table(found: "Results") -> pd.DataFrame:
    from mvbench.analysis.rows import result_rows

    return pd.DataFrame(result_rows(found))


def _table_or_text(document: "Document", format: str | None) -> pd.DataFrame | str:
    """A DataFrame has no place for the warnings, so they go to standard error."""
    from mvbench.reporting import writers

    if format in (None, "json", "csv", "bibtex"):
        for warning in document.warnings:
            notices().print(warning, soft_wrap=True)
    return pd.DataFrame(document.rows) if format is None else writers.render(document, format)
