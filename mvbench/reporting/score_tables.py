"""The tables of a paper: datasets and methods down the side, rates or views along the top."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from mvbench.analysis.partitions import incomplete_share
from mvbench.analysis.scores import Score, SettingScores
from mvbench.reporting.captions import caption, measured
from mvbench.reporting.document import PAGE_ROWS, Item, Table
from mvbench.reporting.published import PublishedFigures, PublishedRow
from mvbench.reporting.score_items import PUBLISHED, legend, published_item, score_item
from mvbench.reporting.sweeps import Block, Sweep, blocks_by_conditions

Column = tuple[str, float | None]  # a metric, and a rate or count of views

_MOST_COLUMNS = 8  # what a page holds


def score_tables(
    fields: dict[str, list[SettingScores]],
    published: PublishedFigures | None,
    names: Mapping[str, str],
) -> list[Table]:
    """Metrics stand side by side while they fit. `names` has the text to show for some."""
    tables = []
    for blocks in blocks_by_conditions(fields):
        metrics = list(dict.fromkeys(metric for block in blocks for metric in block))
        places = {x for block in blocks for sweep in block.values() for x in sweep.fields}
        xs = sorted(places, key=lambda x: x or 0)
        step = max(1, _MOST_COLUMNS // len(xs))
        for start in range(0, len(metrics), step):
            columns = [(metric, x) for metric in metrics[start : start + step] for x in xs]
            tables += _pages(blocks, columns, published, names)
    return tables


def wide_rows(fields: dict[str, list[SettingScores]]) -> list[dict[str, Any]]:
    """The same layout as data."""
    rows = []
    for sweep in (
        s for blocks in blocks_by_conditions(fields) for block in blocks for s in block.values()
    ):
        for method, scores in sweep.by_method().items():
            first = next(iter(scores.values()))
            row: dict[str, Any] = {"conditions": sweep.conditions, "metric": first.metric}
            row |= {"dataset": sweep.dataset, "method": method, "oracle": first.method.oracle}
            for x, score in scores.items():
                at = "" if x is None else f"{sweep.axis} {x:g} "
                row |= {f"{at}mean": score.mean, f"{at}std": score.std}
                row |= {f"{at}standing": score.standing, f"{at}note": "; ".join(score.notes)}
                row[f"{at}missing_samples"] = incomplete_share(score.series)
            rows.append(row)
    return rows


def _pages(
    blocks: list[Block],
    columns: list[Column],
    published: PublishedFigures | None,
    names: Mapping[str, str],
) -> list[Table]:
    metrics = {metric: names.get(metric, metric) for metric, _ in columns}
    pages: list[tuple[Table, list[Score]]] = []
    for block in blocks:
        ours, theirs = _contents(block, columns, published)
        if not ours:
            continue
        sweep = next(iter(block.values()))
        rows = _order(ours, theirs)
        for start in range(0, len(rows), PAGE_ROWS):
            part = rows[start : start + PAGE_ROWS]
            if not pages or sum(map(len, pages[-1][0].blocks)) + len(part) > PAGE_ROWS:
                pages.append((_empty_table(sweep, columns, metrics, continued=bool(pages)), []))
            table, shown = pages[-1]
            shown += [score for row in part if isinstance(row, str) for score in ours[row].values()]
            lines = [
                _our_row(table, row, ours[row], columns)
                if isinstance(row, str)
                else _their_row(table, theirs[row], columns)
                for row in part
            ]
            labels = [sweep.dataset] + [""] * (len(lines) - 1)
            table.blocks.append([[Item(a), *b] for a, b in zip(labels, lines, strict=True)])
    for table, shown in pages:
        has_published = any(row[1].emphasis == "aside" for row in table.rows)
        table.legend = legend(shown, has_published) if shown else PUBLISHED
        if series := [score.series for score in shown]:
            table.caption = caption(measured(metrics, series[0]), series)
    return [table for table, _ in pages]


_Ours = dict[str, dict[Column, Score]]  # by the method's title
_Theirs = dict[tuple[str, str], dict[Column, PublishedRow]]  # by the method's name, and the source


def _contents(
    block: Block, columns: list[Column], published: PublishedFigures | None
) -> tuple[_Ours, _Theirs]:
    ours: _Ours = defaultdict(dict)
    theirs: _Theirs = defaultdict(dict)
    for metric, x in columns:
        scores = block[metric].fields.get(x, []) if metric in block else []
        for score in scores:
            ours[score.method.title][metric, x] = score
        for row in published.matching(scores[0].setting) if published and scores else ():
            if f"{metric}_mean" in row.figures:
                theirs[row.method, row.source][metric, x] = row
    return ours, theirs


def _order(ours: _Ours, theirs: _Theirs) -> list[str | tuple[str, str]]:
    """A published row follows our row of that name; those that we did not run come last."""
    rows: list[str | tuple[str, str]] = []
    for title, scores in sorted(ours.items(), key=_place):
        name = next(iter(scores.values())).method.name
        rows += [title, *(key for key in theirs if key[0] == name)]
    return list(dict.fromkeys([*rows, *theirs]))


def _place(row: tuple[str, dict[Column, Score]]) -> int:
    return next(iter(row[1].values())).method.place


def _empty_table(
    sweep: Sweep, columns: list[Column], names: Mapping[str, str], continued: bool
) -> Table:
    metrics = list(names.values())
    along = {"rate": " by rate", "views": " by number of views"}[sweep.axis]
    if columns[0][1] is None:
        header, groups, along = metrics, [], ""
    else:
        header = [sweep.heading(x) for _, x in columns]
        groups = [(metric, len(columns) // len(metrics)) for metric in metrics]
    title = f"{', '.join(metrics)}{along}; {sweep.conditions}{' (continued)' if continued else ''}"
    return Table(title, ["dataset", "method", *header], 2, groups, name="-".join(names))


def _our_row(
    table: Table, title: str, scores: dict[Column, Score], columns: list[Column]
) -> list[Item]:
    return [
        Item(title),
        *(score_item(table, scores[c]) if c in scores else Item("-") for c in columns),
    ]


def _their_row(table: Table, rows: dict[Column, PublishedRow], columns: list[Column]) -> list[Item]:
    first = next(iter(rows.values()))
    figures = (published_item(rows.get((metric, x)), metric) for metric, x in columns)
    return [Item(first.title, "aside", table.footnote(first.note)), *figures]
