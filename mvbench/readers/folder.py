"""A set of tables as one dataset: which are views, and which holds the labels."""

from collections.abc import Mapping
from pathlib import Path

from mvbench.data.dataset import Dataset
from mvbench.errors import InputError, abbreviate
from mvbench.readers.answers import is_answer_table, query_lone_column
from mvbench.readers.description import MASK_KEYS, TABLE_KEYS
from mvbench.readers.features import Features
from mvbench.readers.headings import LABELS_NAME
from mvbench.readers.join import SampleRows, join
from mvbench.readers.label_table import label_table, possible_ids, upright
from mvbench.readers.margins import Margins, find_margins
from mvbench.readers.outline import Outline
from mvbench.readers.reading import Reading, ambiguous, setting
from mvbench.readers.sample_axis import samples_in_columns
from mvbench.readers.table_finding import find_outline
from mvbench.readers.tables import Tables
from mvbench.readers.view_table import table_features, view_table


def read_tables(
    files: Mapping[Path, str], source: str, reading: Reading, ready: Mapping[str, SampleRows]
) -> Dataset:
    """`ready` are views of the same folder that have been read already."""
    reading.refuse(MASK_KEYS, "tables")
    if not files or ready.keys() & reading.description.table.keys():
        reading.refuse(["table"] if files else TABLE_KEYS, "a 10x matrix")
    return join(*_read(Tables(files, list(ready), reading), source, ready, reading), reading)


def _read(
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
    found = find_margins(list(outlines.values()), known_ids, reading.coded)
    margins = dict(zip(outlines, found, strict=True))
    if label_outline and margins and _has_pandas_header(label_outline, list(margins.values())):
        label_outline = label_outline.with_header()
    features = _features(margins, known_ids, label_outline, reading)
    if len(names) > 1 and not description.views:
        answer = _set_aside_answers(features, names, bool(label_outline), reading)
        label_outline = label_outline or answer

    read = {v: view_table(margins[v], f, bool(label_outline), reading) for v, f in features.items()}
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
    margins: Mapping[str, Margins], known_ids: set[str], labels: Outline | None, reading: Reading
) -> dict[str, Features]:
    """The layout of all tables."""
    tables = list(margins.values())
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
        for (view, table), is_turned in zip(margins.items(), turned, strict=True)
    }


def _set_aside_answers(
    features: dict[str, Features], names: dict[str, str], has_labels: bool, reading: Reading
) -> Outline | None:
    """Remove the tables that hold an answer from the views. Returns the one to take as labels."""
    found = {view: table.grid for view, table in features.items() if is_answer_table(table)}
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


def _has_pandas_header(labels: Outline, views: list[Margins]) -> bool:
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
