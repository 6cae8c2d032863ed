"""The commands that fit cells or add results: `run`, `verify`, `export` and `import`."""

import math
import shlex
from collections import Counter, defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, Typer

from mvbench.cli import (
    Format,
    FormatOption,
    Jobs,
    MaxMb,
    Name,
    TrackingUri,
    Tune,
    TuneBy,
    notice,
    parse_assignments,
    print_data,
    print_paragraph,
    print_table,
    printable,
    set_option,
)
from mvbench.workers import Resources

if TYPE_CHECKING:
    from mvbench.experiment.verify import Verification
    from mvbench.records import Results

Many = list[str] | None

app = Typer()


@app.command()
def run(
    experiment: Annotated[
        str | None,
        Argument(
            metavar="[EXPERIMENT]", help="A TOML file, or a name from `mvbench list experiments`."
        ),
    ] = None,
    name: Annotated[
        str | None,
        Option(
            "--name",
            metavar="NAME",
            help="Record the results under this name. Default: the name of EXPERIMENT, or else "
            '"default".',
        ),
    ] = None,
    dataset: Annotated[
        Many,
        Option(
            metavar="DATA",
            help="A dataset to cluster: a file, a folder, or a name from `mvbench list datasets`. "
            "Repeatable.",
        ),
    ] = None,
    method: Annotated[
        Many,
        Option(
            "--method",
            metavar="METHOD",
            help="A method to fit: your own file.py:Class, or a name from `mvbench list methods`. "
            "Repeatable.",
        ),
    ] = None,
    protocol: Annotated[
        Many,
        Option(
            "--protocol",
            metavar="PROTOCOL",
            help="The rule that hides views or otherwise changes the data; A+B applies A and then "
            "B. Repeatable. Default: samples if there is a rate, and otherwise none.",
        ),
    ] = None,
    rate: Annotated[
        list[float] | None,
        Option(
            "--rate",
            metavar="RATE",
            help="The missing rate, from 0 to 1. Under the protocol samples, it is the share of "
            "samples that are made incomplete. Repeatable. Default: the protocol's own rate.",
        ),
    ] = None,
    views: Annotated[
        Many,
        Option(
            metavar="K|NAMES",
            help="Use only the first K views, or the views named, as in pix,fou. Repeatable, to "
            "compare several choices. Default: all views.",
        ),
    ] = None,
    repeats: Annotated[
        int | None,
        Option(
            metavar="N",
            help="How often to fit each method in each setting, with a new mask each time. "
            "Default: 5.",
        ),
    ] = None,
    max_repeats: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Add repeats until each verdict is settled, up to this many in all. Needs "
            "--safeness or --claim. Default: add none.",
        ),
    ] = None,
    seed: Annotated[
        int | None,
        Option(
            metavar="N",
            help="The seed for the masks, the order of the samples and the methods' random "
            "starts. Default: 0.",
        ),
    ] = None,
    safeness: Annotated[
        bool | None,
        Option(
            "--safeness/--no-safeness",
            help="Test whether incomplete samples, or one more view, make a method worse. For "
            "comparison, each method is also fitted without them. Default: off.",
        ),
    ] = None,
    claim: Annotated[
        Many,
        Option(
            metavar="incomplete|views",
            help="Turn on --safeness, and test only this source of harm: incomplete samples, or "
            "one more view. Repeatable. Default: chosen from the data and --views.",
        ),
    ] = None,
    margin: Annotated[
        float | None,
        Option(
            metavar="LOSS",
            help="The largest mean loss of score that a verdict treats as harmless. Default: "
            "0.01, which is one percentage point of accuracy.",
        ),
    ] = None,
    holdout: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="Keep this share of the complete samples out of training, and score them "
            "separately. Give a fraction below 1. Default: 0.",
        ),
    ] = None,
    tune: Tune = None,
    tune_by: TuneBy = None,
    tune_oracle: Annotated[
        bool | None,
        Option(
            "--tune-oracle/--no-tune-oracle",
            help="With --tune, also show the trial that scores best on the true labels. It is "
            "marked as an oracle, and is not ranked. Default: off.",
        ),
    ] = None,
    diagnostics: Annotated[
        bool | None,
        Option(
            "--diagnostics/--no-diagnostics",
            help="Fit each first repeat once more and record its training, for `mvbench report "
            "--diagnostics`. Default: off.",
        ),
    ] = None,
    shipped: Annotated[
        bool | None,
        Option(
            "--shipped/--no-shipped",
            help="Add the results that ship with mvbench for the same settings, so that you can "
            "compare with those methods without fitting them. Default: off.",
        ),
    ] = None,
    metric: Annotated[
        Many,
        Option(
            "--metric",
            metavar="METRIC",
            help="A metric to compute as well as the default ones, from `mvbench list metrics`. "
            "Repeatable.",
        ),
    ] = None,
    clusters: Annotated[
        int | None,
        Option(
            metavar="K",
            help="The number of clusters to find. Default: the number of classes in the labels.",
        ),
    ] = None,
    fill: Annotated[
        str | None,
        Option(
            metavar="mean|zero",
            help="Fill a file's missing values with the feature's mean or with zero. Absent views "
            "are filled too, but only for methods that need complete data. Default: fill "
            "nothing.",
        ),
    ] = None,
    assignments: Annotated[
        list[str] | None, set_option("a method, protocol or dataset", "cca.ridge=3")
    ] = None,
    jobs: Jobs = None,
    timeout: Annotated[
        float | None,
        Option(
            metavar="SECONDS",
            help="Stop a cell that takes longer than this. With --tune, the limit applies to each "
            "trial. Default: no limit.",
        ),
    ] = None,
    max_memory: Annotated[
        float | None,
        Option(
            metavar="MB",
            help="Stop a cell if its worker process uses more megabytes than this. Default: no "
            "limit.",
        ),
    ] = None,
    scheduler: Annotated[
        str | None,
        Option(
            metavar="ADDRESS",
            help="Fit the cells on the Dask cluster at this address, such as tcp://HOST:8786. "
            "Default: fit them on this machine.",
        ),
    ] = None,
    debug: Annotated[
        bool,
        Option(
            "--debug",
            help="Fit the cells in this process instead of in workers, so that breakpoint() and "
            "profilers work.",
        ),
    ] = False,
    dry_run: Annotated[
        bool,
        Option(
            "--dry-run",
            help="Show which cells would be fitted, and estimate their CPU time. Fit nothing.",
        ),
    ] = False,
    max_mb: MaxMb = None,
    format: FormatOption = Format.table,
    tracking_uri: TrackingUri = None,
) -> None:
    """Fit methods on datasets, and record their scores.

    Name an EXPERIMENT, or define one with --dataset and --method. A flag replaces the value that
    EXPERIMENT gives, and a default applies only if neither gives one. A cell is one fit, of one
    method in one setting and repeat. Cells that are already in the store are not fitted again,
    unless they failed.
    """
    from mvbench import steps

    flags = {
        "name": name,
        "datasets": dataset,
        "methods": method,
        "protocols": protocol,
        "rates": rate,
        "views": views,
        "repeats": repeats,
        "max_repeats": max_repeats,
        "seed": seed,
        "safeness": safeness,
        "claims": [] if safeness is False else claim,
        "margin": margin,
        "holdout": holdout,
        "tune": tune,
        "tune_by": tune_by,
        "tune_oracle": tune_oracle,
        "diagnostics": diagnostics,
        "shipped": shipped,
        "metrics": metric,
        "clusters": clusters,
        "fill": fill,
        "set": parse_assignments(assignments),
    }
    overrides = {key: value for key, value in flags.items() if value is not None}
    console = steps.notices()
    resources = Resources(jobs, timeout, max_memory, scheduler, debug)
    plan = steps.plan_experiment(experiment, overrides, max_mb, console, debug)
    if dry_run:
        _print_preview(steps.preview_plan(plan, tracking_uri), format)
        if most := plan.experiment.max_repeats:
            notice(f"Open verdicts then get further repeats, up to {most}.")
        return
    try:
        results, n_failed = steps.run_plan(plan, tracking_uri, resources, console)
    except KeyboardInterrupt:
        notice("Stopped. Finished cells are kept; the same command runs the rest.")
        raise Exit(130) from None
    _print_summary(results, format, tracking_uri)
    if n_failed:
        cells, them = ("1 cell", "it") if n_failed == 1 else (f"{n_failed} cells", "them")
        notice(f"{cells} failed or timed out; the same command tries {them} again.")
        if not debug:
            notice("Each run keeps its traceback and output (mvbench ui); --debug fits them here.")
        raise Exit(1)


def _print_summary(results: "Results", format: Format, tracking_uri: str | None) -> None:
    from mvbench.analysis.rows import result_rows
    from mvbench.analysis.safeness import safeness_tests
    from mvbench.reporting.report import run_summary
    from mvbench.reporting.text import terminal
    from mvbench.reporting.verdicts import verdicts_text
    from mvbench.storage.location import redacted

    if format is not Format.table:
        print_data(result_rows(results), format)
        return
    print()
    print(terminal(run_summary(results)))
    found = safeness_tests(results.own)
    print(verdicts_text(found, details=False), end="")
    store = f" --tracking-uri {shlex.quote(redacted(tracking_uri))}" if tracking_uri else ""
    name = shlex.quote(results.name)
    if found:
        print(f"Every test:  mvbench safeness {name}{store}")
    if any(series.diagnostics for series in results.series):
        print(f"The figures: mvbench report {name} --diagnostics -o report{store}")
    print(f"Open the UI: mvbench ui{store}")


def _print_preview(rows: list[dict[str, Any]], format: Format) -> None:
    from mvbench.reporting.wording import counted
    from mvbench.ui.progress import rough_duration

    if format is not Format.table:
        print_data(rows, format)
        return
    names = ["dataset", "view_names", "protocol", "rate", "label", "variant"]
    groups: dict[tuple[str, ...], Counter[bool]] = {}
    for row in rows:
        shown = row | {"view_names": ",".join(row["view_names"])}
        key = tuple("-" if shown[name] is None else str(shown[name]) for name in names)
        groups.setdefault(key, Counter())[row["cached"]] += 1
    print_table(
        ["dataset", "views", "protocol", "rate", "method", "variant", "to run", "cached"],
        ([*key, str(count[False]), str(count[True])] for key, count in groups.items()),
        left=range(6),
    )
    waiting = [row["estimated_cpu_seconds"] for row in rows if not row["cached"]]
    print(f"\n{counted(len(waiting), 'cell')} to run, {len(rows) - len(waiting)} cached.")
    if known := [seconds for seconds in waiting if seconds is not None]:
        part = f" for {len(known)} of them" if len(known) < len(waiting) else ""
        print(f"CPU time{part}, estimated from earlier runs: {rough_duration(sum(known))}.")


@app.command()
def verify(
    name: Annotated[
        str,
        Argument(
            metavar="NAME",
            help="An export file, or the name of an experiment that has shipped or imported "
            "results.",
        ),
    ],
    method: Annotated[
        list[str] | None,
        Option(
            "--method",
            metavar="METHOD",
            help="Check only this method, with at least one repeat whatever that costs. "
            "Repeatable. Default: all methods.",
        ),
    ] = None,
    dataset: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Check only the results on this dataset. Repeatable. Default: all datasets.",
        ),
    ] = None,
    cpu_seconds: Annotated[
        float,
        Option(
            metavar="SECONDS",
            help="How much CPU time to spend. Repeats are chosen until their recorded times use "
            "up this budget.",
        ),
    ] = 120,
    jobs: Jobs = None,
    format: FormatOption = Format.table,
    tracking_uri: TrackingUri = None,
) -> None:
    """Check shipped or imported scores by fitting them again.

    The exit status is 1 if the new scores disagree with the recorded ones, and 2 if nothing could
    be checked. Nothing is written to the store.
    """
    from mvbench import steps

    found, passed = steps.verify(
        name, tracking_uri, method or [], dataset or [], cpu_seconds, jobs, steps.notices()
    )
    if format is Format.table:
        _print_verifications(found)
    else:
        print_data([each.row for each in found], format)
    raise Exit(not passed)


def _print_verifications(found: list["Verification"]) -> None:
    from mvbench.experiment.verify import TOLERANCE

    checked = [(each.series, each.row) for each in found if each.reruns]
    print_table(
        ["method", "setting", "outcome", "runs", "largest difference", "tolerance"],
        (
            [
                *(series.method.title, series.setting.title, row["outcome"]),
                f"{row['n_checked']} of {row['n_runs']}",
                *(_points(row["largest_difference"]), _points(row["tolerance"])),
            ]
            for series, row in checked
        ),
        left=range(3),
    )
    print()
    for series, row in checked:
        if row["note"]:
            print_paragraph(f"{series.title}: {row['note']}.", hanging="  ")
    unchecked = defaultdict(list)
    for each in (each for each in found if not each.reruns):
        unchecked[each.note or "no run finished"].append(each.series.method.name)
    for why, names in unchecked.items():
        rows = ", ".join(f"{name} ({count})" for name, count in Counter(names).items())
        print_paragraph(f"Rows not checked: {rows}; {why.removesuffix('.')}.", hanging="  ")
    n_disagree = sum(row["outcome"] == "disagrees" for _, row in checked)
    print_paragraph(
        f"Rows that agree: {len(checked) - n_disagree}; that disagree: {n_disagree}. Differences "
        f"are in points. Every score of a repeat may differ by {100 * TOLERANCE:g}, or more "
        "where a note says so, since rounding differs between processors."
    )


def _points(value: float) -> str:
    return f"{100 * value:.2f}" if math.isfinite(value) else "-"


@app.command()
def export(
    name: Name,
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="FILE", help="The file to write, such as mine.jsonl."),
    ],
    tracking_uri: TrackingUri = None,
) -> None:
    """Write an experiment's scores to a file to share.

    The file holds the scores of every repeat, but no data or cluster labels. Others can read it
    with `mvbench import`.
    """
    from mvbench import steps

    steps.export(name, output, tracking_uri)


@app.command("import")
def import_results(
    source: Annotated[
        str,
        Argument(
            metavar="SOURCE",
            help="A file from `mvbench export`, or the name of a registered experiment that has "
            "shipped results.",
        ),
    ],
    name: Annotated[
        str | None,
        Option(
            "--name",
            metavar="NAME",
            help="The experiment to add the results to. Default: the name that they were exported "
            "under.",
        ),
    ] = None,
    tracking_uri: TrackingUri = None,
) -> None:
    """Add exported or shipped results to your store.

    Tables mark these results as imported.
    """
    from mvbench import steps

    results = steps.add_imported(source, name, tracking_uri)
    notice(printable(f"See them: mvbench report {shlex.quote(results.name)}"))
