"""The tables of a paper: datasets and methods down the side, rates or views along the top."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from mvbench.reporting.document import Emphasis, Item, Table, in_legend
from mvbench.reporting.means import SHORTFALLS
from mvbench.reporting.published import PublishedFigures, PublishedRow
from mvbench.reporting.samples import incomplete_in_words, incomplete_share, labelled_in_words
from mvbench.reporting.scores import Score, SettingScores
from mvbench.reporting.sentences import counted
from mvbench.reporting.sweeps import Sweep, conditions, natural_axis, sweeps
from mvbench.reporting.units import PERCENT, units_in_words
from mvbench.stats.paired import MIN_PAIRS

Column = tuple[str, float | None]  # a metric, and a rate or count of views
Block = dict[str, Sweep]  # one dataset, by metric

_MOST_COLUMNS, _MOST_ROWS = 8, 45  # what a page holds
_EMPHASIS: dict[int | None, Emphasis] = {1: "best", 2: "second"}


def score_tables(
    fields: dict[str, list[SettingScores]], published: PublishedFigures | None
) -> list[Table]:
    """Metrics stand side by side while they fit."""
    tables = []
    for blocks in _blocks(fields):
        metrics = list(dict.fromkeys(metric for block in blocks for metric in block))
        places = {x for block in blocks for sweep in block.values() for x in sweep.fields}
        xs = sorted(places, key=lambda x: x or 0)
        step = max(1, _MOST_COLUMNS // len(xs))
        for start in range(0, len(metrics), step):
            columns = [(metric, x) for metric in metrics[start : start + step] for x in xs]
            tables += _pages(blocks, columns, published)
    return tables


def wide_rows(fields: dict[str, list[SettingScores]]) -> list[dict[str, Any]]:
    """The same layout as data."""
    rows = []
    for sweep in (s for blocks in _blocks(fields) for block in blocks for s in block.values()):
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


def _blocks(fields: dict[str, list[SettingScores]]) -> Iterator[list[Block]]:
    """The blocks that can share a table, as they were run under the same conditions."""
    alike: dict[str, dict[str, list[SettingScores]]] = defaultdict(lambda: defaultdict(list))
    for metric, settings in fields.items():
        for scores in settings:
            alike[conditions(scores[0].setting, "rate")][metric].append(scores)
    for by_metric in alike.values():
        axis = natural_axis(next(iter(by_metric.values())))
        tables: dict[str, dict[str, Block]] = defaultdict(lambda: defaultdict(dict))
        for metric, settings in by_metric.items():
            for sweep in sweeps(settings, axis):
                tables[sweep.conditions][sweep.dataset][metric] = sweep
        yield from (list(blocks.values()) for blocks in tables.values())


def _pages(
    blocks: list[Block], columns: list[Column], published: PublishedFigures | None
) -> list[Table]:
    pages: list[tuple[Table, list[Score]]] = []
    for block in blocks:
        ours, theirs = _contents(block, columns, published)
        if not ours:
            continue
        sweep = next(iter(block.values()))
        rows = _order(ours, theirs)
        for start in range(0, len(rows), _MOST_ROWS):
            part = rows[start : start + _MOST_ROWS]
            if not pages or sum(map(len, pages[-1][0].blocks)) + len(part) > _MOST_ROWS:
                pages.append((_empty_table(sweep, columns, continued=bool(pages)), []))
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
        table.legend = _legend(shown) if shown else ""
        if any(row[1].emphasis == "aside" for row in table.rows):
            table.legend += " Published rows have their paper's repeats, and are not ranked."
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
    for title, scores in ours.items():
        name = next(iter(scores.values())).method.name
        rows += [title, *(key for key in theirs if key[0] == name)]
    return list(dict.fromkeys([*rows, *theirs]))


def _empty_table(sweep: Sweep, columns: list[Column], continued: bool) -> Table:
    metrics = list(dict.fromkeys(metric for metric, _ in columns))
    along = {"rate": " by rate", "views": " by number of views"}[sweep.axis]
    if columns[0][1] is None:
        header, groups, along = metrics, [], ""
    else:
        header = [f"{x:g}V" if sweep.axis == "views" else f"{x:g}" for _, x in columns]
        groups = [(metric, len(columns) // len(metrics)) for metric in metrics]
    title = f"{', '.join(metrics)}{along}; {sweep.conditions}{' (continued)' if continued else ''}"
    return Table(title, ["dataset", "method", *header], 2, groups)


def _our_row(
    table: Table, title: str, scores: dict[Column, Score], columns: list[Column]
) -> list[Item]:
    return [Item(title), *(_item(table, scores[c]) if c in scores else Item("-") for c in columns)]


def _item(table: Table, score: Score) -> Item:
    mark = table.footnote("; ".join(score.notes))
    if score.mean is None:
        causes = [word for status, word in SHORTFALLS.items() if score.arm.count(status)]
        return Item(causes[0] if causes else "-" if score.arm.finished else "not run", mark=mark)
    emphasis = _EMPHASIS.get(score.place, "") if score.fair else "aside"
    text = score.unit.mean_and_std(score.mean, score.std)
    return Item(text, emphasis, mark, tied=score.standing == "tied")


def _their_row(table: Table, rows: dict[Column, PublishedRow], columns: list[Column]) -> list[Item]:
    first = next(iter(rows.values()))
    items = [Item(first.title, "aside", table.footnote(first.note))]
    for metric, x in columns:
        figures = rows[metric, x].figures if (metric, x) in rows else {}
        text = PERCENT.mean_and_std(figures.get(f"{metric}_mean"), figures.get(f"{metric}_std"))
        items.append(Item(text, "aside"))
    return items


def _legend(scores: Sequence[Score]) -> str:
    counts = sorted({len(score.arm.runs) for score in scores})
    repeats = counted(counts[-1], "repeat")
    if len(counts) > 1:
        repeats = f"{counts[0]} to {repeats}"
    standings = {score.standing for score in scores}
    units = units_in_words({score.metric: score.unit for score in scores})
    parts = [in_legend(f"Scores {units}: mean ± standard deviation over {repeats}.")]
    if "best" in standings:
        lower = " (the lowest, where lower is better)" if any(s.sign < 0 for s in scores) else ""
        parts.append(f"{{best}}: the best mean{lower}.")
    if any(score.place == 2 for score in scores):
        parts.append("{second}: the second best.")
    if standings & {"tied", "worse"}:
        parts.append(
            "{tied}: not significantly worse than the best (paired t-test on the repeats that both "
            "have, 0.05, Holm-corrected within the setting; compare corrects over all settings, "
            "and so can differ)."
        )
    if any(s.standing == "untested" and len(s.by_repeat) < MIN_PAIRS for s in scores):
        parts.append(f"With fewer than {MIN_PAIRS} repeats, no difference is tested.")
    if any(score.method.is_grid_point for score in scores):
        parts.append("Of a grid, only the default and a label-free pick are ranked.")
    if any(score.method.oracle for score in scores):
        parts.append("An oracle chooses with the true labels, and is not ranked.")
    if any(score.method.imported for score in scores):
        parts.append("Imported rows were run elsewhere, on the same data and masks.")
    if any(score.by_repeat and not score.whole for score in scores):
        parts.append("A mean that lacks repeats or samples is not ranked.")
    series = [score.series for score in scores]
    parts += [in_legend(incomplete_in_words(series)), in_legend(labelled_in_words(series))]
    return " ".join(filter(None, parts))
