"""What `mvbench gate` says, and why it fails."""

from collections import Counter
from collections.abc import Iterator

from mvbench.records import Results
from mvbench.reporting.safeness import Claims, by_claim, safeness_tests
from mvbench.reporting.sentences import counted
from mvbench.reporting.verdict_text import beside, both_scores, objections, subject


def judge(results: Results, only_unsafe: bool, strict: bool) -> tuple[list[str], list[str]]:
    """A line for each headline verdict, with what stands beside it; and the causes of failure."""
    claims, lines = by_claim(safeness_tests(results)), []
    for headline, others in claims:
        scores = f" ({text})" if (text := both_scores(headline)) else ""
        lines.append(f"{headline.verdict}: {subject(headline)}{scores}")
        lines += [f"  {text}" for text in (*objections(headline), beside(headline, others)) if text]
    causes = [*_verdict_causes(results, claims, only_unsafe), *_unfinished(results)]
    return lines, [*causes, *(_strict_causes(claims) if strict else ())]


def _verdict_causes(results: Results, claims: Claims, only_unsafe: bool) -> Iterator[str]:
    counts: Counter[str] = Counter(headline.verdict for headline, _ in claims)
    refused = ["unsafe"] if only_unsafe else ["unsafe", "inconclusive", "undefined"]
    yield from (f"{counts[verdict]} {verdict}" for verdict in refused if counts[verdict])
    # What was never tested must not pass for safe.
    untested = sum(not series.claims for series in results.series)
    if untested and not only_unsafe:
        yield f"{untested} settings were run without --safeness"
    elif not claims:
        yield "there are no verdicts; run with --safeness"


def _unfinished(results: Results) -> Iterator[str]:
    if results.n_failed:
        yield f"{results.n_failed} cells failed or timed out"
    if results.n_waiting:
        yield f"{results.n_waiting} cells have not run"
    if results.unavailable:
        yield f"{', '.join(results.unavailable)} could not be had"


def _strict_causes(claims: Claims) -> Iterator[str]:
    if harmed := sum(any(each.verdict == "unsafe" for each in others) for _, others in claims):
        yield f"{harmed} unsafe beside the headline"
    if flawed := sum(
        any(headline.flaws.of_run.values()) or any(t.flaws.mostly_fails_the_rest for t in others)
        for headline, others in claims
    ):
        yield f"{flawed} degenerate or at chance on some set of samples"
    if unseen := sum(headline.lacks_all_samples for headline, _ in claims):
        yield f"the incomplete samples of {counted(unseen, 'setting')} were not compared"
