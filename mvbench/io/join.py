"""Matching the samples of several tables: by id, or by position when none has ids."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mvbench.data.dataset import Dataset
from mvbench.errors import InputError
from mvbench.io.assemble import assemble
from mvbench.io.labels import tidy_labels
from mvbench.io.reading import Reading, abbreviate, ambiguous, setting
from mvbench.io.variables import natural_order


@dataclass(frozen=True, eq=False)
class SampleRows:
    """A view or the labels, with one sample a row."""

    source: str
    ids: list[str] | None
    values: np.ndarray
    is_spacer: np.ndarray | None = None  # rows of bare delimiters, in a table without ids
    name: str = ""
    headings: Sequence[str] = ()  # of the features, or the one of the labels


def check_ids(ids: Sequence[str], place: Callable[[int], str]) -> None:
    seen: dict[str, int] = {}
    for number, name in enumerate(ids):
        if not name:
            raise InputError(f"{place(number)}: the sample id is empty. Give every sample an id.")
        if seen.setdefault(name, number) != number:
            raise InputError(
                f"{place(number)}: duplicate id '{name}', first seen at {place(seen[name])}. "
                "Keep one entry for each sample."
            )


def join(
    views: Mapping[str, SampleRows], labels: Sequence[SampleRows], reading: Reading
) -> Dataset:
    tables = [*views.values(), *labels]
    without = [table for table in tables if table.ids is None]
    if len(without) == len(tables):
        return _join_by_position(views, labels, reading)
    if without:
        with_ids = [table.source for table in tables if table.ids is not None]
        raise ambiguous(
            f"There are sample ids in {abbreviate(with_ids)} but none in {without[0].source}, and "
            "tables with ids are never matched by position. Add the ids.",
            f"{setting('ids', 'COLUMN', table=without[0].name)}, if it does have them,",
        )
    ids = sorted({name for table in views.values() for name in table.ids or ()}, key=natural_order)
    row_of = {name: row for row, name in enumerate(ids)}
    reading.limit.claim(4 * len(ids) * max(map(len, ids)), "The sample ids")
    _report_overlap(views, ids, reading)
    arrays = {}
    for name, table in views.items():
        reading.limit.claim(4 * len(ids) * table.values.shape[1], table.source)
        arrays[name] = np.full((len(ids), table.values.shape[1]), np.nan, np.float32)
        arrays[name][[row_of[i] for i in table.ids or ()]] = table.values
    known = _labels_by_id(labels, ids, reading)
    return assemble(arrays, known, np.array(ids), reading, *_headings(views, labels))


def _headings(
    views: Mapping[str, SampleRows], labels: Sequence[SampleRows]
) -> tuple[dict[str, Sequence[str]], str]:
    of_labels = next((heading for table in labels for heading in table.headings), "")
    return {name: table.headings for name, table in views.items()}, of_labels


def _report_overlap(views: Mapping[str, SampleRows], ids: list[str], reading: Reading) -> None:
    if len(views) < 2:
        return
    counts = Counter(name for table in views.values() for name in table.ids or ())
    for table in views.values():
        if all(counts[name] == 1 for name in table.ids or ()):
            other = next(other for other in views.values() if other is not table)
            raise _no_overlap(table, other.source, other.ids or [])
    n_complete = sum(count == len(views) for count in counts.values())
    reading.note(f"Joined by id: {len(ids)} samples, {n_complete} of them in every table.")
    for name, table in views.items():
        own = set(table.ids or ())
        if lacking := [i for i in ids if i not in own]:
            n_alone = sum(counts[i] == 1 for i in own)
            alone = f"; in no other table: {n_alone}" if n_alone else ""
            reading.note(f"{name} has {len(own)} ids and lacks {abbreviate(lacking, 3)}{alone}.")
    spellings: dict[str, list[str]] = {}
    for name in ids:
        if counts[name] < len(views):
            spellings.setdefault(_loosely(name), []).append(name)
    if alike := [" and ".join(names[:3]) for names in spellings.values() if len(names) > 1]:
        reading.note(
            "Ids that differ only in case, punctuation or leading zeros are kept apart: "
            f"{abbreviate(alike, 3)}."
        )


def _loosely(name: str) -> str:
    return re.sub(r"[\W_]|(?<!\d)0+(?=\d)", "", name.casefold().removesuffix(".0"))


def _no_overlap(table: SampleRows, other: str, other_ids: Sequence[str]) -> InputError:
    return InputError(
        f"{table.source} shares no sample id with {other}: "
        f"it has {abbreviate(table.ids or (), 3)}, against {abbreviate(other_ids, 3)}. "
        "Spell the ids alike or, if these are not ids, put "
        f"{setting('ids', 'COLUMN', table=table.name)} or "
        f"{setting('samples', 'rows', 'columns', table=table.name)} in a dataset file."
    )


def _labels_by_id(
    tables: Sequence[SampleRows], ids: list[str], reading: Reading
) -> np.ndarray | None:
    if not tables:
        return None
    known: dict[str, object] = {}
    present = set(ids)
    for table in tables:
        if present.isdisjoint(table.ids or ()):
            raise _no_overlap(table, "the views", ids)
        if extra := sorted(set(table.ids or ()) - present, key=natural_order):
            reading.note(
                f"{table.source}: ignored {len(extra)} ids in no view: {abbreviate(extra, 3)}."
            )
        for name, label in zip(table.ids or (), table.values.tolist(), strict=True):
            if label is not None and label == label and known.setdefault(name, label) != label:
                raise _disagreement(tables, f"sample {name}")
    if any(isinstance(label, str) for label in known.values()):
        return tidy_labels(np.array([known.get(name) for name in ids], dtype=object), "labels")
    return tidy_labels(np.array([known.get(name, np.nan) for name in ids]), "labels")


def _disagreement(tables: Sequence[SampleRows], sample: str) -> InputError:
    return ambiguous(
        f"The labels of {sample} differ between {abbreviate(t.source for t in tables)}.",
        setting("labels", False),
    )


def _join_by_position(
    views: Mapping[str, SampleRows], labels: Sequence[SampleRows], reading: Reading
) -> Dataset:
    tables = [*views.values(), *labels]
    if len({len(table.values) for table in tables}) > 1:
        tables = [
            t if t.is_spacer is None else replace(t, values=t.values[~t.is_spacer]) for t in tables
        ]
    if len({len(table.values) for table in tables}) > 1:
        sizes = abbreviate((f"{table.source} has {len(table.values)}" for table in tables), 12)
        raise ambiguous(
            f"The tables have no sample ids and differ in their number of samples: {sizes}. "
            "Add a column of ids, or write an absent sample as a row of NA.",
            f"{setting('ids', 'COLUMN')}, {setting('header', True, False)} or a list of `views`",
        )
    if len(tables) > 1:
        reading.note("No table has ids, so the samples are matched by position.")
    columns = [table.values for table in tables[len(views) :]]
    if any((column.astype(str) != columns[0].astype(str)).any() for column in columns):
        raise _disagreement(labels, "some samples")
    arrays = {name: table.values for name, table in zip(views, tables, strict=False)}
    known = columns[0] if columns else None
    return assemble(arrays, known, None, reading, *_headings(views, labels))
