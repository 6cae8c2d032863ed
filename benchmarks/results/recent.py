"""Our runs of the methods since 2022, beside their published figures."""

from benchmarks.results.shipped import rows_of, score
from mvbench.analysis.scores import PERCENT
from mvbench.records import Series
from mvbench.reporting.document import Table
from mvbench.reporting.sources import PublishedFigures
from mvbench.reporting.text import grid


def beside_published(experiment: str) -> str:
    papers, table = PublishedFigures(), Table("", ["Data", "Method", "Ours", "Published"], 2)
    rows = []
    for series in sorted(rows_of(experiment), key=lambda s: (_data(s), s.method.title)):
        figures = [
            f"{PERCENT.figure(row.figures['acc_mean'])} ({table.footnote(row.source)})"
            for row in papers.matching(series.setting)
            if row.method == series.method.origin
        ]
        if figures:
            rows.append([_data(series), series.method.title, score(series), "; ".join(figures)])
    sources = " ".join(f"({mark}) {source}." for source, mark in table.footnotes.items())
    return f"{grid(table.header, rows, table.n_labels)}\n\n{sources}"


def _data(series: Series) -> str:
    setting = series.setting
    complete = f"{setting.dataset}, {len(setting.view_names)} complete views"
    return complete if setting.rate is None else setting.dataset
