"""Our runs of the DSMVC paper's protocol, and the figures of its authors' release."""

from collections import defaultdict
from statistics import fmean, stdev

from scipy.stats import ttest_ind

from benchmarks.results.shipped import rows_of, score, seconds
from mvbench.analysis.scores import PERCENT
from mvbench.records import Series
from mvbench.reporting.text import grid
from mvbench.reporting.wording import p_value

DIGIT = "dsmvc-digit"
# Accuracy of one start for each seed, by views. GitHub Gasteinh/DSMVC at e2de569.
RELEASE = {"2": [0.819, 0.768, 0.760, 0.956, 0.743], "6": [0.843, 0.970, 0.840]}
_COLUMNS = ["2", "3", "4", "5", "6", "2 and noise"]


def views_column(series: Series) -> str:
    names = series.setting.view_names
    return f"{len(names) - 1} and noise" if "noise" in names else str(len(names))


def _by_method() -> dict[str, dict[str, Series]]:
    found: dict[str, dict[str, Series]] = defaultdict(dict)
    for series in rows_of(DIGIT):
        found[series.method.title][views_column(series)] = series
    return found


def digit() -> str:
    def on_six_views(by_column: dict[str, Series]) -> float:
        return fmean(by_column["6"].full.values("acc")) if "6" in by_column else 0

    methods = sorted(_by_method().items(), key=lambda item: -on_six_views(item[1]))
    return grid(
        ["Method", f"{_COLUMNS[0]} views", *_COLUMNS[1:], "CPU s"],
        ([t, *map(score, map(by.get, _COLUMNS)), seconds(by.get("6"))] for t, by in methods),
    )


def release() -> str:
    rows = []
    for ours in sorted(rows_of(DIGIT), key=views_column):
        method, theirs = ours.method, RELEASE.get(views_column(ours))
        if theirs and method.name == "dsmvc" and method.params["n_init"] == 1:
            p = ttest_ind(
                ours.full.values("acc"), theirs, equal_var=False, alternative="less"
            ).pvalue
            release = f"{PERCENT.mean_and_std(fmean(theirs), stdev(theirs))} ({len(theirs)})"
            rows.append([views_column(ours), method.title, score(ours), release, p_value(p)])
    return grid(["Views", "Method", "Ours", "The release", "Welch's one-sided p"], rows, 2)


def multi_mnist() -> str:
    return grid(
        ["Data", "Method", "ACC", "NMI", "CPU s"],
        (
            [
                *(series.setting.dataset_title, series.method.title),
                *(score(series), score(series, "nmi"), seconds(series)),
            ]
            for series in rows_of("dsmvc-multi-mnist")
        ),
        n_labels=2,
    )
