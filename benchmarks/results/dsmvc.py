"""Our runs of the DSMVC paper's protocol, and the figures of its authors' release."""

from statistics import fmean, stdev

from benchmarks.results.shipped import rows_of, score
from mvbench.analysis.scores import PERCENT
from mvbench.records import Series
from mvbench.reporting.text import grid

# Accuracy of one start for each seed, by views. GitHub Gasteinh/DSMVC at e2de569.
RELEASE = {"2 views": [0.819, 0.768, 0.760, 0.956, 0.743], "6 views": [0.843, 0.970, 0.840]}
_METHODS = ["dsmvc", "dsmvc [n_init=10]", "dsmvc-corners", "simvc", "spectral", "kmeans"]
_COLUMNS = ["2 views", "4 views", "6 views", "2 views and noise"]


def _column(series: Series) -> str:
    names = series.setting.view_names
    return f"{len(names) - 1} views and noise" if "noise" in names else f"{len(names)} views"


def digit() -> str:
    found = {(series.method.title, _column(series)): series for series in rows_of("dsmvc-digit")}
    rows = [[title, *(score(found.get((title, c))) for c in _COLUMNS)] for title in _METHODS]
    return grid(["Method", *_COLUMNS], [["DSMVC's release", *map(_released, _COLUMNS)], *rows])


def _released(column: str) -> str:
    if values := RELEASE.get(column):
        return f"{PERCENT.mean_and_std(fmean(values), stdev(values))} ({len(values)})"
    return "-"
