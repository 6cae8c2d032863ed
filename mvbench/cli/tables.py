"""Runs and verdicts as terminal text."""

from typing import Any

from mvbench.cli.output import print_paragraph, print_table, printable
from mvbench.reporting.safeness import SafenessTest, by_claim
from mvbench.reporting.sentences import figure, harm_beside, rounded, sentence, subject


def print_results(rows: list[dict[str, Any]], metrics: list[str]) -> None:
    names = ["dataset", "protocol", "label", "variant", "status", "views", "rate", "seed", "repeat"]
    print_table(
        [*("method" if name == "label" else name for name in names), *metrics, "CPU s", "MB", ""],
        (
            [
                *("-" if row[name] is None else str(row[name]) for name in names),
                *(figure(row[name], name, signed=False) for name in metrics),
                *(rounded(row["cpu_seconds"], 2), rounded(row["peak_mb"], 0)),
                "; ".join(filter(None, [row["reason"], row["outdated"]])),
            ]
            for row in rows
        ),
        left=(*range(5), len(names) + len(metrics) + 2),
    )


def print_verdicts(found: list[SafenessTest], details: bool) -> None:
    """Each headline verdict in words; beneath it, the other tests, or those that disagree."""
    several_seeds = len({tested.series.setting.seed for tested in found}) > 1
    for headline, others in by_claim(found):
        seed = f"; seed {headline.series.setting.seed}" if several_seeds else ""
        print(printable(f"{headline.verdict}: {subject(headline)}{seed}"))
        print_paragraph(sentence(headline), "  ")
        if harm := harm_beside(headline, others):
            print_paragraph(harm, "  ")
        if details and any(comparison.differences for comparison in headline.comparisons):
            print()
            _print_tests([headline, *others])
        print()


def _print_tests(found: list[SafenessTest]) -> None:
    rows = []
    for tested in found:
        for comparison in tested.comparisons:
            test, metric = comparison.test, tested.metric
            rows.append(
                [
                    *(metric, tested.samples, comparison.against),
                    *(tested.verdict, tested.verdict_holm, figure(test.mean_diff, metric)),
                    f"{figure(test.ci_low, metric)} to {figure(test.ci_high, metric)}",
                    "yes" if test.gain_shown else "no",
                    f"{test.wins}/{test.ties}/{test.losses}",
                    figure(test.worst_diff, metric),
                    *(rounded(p, 3) for p in (test.p_safe, test.p_unsafe, test.p_wilcoxon)),
                ]
            )
    header = ["metric", "samples", "against", "verdict", "Holm", "mean d", "95% interval", "gain"]
    header += ["W/T/L", "worst", "p safe", "p unsafe", "Wilcoxon"]
    print_table(header, rows, left=range(5))
