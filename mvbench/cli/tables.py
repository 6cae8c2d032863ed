"""Runs and verdicts as terminal text."""

from typing import Any

from mvbench.analysis.safeness import SafenessTest, by_claim
from mvbench.analysis.scores import Unit
from mvbench.cli import print_paragraph, print_table, printable
from mvbench.records import assignments
from mvbench.reporting.document import Table
from mvbench.reporting.verdicts import EXTENSION, beside, reasons, sentence, subject
from mvbench.reporting.wording import rounded


def print_results(rows: list[dict[str, Any]], metrics: dict[str, Unit]) -> None:
    names = ["dataset", "protocol", "label", "variant", "status", "views", "rate", "seed", "repeat"]
    print_table(
        [*("method" if name == "label" else name for name in names), *metrics, "CPU s", "MB", ""],
        (
            [
                *("-" if row[name] is None else str(row[name]) for name in names),
                *(unit.figure(row[name]) for name, unit in metrics.items()),
                *(rounded(row["cpu_seconds"], 2), rounded(row["peak_mb"], 0)),
                "; ".join(filter(None, [_choice(row), row["reason"], row["outdated"]])),
            ]
            for row in rows
        ),
        left=(*range(5), len(names) + len(metrics) + 2),
    )


def _choice(row: dict[str, Any]) -> str:
    return f"chose {assignments(row['chosen'])}" if row["chosen"] else ""


def print_verdicts(found: list[SafenessTest], details: bool) -> None:
    """Each headline verdict in words; beneath it, the other tests, or those that disagree."""
    several_seeds = len({tested.series.setting.seed for tested in found}) > 1
    for headline, others in by_claim(found):
        seed = f"; seed {headline.series.setting.seed}" if several_seeds else ""
        print(printable(f"{headline.verdict}: {subject(headline)}{seed}"))
        print_paragraph(sentence(headline), "  ")
        if harm := beside(headline, others):
            print_paragraph(harm, "  ")
        if details and any(comparison.differences for comparison in headline.comparisons):
            print()
            _print_tests([headline, *others])
        print()


def _print_tests(found: list[SafenessTest]) -> None:
    rows, footnotes = [], Table("", [], 0)
    for tested in found:
        notes = [note for note in reasons(tested) if note not in reasons(found[0])]
        notes += [f"it was {then} by the earlier rule"] if (then := tested.earlier_verdict) else []
        for comparison in tested.comparisons:
            test, unit = comparison.test, tested.unit
            marks = map(footnotes.footnote, [EXTENSION, *notes] if comparison.extended else notes)
            rows.append(
                [
                    *(tested.metric, tested.samples, comparison.against),
                    *(tested.verdict, tested.verdict_holm, *map(unit.figure, comparison.means)),
                    unit.change(test.mean_diff),
                    f"{unit.change(test.ci_low)} to {unit.change(test.ci_high)}",
                    "yes" if test.gain_shown else "no",
                    f"{test.wins}/{test.ties}/{test.losses}",
                    unit.change(test.worst_diff),
                    *(rounded(p, 3) for p in (test.p_safe, test.p_unsafe, test.p_wilcoxon)),
                    "".join(f"({mark})" for mark in marks),
                ]
            )
    header = ["metric", "samples", "against", "verdict", "Holm", "run", "other", "mean d"]
    header += ["95% interval", "gain", "W/T/L", "worst", "p safe", "p unsafe", "Wilcoxon", ""]
    print_table(header, rows, left=[*range(5), len(header) - 1])
    for text, mark in footnotes.footnotes.items():
        print_paragraph(f"({mark}) {text}", hanging="    ")
