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
    from mvbench.cli.output import printable
    from mvbench.commands import stored
    from mvbench.reporting.safeness import findings
    from mvbench.reporting.sentences import subject

    contents = stored(name, tracking_uri).own
    headlines = [finding for finding in findings(contents) if finding.headline]
    for finding in headlines:
        print(printable(f"{finding.verdict}: {subject(finding)}"))
    counts: Counter[str] = Counter(finding.verdict for finding in headlines)
    refused = ["unsafe"] if only_unsafe else ["unsafe", "inconclusive", "undefined"]
    causes = [f"{counts[verdict]} {verdict}" for verdict in refused if counts[verdict]]
    # What was never tested must not pass for safe.
    if untested := sum(not series.claims for series in contents.series) * (not only_unsafe):
        causes.append(f"{untested} settings were run without --safeness")
    elif not headlines:
        causes.append("there are no verdicts; run with --safeness")
    if contents.n_failed:
        causes.append(f"{contents.n_failed} cells failed or timed out")
    if contents.n_waiting:
        causes.append(f"{contents.n_waiting} cells have not run")
    if contents.unavailable:
        causes.append(printable(f"{', '.join(contents.unavailable)} could not be had"))
    print(f"The gate fails: {'; '.join(causes)}." if causes else "The gate passes.")
    raise Exit(bool(causes))
