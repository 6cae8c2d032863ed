"""The tables of scores.

Settings that differ only in the rate, or only in the views, form a `Sweep`. That gives each setting
a `Place` in three dimensions: its dataset, the metric, and x, which is the rate or the number of
views. A `Layout` says which dimension runs down, across and within; the methods are the rows.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, product
from typing import Any, Literal, NamedTuple

from mvbench.analysis.partitions import incomplete_share
from mvbench.analysis.scores import PERCENT, Score, SettingScores
from mvbench.records import Setting
from mvbench.reporting.document import (
    BLANK,
    PAGE_ROWS,
    Emphasis,
    Item,
    Table,
    evenly_paged,
    in_legend,
    paged,
)
from mvbench.reporting.sources import PublishedFigures, PublishedRow
from mvbench.reporting.wording import (
    SHORTFALLS,
    at_rates,
    counted,
    disclosure,
    incomplete_in_words,
    labelled_in_words,
    listed,
    metric_in_words,
    rate_in_words,
    repeats_in_words,
    score_notes,
    units_in_words,
)
from mvbench.stats.paired import MIN_PAIRS

Axis = Literal["rate", "views"]
Dimension = Literal["dataset", "metric", "x"]

_PAGE_COLUMNS = 8  # of figures, that a page holds
# The main table is set tightly. These suit LaTeX's article class, whose page is the smallest.
_MAIN_COLUMNS, _MAIN_LINES = 9, 44
_CAPTION_CHARACTERS, _NOTE_CHARACTERS = 90, 135  # that take the height of one of its lines
_ALONG = {"rate": " by rate", "views": " by number of views"}
_PUBLISHED = "Published rows have their paper's code, settings and repeats, and are not ranked."
_EMPHASIS: dict[int | None, Emphasis] = {1: "best", 2: "second"}


class Conditions(NamedTuple):
    """What the settings of a table or a figure have in common."""

    protocol: str
    rate: float | None  # None where it varies
    holdout: float
    seed: int

    @classmethod
    def of(cls, setting: Setting, axis: Axis = "rate") -> "Conditions":
        rate = None if axis == "rate" else setting.rate
        return cls(setting.protocol_title, rate, setting.holdout, setting.seed)

    def __str__(self) -> str:
        rate = "" if self.rate is None else f" {self.rate:g}"
        holdout = f", hold-out {self.holdout:g}" if self.holdout else ""
        return f"protocol {self.protocol}{rate}{holdout}, seed {self.seed}"


@dataclass(frozen=True)
class Sweep:
    axis: Axis
    dataset: str  # with as much as tells it from the others
    conditions: Conditions
    fields: dict[float | None, SettingScores]  # by rate or count of views, rising

    @property
    def title(self) -> str:
        return f"{self.dataset}; {self.conditions}"

    def heading(self, x: float | None) -> str:
        return BLANK if x is None else f"{x:g}V" if self.axis == "views" else f"{x:g}"

    def by_method(self) -> dict[str, dict[float | None, Score]]:
        rows: dict[str, dict[float | None, Score]] = defaultdict(dict)
        for x, scores in self.fields.items():
            for score in scores:
                rows[score.method.title][x] = score
        return rows


def sweeps(fields: Sequence[SettingScores], axis: Axis) -> list[Sweep]:
    of_dataset: dict[str, list[Setting]] = defaultdict(list)
    groups: dict[Hashable, list[SettingScores]] = defaultdict(list)
    for scores in fields:
        setting = scores[0].setting
        of_dataset[setting.dataset_title].append(setting)
        fixed = setting.view_names if axis == "rate" else None
        key = (setting.dataset_title, setting.n_clusters, Conditions.of(setting, axis), fixed)
        groups[key].append(scores)
    found = []
    for group in groups.values():
        chains = [_by_rate(group)] if axis == "rate" else _nested(group)
        for by_x in chains:
            last = list(by_x.values())[-1][0].setting
            name = _dataset(last, of_dataset[last.dataset_title], axis, len(chains) > 1)
            found.append(Sweep(axis, name, Conditions.of(last, axis), by_x))
    return found


def natural_axis(fields: Sequence[SettingScores]) -> Axis:
    """The rate, unless only the views vary."""
    for axis in ("rate", "views"):
        if any(len(sweep.fields) > 1 for sweep in sweeps(fields, axis)):
            return axis
    return "rate"


def _by_rate(group: list[SettingScores]) -> dict[float | None, SettingScores]:
    ordered = sorted(group, key=lambda scores: scores[0].setting.rate or 0)
    return {scores[0].setting.rate: scores for scores in ordered}


def _nested(group: list[SettingScores]) -> list[dict[float | None, SettingScores]]:
    """Chains of selections, in each of which a selection holds the views of the one before."""
    chains: list[list[SettingScores]] = []
    for scores in sorted(group, key=lambda scores: -len(scores[0].setting.view_names)):
        views = set(scores[0].setting.view_names)
        holders = [chain for chain in chains if views < set(chain[0][0].setting.view_names)]
        if holders:
            holders[0].insert(0, scores)
        else:
            chains.append([scores])
    return [{len(scores[0].setting.view_names): scores for scores in chain} for chain in chains]


def _dataset(setting: Setting, siblings: list[Setting], axis: Axis, several: bool) -> str:
    selections = {sibling.view_names for sibling in siblings}
    count = len(setting.view_names)
    name = setting.dataset_title
    if several or (axis == "rate" and sum(len(views) == count for views in selections) > 1):
        name += f" ({', '.join(setting.view_names)})"
    elif axis == "rate" and len(selections) > 1:
        name += f", {counted(count, 'view')}"
    if len({sibling.n_clusters for sibling in siblings}) > 1:
        name += f", {setting.n_clusters} clusters"
    return name


def _sweeps_by_conditions(fields: dict[str, list[SettingScores]]) -> Iterator[list[Sweep]]:
    """Those that can share a table, dataset by dataset, and within a dataset by metric."""
    alike: dict[Conditions, dict[str, list[SettingScores]]] = defaultdict(lambda: defaultdict(list))
    for metric, settings in fields.items():
        for scores in settings:
            alike[Conditions.of(scores[0].setting)][metric].append(scores)
    for by_metric in alike.values():
        axis = natural_axis(next(iter(by_metric.values())))
        tables: dict[Conditions, dict[str, list[Sweep]]] = defaultdict(lambda: defaultdict(list))
        for settings in by_metric.values():
            for sweep in sweeps(settings, axis):
                tables[sweep.conditions][sweep.dataset].append(sweep)
        for by_dataset in tables.values():
            yield [sweep for its_sweeps in by_dataset.values() for sweep in its_sweeps]


class Place(NamedTuple):
    dataset: str
    metric: str
    x: float | None


class Layout(NamedTuple):
    """A dimension that it does not name gets a table for each of its values."""

    down: Dimension | None  # a block of rows for each value
    across: Dimension  # a group of columns for each
    within: Dimension | None  # a column for each, in every group

    @classmethod
    def chosen(cls, across: str, xs: list[float | None]) -> "Layout":
        """For the value of `--across`, or "main" for the field's main table."""
        if across == "main":
            return cls(None if xs == [None] else "x", "dataset", "metric")
        if across == "datasets":
            return cls(None, "dataset", "x" if len(xs) > 1 else "metric")
        return cls("dataset", "metric", None if xs == [None] else "x")


Column = tuple[Any, Any]  # its values of `across` and `within`


class _Row(NamedTuple):
    """Ours has scores, and a paper's has published figures, each with its metric."""

    title: str
    scores: dict[Column, Score]
    published: dict[Column, tuple[PublishedRow, str]]
    method: str


class _Block(NamedTuple):
    label: str
    rows: list[_Row]


def score_tables(
    fields: dict[str, list[SettingScores]],
    across: str,
    order: Sequence[str],
    names: Mapping[str, str],
    papers: PublishedFigures | None,
) -> list[Table]:
    """`order` has the titles of the rows, and `names` the text to show for some metrics."""
    tables: list[Table] = []
    for alike in _sweeps_by_conditions(fields):
        cells = {
            Place(sweep.dataset, scores[0].metric, x): scores
            for sweep in alike
            for x, scores in sweep.fields.items()
        }
        layout = Layout.chosen(across, _values(cells, "x"))
        apart = [dimension for dimension in Place._fields if dimension not in layout]
        sheets: dict[Hashable, dict[Place, SettingScores]] = defaultdict(dict)
        for place, scores in cells.items():
            sheets[tuple(getattr(place, dimension) for dimension in apart)][place] = scores
        for shown in sheets.values():
            sheet = Sheet(shown, layout, alike[0], order, names, papers, across == "main")
            tables += sheet.tables()
    return tables


def _values(cells: Mapping[Place, SettingScores], dimension: Dimension | None) -> list[Any]:
    """Rates and counts rise, and anything else keeps its order."""
    values = dict.fromkeys(_at(place, dimension) for place in cells)
    return sorted(values, key=lambda x: x or 0) if dimension == "x" else list(values)


def _at(place: Place, dimension: Dimension | None) -> Any:
    return dimension and getattr(place, dimension)


@dataclass(frozen=True)
class Sheet:
    """Scores in a layout. It becomes several tables if a page cannot hold it."""

    cells: dict[Place, SettingScores]
    layout: Layout
    sweep: Sweep  # any of its own, for the axis and the conditions
    order: Sequence[str]
    names: Mapping[str, str]
    papers: PublishedFigures | None
    is_main: bool = False

    def tables(self) -> Iterator[Table]:
        for columns in self._pages_of_columns():
            # How much room the main table's notes leave shows only once it is made.
            for room in range(_MAIN_LINES, 4, -4) if self.is_main else [PAGE_ROWS]:
                pages = enumerate(self._pages_of_rows(columns, room))
                tables = [self._table(columns, blocks, continued=n > 0) for n, blocks in pages]
                if max(map(_n_lines, tables)) <= _MAIN_LINES:
                    break
            yield from tables

    def _column(self, place: Place) -> Column:
        return _at(place, self.layout.across), _at(place, self.layout.within)

    def _pages_of_columns(self) -> list[list[Column]]:
        """A group is never split. Over blocks all groups are alike; else no column is empty."""
        filled = set(map(self._column, self.cells))
        across, within = (_values(self.cells, d) for d in (self.layout.across, self.layout.within))
        groups = (
            [column for column in product([value], within) if self.layout.down or column in filled]
            for value in across
        )
        if self.is_main:
            return [list(chain(*page)) for page in evenly_paged(groups, len, _MAIN_COLUMNS)]
        return [list(chain(*page)) for page in paged(groups, len, _PAGE_COLUMNS)]

    def _pages_of_rows(self, columns: list[Column], room: int) -> list[list[_Block]]:
        """In a block, a published row follows ours of that name. Without blocks, all come last."""
        down, blocks, last = self.layout.down, [], []
        for value in _values(self.cells, down):
            cells = {self._column(p): s for p, s in self.cells.items() if _at(p, down) == value}
            ours, theirs = self._rows({c: cells[c] for c in columns if c in cells})
            rows, label = _interleaved(ours, theirs) if down else ours, self._label(value)
            blocks += [_Block(label, part) for part in paged(rows, lambda _: 1, room)]
            last += [_Block("", theirs)] if theirs and not down else []
        if self.is_main:
            pages = evenly_paged(blocks, lambda block: len(block.rows) + 1, room + 1)
        else:
            pages = paged(blocks, lambda block: len(block.rows), room)
        pages[-1] += last
        return pages

    def _rows(self, cells: dict[Column, SettingScores]) -> tuple[list[_Row], list[_Row]]:
        """Every block of the main table has all of our rows, so that it shows what they lack."""
        everywhere = chain(*self.cells.values()) if self.is_main else ()
        ours = {s.method.title: _Row(s.method.title, {}, {}, s.method.name) for s in everywhere}
        theirs: dict[tuple[str, str], _Row] = {}
        for column, scores in cells.items():
            for score in scores:
                title = score.method.title
                ours.setdefault(title, _Row(title, {}, {}, score.method.name))
                ours[title].scores[column] = score
            for paper in self._published(scores):
                row = theirs.setdefault(
                    (paper.title, paper.source), _Row(paper.title, {}, {}, paper.method)
                )
                row.published[column] = paper, scores[0].metric
        return [ours[title] for title in self.order if title in ours], list(theirs.values())

    def _published(self, scores: SettingScores) -> list[PublishedRow]:
        rows = self.papers.matching(scores[0].setting) if self.papers else []
        return [row for row in rows if f"{scores[0].metric}_mean" in row.figures]

    def _label(self, value: Any) -> str:
        """Of a block."""
        if self.layout.down != "x":
            return self._heading(self.layout.down, value)
        if self.sweep.axis == "views":
            return counted(value, "view")
        return f"{rate_in_words(next(iter(self.cells.values()))[0].setting)} {value:g}"

    def _heading(self, dimension: Dimension | None, value: Any) -> str:
        if dimension == "x":
            return self.sweep.heading(value)
        return self.names.get(value, value) if dimension == "metric" else value or ""

    def _table(self, columns: list[Column], blocks: list[_Block], continued: bool) -> Table:
        down, across, within = self.layout
        metrics = self._metrics(columns)
        caption = _caption(metrics, blocks, columns)
        title = caption
        if down:
            along = _ALONG[self.sweep.axis] if "x" in self.layout else ""
            title = f"{', '.join(metrics.values())}{along}; {self.sweep.conditions}"
            title += " (continued)" if continued else ""
        labels = [self.sweep.axis if down == "x" else down, "method"] if down else ["method"]
        rows = [row for block in blocks for row in block.rows]
        series = [score.series for row in rows for score in row.scores.values()]
        groups = Counter(group for group, _ in columns) if within else Counter()
        header = [self._heading(within or across, b if within else a) for a, b in columns]
        table = Table(
            title,
            [*labels, *header],
            len(labels),
            [(self._heading(across, group), span) for group, span in groups.items()],
            legend=_legend(rows),
            caption=caption and f"{caption}.",
            name="main" if self.is_main else "-".join(metrics),
            disclosure=disclosure(series, name_all=any(row.published for row in rows)),
            compact=self.is_main,
        )
        table.blocks = [self._items(table, block, columns) for block in blocks]
        if self.is_main and any(item.text == BLANK for row in table.rows for item in row):
            table.legend += " A dash: no result."
        return table

    def _metrics(self, columns: list[Column]) -> dict[str, str]:
        """Those in these columns, with the text to show for each."""
        shown = {place.metric for place in self.cells if self._column(place) in columns}
        return {m: self.names.get(m, m) for m in _values(self.cells, "metric") if m in shown}

    def _items(self, table: Table, block: _Block, columns: list[Column]) -> list[list[Item]]:
        """A paper's note is about a dataset: it marks the row's name if the row has only one."""
        marks_name = self.layout.down == "dataset"
        if not marks_name and block.rows[0].published:  # the letters then go column by column
            for column, (place, scores) in product(columns, self.cells.items()):
                for paper in self._published(scores) if self._column(place) == column else ():
                    table.footnote(paper.note)
        lines = [
            _our_items(table, row, columns, self.is_main)
            if not row.published
            else _their_items(table, row, columns, marks_name)
            for row in block.rows
        ]
        if not self.layout.down:
            return lines
        return [[Item("" if number else block.label), *line] for number, line in enumerate(lines)]


def _n_lines(table: Table) -> float:
    """About the height of a compact table, with its blocks' headings and all its text."""
    caption = len(table.caption + table.disclosure) / _CAPTION_CHARACTERS
    notes = len(table.legend + "".join(table.footnotes)) / _NOTE_CHARACTERS
    return sum(len(block) + 1 for block in table.blocks) + caption + notes + 2


def _interleaved(ours: list[_Row], theirs: list[_Row]) -> list[_Row]:
    """The published rows of methods that we did not run come last."""
    by_method = defaultdict(list)
    for row in theirs:
        by_method[row.method].append(row)
    rows = []
    for row in ours:
        rows += [row, *by_method.pop(row.method, [])]
    return rows + [row for row in theirs if row not in rows]


def _our_items(table: Table, row: _Row, columns: list[Column], marks_name: bool) -> list[Item]:
    """With `marks_name`, a note that holds for the whole row stands once, by its name."""
    notes = {column: score_notes(score) for column, score in row.scores.items()}
    first = next(iter(notes.values()), []) if marks_name else []
    common = [note for note in first if all(note in each for each in notes.values())]
    items = [Item(row.title, mark=table.footnote("; ".join(common)))]
    for column in columns:
        own = "; ".join(note for note in notes.get(column, ()) if note not in common)
        items.append(_score_item(row.scores.get(column), table.footnote(own)))
    return items


def _score_item(score: Score | None, mark: str) -> Item:
    if score is None:
        return Item(BLANK)
    if score.mean is None:
        causes = [word for status, word in SHORTFALLS.items() if score.arm.count(status)]
        return Item(causes[0] if causes else BLANK if score.arm.finished else "not run", mark=mark)
    emphasis = _EMPHASIS.get(score.place, "") if score.fair else "aside"
    text = score.unit.mean_and_std(score.mean, score.std)
    return Item(text, emphasis, mark, tied=score.standing == "tied")


def _their_items(table: Table, row: _Row, columns: list[Column], marks_name: bool) -> list[Item]:
    first, _ = next(iter(row.published.values()))
    items = dict.fromkeys(columns, Item(BLANK, "aside"))
    for column, (paper, metric) in row.published.items():
        mean, std = paper.figures[f"{metric}_mean"], paper.figures.get(f"{metric}_std")
        mark = "" if marks_name else table.footnote(paper.note)
        items[column] = Item(PERCENT.mean_and_std(mean, std), "aside", mark)
    return [
        Item(row.title, "aside", table.footnote(first.note) if marks_name else ""),
        *items.values(),
    ]


def _caption(metrics: Mapping[str, str], blocks: list[_Block], columns: list[Column]) -> str:
    """What was measured on which settings. Empty for a page of published rows alone."""
    series = [
        row.scores[column].series
        for block in blocks
        for column, row in product(columns, block.rows)
        if column in row.scores
    ]
    if not series:
        return ""
    what = listed(metric_in_words(name, text, series[0]) for name, text in metrics.items())
    settings = [each.setting for each in series]
    where = listed(setting.dataset_title for setting in settings) + at_rates(settings)
    return f"Clustering {what} on {where} ({Conditions.of(settings[0])})"


def _legend(rows: list[_Row]) -> str:
    """It explains only the marks that these rows have."""
    if not (scores := [score for row in rows for score in row.scores.values()]):
        return _PUBLISHED * any(row.published for row in rows)
    repeats = repeats_in_words(len(score.arm.runs) for score in scores)
    standings = {score.standing for score in scores}
    units = units_in_words({score.metric: score.unit for score in scores})
    parts = [in_legend(f"Scores {units}: mean ± standard deviation over {repeats}.")]
    if "best" in standings:
        lower = " (the lowest, where lower is better)" if any(s.sign < 0 for s in scores) else ""
        parts.append(f"{{best}}: the best mean{lower}.")
    if any(score.place == 2 for score in scores):
        parts.append("{second}: the second best.")
    if standings & {"tied", "worse"}:
        best = "the leading ranked method" if any(s.displaced_by for s in scores) else "the best"
        parts.append(
            f"{{tied}}: not significantly worse than {best} (paired t-test on the repeats that "
            "both have, 0.05, Holm-corrected within the setting)."
        )
    if "untested" in standings and any(s.rankable and len(s.values) < MIN_PAIRS for s in scores):
        parts.append(f"With fewer than {MIN_PAIRS} repeats, no difference is tested.")
    if any(score.method.is_grid_point for score in scores):
        parts.append("Of a grid, only the default and a label-free pick are ranked.")
    if any(score.method.tuning and score.fair for score in scores):
        parts.append("A tuned method chose its parameters in each repeat, without the labels.")
    if any(score.method.oracle for score in scores):
        parts.append("An oracle chooses with the true labels, and is not ranked.")
    if any(score.method.imported and not score.method.shown_as for score in scores):
        parts.append("Imported rows were run elsewhere, on the same data and masks.")
    if any(score.by_repeat and not score.whole for score in scores):
        parts.append("A mean that lacks repeats or samples is not ranked.")
    series = [score.series for score in scores]
    parts += [in_legend(incomplete_in_words(series)), in_legend(labelled_in_words(series))]
    if any(row.published for row in rows):
        parts.append(_PUBLISHED)
    return " ".join(filter(None, parts))


def wide_rows(fields: dict[str, list[SettingScores]]) -> list[dict[str, Any]]:
    """The usual layout as data."""
    rows = []
    for sweep in (sweep for alike in _sweeps_by_conditions(fields) for sweep in alike):
        for method, scores in sweep.by_method().items():
            first = next(iter(scores.values()))
            row: dict[str, Any] = {"conditions": str(sweep.conditions), "metric": first.metric}
            row |= {"dataset": sweep.dataset, "method": method, "oracle": first.method.oracle}
            for x, score in scores.items():
                at = "" if x is None else f"{sweep.axis} {x:g} "
                row |= {f"{at}mean": score.mean, f"{at}std": score.std}
                row |= {f"{at}standing": score.standing, f"{at}note": "; ".join(score_notes(score))}
                row[f"{at}missing_samples"] = incomplete_share(score.series)
            rows.append(row)
    return rows
