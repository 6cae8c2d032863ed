"""From the grids of a set of files to views and labels.

Each step is a module, and decides for all tables together where they can inform one another:

    outline       where the header and the data lie in a grid
    long_form     a table with one value a row becomes one table for each view
    columns       which column holds names, and which only describe the features
    orientation   whether the samples are the rows or the columns
    views         which columns are labels, covariates and features

This module decides what each table is for. Tables of numbers are read first and say who the samples
are. A table of words that names none of them, such as a key to the genes, is a side file.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from mvbench.data.dataset import Dataset
from mvbench.errors import InputError, abbreviate, unknown
from mvbench.readers.formats.cells import MISSING, NUMBER, TEXT, Grid, upright_labels
from mvbench.readers.formats.table_files import load_grids
from mvbench.readers.join import Contents, SampleRows, join_views, stacked_parts
from mvbench.readers.reading import OWN_FILE, TABLE_KEYS, TEXT_KEYS, Reading, ambiguous, setting
from mvbench.readers.tables.columns import NamedTable, find_names, possible_ids, upright_table
from mvbench.readers.tables.long_form import long_roles, pivoted
from mvbench.readers.tables.orientation import samples_in_columns
from mvbench.readers.tables.outline import Outline, find_outline
from mvbench.readers.tables.views import (
    Role,
    guessed_role,
    is_table_of_classes,
    label_table,
    view_table,
)
from mvbench.readers.vocabulary import (
    ANNOTATION_WORD,
    FEATURE_WORD,
    KEY_NAME,
    LABELS_NAME,
    PARTS,
    PERHAPS_SHEET_NAME,
    SAMPLE_WORD,
    SHEET_NAME,
    listed_table_name,
    loose_ids,
    mentions_covariate,
    names_classes,
    names_ids,
    part_and_whole,
    plain,
    table_name,
)


class Tables:
    """Those that the dataset file asks for, or else all. A long table gives one for each view.

    `ready` are the views of the Matrix Market files beside them.
    """

    def __init__(
        self, files: Mapping[Path, str], ready: dict[str, SampleRows], reading: Reading
    ) -> None:
        self.reading, self.ready = reading, ready
        self.grids: dict[str, Grid] = {}
        self._outlines: dict[Grid, Outline] = {}
        self._known = {*ready, *map(table_name, files)}
        for path in self._wanted(files):
            self._add(load_grids(path, files[path], reading))
        self._check_names()
        for name in self._possible_views():
            if not self.is_ragged_text(name) and (
                roles := long_roles(outline := self.outline(name))
            ):
                grids, self.grids = list(self.grids.values()), {}
                at = grids.index(outline.grid)
                self._add([*grids[:at], *pivoted(outline, roles, reading), *grids[at + 1 :]])

    @property
    def names(self) -> list[str]:
        return [*self.ready, *self.grids]

    def find(self, name: str) -> str:
        """The table of this name, which may be given with its file's suffix."""
        if (found := self._find(name)) is None:
            raise unknown("table", name, self._known)
        return found

    def outline(self, name: str) -> Outline:
        grid = self.grids[name]
        if grid not in self._outlines:
            self._outlines[grid] = find_outline(grid, self.reading)
        return self._outlines[grid]

    def is_ragged_text(self, name: str) -> bool:
        """Whether it is words that form no table, beside other tables."""
        if len(self.names) < 2 or not _is_secondary(self.grids[name]):
            return False
        try:
            find_outline(self.grids[name], replace(self.reading, notes=[]))
        except InputError:
            return True
        return False

    def only(self, names: Collection[str]) -> Self:
        some = copy(self)
        some.grids = {name: grid for name, grid in self.grids.items() if name in names}
        some.ready = {name: view for name, view in self.ready.items() if name in names}
        return some

    def _find(self, name: str) -> str | None:
        keys = (name, listed_table_name(name), Path(name).stem)
        return next((key for key in keys if key in self.names), None)

    def _check_names(self) -> None:
        """Options for one table must not miss it because it is called something else."""
        stated = self.reading.description.table
        if not self.reading.inherits:
            for name in stated:
                if name not in self._known:
                    raise unknown("table", name, self._known)
            return
        for name in self.grids:
            if stated and name not in stated and not LABELS_NAME.fullmatch(name):
                raise InputError(
                    f"The data's dataset file has options for single tables, and the new table "
                    f"{name} is none of {abbreviate(stated)}. {OWN_FILE}"
                )

    def _add(self, grids: list[Grid]) -> None:
        for grid in grids:
            if grid.name in self.grids:
                raise InputError(
                    f"{self.grids[grid.name].source} and {grid.source} would both be the table "
                    f"'{grid.name}'. Remove or rename one."
                )
            self.grids[grid.name] = grid
            self._known.add(grid.name)

    def _wanted(self, files: Mapping[Path, str]) -> Iterator[Path]:
        description = self.reading.description
        views = {name.removesuffix(".gz") for _, name in description.named_views()}
        listed = {name.removesuffix(".gz") for name in description.listed}
        is_within_a_table = views - self._known - {path.name for path in files}
        wants_all = not views or (is_within_a_table and "xlsx" not in files.values())
        for path, kind in files.items():
            name = table_name(path)
            is_labels = description.labels is None and LABELS_NAME.fullmatch(name)
            is_wanted = wants_all or {name, path.name} & listed or is_labels or kind == "xlsx"
            has_namesake = any(table_name(p) == name and p.name in listed for p in files)
            if is_wanted and (path.name in listed or not has_namesake):
                yield path

    def _possible_views(self) -> list[str]:
        description = self.reading.description
        listed = [self._find(name) for _, name in description.named_views()]
        if listed and all(listed):
            return [name for name in self.grids if name in listed]
        labels = self._find(description.labels) if description.labels else None
        return [name for name in self.grids if name != labels and not LABELS_NAME.fullmatch(name)]


def read_tables(files: Mapping[Path, str], source: str, reading: Reading) -> Dataset:
    """`files` gives the format of each. The views of a 10x matrix among them are read first."""
    ready: dict[str, SampleRows] = {}
    if "mtx" in files.values():
        from mvbench.readers.formats.omics import load_matrices

        ready, parts = load_matrices(files, source, reading)
        files = {path: kind for path, kind in files.items() if path not in parts}
    if not files or ready.keys() & reading.description.table.keys():
        keys = TABLE_KEYS if any(view.ids for view in ready.values()) else TEXT_KEYS
        reading.refuse(["table"] if files else keys, "a 10x matrix")
    return join_views(_whole(Tables(files, ready, reading), source, reading), reading)


def table_numbers(path: Path, kind: str, reading: Reading) -> tuple[np.ndarray, list[str]]:
    """The columns of numbers in a table that stands beside arrays, and their names."""
    outline = find_outline(load_grids(path, kind, reading)[0], reading)
    outline = outline.without(*outline.worded_columns)
    return outline.numbers, outline.names


def _whole(tables: Tables, source: str, reading: Reading) -> Contents:
    """Training and test tables are read apart, and then stacked.

    The grids, which take the most memory, end with this call.
    """
    split = {name: part_and_whole(name) for name in tables.names}
    views = {pair for pair in split.values() if pair[0] and not LABELS_NAME.fullmatch(pair[1])}
    order = [part for part in PARTS if any(part == own for own, _ in views)]
    wholes = {whole for _, whole in views}
    if reading.description.views or len(order) < 2 or len(views) < len(order) * len(wholes):
        return _contents(tables, source, reading)
    parts = {p: tables.only([n for n in split if split[n][0] in (p, None)]) for p in order}
    return stacked_parts({p: _contents(own, source, reading) for p, own in parts.items()}, reading)


def _contents(tables: Tables, source: str, reading: Reading) -> Contents:
    description, label_name = reading.description, _label_name(tables, reading)
    names = _table_names(tables, label_name, source, reading)
    labels = find_outline(upright_labels(tables.grids[label_name]), reading) if label_name else None
    ids = {name for view in tables.ready.values() for name in view.ids or ()}

    unread = {view: name for view, name in names.items() if name in tables.grids}
    later = {v: n for v, n in unread.items() if _waits(tables.grids[n], reading)}
    later = later if len(later) < len(names) else {}
    known_ids = ids.union(*(_evident_ids(tables, name) for name in later.values()))
    known_ids |= possible_ids(labels) if labels else set()
    found = _named(tables, {v: n for v, n in unread.items() if v not in later}, known_ids, reading)
    if labels and found and _has_pandas_header(labels, list(found.values())):
        labels = labels.with_header()
    found = _upright(found, known_ids, labels, reading)

    ids.update(*(table.row_names for table in found.values()))
    sizes = {len(table.outline.rows) for table in found.values()}
    for view, name in later.items():
        if _is_of_samples(tables, name, ids, sizes, reading):
            found |= _upright(_named(tables, {view: name}, ids, reading), ids, None, reading)
    sides = [tables.grids[name] for view, name in later.items() if view not in found]
    if not description.views and not labels and description.labels is not False:
        labels = _take_classes(found, tables, reading)

    contents, roles = Contents(), _roles(found, bool(tables.ready), reading)
    for view, name in names.items():
        if name in tables.ready:
            contents.views[view] = tables.ready[name]
        elif view in found:
            contents.add(view_table(view, found[view], roles[view], bool(labels), reading))
    if not contents.views:
        raise _no_measurements(source, contents)
    _use_side_files(sides, contents.views, reading)
    among_views = contents.labels
    if labels or description.labels is False:
        contents.labels = []
        if labels:
            view_ids = set[str]().union(*(table.ids or () for table in contents.views.values()))
            contents.add(label_table(labels, view_ids, reading))
        contents.covariates += among_views
    elif among_views:
        reading.note(f"Labels: {abbreviate(table.source for table in among_views)}.")
    elif description.label_column:
        raise InputError(f"No table has the column '{description.label_column}'.")
    return contents


def _named(
    tables: Tables, names: Mapping[str, str], known_ids: set[str], reading: Reading
) -> dict[str, NamedTable]:
    outlines = [tables.outline(name) for name in names.values()]
    recurring = reading.coded | {name.rpartition(" column ")[2] for name in reading.described}
    return dict(zip(names, find_names(outlines, known_ids, recurring), strict=True))


def _upright(
    named: Mapping[str, NamedTable], known_ids: set[str], labels: Outline | None, reading: Reading
) -> dict[str, NamedTable]:
    """All tables with their samples in rows."""
    if not (tables := list(named.values())):
        return {}
    n_labels = len(labels.rows) if labels else None
    sides = samples_in_columns(tables, known_ids, n_labels, reading.expected)
    turned = dict(zip(named, sides, strict=True))
    if any(sides):
        known_ids = known_ids.union(*(t.row_names for v, t in named.items() if not turned[v]))
    return {v: upright_table(table, turned[v], known_ids, reading) for v, table in named.items()}


def _take_classes(named: dict[str, NamedTable], tables: Tables, reading: Reading) -> Outline | None:
    """Remove a table of classes from the views, to be the labels."""
    found = {
        view: tables.grids[table.outline.grid.name]
        for view, table in named.items()
        if is_table_of_classes(table.outline) and not _is_stated_sheet(table.outline.grid, reading)
    }
    if not found or (len(found) == len(named) and not tables.ready):
        return None
    if len(found) > 1:
        raise _several_labels({grid.name: grid.source for grid in found.values()})
    view, grid = found.popitem()
    del named[view]
    return find_outline(upright_labels(grid), reading)


def _roles(named: Mapping[str, NamedTable], has_others: bool, reading: Reading) -> dict[str, Role]:
    """A sample sheet that the dataset file lists as a view is all measurements."""
    description, roles = reading.description, dict[str, Role]()
    for view, table in named.items():
        role: Role = "measurements"
        if is_table_of_classes(table.outline):
            role = "sheet"
        elif description.covariates is not False:
            role = guessed_role(table.outline, reading)
        if description.views and role == "sheet":
            role = "measurements"
        roles[view] = "sheet" if _is_stated_sheet(table.outline.grid, reading) else role
    if has_others or set(roles.values()) != {"sheet"}:
        return roles
    return dict.fromkeys(roles, "measurements" if description.covariates is False else "view")


def _is_stated_sheet(grid: Grid, reading: Reading) -> bool:
    stated = reading.description.covariates or ()
    found = {name for name in stated if grid.name in (name, listed_table_name(name))}
    reading.found |= found
    return bool(found)


def _no_measurements(source: str, contents: Contents) -> InputError:
    if not contents.covariates:
        return InputError(
            f"{source} holds only labels. Give the folder that also has one table per view."
        )
    names = abbreviate(covariate.headings[0] for covariate in contents.covariates)
    return ambiguous(
        f"{source} has no measurements, only columns that describe the samples: {names}.",
        f"{setting('covariates', False)}, to make them features,",
    )


def _has_pandas_header(labels: Outline, views: list[NamedTable]) -> bool:
    """pandas heads an unnamed column with 0, which looks like a label except beside the views."""
    if labels.header or labels.grid.options.header is not None:
        return False
    return labels.grid.text(labels.rows[0], labels.columns) == ["0"] and all(
        view.column_names[:1] == ["0"] and len(view.outline.rows) < len(labels.rows)
        for view in views
    )


def _label_name(tables: Tables, reading: Reading) -> str | None:
    stated = reading.description.labels
    if stated is not None:
        return tables.find(stated) if stated else None
    views = [tables.find(name) for _, name in reading.description.named_views()]
    found = [name for name in tables.grids if LABELS_NAME.fullmatch(name) and name not in views]
    if len(found) > 1:
        raise _several_labels({name: tables.grids[name].source for name in found})
    return found[0] if found else None


def _several_labels(sources: dict[str, str]) -> InputError:
    return ambiguous(
        f"{abbreviate(sources.values())} could each hold the labels.",
        setting("labels", *sources, False),
    )


def _table_names(
    tables: Tables, label_name: str | None, source: str, reading: Reading
) -> dict[str, str]:
    """The tables besides the labels, by the name that each would have as a view."""
    if listed := reading.description.named_views():
        views = {alias or tables.find(name): tables.find(name) for alias, name in listed}
        if len(views) < len(listed):
            raise InputError("A table is listed twice in `views`. List each once.")
        if mask := reading.description.mask:
            views[tables.find(mask)] = tables.find(mask)
        return views | {n: n for n, grid in tables.grids.items() if _is_stated_sheet(grid, reading)}
    if mask := reading.description.mask:
        tables.find(mask)
    views = {n: n for n in tables.names if n != label_name and not LABELS_NAME.fullmatch(n)}
    if not views:
        raise _no_measurements(source, Contents())
    return views


# Side files

FEATURE_NAMES = re.compile(
    r"(.+?)[-_ .]?(feat(ure)?|col(umn)?|gene|var)[-_ ]?names?", re.IGNORECASE
)


def _is_secondary(grid: Grid) -> bool:
    """Whether it is mostly words, or has the name or the headings of a key to the features."""
    rows = np.flatnonzero(grid.kind.max(axis=1, initial=0))
    if not rows.size or FEATURE_NAMES.fullmatch(grid.name) or KEY_NAME.fullmatch(plain(grid.name)):
        return bool(rows.size)
    lower = grid.kind[rows[len(rows) // 2 :][-100:]]
    if not np.isin(lower, (NUMBER, MISSING)).any():
        return len(rows) > 1 or not names_ids(grid.text(rows[0], 0)[0])  # or a view lost its rows
    columns = np.flatnonzero(lower.max(axis=0))
    columns = columns[1:] if len(columns) > 1 else columns  # the first may hold names
    is_key = all(ANNOTATION_WORD.fullmatch(plain(h)) for h in grid.text(rows[0], columns[:100]))
    kind = lower[:, columns]
    return is_key or (kind == TEXT).sum() >= max((kind == NUMBER).sum(), 1)


def _waits(grid: Grid, reading: Reading) -> bool:
    """Whether it is read only once the samples are known."""
    if _is_stated_sheet(grid, reading):
        return True
    return not reading.description.views and _is_secondary(grid)


def _evident_ids(tables: Tables, name: str) -> set[str]:
    """The ids of a table of words, if it surely describes samples and not features."""
    if tables.is_ragged_text(name) or not (outline := tables.outline(name)).header:
        return set()
    corner, *headings = (plain(outline.heading(column)) for column in outline.columns[:30])
    is_named = SHEET_NAME.fullmatch(plain(name)) or PERHAPS_SHEET_NAME.fullmatch(plain(name))
    is_headed = SAMPLE_WORD.fullmatch(corner) or any(map(mentions_covariate, headings))
    of_features = any(map(FEATURE_WORD.fullmatch, [corner, *re.split(r"[\W_]", name.lower())]))
    return possible_ids(outline) if (is_named or is_headed) and not of_features else set()


def _is_of_samples(
    tables: Tables, name: str, ids: set[str], sizes: set[int], reading: Reading
) -> bool:
    """Whether it names some of the samples or, if they have no ids, has a row for each."""
    grid = tables.grids[name]
    if _is_stated_sheet(grid, reading) or (names_classes(name) and not ids):
        return True
    if FEATURE_NAMES.fullmatch(name):
        return False
    if not ids:
        n_rows = 0 if tables.is_ragged_text(name) else len(tables.outline(name).rows)
        return n_rows in sizes
    cells = reading.cut({cell for cell in grid.texts.to_pylist() if "\0" not in cell})
    return not set(loose_ids(reading.cut(ids))).isdisjoint(loose_ids(cells))


def _use_side_files(grids: list[Grid], views: dict[str, SampleRows], reading: Reading) -> None:
    """They are left out, but rna_featname.csv names the features of the view rna."""
    for grid in grids:
        found = FEATURE_NAMES.fullmatch(grid.name)
        names = grid.text(np.flatnonzero(grid.kind[:, 0]), 0) if found else []
        owners = [v for v in views if found and found[1] in (v, part_and_whole(v)[1])]
        view = views[owners[0]] if owners else None
        if view and not view.headings and len(names) - view.values.shape[1] in (0, 1):
            views[owners[0]] = replace(view, headings=names[-view.values.shape[1] :])
            reading.note(f"{grid.source} names the features of a view.")
        else:
            reading.note(f"{grid.source} names none of the samples, so it is left out.")
