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
    """Run the cells that are not in the store yet, and return the experiment's results.

    `experiment` is a registered name or a file. `settings` are the keys of an experiment file;
    they narrow or override it, or alone define one. Here a method may also be a class or an
    estimator, and a dataset a `Dataset`: `datasets={"mine": dataset}` gives it a name.
    A cell that fails raises nothing: look at the `status` column. With `debug`, the cells are
    fitted in this process.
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
    """The cells that `run` would run, and those it has cached. Nothing is written."""
    plan = steps.plan_experiment(experiment, settings, max_mb, notices())
    return pd.DataFrame(steps.preview_plan(plan, tracking_uri))


def results(name: str, *, tracking_uri: Location = None) -> pd.DataFrame:
    """One row for each run of the experiment."""
    return _results_table(steps.read_results(name, tracking_uri))


def load_run(name: str, *, tracking_uri: Location = None, **fields: Any) -> LoadedRun:
    """One run's `labels`, `mask`, `held_out`, `curves` and `embedding`, in the dataset's order.

    Name the run by fields of `results`, such as `method`, `dataset`, `rate` and `repeat`, or by
    `run_id`. Without `repeat` and `variant`, it is the first repeat of the run itself.
    A part that the run lacks raises InputError when it is used, and says why.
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
    """A DataFrame of each method's mean and standard deviation in each setting.

    With a `format` ("table", "markdown", "csv", "latex", "json", "bibtex", "html" or "protocol"),
    the text in that format instead. `output` is a folder for all formats and the figures, which are
    also attached to the experiment. `published` adds papers' figures whose setting is the same.
    `rows`, `datasets` and `metrics` choose and order those; a dict renames them too. `tables` takes
    "main", "scores", "ranks", "costs" and "verdicts"; by default there are all but the first.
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
    """A DataFrame of `method` against each rival in each setting, paired by mask.

    `against` names the rivals; by default they are all other methods. With `pooled`, it has one row
    for each rival, over all settings. With `ranks`, it has the mean ranks across datasets.
    `format` and `output` are as in `report`, but nothing is attached.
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
    """A DataFrame of the shipped ranking of methods, the unseen `suite` first.

    It needs no data and no store. `add` names exports or experiments, whose methods are ranked
    among the shipped ones. `format` and `output` are as in `report`, but nothing is attached.
    """
    sources = [add] if isinstance(add, str | os.PathLike) else add
    document = steps.make_leaderboard(sources, tracking_uri, metric, rate, format, output)
    return _table_or_text(document, format)


def safeness(
    name: str, *, margin: float | None = None, tracking_uri: Location = None
) -> pd.DataFrame:
    """The verdicts: one row for each claim, setting, method, comparison, metric and sample set."""
    from mvbench.reporting.verdicts import safeness_rows

    return pd.DataFrame(safeness_rows(steps.read_safeness(name, tracking_uri, margin)))


def gate(
    name: str, *, only_unsafe: bool = False, strict: bool = False, tracking_uri: Location = None
) -> Checked:
    """The verdicts on the experiment's own runs, in a DataFrame that is true if the gate passes.

    So write `assert mvbench.gate(name)` or `if mvbench.gate(name):`, or read its `passed`.
    The rows are those of `safeness`, but `unsafe` is corrected for the number of tests. The reasons
    for the decision go to standard error.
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
    """Run shipped or imported repeats again. The DataFrame is true if no row disagrees.

    `name` is an experiment with shipped or imported results, or an export. `cpu_seconds` is the
    budget, by the recorded costs. Each row's `outcome` is "agrees", "disagrees" or "not checked";
    if no row can be checked, InputError is raised. Use it as `gate`: `assert mvbench.verify(name)`.
    """
    console = notices(quiet=not progress)
    found, passed = steps.verify(
        name, tracking_uri, as_list(methods), as_list(datasets), cpu_seconds, jobs, console
    )
    return _checked([each.row for each in found], passed)


def export_results(
    name: str, output: str | os.PathLike[str], *, tracking_uri: Location = None
) -> None:
    """Write the experiment's scores, repeat by repeat, to a file that others can import."""
    steps.export(name, output, tracking_uri)


def import_results(
    source: str | os.PathLike[str], *, name: str | None = None, tracking_uri: Location = None
) -> pd.DataFrame:
    """Add a file's or a registered experiment's results to `name`, and return all its results."""
    return _results_table(steps.add_imported(source, name, tracking_uri))


def available(kind: str) -> pd.DataFrame:
    """The installed "datasets", "protocols", "methods", "metrics", "experiments" or "plugins"."""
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
