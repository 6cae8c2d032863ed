"""`mvbench run`."""

import shlex
from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, Typer

from mvbench.cli.options import (
    Assignments,
    Fill,
    Format,
    FormatOption,
    Jobs,
    MaxMb,
    TrackingUri,
    Tune,
    TuneBy,
    parse_assignments,
)
from mvbench.cli.output import notice, print_data, print_table
from mvbench.workers.resources import Resources

if TYPE_CHECKING:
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
        int | None, Option(help="Add repeats, up to so many, until each verdict is decided.")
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
    plan = steps.plan_experiment(experiment, overrides, max_mb, console)
    if dry_run:
        _print_preview(steps.preview_plan(plan, tracking_uri), format)
        if most := plan.experiment.max_repeats:
            notice(f"Undecided verdicts then get further repeats, up to {most}.")
        return
    try:
        results, n_failed = steps.run_plan(plan, tracking_uri, resources, console)
    except KeyboardInterrupt:
        notice("Stopped. Finished cells are kept; the same command runs the rest.")
        raise Exit(130) from None
    _print_results(results, format, tracking_uri)
    if n_failed:
        notice(f"{n_failed} cells failed or timed out; the same command tries them again.")
        if not debug:
            notice("Each run keeps its traceback and output (mvbench ui); --debug fits them here.")
        raise Exit(1)


def _print_results(results: "Results", format: Format, tracking_uri: str | None) -> None:
    from mvbench.analysis.safeness import safeness_tests
    from mvbench.cli.tables import print_verdicts
    from mvbench.reporting.results import result_rows
    from mvbench.reporting.run_summary import run_summary
    from mvbench.reporting.text import terminal
    from mvbench.storage.location import redacted

    if format is not Format.table:
        print_data(result_rows(results), format)
        return
    print()
    print(terminal(run_summary(results)))
    found = safeness_tests(results.own)
    print_verdicts(found, details=False)
    store = f" --tracking-uri {shlex.quote(redacted(tracking_uri))}" if tracking_uri else ""
    name = shlex.quote(results.name)
    if found:
        print(f"Every test:  mvbench safeness {name}{store}")
    if any(series.diagnostics for series in results.series):
        print(f"The figures: mvbench report {name} --diagnostics -o report{store}")
    print(f"Open the UI: mvbench ui{store}")


def _print_preview(rows: list[dict[str, Any]], format: Format) -> None:
    from mvbench.experiment.progress import duration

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
        print(
            f"By earlier runs, {len(known)} of them take about {duration(sum(known))} of CPU time."
        )
