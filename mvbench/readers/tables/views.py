"""One table as a view: its ids, its numbers, and the covariates that stand among them.

A covariate describes the samples and is no measurement. It is a column of recurring words, a column
with a heading such as `batch` or `OS_days`, or any column of a sample sheet.
"""

import re
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from mvbench.errors import InputError, abbreviate
from mvbench.readers.assemble import (
    check_cells,
    numbered_features,
    one_spelling,
    single_precision,
    tidy_labels,
)
from mvbench.readers.formats.cells import NUMBER, TEXT
from mvbench.readers.join import SampleRows, check_ids
from mvbench.readers.reading import Reading, ambiguous
from mvbench.readers.tables.columns import Features, NamedTable
from mvbench.readers.tables.labels import as_covariates, label_feature, labels_from_text
from mvbench.readers.tables.outline import more_numbers_than_words
from mvbench.readers.vocabulary import (
    PERHAPS_SHEET_NAME,
    REMARK_WORD,
    SHEET_NAME,
    mentions_covariate,
    names_covariate,
    plain,
)

# Which columns are covariates: all, those that look it, or only those that the dataset file names.
Role = Literal["sheet", "view", "measurements"]


@dataclass
class Contents:
    """What tables hold."""

    views: dict[str, SampleRows] = field(default_factory=dict)
    labels: list[SampleRows] = field(default_factory=list)
    covariates: list[SampleRows] = field(default_factory=list)


def is_sample_sheet(features: Features, reading: Reading) -> bool:
    """Whether its name, or enough of its columns, say that it describes the samples."""
    places, name = features.places.tolist(), plain(features.grid.name)
    if any(features.name(at) in reading.expected for at in places):
        return False
    if len(places) == 1 and not reading.of_new_samples and features.is_like_classes(places[0]):
        return True
    worded = _worded(features)
    n_describing = sum(at in worded or mentions_covariate(features.name(at)) for at in places)
    share = 0 if SHEET_NAME.fullmatch(name) else 0.2 if PERHAPS_SHEET_NAME.fullmatch(name) else 0.5
    return n_describing >= share * len(places)


def _worded(features: Features) -> set[int]:
    """The features that hold words, and not numbers that are written oddly, such as 5 mg."""
    is_worded = (features.kind.max(axis=0, initial=0) == TEXT) & ~(features.kind == NUMBER).any(0)
    return {at for at in features.places[is_worded].tolist() if not _like_numbers(features, at)}


def _like_numbers(features: Features, at: int) -> bool:
    cells = np.array(features.grid.text(*features.cells(at)), object)
    words = set(cells[features.grid.kind[features.cells(at)] == TEXT])
    return len(words) > 1 and 2 * sum(bool(LIKE_A_NUMBER.match(w)) for w in words) > len(words)


def view_table(
    view: str, table: NamedTable, features: Features, role: Role, has_labels: bool, reading: Reading
) -> Contents:
    """The view, unless the table has no measurement; and what else stood among its features."""
    outline, grid = features.outline, features.grid
    ids = _checked_ids(table, features)
    reading.note(f"{grid.source}: {_summary(table, features.in_columns, ids is not None)}.")
    is_spacer = None
    if ids is None and not features.in_columns:
        outline, is_spacer = outline.with_spacers()
        features = replace(features, outline=outline)
    rows, contents = SampleRows(grid.source, ids, np.empty(0), is_spacer, grid.name), Contents()
    if (at := label_feature(features, has_labels, reading)) is not None:
        name = features.name(at)
        place = f"{'row' if features.in_columns else 'column'} {at + 1}"
        reading.note(f"{grid.source}: '{name}' in {place} holds labels, so it is not a feature.")
        values = labels_from_text(grid, *features.cells(at))
        source = f"{grid.source} ({name})"
        contents.labels.append(replace(rows, source=source, values=values, headings=[name]))
        features = features.without([at])
    aside = _covariate_places(features, role, reading)
    contents.covariates = as_covariates(features, aside, rows, reading)
    features = features.without(aside)
    if features.places.size or not (aside or contents.labels):
        values, headings = _view_values(features, ids, reading)
        contents.views[view] = replace(rows, values=values, headings=headings)
    return contents


def _covariate_places(features: Features, role: Role, reading: Reading) -> list[int]:
    worded, aside = _worded(features) if role == "view" else set(), []
    for at in features.places.tolist():
        name = features.name(at)
        if reading.is_measurement(name) or name in features.grid.options.categories:
            continue
        if role == "sheet" or reading.is_covariate(name):
            aside.append(at)
        elif role == "view" and (at in worded or names_covariate(name, few_values=True)):
            recurs = features.is_like_classes(at) or (at in worded and _recur(features, at))
            is_remark = REMARK_WORD.fullmatch(plain(name))
            if (recurs and not is_remark) or names_covariate(name, few_values=at in worded):
                aside.append(at)
    return aside


def _recur(features: Features, at: int) -> bool:
    words = _words(features, at)
    return _are_categories([word for word in words.tolist() if word is not None], len(words))


def _words(features: Features, at: int) -> np.ndarray:
    grid = features.grid
    cells = ["" if c in grid.options.missing else c for c in grid.text(*features.cells(at))]
    return tidy_labels(np.array(cells, object), grid.source)


def _view_values(
    features: Features, ids: list[str] | None, reading: Reading
) -> tuple[np.ndarray, list[str]]:
    """The view, and the names of its features if the table has any or some were changed."""
    source = features.grid.source
    coded: dict[str, np.ndarray] = {}
    if features.places.size:
        features, coded = _coded_words(features, reading)
    empty = features.places[features.kind.max(axis=0, initial=0) < NUMBER].tolist()
    if reading.of_new_samples and len(empty) == len(features.places) and not coded:
        empty = []  # the view is absent
    empty = [at for at in empty if features.name(at) not in reading.expected]
    if len(empty) == len(features.places) and not (coded and features.names):
        raise InputError(f"{source} has no numbers. Leave it out, or check its delimiter.")
    if empty:
        kind = "rows" if features.in_columns else "columns"
        reading.note(
            f"{source}: left out the empty {kind} {abbreviate(map(features.name, empty))}."
        )
        features = features.without(empty)
    places = features.places.tolist()
    names = [features.names.get(at, "") for at in places] if features.names else []
    view, names = single_precision(features.numbers, names, source, reading)
    if coded:
        view = np.column_stack([view, *coded.values()]).astype(np.float32)
        names = [*(names or numbered_features(len(places))), *coded]

    def place(sample: int, feature: int) -> str:
        if feature < len(places):
            where = features.place(sample, places[feature])
        else:
            where = f"{source}, {reading.derived.categories[names[feature]]}"
        return f"{where}, sample {sample + 1 if ids is None else ids[sample]}"

    check_cells(view, place, reading)
    return view, names


def _checked_ids(table: NamedTable, features: Features) -> list[str] | None:
    outline = features.outline
    if not features.in_columns:
        ids = table.row_names
        check_ids(ids, lambda number: outline.place(outline.rows[number], table.name_column or 0))
        return ids or None
    if not outline.header or outline.grid.options.ids is False or _are_positions(table):
        return None
    ids = [outline.header.get(column, "") for column in outline.columns.tolist()]
    check_ids(ids, lambda number: outline.place(outline.header_row, outline.columns[number]))
    return ids


def _are_positions(table: NamedTable) -> bool:
    """Whether the headings only count the columns, as 0, 1, 2 or V1, V2, V3 do."""
    return not table.row_names and all(
        re.fullmatch(rf"{number}|V{number + 1}", name)
        for number, name in enumerate(table.column_names)
    )


def _summary(table: NamedTable, in_columns: bool, has_ids: bool) -> str:
    parts = [f"samples in {'columns' if in_columns else 'rows'}"]
    if not table.outline.header:
        parts.append("no header")
    if not has_ids:
        parts.append("no ids")
    elif in_columns:
        parts.append("ids in the header")
    else:
        parts.append(f"ids in column {table.outline.heading(table.name_column or 0)}")
    return ", ".join(parts)


# Features that are words

MOST_CATEGORIES = 30
_DATE = r"\d{1,4}([-/.])\d\d?\1\d{2,4}\b"
LIKE_A_NUMBER = re.compile(rf"(?!{_DATE})[<>≤≥~=$€£+-]?\s*[.,]?\d")


def _coded_words(features: Features, reading: Reading) -> tuple[Features, dict[str, np.ndarray]]:
    """The features that are numbers, and a column of 0 and 1 for each category of the others."""
    grid, stated = features.grid, features.grid.options.categories
    listed = {at for at, name in features.names.items() if name in stated} if stated else set()
    listed |= {features.outline.find(n) for n in set(stated) - set(features.names.values())}
    if reading.coded:  # too few new samples may be here for any value to recur
        listed |= {at for at in features.places.tolist() if features.name(at) in reading.coded}
    worded = features.places[features.kind.max(axis=0) == TEXT].tolist()
    if not worded and not listed:
        return features, {}
    is_numeric = more_numbers_than_words(features.kind)
    numeric = set(features.places[is_numeric].tolist())
    remarks, categories, faulty = [], {}, []
    for at in sorted({*worded, *listed} & set(features.places.tolist())):
        words = _words(features, at)
        known = [word for word in words.tolist() if word is not None]
        has_numbers = at in numeric or NUMBER in grid.kind[features.cells(at)]
        if at in listed or (not has_numbers and reading.is_measurement(features.name(at))):
            categories[at] = words
        elif REMARK_WORD.fullmatch(plain(features.name(at))):
            remarks.append(at)
        elif has_numbers or _like_numbers(features, at):
            faulty.append(at)
        elif _are_categories(known, len(words)):
            categories[at] = words
        else:
            remarks.append(at)
    if faulty:
        raise _not_numbers(features, faulty, numeric)
    if remarks:
        names = abbreviate(map(features.name, remarks), 20)
        reading.note(f"{grid.source}: left out as remarks, not measurements: {names}.")
    if categories:
        names = abbreviate(map(features.name, categories), 20)
        reading.note(f"{grid.source}: coded each category as a column of 0 and 1: {names}.")
    columns: dict[str, np.ndarray] = {}
    for at, words in categories.items():
        columns |= _category_columns(features.name(at), words, grid.source, reading)
    return features.without([*remarks, *categories]), columns


def _category_columns(
    heading: str, words: np.ndarray, source: str, reading: Reading
) -> dict[str, np.ndarray]:
    """New samples take the earlier ones' spelling, and their categories if they show none."""
    words = one_spelling(words, f"In {source}, values of {heading}", reading)
    is_known = np.array([word is not None for word in words])
    levels = sorted(set(words[is_known].tolist()))
    reading.limit.claim(16 * len(levels) * len(words), source)
    earlier = sorted(name for name, of in reading.earlier.categories.items() if of == heading)
    spelt = {name.casefold(): name for name in earlier}
    columns = {} if levels else dict.fromkeys(earlier, np.full(len(words), np.nan))
    for level in levels:
        name = f"{heading}={level}"
        name = name if name in reading.expected else spelt.get(name.casefold(), name)
        columns[name] = np.where(is_known, words == level, np.nan)
    reading.derived.categories.update(dict.fromkeys(columns, heading))
    return columns


def _are_categories(known: list[str], n_samples: int) -> bool:
    n_levels = len(set(known))
    recur = n_levels <= max(0.6 * len(known), 3 if max(map(len, known), default=0) < 20 else 0)
    return recur and n_levels <= MOST_CATEGORIES and 2 * len(known) > n_samples


def _not_numbers(features: Features, faulty: list[int], numeric: set[int]) -> InputError:
    """One message for all such features, with the lines that read past them all."""
    grid, first = features.grid, faulty[0]
    sample = int((grid.kind[features.cells(first)] == TEXT).argmax())
    cell = grid.text(*features.cells(first))[sample]
    problem = f"{features.place(sample, first)}: '{cell[:40]}' is not a number."
    names = [features.name(at) for at in faulty]
    if len(faulty) > 1:
        problem += f" Words also stand among the numbers of {abbreviate(names[1:], 20)}."
    is_text = features.outline.kind == TEXT
    rows, columns = np.nonzero(is_text)
    rows, columns = features.outline.rows[rows], features.outline.columns[columns]
    within = np.isin(rows if features.in_columns else columns, faulty)
    words = list(dict.fromkeys(grid.text(rows[within], columns[within])))
    choices = []
    if len(words) <= 20 and all(NUMBER in grid.kind[features.cells(at)] for at in faulty):
        choices.append(
            f"{grid.setting('missing', [*grid.options.missing, *words])} if that means missing"
        )
    if len(names) <= 20 and (features.names or not features.in_columns):
        if not numeric.issuperset(faulty) or all(map(features.is_like_classes, faulty)):
            choices.append(grid.setting("categories", [*grid.options.categories, *names]))
        if len(faulty) < len(features.places):
            choices.append(grid.setting("drop", [*grid.options.drop, *names]))
    if not choices:
        return InputError(f"{problem} Write numbers alone, without units or other words.")
    return ambiguous(f"{problem} Correct it.", ", or ".join(choices))
