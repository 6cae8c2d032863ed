"""Matching the samples of several tables: by id, or by position when none has ids."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from mvbench.data.dataset import Dataset
from mvbench.data.views import stacked, stored_bytes, take_rows
from mvbench.errors import InputError, abbreviate
from mvbench.readers.assemble import assemble, tidy_labels
from mvbench.readers.reading import Reading, ambiguous, matched_part, setting
from mvbench.readers.vocabulary import (
    R_PREFIX,
    alike,
    counts_from,
    dotted_ids,
    examples,
    loose_ids,
    naturally_sorted,
    part_and_whole,
    visible,
)


@dataclass(frozen=True, eq=False)
class SampleRows:
    """A view, the labels or a covariate, with one sample a row."""

    source: str
    ids: list[str] | None
    values: np.ndarray
    is_spacer: np.ndarray | None = None  # rows of bare delimiters, in a table without ids
    name: str = ""
    headings: Sequence[str] = ()  # of the features, or the one of the labels or the covariate


@dataclass
class Contents:
    """What some tables hold."""

    views: dict[str, SampleRows] = field(default_factory=dict)
    labels: list[SampleRows] = field(default_factory=list)
    covariates: list[SampleRows] = field(default_factory=list)

    def add(self, other: "Contents") -> None:
        self.views |= other.views
        self.labels += other.labels
        self.covariates += other.covariates


def check_ids(ids: Sequence[str], place: Callable[[int], str]) -> None:
    if len({*ids, ""}) > len(ids):
        return
    seen: dict[str, int] = {}
    for number, name in enumerate(ids):
        if not name:
            raise InputError(f"{place(number)}: the sample id is empty. Give every sample an id.")
        if seen.setdefault(name, number) != number:
            raise InputError(
                f"{place(number)}: duplicate id '{name}', first seen at {place(seen[name])}. "
                "Give each sample one entry. For a table with one value a row, name the columns of "
                "the sample, the feature and the value under `long` in a dataset file."
            )


def join_views(contents: Contents, reading: Reading) -> Dataset:
    tables = [_cut(table, reading) for table in (*contents.views.values(), *contents.labels)]
    without = [table for table in tables if table.ids is None]
    if 0 < len(without) < len(tables):
        named = [table.name for table in contents.views.values() if table.ids is not None]
        with_ids = [table.source for table in tables if table.ids is not None]
        raise ambiguous(
            f"There are sample ids in {abbreviate(with_ids)} but none in {without[0].source}, and "
            "tables with ids are never matched by position. Add the ids.",
            f"{setting('ids', True, table=without[0].name)}, if its first column does hold them"
            + (f", or {setting('views', named)}," if named else ","),
        )
    tables = _equally_long(tables, reading) if without else _spelt_alike(tables, reading)
    views, labels = dict(zip(contents.views, tables, strict=False)), tables[len(contents.views) :]
    if without:
        ids, arrays = None, {name: table.values for name, table in views.items()}
    else:
        ids, arrays = _joined_by_id(views, labels, reading)
    samples = ids or [str(row + 1) for row in range(tables[0].values.shape[0])]
    return assemble(
        arrays,
        _agreed_labels(labels, samples) if labels else None,
        None if ids is None else np.array(ids),
        reading,
        {name: table.headings for name, table in views.items()},
        next((heading for table in labels for heading in table.headings), ""),
        _joined_covariates(contents.covariates, ids, len(samples), reading),
    )


def _joined_by_id(
    views: Mapping[str, SampleRows], labels: Sequence[SampleRows], reading: Reading
) -> tuple[list[str], dict[str, np.ndarray]]:
    """The ids of all views, and each view with a row for each. The labels add no samples."""
    ids = naturally_sorted(dict.fromkeys(chain(*(table.ids or () for table in views.values()))))
    row_of = dict(zip(ids, range(len(ids)), strict=True))
    rows = {
        name: np.fromiter(map(row_of.get, table.ids or ()), int) for name, table in views.items()
    }
    reading.limit.claim(4 * len(ids) * max(map(len, ids)), "The sample ids")
    _report_overlap(views, rows, ids, reading)
    for table in labels:
        extra = naturally_sorted(set(table.ids or ()).difference(row_of))
        if len(extra) == len(table.values):
            raise _no_overlap(table, [SampleRows("the views", ids, table.values)], [])
        if extra:
            reading.note(
                f"{table.source}: ignored {len(extra)} ids in no view: {abbreviate(extra, 3)}."
            )
    arrays = {}
    for name, table in views.items():
        X = table.values
        size = 4 * len(ids) * X.shape[1] if isinstance(X, np.ndarray) else stored_bytes(X)
        reading.limit.claim(size, table.source)
        arrays[name] = _spread(X, rows[name], len(ids))
    return ids, arrays


def _cut(table: SampleRows, reading: Reading) -> SampleRows:
    if table.ids is None or not reading.description.id_pattern:
        return table
    if same := alike(table.ids, ids := reading.cut(table.ids)):
        raise InputError(
            f"In {table.source}, `id_pattern` cuts {examples(same)} to one id. Keep more of each "
            "id, or leave one out with `drop`."
        )
    return replace(table, ids=ids)


def _joined_covariates(
    covariates: Sequence[SampleRows], ids: list[str] | None, n_samples: int, reading: Reading
) -> dict[str, np.ndarray]:
    """They neither add samples nor raise questions. Namesakes that agree become one."""
    joined: dict[str, np.ndarray] = {}
    rows_of: dict[int, np.ndarray] = {}  # the covariates of one table share their list of ids
    for table in covariates:
        values = table.values.astype(object)
        if ids is not None and table.ids is not None:
            if id(table.ids) not in rows_of:
                rows_of[id(table.ids)] = _rows_of(ids, reading.cut(table.ids))
            values = np.append(values, np.array(None))[rows_of[id(table.ids)]]
        elif len(values) != n_samples and table.is_spacer is not None:
            values = values[~table.is_spacer]
        is_matched = (ids is None) == (table.ids is None) and len(values) == n_samples
        if not is_matched or (table.ids and (rows_of[id(table.ids)] < 0).all()):
            reading.note(f"{table.source} cannot be matched with the samples, so it is left out.")
            continue
        name, is_known = table.headings[0], _is_known(values)
        earlier = joined.get(name, values)
        if (earlier != values)[is_known & _is_known(earlier)].any():
            joined[f"{table.name}:{name}"] = values
        elif is_known.any():
            joined[name] = np.where(is_known, values, earlier)
    return joined


def _rows_of(ids: list[str], own: list[str]) -> np.ndarray:
    """Where each id stands in `own`, or else another spelling of it; -1 where neither does."""
    rows, taken = {name: row for row, name in enumerate(own)}, set(ids)
    lacking = [name for name in ids if name not in rows]
    if lacking and (spare := [name for name in own if name not in taken]):
        loose = dict(zip(loose_ids(spare), map(rows.__getitem__, spare), strict=True))
        rows |= {n: loose.get(key, -1) for n, key in zip(lacking, loose_ids(lacking), strict=True)}
    return np.array([rows.get(name, -1) for name in ids])


def _is_known(values: np.ndarray) -> np.ndarray:
    return np.array([value is not None and value == value for value in values.tolist()], bool)


def _spread(values: np.ndarray, rows: np.ndarray, n_samples: int) -> np.ndarray:
    if len(rows) == n_samples and (np.diff(rows) == 1).all():
        return values
    sources = np.full(n_samples, -1)
    sources[rows] = np.arange(len(rows))
    return take_rows(values, sources)


def _report_overlap(
    views: Mapping[str, SampleRows],
    rows: Mapping[str, np.ndarray],
    ids: list[str],
    reading: Reading,
) -> None:
    if len(views) < 2:
        return
    counts = np.bincount(np.concatenate(list(rows.values())))
    for name, table in views.items():
        n_shared = (counts[rows[name]] > 1).sum()
        if 2 * n_shared >= len(rows[name]) or reading.of_new_samples:
            continue
        others = [other for other in views.values() if other is not table]
        if not n_shared:
            raise _no_overlap(table, others, list(views))
        is_settled = reading.description.match_ids or reading.description.id_pattern
        if not is_settled and (cut := _joining_pattern([table, *others], 2 * n_shared)):
            raise ambiguous(
                f"Only {n_shared} ids of {table.source} are in another table, but more have a "
                "part in common.",
                f"{cut}, or {setting('match_ids', 'exact')} if not,",
            )
    n_complete = (counts == len(views)).sum()
    reading.note(f"Joined by id: {len(ids)} samples, {n_complete} of them in every table.")
    for name, own in rows.items():
        if lacking := [ids[row] for row in np.delete(np.arange(len(ids)), own).tolist()]:
            n_alone = (counts[own] == 1).sum()
            alone = f"; in no other table: {n_alone}" if n_alone else ""
            reading.note(f"{name} has {len(own)} ids and lacks {abbreviate(lacking, 3)}{alone}.")


def _no_overlap(table: SampleRows, others: list[SampleRows], names: list[str]) -> InputError:
    other = others[0]
    problem = (
        f"{table.source} shares no sample id with {other.source}: it has "
        f"{abbreviate(table.ids or (), 3)}, against {abbreviate(other.ids or (), 3)}. "
        "Spell the ids alike."
    )
    choices = [found] if (found := _joining_pattern([table, *others], 0)) else []
    if table.name not in names:
        choices.append(f"{setting('labels', False)}, to do without these labels,")
        return ambiguous(problem, ", or ".join(choices))
    if not found and set(table.headings) & set(other.headings):
        choices.append(
            f"{setting('samples', 'rows', 'columns')}, if the names they share are the samples"
        )
    rest = [name for name in names if name != table.name]
    choices.append(f"{setting('views', rest)}, to leave it out,")
    return ambiguous(problem, ", or ".join(choices))


def _joining_pattern(tables: list[SampleRows], more_than: int) -> str | None:
    """Advice to cut the ids to their first fields, their last, or one of a shape, so that all meet.

    The longest comes first, as TCGA-AB-0001-01A and TCGA-AB-0001-11A are not one sample.
    """
    field, mark, lists = "[^-_. ]+", "[-_. ]", [table.ids or [] for table in tables]
    most = min(len(re.findall(mark, ids[0])) for ids in lists)
    runs = [f"{field}(?:{mark}{field}){{{n}}}" if n else field for n in range(most, -1, -1)]
    coded = filter(re.compile(r"\D+\d").match, re.findall(field, lists[0][0]))
    shapes = [re.sub(r"\d+", "[0-9]+", re.escape(code)) for code in coded]
    for pattern in (*(end for run in runs for end in (f"^{run}", f"{run}$")), *shapes):
        cut = [[matched_part(pattern, name) or name for name in ids] for ids in lists]
        first, *others = keys = [set(dotted_ids([name.casefold() for name in ids])) for ids in cut]
        is_unique = all(len(own) == len(ids) for own, ids in zip(keys, lists, strict=True))
        shared = [(len(first & own), min(len(first), len(own))) for own in others]
        if is_unique and all(n > more_than and 3 * n >= least for n, least in shared):
            return f"{setting('id_pattern', pattern)}, if {cut[0][0]} is what names a sample"
    return None


def _agreed_labels(tables: Sequence[SampleRows], ids: list[str]) -> np.ndarray:
    """Each sample's label from any table that knows it. Tables without ids follow `ids`."""
    known: dict[str, object] = {}
    for table in tables:
        for name, label in zip(table.ids or ids, table.values.tolist(), strict=True):
            if label is None or label != label:
                continue
            first = known.setdefault(name, label)
            if first != label and visible(str(first)).casefold() != visible(str(label)).casefold():
                sources = abbreviate(t.source for t in tables)
                problem = f"The labels of sample {name} differ between {sources}."
                raise ambiguous(problem, setting("labels", False))
    if any(isinstance(label, str) for label in known.values()):
        return tidy_labels(np.array([known.get(name) for name in ids], dtype=object), "labels")
    return tidy_labels(np.array([known.get(name, np.nan) for name in ids]), "labels")


def _equally_long(tables: list[SampleRows], reading: Reading) -> list[SampleRows]:
    if len({table.values.shape[0] for table in tables}) > 1:
        tables = [
            t if t.is_spacer is None else replace(t, values=t.values[~t.is_spacer]) for t in tables
        ]
    if len({table.values.shape[0] for table in tables}) > 1:
        sizes = abbreviate((f"{table.source} has {table.values.shape[0]}" for table in tables), 12)
        problem = (
            f"The tables have no sample ids and differ in their number of samples: {sizes}. "
            "Add a column of ids, or write an absent sample as a row of NA."
        )
        least = min(table.values.shape[0] for table in tables)
        if longer := [t for t in tables if t.values.shape[0] == least + 1 and not t.headings]:
            lines = " and ".join(setting("header", True, table=table.name) for table in longer)
            raise ambiguous(problem, f"{lines}, if a header was read as a sample,")
        raise InputError(problem)
    if len(tables) > 1:
        reading.note("No table has ids, so the samples are matched by position.")
    return tables


# Training and test parts


def stacked_parts(parts: Mapping[str, Contents], reading: Reading) -> Contents:
    reading.note(f"Stacked the {' and '.join(parts)} tables, in that order.")
    sizes = {part: next(iter(own.views.values())).values.shape[0] for part, own in parts.items()}

    def whole(of: Callable[[Contents], Iterable[SampleRows]], by_heading: bool) -> list[SampleRows]:
        groups: dict[tuple[str, ...], dict[str, SampleRows]] = {}
        for part, contents in parts.items():
            for rows in of(contents):
                key = part_and_whole(rows.name)[1], *(rows.headings if by_heading else ())
                groups.setdefault(key, {})[part] = rows
        return [_stacked(key[0], pieces, sizes) for key, pieces in groups.items()]

    return Contents(
        {view.name: view for view in whole(lambda part: part.views.values(), False)},
        whole(lambda part: part.labels, False),
        whole(lambda part: part.covariates, True),
    )


def _stacked(name: str, pieces: dict[str, SampleRows], sizes: Mapping[str, int]) -> SampleRows:
    first = next(iter(pieces.values()))
    if part_and_whole(first.name)[0] is None:  # one table for all parts
        return first
    source = " + ".join(piece.source for piece in pieces.values())
    forms = {(p.values.shape[1:], tuple(p.headings), p.ids is None) for p in pieces.values()}
    if len(forms) > 1:
        raise InputError(
            f"{source} look like parts of one table, but their columns differ. Give them the same "
            "columns in the same order, or rename them if they are not parts."
        )
    if first.ids is None:  # the test samples may have no labels
        values = [pieces[p].values if p in pieces else np.full(n, np.nan) for p, n in sizes.items()]
    else:
        values = [piece.values for piece in pieces.values()]
    has_text = any(column.dtype.kind in "UO" for column in values)
    whole = stacked([column.astype(object) for column in values] if has_text else values)
    # Row numbers begin again in each part.
    ids = [
        f"{part}-{sample}" if is_counted else sample
        for part, piece in pieces.items()
        for is_counted in [any(counts_from(start, piece.ids or ()) for start in (0, 1))]
        for sample in piece.ids or ()
    ]
    check_ids(ids, lambda row: f"{source}, sample {row + 1}")
    return SampleRows(source, ids or None, whole, name=name, headings=first.headings)


# One id that is spelt in several ways


def _spelt_alike(tables: list[SampleRows], reading: Reading) -> list[SampleRows]:
    rule = reading.description.match_ids
    if rule == "exact" or len(tables) < 2:
        return tables
    counts = Counter(chain.from_iterable(table.ids or () for table in tables))
    partial = [name for name, count in counts.items() if count < len(tables)]
    if not (groups := alike(partial, loose_ids(partial)) or _extended(partial)):
        return tables
    own = [set(table.ids or ()) for table in tables]
    # Two spellings within one table are two samples.
    joinable = [names for names in groups if all(len(ids.intersection(names)) < 2 for ids in own)]
    joinable = [names for names in joinable if rule or not _differ_in_sign(names)]
    if doubtful := [names for names in joinable if not rule and not _are_surely_one(names)]:
        exact = f" or {setting('match_ids', 'exact')} if not," if max(counts.values()) > 1 else ""
        raise ambiguous(
            "Some ids differ between the tables only in punctuation, leading zeros or their "
            f"ending ({len(doubtful)}): {examples(doubtful)}.",
            f"{setting('match_ids', 'loose')}, if those are the same samples,{exact}",
        )
    if joinable:
        reading.note(
            f"Joined {len(joinable)} ids that are spelt in two ways: {examples(joinable)}."
        )
    spelling = {name: min(names, key=_rewritten) for names in joinable for name in names}
    if apart := [names for names in groups if names[0] not in spelling]:
        reading.note(f"Ids that are spelt almost alike are kept apart: {examples(apart)}.")
    return [replace(table, ids=[spelling.get(i, i) for i in table.ids or ()]) for table in tables]


def _are_surely_one(names: list[str]) -> bool:
    """Whether they differ only in letter case, or as R respells names."""
    if len({name.casefold() for name in names}) == 1:
        return True
    is_by_r = any(re.fullmatch(r"[\w.]+", name) for name in names)
    return is_by_r and len({name.casefold() for name in dotted_ids(names)}) == 1


def _differ_in_sign(names: list[str]) -> bool:
    """As CD4+ and CD4- do."""
    return any("+" in name for name in names) and len({n.replace("+", "-") for n in names}) == 1


def _extended(ids: list[str]) -> list[list[str]]:
    """Pairs such as TCGA-01 and TCGA-01A, in which only one id goes on from the other."""
    ids = [*sorted(ids), "", ""]
    return [
        [name, longer]
        for name, longer, third in zip(ids, ids[1:], ids[2:], strict=False)
        if longer.startswith(name) and name[-1:].isdigit() and not longer[len(name)].isdigit()
        if not third.startswith(name) or third[len(name)].isdigit()
    ]


def _rewritten(name: str) -> tuple[bool, int, int, str]:
    """Least for the spelling that a program has changed least."""
    return bool(R_PREFIX.match("\0" + name)), name.count("."), -len(name), name
