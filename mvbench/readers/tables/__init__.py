"""From the grids of a set of files to views and labels.

Each step is a module, and decides for all tables together where they can inform one another:

    outline       where the header and the data lie in a grid
    long_form     a table with one value a row becomes one table for each view
    columns       which column holds names, and which only describe the features
    orientation   whether the samples are the rows or the columns
    labels        which table or feature holds the labels
    views         the remaining features as numbers
"""

from collections.abc import Iterator, Mapping
from pathlib import Path

from mvbench.data.dataset import Dataset
from mvbench.errors import InputError, abbreviate, unknown
from mvbench.readers.formats.cells import Grid
from mvbench.readers.formats.table_files import load_grids
from mvbench.readers.join import SampleRows, join_views
from mvbench.readers.reading import (
    MASK_KEYS,
    OWN_FILE,
    TABLE_KEYS,
    TEXT_KEYS,
    Reading,
    ambiguous,
    setting,
)
from mvbench.readers.tables.columns import Features, NamedTable, find_names, table_features
from mvbench.readers.tables.labels import (
    is_table_of_classes,
    label_table,
    possible_ids,
    query_lone_column,
    upright,
)
from mvbench.readers.tables.long_form import long_roles, pivoted
from mvbench.readers.tables.orientation import samples_in_columns
from mvbench.readers.tables.outline import Outline, find_outline
from mvbench.readers.tables.views import view_table
from mvbench.readers.vocabulary import LABELS_NAME, listed_table_name, table_name


class Tables:
    """Those that the dataset file asks for, or else all. A long table gives one for each view."""

    def __init__(self, files: Mapping[Path, str], other_views: list[str], reading: Reading) -> None:
        self.reading, self.other_views = reading, other_views
        self.grids: dict[str, Grid] = {}
        self._outlines: dict[Grid, Outline] = {}
        self._known = {*other_views, *map(table_name, files)}
        for path in self._wanted(files):
            self._add(load_grids(path, files[path], reading))
        self._check_names()
        for name in self._possible_views():
            if roles := long_roles(outline := self.outline(name)):
                grids, self.grids = list(self.grids.values()), {}
                at = grids.index(outline.grid)
                self._add([*grids[:at], *pivoted(outline, roles, reading), *grids[at + 1 :]])

    @property
    def names(self) -> list[str]:
        return [*self.other_views, *self.grids]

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
        listed = views | {(description.labels or "").removesuffix(".gz")}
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
    reading.refuse(MASK_KEYS, "tables")
    if not files or ready.keys() & reading.description.table.keys():
        keys = TABLE_KEYS if any(view.ids for view in ready.values()) else TEXT_KEYS
        reading.refuse(["table"] if files else keys, "a 10x matrix")
    views, labels = _views_and_labels(Tables(files, list(ready), reading), source, ready, reading)
    return join_views(views, labels, reading)


def _views_and_labels(
    tables: Tables, source: str, ready: Mapping[str, SampleRows], reading: Reading
) -> tuple[dict[str, SampleRows], list[SampleRows]]:
    """The views and the labels. The grids, which take the most memory, end with this call."""
    description = reading.description
    label_name = _label_name(tables, reading)
    names = _view_names(tables, label_name, source, reading)
    label_outline = find_outline(upright(tables.grids[label_name]), reading) if label_name else None
    known_ids = possible_ids(label_outline) if label_outline else set()
    known_ids.update(name for view in ready.values() for name in view.ids or ())

    outlines = {view: tables.outline(name) for view, name in names.items() if name not in ready}
    found = find_names(list(outlines.values()), known_ids, reading.coded)
    named = dict(zip(outlines, found, strict=True))
    if label_outline and named and _has_pandas_header(label_outline, list(named.values())):
        label_outline = label_outline.with_header()
    features = _features(named, known_ids, label_outline, reading)
    if len(names) > 1 and not description.views:
        classes = _set_aside_classes(features, names, bool(label_outline), reading)
        label_outline = label_outline or classes

    read = {v: view_table(named[v], f, bool(label_outline), reading) for v, f in features.items()}
    views = {view: ready[name] if name in ready else read[view][0] for view, name in names.items()}
    labels = [column for _, column in read.values() if column]
    if label_outline:
        view_ids = set[str]().union(*(table.ids or () for table in views.values()))
        labels = [label_table(label_outline, view_ids, reading)]
    elif description.labels is False:
        labels = []
    elif labels:
        reading.note(f"Labels: {abbreviate(table.source for table in labels)}.")
    elif description.label_column:
        raise InputError(f"No table has the column '{description.label_column}'.")
    return views, labels


def _features(
    named: Mapping[str, NamedTable], known_ids: set[str], labels: Outline | None, reading: Reading
) -> dict[str, Features]:
    """The layout of all tables."""
    if not (tables := list(named.values())):
        return {}
    turned = samples_in_columns(
        tables, known_ids, len(labels.rows) if labels else None, reading.expected
    )
    if any(turned):
        in_rows = (
            t.row_names for t, is_turned in zip(tables, turned, strict=True) if not is_turned
        )
        known_ids = known_ids.union(*in_rows)
    return {
        view: table_features(table, is_turned, known_ids, reading)
        for (view, table), is_turned in zip(named.items(), turned, strict=True)
    }


def _set_aside_classes(
    features: dict[str, Features], names: dict[str, str], has_labels: bool, reading: Reading
) -> Outline | None:
    """Remove the tables of classes from the views. Returns the one to take as labels."""
    found = {view: table.grid for view, table in features.items() if is_table_of_classes(table)}
    if len(found) == len(names):
        return None
    for view in found:
        del features[view], names[view]
    if has_labels or reading.description.labels is False:
        for grid in found.values():
            reading.note(f"{grid.source} holds classes or clusters, so it is not a view.")
        return None
    if len(found) > 1:
        raise _several_labels({grid.name: grid.source for grid in found.values()})
    for view, table in features.items() if not found else ():
        query_lone_column(table, [other for other in names if other != view], reading)
    return next((find_outline(upright(grid), reading) for grid in found.values()), None)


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


def _view_names(
    tables: Tables, label_name: str | None, source: str, reading: Reading
) -> dict[str, str]:
    """The table of each view."""
    if listed := reading.description.named_views():
        views = {alias or tables.find(name): tables.find(name) for alias, name in listed}
        if len(views) < len(listed):
            raise InputError("A table is listed twice in `views`. List each once.")
        return views
    views = {n: n for n in tables.names if n != label_name and not LABELS_NAME.fullmatch(n)}
    if not views:
        raise InputError(
            f"{source} holds only labels. Give the folder that also has one table per view."
        )
    return views
