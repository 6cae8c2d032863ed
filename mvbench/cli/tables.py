"""Results, means and verdicts as terminal text."""

from collections import defaultdict
from typing import Any

from mvbench.cli.output import print_paragraph, print_table, printable
from mvbench.records import FULL, Results, Setting
from mvbench.reporting.arms import ArmRuns, distinct_arms
from mvbench.reporting.means import caveats, moments
from mvbench.reporting.safeness import SafenessTest, by_claim
from mvbench.reporting.score_tables import mean_and_std
from mvbench.reporting.sentences import figure, harm_beside, sentence, subject


def print_results(rows: list[dict[str, Any]], metrics: list[str]) -> None:
    names = ["dataset", "protocol", "label", "variant", "status", "views", "rate", "seed", "repeat"]
    print_table(
        [*("method" if name == "label" else name for name in names), *metrics, "CPU s", "MB", ""],
        (
            [
                *("-" if row[name] is None else str(row[name]) for name in names),
                *(figure(row[name], name, signed=False) for name in metrics),
                *(_rounded(row["cpu_seconds"], 2), _rounded(row["peak_mb"], 0)),
                row["reason"] or "",
            ]
            for row in rows
        ),
        left=(*range(5), len(names) + len(metrics) + 2),
    )


def print_means(contents: Results) -> None:
    by_setting: dict[str, list[ArmRuns]] = defaultdict(list)
    for arm in distinct_arms(contents):
        by_setting[arm.series.setting.key].append(arm)
    for arms in by_setting.values():
        _print_setting(arms)
    print_paragraph("Scores in percent, on all samples: mean ± standard deviation over n repeats.")
    if any(series.method.oracle for series in contents.series):
        print_paragraph("An oracle's figure is the best of several, chosen with the true labels.")


def _print_setting(arms: list[ArmRuns]) -> None:
    metrics = list(dict.fromkeys(name for arm in arms for name in arm.series.metrics))
    rows = []
    notes: dict[str, str] = {}
    for arm in arms:
        figures, marks = moments(arm), ""
        if caveat := "; ".join(caveats(arm)):
            marks = notes.setdefault(caveat, f"({len(notes) + 1})")
        short = f"/{len(arm.runs)}" * (len(arm.finished) < len(arm.runs))
        rows.append(
            [
                arm.series.method.title + ("" if arm.arm == FULL else f", {arm.arm}"),
                *(mean_and_std(figures.get(f"{m}_mean"), figures.get(f"{m}_std")) for m in metrics),
                _rounded(figures["cpu_seconds_mean"], 1),
                f"{len(arm.finished)}{short}",
                marks,
            ]
        )
    print(printable(_heading(arms[0].series.setting)))
    print_table(["method", *metrics, "CPU s", "n", ""], rows)
    for caveat, mark in notes.items():
        print_paragraph(f"{mark} {caveat}", hanging="    ")
    runs = [(r, run) for arm in arms if arm.arm == FULL for r, run in enumerate(arm.runs) if run]
    if len({(repeat, run.data_id) for repeat, run in runs}) > len(dict(runs)):
        print_paragraph("The data changed between these methods' runs. Run them all again.")
    print()


def _heading(setting: Setting) -> str:
    holdout = f", hold-out {setting.holdout:g}" * bool(setting.holdout)
    views = ", ".join(setting.view_names)
    return f"{setting.title}{holdout}, seed {setting.seed} ({setting.n_clusters} clusters; {views})"


def _rounded(value: float | None, digits: int) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def print_verdicts(found: list[SafenessTest], details: bool) -> None:
    """Each headline verdict in words; beneath it, the other tests, or those that disagree."""
    several_seeds = len({finding.series.setting.seed for finding in found}) > 1
    for headline, others in by_claim(found):
        seed = f"; seed {headline.series.setting.seed}" * several_seeds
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
    for finding in found:
        for comparison in finding.comparisons:
            test, metric = comparison.test, finding.metric
            rows.append(
                [
                    *(metric, finding.samples, comparison.against),
                    *(finding.verdict, finding.verdict_holm, figure(test.mean_diff, metric)),
                    f"{figure(test.ci_low, metric)} to {figure(test.ci_high, metric)}",
                    "yes" if test.gain_shown else "no",
                    f"{test.wins}/{test.ties}/{test.losses}",
                    figure(test.worst_diff, metric),
                    *(_rounded(p, 3) for p in (test.p_safe, test.p_unsafe, test.p_wilcoxon)),
                ]
            )
    header = ["metric", "samples", "against", "verdict", "Holm", "mean d", "95% interval", "gain"]
    header += ["W/T/L", "worst", "p safe", "p unsafe", "Wilcoxon"]
    print_table(header, rows, left=range(5))
