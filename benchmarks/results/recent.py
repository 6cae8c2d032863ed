"""Our runs of the methods since 2022, beside their published figures."""

from benchmarks.results.shipped import rows_of, score
from mvbench.analysis.scores import PERCENT
from mvbench.errors import letter
from mvbench.records import Series
from mvbench.reporting.sources import PublishedFigures
from mvbench.reporting.text import grid


def beside_published(experiment: str) -> str:
    papers, marks, rows = PublishedFigures(), dict[str, str](), []
    for series in sorted(rows_of(experiment), key=lambda s: (_data(s), s.method.title)):
        figures = [
            f"{PERCENT.figure(row.figures['acc_mean'])} "
            f"({marks.setdefault(row.source, letter(len(marks)))})"
            for row in papers.matching(series.setting)
            if row.method == series.method.origin
        ]
        if figures:
            rows.append([_data(series), series.method.title, score(series), "; ".join(figures)])
    sources = " ".join(f"({mark}) {source}." for source, mark in marks.items())
    return grid(["Data", "Method", "Ours", "Published"], rows, 2) + f"\n\n{sources}"


def _data(series: Series) -> str:
    setting = series.setting
    complete = f"{setting.dataset}, {len(setting.view_names)} complete views"
    return complete if setting.rate is None else setting.dataset
