"""Our runs of the DSMVC paper's protocol, and the figures of its authors' release."""

from collections import defaultdict
from statistics import fmean, stdev

from scipy.stats import ttest_ind

from benchmarks.results.shipped import arms, score, seconds
from mvbench.reporting.arms import ArmRuns
from mvbench.reporting.formats.markdown import grid
from mvbench.reporting.score_tables import mean_and_std
from mvbench.reporting.sentences import p_value

DIGIT = "dsmvc-digit"
# Accuracy of one start for each seed, by views. GitHub Gasteinh/DSMVC at e2de569.
RELEASE = {"2": [0.819, 0.768, 0.760, 0.956, 0.743], "6": [0.843, 0.970, 0.840]}
_COLUMNS = ["2", "3", "4", "5", "6", "2 and noise"]


def views_column(arm: ArmRuns) -> str:
    names = arm.series.setting.view_names
    return f"{len(names) - 1} and noise" if "noise" in names else str(len(names))


def _by_method() -> dict[str, dict[str, ArmRuns]]:
    found: dict[str, dict[str, ArmRuns]] = defaultdict(dict)
    for arm in arms(DIGIT):
        found[arm.series.method.title][views_column(arm)] = arm
    return found


def digit() -> str:
    def on_six_views(by_column: dict[str, ArmRuns]) -> float:
        return fmean(by_column["6"].values("acc")) if "6" in by_column else 0

    methods = sorted(_by_method().items(), key=lambda item: -on_six_views(item[1]))
    return grid(
        ["Method", f"{_COLUMNS[0]} views", *_COLUMNS[1:], "CPU s"],
        ([t, *map(score, map(by.get, _COLUMNS)), seconds(by.get("6"))] for t, by in methods),
    )


def release() -> str:
    rows = []
    for ours in sorted(arms(DIGIT), key=views_column):
        method, theirs = ours.series.method, RELEASE.get(views_column(ours))
        if theirs and method.name == "dsmvc" and method.params["n_init"] == 1:
            p = ttest_ind(ours.values("acc"), theirs, equal_var=False, alternative="less").pvalue
            release = f"{mean_and_std(fmean(theirs), stdev(theirs))} ({len(theirs)})"
            rows.append([views_column(ours), method.title, score(ours), release, p_value(p)])
    return grid(["Views", "Method", "Ours", "The release", "Welch's one-sided p"], rows, 2)


def multi_mnist() -> str:
    return grid(
        ["Data", "Method", "ACC", "NMI", "CPU s"],
        (
            [
                *(arm.series.setting.dataset_title, arm.series.method.title),
                *(score(arm), score(arm, "nmi"), seconds(arm)),
            ]
            for arm in arms("dsmvc-multi-mnist")
        ),
        n_labels=2,
    )
