"""`mvbench gate`."""

from collections import Counter
from typing import Annotated

from typer import Exit, Option, Typer

from mvbench.cli.options import Name, TrackingUri

app = Typer()


@app.command()
def gate(
    name: Name,
    only_unsafe: Annotated[
        bool, Option("--only-unsafe", help="Let inconclusive and undefined verdicts pass.")
    ] = False,
    tracking_uri: TrackingUri = None,
) -> None:
    """Exit with 1 unless every headline verdict is safe."""
    from mvbench.api import read_results
    from mvbench.cli.output import printable
    from mvbench.reporting.safeness import safeness_tests
    from mvbench.reporting.sentences import subject

    results = read_results(name, tracking_uri).own
    headlines = [tested for tested in safeness_tests(results) if tested.headline]
    for tested in headlines:
        outdated = "".join(f" ({warning})" for warning in tested.series.warnings)
        print(printable(f"{tested.verdict}: {subject(tested)}{outdated}"))
    counts: Counter[str] = Counter(tested.verdict for tested in headlines)
    refused = ["unsafe"] if only_unsafe else ["unsafe", "inconclusive", "undefined"]
    causes = [f"{counts[verdict]} {verdict}" for verdict in refused if counts[verdict]]
    # What was never tested must not pass for safe.
    untested = sum(not series.claims for series in results.series)
    if untested and not only_unsafe:
        causes.append(f"{untested} settings were run without --safeness")
    elif not headlines:
        causes.append("there are no verdicts; run with --safeness")
    if results.n_failed:
        causes.append(f"{results.n_failed} cells failed or timed out")
    if results.n_waiting:
        causes.append(f"{results.n_waiting} cells have not run")
    if results.unavailable:
        causes.append(printable(f"{', '.join(results.unavailable)} could not be had"))
    print(f"The gate fails: {'; '.join(causes)}." if causes else "The gate passes.")
    raise Exit(bool(causes))
