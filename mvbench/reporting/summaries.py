"""Means and verdicts, logged on the summary runs."""

from collections import defaultdict

from mvbench.reporting.arms import ArmRuns
from mvbench.reporting.means import counts, moments
from mvbench.reporting.safeness import Finding, findings
from mvbench.reporting.sentences import sentence
from mvbench.tracking.records import FULL, Contents
from mvbench.tracking.store import Store

_LOGGED = ("n_pairs", "mean_diff", "ci_low", "ci_high", "p_safe", "p_unsafe", "loss_share_bound")


def log_summaries(store: Store, contents: Contents) -> None:
    headlines: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings(contents):
        if finding.headline:
            headlines[finding.series.key].append(finding)
    for series in contents.series:
        arm = ArmRuns(series, FULL, contents.arm_runs(series, FULL))
        figures = counts(arm) | moments(arm)
        tags: dict[str, str] = {}
        for finding in headlines[series.key]:
            tags[f"verdict.{finding.claim}"] = finding.verdict
            tags[f"verdict_holm.{finding.claim}"] = finding.verdict_holm
            tags[f"why.{finding.claim}"] = sentence(finding)
            for comparison in finding.comparisons:
                test = comparison.test
                figures |= {f"{comparison.against}/{name}": getattr(test, name) for name in _LOGGED}
        store.summarise(series, {k: v for k, v in figures.items() if v is not None}, tags)
