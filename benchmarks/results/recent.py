"""Our runs of the methods since 2022, beside their published figures."""

from statistics import fmean

from benchmarks.results.shipped import rows_of, score, seconds
from mvbench.analysis.scores import PERCENT
from mvbench.records import Series
from mvbench.reporting.sources import PublishedFigures
from mvbench.reporting.text import grid


def accuracy(experiment: str) -> str:
    papers, sources, rows = PublishedFigures(), list[str](), []
    for series in sorted(
        rows_of(experiment), key=lambda s: (_data(s), -fmean(s.full.values("acc")))
    ):
        figures = []
        for row in papers.matching(series.setting):
            if row.method == series.method.origin.removesuffix("-oracle"):
                if row.source not in sources:
                    sources.append(row.source)
                figure = PERCENT.figure(row.figures["acc_mean"])
                figures.append(f"{figure} ({chr(ord('a') + sources.index(row.source))})")
        ours = score(series), score(series, "nmi"), seconds(series)
        rows.append([_data(series), series.method.title, *ours, "; ".join(figures) or "-"])
    table = grid(["Data", "Method", "ACC", "NMI", "CPU s", "Published ACC"], rows, 2)
    legend = " ".join(f"({chr(ord('a') + n)}) {source}." for n, source in enumerate(sources))
    return f"{table}\n\n{legend}"


def _data(series: Series) -> str:
    setting = series.setting
    complete = f"{setting.dataset}, {len(setting.view_names)} complete views"
    return complete if setting.rate is None else setting.dataset
