"""Our runs of the DSIMVC paper's protocol, beside its figures and its claims."""

from collections import defaultdict
from functools import cache

from benchmarks.results.shipped import accuracy, difference, rows_of, score, shipped
from mvbench.analysis.safeness import by_claim, safeness_tests
from mvbench.analysis.scores import PERCENT
from mvbench.records import COMPLETE_ONLY, Arm, Series
from mvbench.reporting.sources import PublishedFigures
from mvbench.reporting.text import grid
from mvbench.stats.paired import paired_test

TABLE_1, WEIGHTING = "dsimvc-table1", "dsimvc-weighting"
RATES = (0.1, 0.3, 0.5, 0.7)

_papers = cache(PublishedFigures)


def _published(series: Series | None) -> float | None:
    if series is None or series.method.changed:
        return None
    rows = _papers().matching(series.setting)
    return next((r.figures["acc_mean"] for r in rows if r.method == series.method.name), None)


def own_row() -> str:
    by_dataset: dict[str, dict[float | None, Series]] = defaultdict(dict)
    for series in rows_of(TABLE_1):
        if series.method.title == "dsimvc":
            by_dataset[series.setting.dataset][series.setting.rate] = series
    rows = []
    for dataset, by_rate in by_dataset.items():
        runs = [by_rate.get(rate) for rate in RATES]
        rows.append([dataset, "ours", *map(score, runs)])
        rows.append(["", "the paper", *(PERCENT.figure(_published(each)) for each in runs)])
    return grid(["Dataset", "Accuracy", *(f"Rate {rate}" for rate in RATES)], rows, 2)


def baselines() -> str:
    gaps = defaultdict(list)
    for series in rows_of(TABLE_1):
        if series.method.name != "dsimvc" and (paper := _published(series)) is not None:
            gaps[series.method.title].append(accuracy(series) - paper)
    rows = (
        [title, str(len(each)), PERCENT.change(min(each)), PERCENT.change(max(each))]
        for title, each in sorted(gaps.items(), key=lambda pair: -max(pair[1]))
    )
    return grid(["Baseline", "Figures compared", "Lowest gap", "Highest gap"], rows)


def verdicts() -> str:
    rows = []
    for headline, _ in by_claim(safeness_tests(shipped(TABLE_1))):
        setting, test = headline.series.setting, headline.comparisons[0].test
        if headline.series.method.title == "dsimvc":
            where = [setting.dataset, f"{setting.rate:g}"]
            rows.append([*where, headline.verdict, str(test.n_pairs), difference(test)])
    return grid(["Dataset", "Rate", "Verdict", "Masks", "Gain"], sorted(rows), 3)


def weighting() -> str:
    by_protocol: dict[str, dict[bool, Series]] = defaultdict(dict)
    for series in rows_of(WEIGHTING):
        by_protocol[series.setting.protocol][series.method.params["weighted"]] = series
    rows = []
    for protocol, pair in by_protocol.items():
        others = pair[False].full, pair[True].arms[COMPLETE_ONLY]
        gains = (_gain(pair[True].full, other) for other in others)
        rows.append([f"`{protocol}`", score(pair[True]), *gains])
    header = ["Protocol", "Accuracy", "Gain over equal weights", "Gain over complete-only"]
    return grid(header, rows)


def _gain(arm: Arm, other: Arm) -> str:
    pairs = zip(arm.values("acc"), other.values("acc"), strict=True)
    return difference(paired_test([ours - theirs for ours, theirs in pairs], margin=0))
