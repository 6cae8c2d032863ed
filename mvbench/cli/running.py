"""The commands that fit cells or add results: `run`, `verify`, `export` and `import`."""

import math
import shlex
from collections import Counter, defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, Typer

from mvbench.cli import (
    Assignments,
    Fill,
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
        str | None, Argument(metavar="[EXPERIMENT]", help="A registered name or a TOML file.")
    ] = None,
    name: Annotated[str | None, Option(help="The experiment's name in the store.")] = None,
    dataset: Annotated[Many, Option(help="A registered name or a path. Repeatable.")] = None,
    method: Annotated[Many, Option(help="A registered name or file.py:Class. Repeatable.")] = None,
    protocol: Annotated[Many, Option(help="A protocol, or a chain A+B. Repeatable.")] = None,
    rate: Annotated[list[float] | None, Option(help="From 0 to 1. Repeatable.")] = None,
    views: Annotated[Many, Option(help="The first K views, or names as a,b. Repeatable.")] = None,
    repeats: Annotated[int | None, Option(help="Default: 5.")] = None,
    max_repeats: Annotated[
        int | None, Option(help="Add repeats, up to so many, until each verdict is settled.")
    ] = None,
    seed: Annotated[int | None, Option(help="Decides masks and starts. Default: 0.")] = None,
    safeness: Annotated[
        bool | None, Option("--safeness/--no-safeness", help="Add the runs that verdicts need.")
    ] = None,
    claim: Annotated[Many, Option(help="Test only this claim: incomplete or views.")] = None,
    margin: Annotated[float | None, Option(help="A loss that does not matter: 0.01.")] = None,
    holdout: Annotated[float | None, Option(help="Share of complete samples kept back.")] = None,
    tune: Tune = None,
    tune_by: TuneBy = None,
    tune_oracle: Annotated[
        bool | None,
        Option("--tune-oracle/--no-tune-oracle", help="Add the best trial by the true labels."),
    ] = None,
    diagnostics: Annotated[
        bool | None,
        Option("--diagnostics/--no-diagnostics", help="Add a fit that records its training."),
    ] = None,
    shipped: Annotated[
        bool | None,
        Option("--shipped/--no-shipped", help="Add the shipped results of the same settings."),
    ] = None,
    metric: Annotated[Many, Option(help="A metric beside the usual ones. Repeatable.")] = None,
    clusters: Annotated[int | None, Option(help="Default: the number of classes.")] = None,
    fill: Fill = None,
    assignments: Assignments = None,
    jobs: Jobs = None,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="For each cell or trial.")
    ] = None,
    max_memory: Annotated[float | None, Option(metavar="MB", help="For each worker.")] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run the cells on this Dask cluster.")
    ] = None,
    debug: Annotated[
        bool, Option("--debug", help="Fit in this process, for breakpoint() and profilers.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show what would run.")] = False,
    max_mb: MaxMb = None,
    format: FormatOption = Format.table,
    tracking_uri: TrackingUri = None,
) -> None:
    """Run an experiment, or the cells of it that are not done yet.

    Flags narrow or override EXPERIMENT; alone, they define one.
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
        notice(f"{n_failed} cells failed or timed out; the same command tries them again.")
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
    from mvbench.ui.progress import duration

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
    print(f"\n{len(waiting)} cells to run, {len(rows) - len(waiting)} cached.")
    if known := [seconds for seconds in waiting if seconds is not None]:
        time = duration(sum(known))
        print(f"By earlier runs, {len(known)} of them take about {time} of CPU time.")


@app.command()
def verify(
    name: Annotated[
        str,
        Argument(
            metavar="NAME", help="An experiment with shipped or imported results, or an export."
        ),
    ],
    method: Annotated[list[str] | None, Option(help="Only this method. Repeatable.")] = None,
    dataset: Annotated[list[str] | None, Option(help="Only this dataset. Repeatable.")] = None,
    cpu_seconds: Annotated[
        float, Option(metavar="SECONDS", help="The budget, by the recorded costs.")
    ] = 120,
    jobs: Jobs = None,
    format: FormatOption = Format.table,
    tracking_uri: TrackingUri = None,
) -> None:
    """Run shipped or imported repeats again, and exit with 1 if their scores disagree."""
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
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="Such as mine.jsonl.")],
    tracking_uri: TrackingUri = None,
) -> None:
    """Write an experiment's scores, repeat by repeat, to a file that others can import."""
    from mvbench import steps

    steps.export(name, output, tracking_uri)


@app.command("import")
def import_results(
    source: Annotated[
        str, Argument(help="An exported file, or a registered experiment that ships results.")
    ],
    name: Annotated[
        str | None, Option(help="The experiment to add them to. Default: the exported one's name.")
    ] = None,
    tracking_uri: TrackingUri = None,
) -> None:
    """Add exported results to an experiment, marked as imported."""
    from mvbench import steps

    results = steps.add_imported(source, name, tracking_uri)
    notice(printable(f"See them: mvbench report {shlex.quote(results.name)}"))
