"""The steps of each command, which the command line and `api` both call.

Imports are late, so that bad input is refused before MLflow's seconds of loading.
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
from rich.text import Text

from mvbench.data.files import Job, names_file, user_path, write_whole
from mvbench.errors import InputError, RunStopped
from mvbench.plugins.catalog import plugin_problems
from mvbench.workers import Resources, seldom_collecting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mvbench.analysis.leaderboard import Submission
    from mvbench.analysis.rows import Names, Selection
    from mvbench.analysis.safeness import SafenessTest
    from mvbench.experiment.plan import Plan
    from mvbench.experiment.verify import Verification
    from mvbench.records import Results, Series
    from mvbench.reporting.document import Document
    from mvbench.reporting.style import Naming
    from mvbench.storage.store import Store

Location = str | os.PathLike[str] | None


def notices(quiet: bool = False) -> Console:
    return Console(stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False)


@seldom_collecting()
def plan_experiment(
    source: Location,
    overrides: Mapping[str, Any],
    max_mb: float | None,
    console: Console,
    debug: bool = False,
) -> "Plan":
    from mvbench.experiment.spec import define

    for problem in plugin_problems():
        console.print(problem, soft_wrap=True)
    experiment = define(source, overrides)

    from mvbench.experiment.plan import add_shipped, make_plan
    from mvbench.workers.local import Pool

    with redirect_stdout(sys.stderr):  # what a plugin prints on import is not data
        plan = make_plan(experiment, max_mb, None if debug else Pool())
    if experiment.shipped:
        add_shipped(plan)
    for note in plan.notes:
        console.print(note, soft_wrap=True)
    return plan


def run_plan(
    plan: "Plan", uri: Location, resources: Resources, console: Console
) -> "tuple[Results, int]":
    """The experiment's results, and how many cells of this plan failed."""
    from mvbench.experiment import run
    from mvbench.ui.progress import ConsoleProgress

    store = _open(plan.experiment.name, uri, create=True)
    n_failed = run.run_plan(
        plan, store, resources, ConsoleProgress(console, not resources.in_process)
    )
    return _summarised(store, plan), n_failed


@seldom_collecting()
def preview_plan(plan: "Plan", uri: Location) -> list[dict[str, Any]]:
    from mvbench.experiment.run import preview_rows
    from mvbench.records import Results
    from mvbench.storage.location import NothingStored

    try:
        stored = _open(plan.experiment.name, uri).read()
    except NothingStored:
        stored = Results(plan.experiment.name)
    return preview_rows(plan, stored)


@seldom_collecting()
def read_results(name: str, uri: Location) -> "Results":
    store = _open(name, uri)
    return _as_shown(store.read(), store)


def open_results(name: str, uri: Location) -> "tuple[Store, Results]":
    """For those who go on to read the runs' files."""
    store = _open(name, uri)
    store.relocate()
    return store, _as_shown(store.read(), store)


def read_safeness(name: str, uri: Location, margin: float | None) -> "list[SafenessTest]":
    from mvbench.analysis.safeness import safeness_tests

    if margin is not None and not 0 <= margin < 1:
        raise InputError(f"margin is a fraction from 0 to 1, such as 0.01, not {margin:g}.")
    return safeness_tests(read_results(name, uri), margin)


def judge_gate(
    name: str, uri: Location, only_unsafe: bool, strict: bool
) -> "tuple[list[SafenessTest], list[str], bool]":
    """The tests that count, the lines that explain the decision, and whether the gate passes."""
    own = read_results(name, uri).own

    from mvbench.analysis.safeness import safeness_tests
    from mvbench.reporting.verdicts import judge

    found = safeness_tests(own, jointly=True)
    lines, causes = judge(own, found, only_unsafe, strict)
    lines.append(f"The gate fails: {'; '.join(causes)}." if causes else "The gate passes.")
    return found, lines, not causes


def export(name: str, output: str | os.PathLike[str], uri: Location) -> None:
    from mvbench.cache.freshness import with_metric_sources
    from mvbench.reporting.wording import counted, progress
    from mvbench.storage.exports import export_lines, file_content

    path, job = user_path(output), _job(f"export {name}", uri)
    job.check(path)
    found = read_results(name, uri)
    header, *rows = export_lines(replace(found, series=with_metric_sources(found.series)))
    job.write({path: file_content([header, *rows], path)})
    for line in (*progress(found), f"{path} holds {counted(len(rows), 'row')} of results."):
        notices().print(line, soft_wrap=True)


@seldom_collecting()
def add_imported(source: str | os.PathLike[str], name: str | None, uri: Location) -> "Results":
    from mvbench.cache.freshness import with_revision_marks
    from mvbench.experiment.spec import Experiment
    from mvbench.reporting.wording import counted
    from mvbench.storage.exports import (
        kept_beside,
        locate,
        positions,
        read_export,
        require_same_draws,
    )

    imported = read_export(locate(source))
    name = imported.name if name is None else Experiment.checked({"name": name}).name
    store = _open(name, uri, create=True)
    with store.exclusive():
        others = positions(kept_beside(imported.series, store.read().series))
        require_same_draws(imported.series, others, "Import them under another --name.")
        store.save(with_revision_marks(imported.series))
    notices().print(f"{name}: {counted(len(imported.series), 'row')} imported.")
    return _summarised(store)


def verify(
    source: str | os.PathLike[str],
    uri: Location,
    methods: Sequence[str],
    datasets: Sequence[str],
    cpu_seconds: float,
    jobs: int | None,
    console: Console,
) -> "tuple[list[Verification], bool]":
    """Each row's outcome, and whether none disagrees. To check no row at all is an error."""
    if not cpu_seconds >= 0:
        raise InputError(f"cpu-seconds must be 0 or more, not {cpu_seconds:g}.")
    resources, rows = Resources(jobs), _others_results(source, uri)

    from mvbench.experiment.verify import verify
    from mvbench.ui.progress import ConsoleProgress

    with redirect_stdout(sys.stderr):  # what a plugin prints on import is not data
        found = verify(rows, methods, datasets, cpu_seconds, resources, ConsoleProgress(console))
    if not any(each.reruns for each in found):
        why = found[0].note.removesuffix(".") if found else ""
        raise InputError(f"No row can be run again here: {why or 'none has a finished run'}.")
    return found, all(each.outcome != "disagrees" for each in found)


@seldom_collecting()
def _others_results(source: str | os.PathLike[str], uri: Location) -> "list[Series]":
    """Those of a file; or those imported under a name, and the rest of what is shipped under it."""
    from mvbench.cache.freshness import with_revision_marks
    from mvbench.storage.exports import kept_beside, locate, read_export, shipped_files
    from mvbench.storage.location import NothingStored

    imported: list[Series] = []
    is_shipped = source in shipped_files()
    if isinstance(source, str) and (is_shipped or not os.path.isfile(source)):  # noqa: PTH113
        with suppress(NothingStored):
            imported = [s for s in _open(source, uri).read().series if s.method.imported]
    if is_shipped or not imported:
        imported += kept_beside(imported, read_export(locate(source)).series)
    return with_revision_marks(imported)


def make_report(
    name: str,
    uri: Location,
    metrics: "Names",
    published: bool,
    diagnostics: bool,
    format: str | None,
    output: Location,
    selection: "Selection | None" = None,
) -> "Document":
    """With `output`, the files are written there and attached to the experiment."""
    job = _job(f"report {name}", uri)
    folder = _checked_destination(format, output, job, "report")
    if diagnostics and folder is None and format != "html":
        raise InputError("The diagnostics are figures: add -o FOLDER, or --format html.")

    from mvbench.reporting import writers
    from mvbench.reporting.report import report_document

    store = _open(name, uri)
    if diagnostics or folder is not None:
        store.relocate()
    with seldom_collecting():
        found = _as_shown(store.read(), store)

    def diagnose(shown: "Results", naming: "Naming") -> "dict[str, Figure]":
        from mvbench.reporting.diagnostics import diagnostic_figures

        return diagnostic_figures(store, shown, naming)

    drawn = diagnose if diagnostics else None
    document = report_document(found, metrics, published, drawn, selection)
    if folder is not None:
        from mvbench.ui.summaries import log_summaries

        rendered = writers.files(document)
        job.write(_within(folder, rendered))
        # From a copy, as the user's folder may hold files that are not ours to upload.
        with tempfile.TemporaryDirectory() as copy:
            write_whole(_within(Path(copy), rendered))
            log_summaries(store, found, Path(copy))
        store.tidy()
    return document


def make_comparison(
    name: str,
    uri: Location,
    method: str,
    against: Sequence[str],
    metrics: str | Sequence[str],
    ranks: bool,
    pooled: bool,
    format: str | None,
    output: Location,
) -> "Document":
    """With `ranks` or `pooled`, the document's data are those rather than the pairs."""
    if ranks and pooled:
        raise InputError("Give --ranks or --pooled, not both. -o FOLDER writes a file of each.")
    if format == "protocol":
        raise InputError("The protocol's paragraph comes from `mvbench report`.")

    from mvbench.reporting import writers
    from mvbench.reporting.comparison import comparison_document
    from mvbench.reporting.document import slug

    job = _job(f"compare {name} {method}", uri)
    folder = _checked_destination(format, output, job, slug(f"compare-{method}"))
    document = comparison_document(read_results(name, uri), method, as_list(metrics), against)
    if folder is not None:
        job.write(_within(folder, writers.files(document)))
    if ranks and not document.more_rows["ranks"]:
        document.warnings.append("Ranks need two fair methods that are finished on two datasets.")
    if ranks or pooled:
        return replace(document, rows=document.more_rows["ranks" if ranks else "pooled"])
    return document


@seldom_collecting()
def make_leaderboard(
    sources: Sequence[str | os.PathLike[str]],
    uri: Location,
    metric: str | None,
    rate: float | None,
    format: str | None,
    output: Location,
) -> "Document":
    from mvbench.reporting import writers
    from mvbench.reporting.leaderboard import leaderboard

    job = Job(" ".join(["leaderboard", *sorted(Path(source).name for source in sources)]))
    folder = _checked_destination(format, output, job, "leaderboard")
    document = leaderboard(metric, rate, [_submission(source, uri) for source in sources])
    if folder is not None:
        job.write(_within(folder, writers.files(document)))
    return document


def _submission(source: str | os.PathLike[str], uri: Location) -> "Submission":
    """An export if there is such a file, and else an experiment of the store."""
    from mvbench.analysis.leaderboard import Submission
    from mvbench.storage.exports import read_export
    from mvbench.storage.location import NothingStored

    if isinstance(source, str) and not os.path.isfile(user_path(source)):  # noqa: PTH113
        try:
            return Submission(source, read_results(source, uri))
        except NothingStored:
            if not names_file(source):
                raise
    return Submission(Path(source).name, _as_shown(read_export(user_path(source))))


@seldom_collecting()
def renew_summaries(names: Sequence[str], uri: Location) -> None:
    """Code may have changed since they were written, or an earlier release's rules made them."""
    for name in names:
        try:
            with notices().status(Text(f"Bringing {name} up to date")):
                _summarised(_open(name, uri))
        except (InputError, RunStopped) as error:  # a store that cannot be written is still shown
            notices().print(f"{name}: MLflow's views may be outdated. {error}", soft_wrap=True)


@seldom_collecting()
def _open(name: str, uri: Location, create: bool = False) -> "Store":
    from mvbench.storage.store import Store

    return Store(name, uri, create=create)


def _as_shown(stored: "Results", store: "Store | None" = None) -> "Results":
    from mvbench.analysis.rows import as_shown

    return as_shown(stored if store is None else store.checked(stored))


@seldom_collecting()
def _summarised(store: "Store", plan: "Plan | None" = None) -> "Results":
    from mvbench.experiment.run import reassessed
    from mvbench.ui.summaries import log_summaries

    try:
        with store.exclusive():
            stored = store.read()
            if plan is not None:  # a file may have been edited while the cells ran
                stored.series = reassessed(stored.series, plan)
                store.save(stored.own.series)
            found = _as_shown(stored, store)
            log_summaries(store, found, description=plan.experiment.description if plan else "")
            store.tidy()
        store.runs.keep_search()  # for the next command, which then may not need MLflow
    except InputError as error:
        raise RunStopped(f"The cells are recorded, but not their summaries. {error}") from None
    return found


def _job(name: str, uri: Location) -> Job:
    """Experiments of one name in two stores are two experiments."""
    from mvbench.storage.location import redacted, sqlite_path, tracking_uri

    address = tracking_uri(uri)
    return Job(name, sqlite_path(address) or redacted(address))


def _checked_destination(format: str | None, output: Location, job: Job, stem: str) -> Path | None:
    """The other files' names depend on the results, so they are checked just before the writing."""
    from mvbench.reporting import writers

    writers.check_format(format)
    if output is None:
        return None
    folder = user_path(output)
    always = (".tex", *(end for end, _ in writers.FORMATS.values() if end != "-protocol.txt"))
    job.check(*(folder / (stem + end) for end in always), make_folders=True)
    return folder


def _within(folder: Path, contents: Mapping[str, bytes]) -> dict[Path, bytes]:
    return {folder / name: content for name, content in contents.items()}


def as_list(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
