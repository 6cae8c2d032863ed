"""Score tables with the datasets along the top, and each method once down the side."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from mvbench.analysis.scores import Score, SettingScores
from mvbench.reporting.captions import caption, measured
from mvbench.reporting.document import PAGE_ROWS, Item, Table
from mvbench.reporting.published import PublishedFigures
from mvbench.reporting.score_items import legend, published_item, score_item
from mvbench.reporting.sweeps import Block, Sweep, blocks_by_conditions

_MOST_COLUMNS = 8  # what a page holds


class _Column(NamedTuple):
    heading: str
    metric: str
    scores: SettingScores


def crosswise_tables(
    fields: dict[str, list[SettingScores]],
    published: PublishedFigures | None,
    names: Mapping[str, str],
) -> list[Table]:
    """Under a dataset stand its rates, with a table for each metric; at one rate, the metrics."""
    tables: list[Table] = []
    for blocks in blocks_by_conditions(fields):
        metrics = list(dict.fromkeys(metric for block in blocks for metric in block))
        has_axis = len({x for b in blocks for sweep in b.values() for x in sweep.fields}) > 1
        for shown in [[metric] for metric in metrics] if has_axis else [metrics]:
            groups = {_dataset(block): _columns(block, shown, has_axis, names) for block in blocks}
            for page in _pages({name: columns for name, columns in groups.items() if columns}):
                tables += _tables(page, published, names)
    return tables


def _dataset(block: Block) -> str:
    return next(iter(block.values())).dataset


def _columns(
    block: Block, metrics: Sequence[str], has_axis: bool, names: Mapping[str, str]
) -> list[_Column]:
    def heading(sweep: Sweep, metric: str, x: float | None) -> str:
        return sweep.heading(x) if has_axis else names.get(metric, metric)

    return [
        _Column(heading(block[metric], metric, x), metric, scores)
        for metric in metrics
        if metric in block
        for x, scores in block[metric].fields.items()
    ]


def _pages(groups: dict[str, list[_Column]]) -> Iterator[dict[str, list[_Column]]]:
    page: dict[str, list[_Column]] = {}
    for name, columns in groups.items():
        if page and sum(map(len, page.values())) + len(columns) > _MOST_COLUMNS:
            yield page
            page = {}
        page[name] = columns
    yield page


def _tables(
    groups: dict[str, list[_Column]], published: PublishedFigures | None, names: Mapping[str, str]
) -> Iterator[Table]:
    columns = [column for group in groups.values() for column in group]
    scores = sorted((s for c in columns for s in c.scores), key=lambda s: s.method.place)
    metrics = {column.metric: names.get(column.metric, column.metric) for column in columns}
    text = caption(
        measured(metrics, scores[0].series), [s.series for c in columns for s in c.scores]
    )
    titles = list(dict.fromkeys(score.method.title for score in scores))
    for start in range(0, len(titles), PAGE_ROWS):
        part = titles[start : start + PAGE_ROWS]
        table = Table(
            text.removesuffix("."),
            ["method", *(column.heading for column in columns)],
            1,
            [(name, len(group)) for name, group in groups.items()],
            caption=text,
            name="-".join(dict.fromkeys(column.metric for column in columns)),
        )
        table.blocks = [[[Item(t), *(_item(table, t, c.scores) for c in columns)] for t in part]]
        theirs = _published_rows(table, columns, published) if part[-1] == titles[-1] else []
        table.blocks += [theirs] if theirs else []
        table.legend = legend([s for s in scores if s.method.title in part], bool(theirs))
        yield table


def _item(table: Table, title: str, scores: Sequence[Score]) -> Item:
    score = next((score for score in scores if score.method.title == title), None)
    return Item("-") if score is None else score_item(table, score)


def _published_rows(
    table: Table, columns: Sequence[_Column], published: PublishedFigures | None
) -> list[list[Item]]:
    rows: dict[tuple[str, str], list[Item]] = {}
    for number, column in enumerate(columns, start=1):
        for row in published.matching(column.scores[0].setting) if published else ():
            if f"{column.metric}_mean" in row.figures:
                empty = [Item(row.title, "aside"), *[Item("-", "aside")] * len(columns)]
                items = rows.setdefault((row.title, row.source), empty)
                items[number] = published_item(row, column.metric, table.footnote(row.note))
    return list(rows.values())
