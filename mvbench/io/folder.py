"""A set of tables as one dataset: which are views, and which holds the labels."""

import re
from collections.abc import Mapping
from pathlib import Path

from mvbench.data.dataset import Dataset
from mvbench.errors import InputError, unknown
from mvbench.io.delimited import load_delimited
from mvbench.io.description import MASK_KEYS
from mvbench.io.grid import RawTable
from mvbench.io.join import join
from mvbench.io.label_table import label_table, possible_ids, upright
from mvbench.io.outline import Outline, find_outline
from mvbench.io.reading import Reading, abbreviate, ambiguous, setting
from mvbench.io.sample_axis import Margins, find_margins, samples_in_columns
from mvbench.io.view_table import view_table

LABELS_NAME = re.compile(
    r"((.*[-_ .])?(labels?|classes|truth)|truelabels?|groundtruth|y|gt|gnd|targets?)"
    r"([-_ .](tr|te|train|test|all|true))?",
    re.IGNORECASE,
)


def read_tables(files: Mapping[Path, str], source: str, reading: Reading) -> Dataset:
    reading.description.refuse(MASK_KEYS, "tables")
    grids = _load(files, reading)
    label_grid = _label_grid(grids, reading)
    views = _view_grids(grids, label_grid, source, reading)

    label_outline = find_outline(upright(label_grid), reading) if label_grid else None
    label_names = possible_ids(label_outline) if label_outline else set()
    margins = find_margins([find_outline(grid, reading) for grid in views.values()], label_names)
    if label_outline and _has_pandas_header(label_outline, margins):
        label_outline = label_outline.with_header()
    n_labels = len(label_outline.rows) if label_outline else None
    turned = samples_in_columns(margins, label_names, n_labels)
    read = [view_table(*pair, reading) for pair in zip(margins, turned, strict=True)]

    labels = [column for _, column in read if column]
    if label_outline:
        view_ids = {name for table, _ in read for name in table.ids or ()}
        labels = [label_table(label_outline, view_ids, reading)]
    elif reading.description.labels is False:
        labels = []
    elif labels:
        reading.note(f"Labels: {abbreviate(table.source for table in labels)}.")
    elif reading.description.label_column:
        raise InputError(f"No table has the column '{reading.description.label_column}'.")
    return join(dict(zip(views, (table for table, _ in read), strict=True)), labels, reading)


def _has_pandas_header(labels: Outline, views: list[Margins]) -> bool:
    """pandas heads an unnamed column with 0, which looks like a label except beside the views."""
    if labels.header or labels.grid.options.header is not None:
        return False
    return labels.grid.text(labels.rows[0], labels.columns) == ["0"] and all(
        view.column_names[:1] == ["0"] and len(view.outline.rows) < len(labels.rows)
        for view in views
    )


def _load(files: Mapping[Path, str], reading: Reading) -> dict[str, RawTable]:
    description = reading.description
    listed = {name for _, name in description.named_views()} | {description.labels}
    grids: dict[str, RawTable] = {}
    for path, kind in files.items():
        is_wanted = bool({path.stem, path.name} & listed)
        is_labels = description.labels is None and LABELS_NAME.fullmatch(path.stem)
        if description.views and not (is_wanted or is_labels or kind == "xlsx"):
            continue
        if path.name not in listed and any(p.stem == path.stem and p.name in listed for p in files):
            continue
        for grid in _load_file(path, kind, reading):
            if grid.name in grids:
                raise InputError(
                    f"{grids[grid.name].source} and {grid.source} would both be the table "
                    f"'{grid.name}'. Remove or rename one."
                )
            grids[grid.name] = grid
    known = {*grids, *(path.stem for path in files)}
    for name in (*description.table, *(name for name in listed if name)):
        if name not in known and not (name in listed and any(name == p.name for p in files)):
            raise unknown("table", name, known)
    return grids


def _load_file(path: Path, kind: str, reading: Reading) -> list[RawTable]:
    if kind == "xlsx":
        from mvbench.io.excel import load_excel

        return load_excel(path, reading)
    if kind == "parquet":
        from mvbench.io.parquet import load_parquet

        return [load_parquet(path, reading)]
    return [load_delimited(path, reading)]


def _named(grids: Mapping[str, RawTable], name: str) -> RawTable:
    """The table of this name, which may be given with its file's suffix."""
    for key in (name, Path(name).stem):
        if key in grids:
            return grids[key]
    raise unknown("table", name, grids)


def _label_grid(grids: Mapping[str, RawTable], reading: Reading) -> RawTable | None:
    stated = reading.description.labels
    if stated is not None:
        return _named(grids, stated) if stated else None
    views = [_named(grids, name) for _, name in reading.description.named_views()]
    found = [g for name, g in grids.items() if LABELS_NAME.fullmatch(name) and g not in views]
    if len(found) > 1:
        raise ambiguous(
            f"{abbreviate(grid.source for grid in found)} could each hold the labels.",
            f"{setting('labels', *(grid.name for grid in found))}, and a list of `views`,",
        )
    return found[0] if found else None


def _view_grids(
    grids: Mapping[str, RawTable], label_grid: RawTable | None, source: str, reading: Reading
) -> dict[str, RawTable]:
    if listed := reading.description.named_views():
        views = {alias or _named(grids, name).name: _named(grids, name) for alias, name in listed}
        if len(views) < len(listed):
            raise InputError("A table is listed twice in `views`. List each once.")
        return views
    views = {n: g for n, g in grids.items() if g is not label_grid and not LABELS_NAME.fullmatch(n)}
    if not views:
        raise InputError(
            f"{source} holds only labels. Give the folder that also has one table per view."
        )
    return views
