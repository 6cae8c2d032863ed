"""Tables in long form, with one value a row, turned into one table for each view."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from mvbench.errors import InputError, abbreviate
from mvbench.readers.formats.cells import BYTES_PER_CELL, TEXT, Grid, grid_of_values
from mvbench.readers.reading import Reading, TableOptions, ambiguous
from mvbench.readers.tables.outline import Outline
from mvbench.readers.vocabulary import FEATURE_WORD, LABEL_HEADING, SAMPLE_WORD, names_ids, plain

VIEW_WORD = re.compile(r"(view|modality|assay|omic|layer|block|platform|datatype|dataset)s?(name)?")
VALUE_WORD = re.compile(
    r"(value|val|count|expression|expr|abundance|intensity|concentration|measurement|result|level)s?"
    r"|aval|npx|c[tq]"
)
MEASURE_WORD = re.compile(r"(target|test|measure|param(eter)?)(name|cd|id)?|name|key")
MOST_COLUMNS = 12
FEWEST_TRIPLETS = 30

Names = list[str] | np.ndarray


class Roles(NamedTuple):
    sample: int
    feature: int
    value: int
    view: int | None = None


def long_roles(outline: Outline) -> Roles | None:
    """What the columns of a long table hold; None for any other table."""
    grid, stated = outline.grid, outline.grid.options.long
    if stated:
        if len(stated) not in (3, 4):
            raise InputError("`long` lists the columns of the sample, feature, value and any view.")
        return Roles(*map(outline.find, stated))
    if stated is False or not 3 <= len(outline.columns) <= MOST_COLUMNS:
        return None
    words = {column: plain(outline.heading(column)) for column in outline.columns.tolist()}
    worded = outline.worded_columns
    numeric = outline.columns[outline.is_numeric].tolist()
    values = [c for c in numeric if VALUE_WORD.fullmatch(words[c])]
    if not worded:
        _query_triplets(outline)
        return None
    whole = [c for c in numeric if c not in values and outline.is_whole(c)]
    codes = {column: _codes(outline, column)[0] for column in sorted([*worded, *whole])}
    keys = [c for c in codes if codes[c].max() + 1 <= 0.7 * len(outline.rows)]
    samples = [c for c in keys if SAMPLE_WORD.fullmatch(words[c]) or words[c] == "id"]
    features = [
        c
        for c in keys
        if c in worded and (FEATURE_WORD.fullmatch(words[c]) or MEASURE_WORD.fullmatch(words[c]))
    ]
    features = [c for c in features if FEATURE_WORD.fullmatch(words[c])] or features
    is_headed = bool(samples and features)
    has_ids = any(
        c not in keys and (names_ids(outline.heading(c)) or c == min(words)) for c in codes
    )
    # Unless a heading says otherwise, whole numbers are values.
    keys = [c for c in keys if c in worded or c in samples or (values and features)]
    values = values or [c for c in numeric if c not in keys]
    is_melted = words[max(words)] == "value" and len(words) <= 4  # with row numbers, by R
    if len(keys) < 2 or (not is_headed and ((has_ids and not is_melted) or len(values) != 1)):
        return None
    views = [c for c in keys if VIEW_WORD.fullmatch(words[c]) and c in worded][:1]
    if not features and not set(worded).intersection(keys) - {*samples, *views}:
        features, views = views, []
    pairs = [
        (sample, feature)
        for sample in samples or [c for c in keys if c not in features + views]
        for feature in features or [c for c in keys if c in worded and c not in samples + views]
        if sample != feature
    ]
    if views and pairs and _decides(codes[pairs[0][0]], codes[views[0]]):  # cohorts, not views
        views = []
    unique = [p for p in pairs if not _repeated([codes[c] for c in (*p, *views)]).any()]
    pairs = unique or (pairs[:1] if is_headed and not has_ids else [])
    choices = [Roles(*pair, value, *views) for pair in pairs for value in values]
    if len(choices) > 1 and not (is_headed and len(values) == 1):
        lists = [[outline.heading(c) for c in roles if c is not None] for roles in choices[:6]]
        raise ambiguous(
            f"{grid.source} is in long form, with one value a row, but its headings do not say "
            "which columns hold the sample, the feature and the value.",
            f"those three, as in {grid.setting('long', *lists)},",
        )
    return choices[0] if choices else None


def _query_triplets(outline: Outline) -> None:
    """The entries of a sparse matrix: recurring whole numbers in order, and no pair twice."""
    if outline.header or len(outline.columns) != 3 or len(outline.rows) < FEWEST_TRIPLETS:
        return
    keys = list(outline.numbers.T[:2])
    are_places = all((key % 1 == 0).all() and 2 * len(np.unique(key)) <= len(key) for key in keys)
    if are_places and any((np.diff(key) >= 0).all() for key in keys) and not _repeated(keys).any():
        first, second, value = map(outline.heading, outline.columns)
        raise ambiguous(
            f"Each row of {outline.grid.source} could be an entry of a matrix, or a sample.",
            outline.grid.setting("long", [first, second, value], [second, first, value], False),
        )


def pivoted(outline: Outline, roles: Roles, reading: Reading) -> list[Grid]:
    """A table for each view, and one of labels if a column holds them."""
    grid, rows = outline.grid, outline.rows
    (samples, ids), (features, names) = (_codes(outline, column) for column in roles[:2])
    views, view_names = (
        (np.zeros(len(rows), int), np.array([grid.name]))
        if roles.view is None
        else _codes(outline, roles.view)
    )
    _check(outline, roles, [views, samples, features])
    sample, feature, value = map(outline.heading, roles[:3])
    reading.note(f"{grid.source}: long form, one {value} for each {sample} and {feature}.")
    tables = []
    for view, name in enumerate(view_names.tolist()):
        source = f"{grid.source} (pivoted{'' if roles.view is None else ', ' + name})"
        own = views == view
        (row, own_ids), (column, own_names) = (pd.factorize(c[own]) for c in (samples, features))
        reading.limit.claim(BYTES_PER_CELL * (len(own_ids) + 1) * (len(own_names) + 1), source)
        numbers = np.full((len(own_ids) + 1, len(own_names) + 1), np.nan)
        numbers[row + 1, column + 1] = grid.numbers[rows[own], roles.value]
        tables.append(_wide(name, source, numbers, names[own_names], ids[own_ids]))
    rest = [column for column in outline.columns.tolist() if column not in roles]
    for column in rest:
        codes, labels = _codes(outline, column)
        first = codes[np.unique(samples, return_index=True)[1]]
        heading, stated = outline.heading(column), reading.description.label_column
        is_named = heading == stated or (stated is None and LABEL_HEADING.fullmatch(plain(heading)))
        if is_named and (first[samples] == codes).all():
            source, numbers = f"{grid.source} ({heading})", np.full((len(ids) + 1, 2), np.nan)
            tables.append(
                _wide(f"{grid.name} labels", source, numbers, [heading], ids, labels[first])
            )
            rest.remove(column)
            break
    if rest:
        reading.note(
            f"{grid.source}: left out the columns {abbreviate(map(outline.heading, rest))}."
        )
    return tables


def _codes(outline: Outline, column: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's number among the column's distinct texts, and those texts."""
    return pd.factorize(np.array(outline.column_text(column), object))


def _decides(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether each code of `first` goes with one of `second`, which has several."""
    return second.max() > 0 and len(set(zip(first, second, strict=True))) == first.max() + 1


def _repeated(keys: list[np.ndarray]) -> np.ndarray:
    return pd.DataFrame(dict(enumerate(keys))).duplicated().to_numpy()


def _check(outline: Outline, roles: Roles, keys: list[np.ndarray]) -> None:
    grid, rows = outline.grid, outline.rows
    for column in (roles.sample, roles.feature, roles.view):
        if column is not None and not (is_filled := grid.kind[rows, column]).all():
            raise InputError(
                f"{outline.place(rows[is_filled.argmin()], column)} is empty. Fill it."
            )
    if (is_repeated := _repeated(keys)).any():
        row = rows[is_repeated.argmax()]
        sample, feature = grid.text(row, list(roles[:2]))
        raise InputError(
            f"{grid.source} is in long form, and row {row + 1} gives a second value of {feature} "
            f"for {sample}. Average the repeats, or give each its own sample or "
            f"feature name. If each row is a sample, put "
            f"{grid.setting('long', False)} in a dataset file."
        )
    if (worded := rows[grid.kind[rows, roles.value] == TEXT]).size:
        words = list(dict.fromkeys(grid.text(worded, roles.value)))
        raise ambiguous(
            f"{outline.place(worded[0], roles.value)}: '{words[0]}' is not a number. Correct it.",
            f"{grid.setting('missing', words[:20])}, if a value is missing there,",
        )


def _wide(name: str, source: str, numbers: np.ndarray, headings: Names, *columns: Names) -> Grid:
    """A grid with these headings and first columns of text. The first holds the ids."""
    n_rows, width = numbers.shape
    texts = ["id", *headings, *(cell for column in columns for cell in column)]
    below = [np.arange(1, n_rows) * width + at for at in range(len(columns))]
    options = TableOptions(
        samples="rows", ids=True, header=True, skip_rows=0, units=False, long=False
    )
    places = np.concatenate([np.arange(width), *below])
    return grid_of_values(
        name, source, numbers, pa.array(texts, pa.large_string()), places, options
    )
