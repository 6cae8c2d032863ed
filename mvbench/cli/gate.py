"""`mvbench gate`."""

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
    strict: Annotated[
        bool, Option("--strict", help="Also fail on harm to any metric or set of samples.")
    ] = False,
    tracking_uri: TrackingUri = None,
) -> None:
    """Exit with 1 unless every headline verdict is safe."""
    from mvbench.cli.output import printable
    from mvbench.reporting.verdicts import judge
    from mvbench.steps import read_results

    lines, causes = judge(read_results(name, tracking_uri).own, only_unsafe, strict)
    lines.append(f"The gate fails: {'; '.join(causes)}." if causes else "The gate passes.")
    print("\n".join(map(printable, lines)))
    raise Exit(bool(causes))
