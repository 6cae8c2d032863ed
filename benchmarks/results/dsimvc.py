"""Our runs of the DSIMVC paper's protocol, beside its tables."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from statistics import fmean

from benchmarks.results.shipped import rows_of, score, seconds
from mvbench.analysis.scores import PERCENT
from mvbench.records import Series
from mvbench.reporting.sources import PublishedFigures
from mvbench.reporting.text import grid

TABLE_1 = "dsimvc-table1"
RATES, MIDDLE = (0.1, 0.3, 0.5, 0.7), 0.5
AGREEMENT = 0.02  # a mean accuracy this near the paper's counts as reproduced

ByRate = dict[float | None, Series]

_papers = cache(PublishedFigures)


def by_dataset() -> dict[str, dict[str, ByRate]]:
    """Within a dataset, the most accurate method at the middle rate comes first."""
    found: dict[str, dict[str, ByRate]] = defaultdict(lambda: defaultdict(dict))
    for series in sorted(rows_of(TABLE_1), key=lambda series: not published(series)):
        setting = series.setting
        found[setting.dataset][series.method.title][setting.rate] = series
    return {
        dataset: dict(sorted(methods.items(), key=lambda item: -_accuracy(item[1].get(MIDDLE))))
        for dataset, methods in found.items()
    }


def published(series: Series | None, metric: str = "acc") -> float | None:
    if series is None or series.method.changed:
        return None
    rows = _papers().matching(series.setting)
    name = series.method.name
    return next((row.figures[f"{metric}_mean"] for row in rows if row.method == name), None)


def _accuracy(series: Series | None) -> float:
    return fmean(series.full.values("acc")) if series and series.full.finished else 0


def agreement() -> str:
    rows = []
    for dataset, methods in by_dataset().items():
        for title, by_rate in methods.items():
            pairs = [
                (series, published(series)) for series in by_rate.values() if series.full.finished
            ]
            if gaps := [_accuracy(series) - paper for series, paper in pairs if paper is not None]:
                span = " to ".join(dict.fromkeys(map(PERCENT.change, (min(gaps), max(gaps)))))
                rows.append([dataset, title, _outcome(gaps), span, f"{len(gaps)} of {len(RATES)}"])
    return grid(["Dataset", "Method", "Outcome", "Ours minus the paper's", "Rates run"], rows, 3)


def _outcome(gaps: list[float]) -> str:
    sides = {"above" if gap > 0 else "below" for gap in gaps if abs(gap) > AGREEMENT}
    if not sides:
        return "**reproduced**"
    everywhere = len(sides) == 1 and all(abs(gap) > AGREEMENT for gap in gaps)
    return " and ".join(sorted(sides)) + ("" if everywhere else " at some rates")


def accuracy() -> str:
    return "\n\n".join(f"### {dataset}\n\n{text}" for dataset, text in _tables("acc"))


def nmi_and_purity() -> str:
    return "\n\n".join(
        f"**{name} on {dataset}**\n\n{text}"
        for metric, name in (("nmi", "NMI"), ("purity", "Purity"))
        for dataset, text in _tables(metric, published_only=True)
    )


def _tables(metric: str, published_only: bool = False) -> Iterator[tuple[str, str]]:
    for dataset, methods in by_dataset().items():
        in_paper = {title for title, by in methods.items() if any(map(published, by.values()))}
        beside = ["Paper"] if in_paper else []
        header = [text for rate in RATES for text in [f"Rate {rate}", *beside]]
        rows = []
        for title, by_rate in methods.items():
            row = [title]
            for series in map(by_rate.get, RATES):
                row.append(score(series, metric))
                if in_paper:
                    row.append(PERCENT.figure(published(series, metric)))
            if title in in_paper or not published_only:
                rows.append([*row, seconds(by_rate.get(MIDDLE))])
        if rows:
            yield dataset, grid(["Method", *header, "CPU s"], rows)
