"""The verdicts as data."""

from dataclasses import asdict
from typing import Any

from mvbench.reporting.arms import identifying_fields
from mvbench.reporting.safeness import SafenessTest
from mvbench.reporting.samples import incomplete_share
from mvbench.reporting.verdict_text import objections, reasons


def safeness_rows(found: list[SafenessTest]) -> list[dict[str, Any]]:
    """A row for each comparison. Both rows of a `views` claim carry the claim's one verdict."""
    return [
        {
            "claim": tested.claim,
            **identifying_fields(tested.series),
            "against": comparison.against,
            "metric": tested.metric,
            "samples": tested.samples,
            "headline": tested.headline,
            "margin": tested.margin,
            **asdict(comparison.test),
            "lost_runs": comparison.lost_runs,
            "verdict": tested.verdict,
            "verdict_holm": tested.verdict_holm,
            "reason": comparison.undefined or _overruled_by(tested),
            "repeats_needed": tested.repeats_to_decide(tested.series.sequential),
            "repeats_raised": tested.repeats_raised,
            **dict(zip(("mean", "mean_against"), comparison.means, strict=True)),
            "extended": comparison.extended,
            "n_labelled": tested.n_labelled,
            "missing_samples": incomplete_share(tested.series),
            "sequential": tested.series.sequential,
            "earlier_verdict": tested.earlier_verdict,
            "note": " ".join(objections(tested)),
        }
        for tested in found
        for comparison in tested.comparisons
    ]


def _overruled_by(tested: SafenessTest) -> str | None:
    why = "; ".join(reasons(tested))
    return why if why and tested.verdict != tested.verdict_of_differences else None
