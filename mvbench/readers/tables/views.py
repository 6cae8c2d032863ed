"""One table, with its samples in rows, as a view, labels and covariates.

A covariate describes the samples and is no measurement. It is a column of recurring words, a column
with a heading such as `batch` or `OS_days`, or any column of a sample sheet.
"""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import compress
from typing import Literal

import numpy as np

from mvbench.errors import InputError, abbreviate
from mvbench.readers.assemble import (
    check_cells,
    numbered_features,
    one_hot_labels,
    one_spelling,
    single_precision,
    tidy_labels,
)
from mvbench.readers.formats.cells import NUMBER, TEXT
from mvbench.readers.join import Contents, SampleRows, check_ids
from mvbench.readers.reading import Reading, ambiguous, setting
from mvbench.readers.tables.columns import NamedTable, named_by, possible_ids
from mvbench.readers.tables.outline import Outline
from mvbench.readers.vocabulary import (
    CLASS_WORD,
    LABEL_HEADING,
    PERHAPS_SHEET_NAME,
    REMARK_WORD,
    SHEET_NAME,
    ZERO_PADDED,
    counts_from,
    letters,
    loose_ids,
    mentions_covariate,
    names_classes,
    names_covariate,
    names_ids,
    plain,
)

# Which columns are covariates: all, those that look it, or only those that the dataset file names.
Role = Literal["sheet", "view", "measurements"]
Use = Literal["number", "covariate", "category", "remark", "faulty"]


def view_table(
    view: str, table: NamedTable, role: Role, has_labels: bool, reading: Reading
) -> Contents:
    """The view, unless the table has no measurement; and what else stood among its features."""
    reading.note(f"{table.outline.grid.source}: {_summary(table)}.")
    (outline, rows), contents = _samples(table), Contents()
    if (at := _label_feature(outline, has_labels, reading)) is not None:
        name = outline.heading(at)
        reading.note(f"{rows.source}: '{name}' holds labels, so it is not a feature.")
        source, values = f"{rows.source} ({name})", _labels(outline, at)
        contents.labels.append(replace(rows, source=source, values=values, headings=[name]))
        outline = outline.without(at)
    uses = _uses(outline, role, reading)
    contents.covariates = _covariates(outline, uses["covariate"], rows, reading)
    if len(uses["covariate"]) < len(outline.columns) or not (uses["covariate"] or contents.labels):
        values, headings = _view_values(outline, uses, rows.ids, reading)
        contents.views[view] = replace(rows, values=values, headings=headings)
    return contents


def _samples(table: NamedTable) -> tuple[Outline, SampleRows]:
    """Its rows, and who they are. Without ids, a row of bare delimiters may be a sample."""
    outline, grid, ids = table.outline, table.outline.grid, table.row_names
    check_ids(ids, lambda number: outline.place(outline.rows[number], table.name_column or 0))
    spaced, is_spacer = (outline, None) if ids or grid.is_turned else outline.with_spacers()
    return spaced, SampleRows(grid.source, ids or None, np.empty(0), is_spacer, grid.name)


def _summary(table: NamedTable) -> str:
    outline, ids = table.outline, table.row_names
    if outline.grid.is_turned:
        return f"samples in columns, {'ids in the header' if ids else 'no ids'}"
    where = f"ids in column {outline.heading(table.name_column or 0)}" if ids else "no ids"
    return f"samples in rows, {'' if outline.header else 'no header, '}{where}"


# What each column is for

MOST_CATEGORIES = 30
FEWEST_CALLS = 8
MOST_SHEET_CODES = 12  # a wider table of codes is rather a questionnaire, or a list of mutations
_DATE = r"\d{1,4}([-/.])\d\d?\1\d{2,4}\b"
LIKE_A_NUMBER = re.compile(rf"(?!{_DATE})[<>≤≥~=$€£+-]?\s*[.,]?\d")


def guessed_role(outline: Outline, reading: Reading) -> Role:
    """A sample sheet shows itself by its name, or by enough of its columns."""
    columns, name = outline.columns.tolist(), plain(outline.grid.name)
    if reading.expected and not reading.expected.isdisjoint(map(outline.heading, columns)):
        return "view"
    if len(columns) == 1 and not reading.of_new_samples and outline.is_like_classes(columns[0]):
        return "sheet"
    share = 0 if SHEET_NAME.fullmatch(name) else 0.2 if PERHAPS_SHEET_NAME.fullmatch(name) else 0.5
    if share == 0.5 and _holds_calls(outline):
        return "measurements"
    describing = {at for at in outline.worded_columns if _is_words(outline, at)}
    describing.update(compress(columns, map(mentions_covariate, outline.names)))
    if describing and len(columns) <= MOST_SHEET_CODES:
        # Beside those, a few codes count under a heading in any language.
        rest = set(columns) - describing
        codes = {at for at in rest if outline.is_whole(at) and len(set(outline.words(at))) <= 5}
        describing |= codes if codes < rest else set()
    return "sheet" if len(describing) >= share * len(columns) else "view"


def _holds_calls(outline: Outline) -> bool:
    """Whether all its many columns draw on the same few words, as genotypes do."""
    if len(outline.worded_columns) < max(len(outline.columns), FEWEST_CALLS):
        return False
    words = [set(outline.words(at)) - {None} for at in outline.columns[:200]]
    n_columns = Counter(word for own in words for word in own)
    return all(any(n_columns[word] >= FEWEST_CALLS for word in own) for own in words)


def _uses(outline: Outline, role: Role, reading: Reading) -> dict[Use, list[int]]:
    stated = outline.grid.options.categories
    by_number = set(map(outline.find, set(stated) - set((outline.header or {}).values())))
    has_text = (outline.kind.max(axis=0, initial=0) == TEXT).tolist()
    uses = defaultdict[Use, list[int]](list)
    for at, is_text in zip(outline.columns.tolist(), has_text, strict=True):
        name = outline.heading(at)
        # Too few new samples may be here for any value of a known category to recur.
        is_listed = name in stated or at in by_number or name in reading.coded
        uses["category" if is_listed else _use(outline, at, is_text, role, reading)].append(at)
    return uses


def _use(outline: Outline, at: int, has_text: bool, role: Role, reading: Reading) -> Use:
    name = outline.heading(at)
    is_words = has_text and _is_words(outline, at)
    is_remark = has_text and REMARK_WORD.fullmatch(plain(name))
    if reading.is_measurement(name):
        if has_text and not outline.has(NUMBER, at):
            return "category"
    elif role == "sheet" or reading.is_covariate(name):
        return "covariate"
    elif role == "view" and (is_words or names_covariate(name, few_values=True)):
        recurs = outline.is_like_classes(at) or (is_words and _are_categories(outline.words(at)))
        if (recurs and not is_remark) or names_covariate(name, few_values=is_words):
            return "covariate"
    if is_words and not is_remark:
        return "category" if _are_categories(outline.words(at)) else "remark"
    return "remark" if is_remark else "faulty" if has_text else "number"


def _is_words(outline: Outline, at: int) -> bool:
    """Whether a column with text has no numbers, not even oddly written ones such as 5 mg."""
    words = set(outline.grid.text(outline.rows[outline.grid.kind[outline.rows, at] == TEXT], at))
    are_numbers = 2 * sum(bool(LIKE_A_NUMBER.match(word)) for word in words) > len(words) > 1
    return not are_numbers and not outline.has(NUMBER, at)


def _are_categories(words: np.ndarray) -> bool:
    known = [word for word in words.tolist() if word is not None]
    n_levels = len(set(known))
    recur = n_levels <= max(0.6 * len(known), 3 if max(map(len, known), default=0) < 20 else 0)
    return recur and n_levels <= MOST_CATEGORIES and 2 * len(known) > len(words)


def _covariates(
    outline: Outline, columns: list[int], like: SampleRows, reading: Reading
) -> list[SampleRows]:
    """These columns of the samples of `like`: numbers if all of a column's cells are, or text."""
    grid, covariates = outline.grid, []
    for at in columns:
        unnamed = grid.name if len(outline.columns) == 1 else f"{grid.name} column {at + 1}"
        name, values = (outline.header or {}).get(at) or unnamed, grid.numbers[outline.rows, at]
        if outline.has(TEXT, at):
            what = f"In {grid.source}, values of {name}"
            values = one_spelling(outline.words(at), what, reading, asks=False)
        covariates.append(replace(like, values=values, headings=[name]))
    return covariates


# The features


def _view_values(
    outline: Outline, uses: dict[Use, list[int]], ids: list[str] | None, reading: Reading
) -> tuple[np.ndarray, list[str]]:
    """The view, and the names of its features if the table has any or some were changed."""
    source = outline.grid.source
    if uses["faulty"]:
        raise _not_numbers(outline.without(*uses["covariate"]), uses["faulty"])
    coded: dict[str, np.ndarray] = {}
    for at in uses["category"]:
        coded |= _category_columns(outline.heading(at), outline.words(at), source, reading)
    outline = replace(outline, columns=np.array(uses["number"], int))
    empty = outline.columns[outline.kind.max(axis=0, initial=0) < NUMBER].tolist()
    if reading.of_new_samples and len(empty) == len(outline.columns) and not coded:
        empty = []  # the view is absent
    empty = [at for at in empty if outline.heading(at) not in reading.expected]
    if len(empty) == len(outline.columns) and not (coded and outline.header):
        raise InputError(f"{source} has no numbers. Leave it out, or check its delimiter.")
    for done, columns in (
        ("left out as remarks, not measurements", uses["remark"]),
        ("coded each category as a column of 0 and 1", uses["category"]),
        ("left out as empty", empty),
    ):
        if columns:
            reading.note(f"{source}: {done}: {abbreviate(map(outline.heading, columns), 20)}.")
    outline = outline.without(*empty)
    view, names = single_precision(outline.numbers, outline.names, source, reading)
    if coded:
        view = np.column_stack([view, *coded.values()]).astype(np.float32)
        names = [*(names or numbered_features(len(outline.columns))), *coded]

    def place(sample: int, feature: int) -> str:
        if feature < len(outline.columns):
            where = outline.place(outline.rows[sample], outline.columns[feature])
        else:
            where = f"{source}, {reading.derived.categories[names[feature]]}"
        return f"{where}, sample {sample + 1 if ids is None else ids[sample]}"

    check_cells(view, place, reading)
    return view, names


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


def _not_numbers(outline: Outline, faulty: list[int]) -> InputError:
    """One message for all such features, with the lines that read past them all."""
    grid, names = outline.grid, [outline.heading(at) for at in faulty]
    own = replace(outline, columns=np.array(faulty))
    columns, rows = np.nonzero(own.kind.T == TEXT)
    columns, rows = own.columns[columns], own.rows[rows]
    words = list(dict.fromkeys(grid.text(rows, columns)))
    problem = f"{outline.place(rows[0], columns[0])}: '{words[0][:40]}' is not a number."
    if len(faulty) > 1:
        problem += f" Words also stand among the numbers of {abbreviate(names[1:], 20)}."
    choices = []
    if len(words) <= 20 and all(outline.has(NUMBER, at) for at in faulty):
        choices.append(
            f"{grid.setting('missing', [*grid.options.missing, *words])} if that means missing"
        )
    if len(names) <= 20 and (outline.header or not grid.is_turned):
        if not own.is_numeric.all() or all(map(outline.is_like_classes, faulty)):
            choices.append(grid.setting("categories", [*grid.options.categories, *names]))
        if len(faulty) < len(outline.columns):
            choices.append(grid.setting("drop", [*grid.options.drop, *names]))
    if not choices:
        return InputError(f"{problem} Write numbers alone, without units or other words.")
    return ambiguous(f"{problem} Correct it.", ", or ".join(choices))


# The labels: in a table of their own, or among the features, where they would give the answer

MOST_CLASS_COLUMNS = 30
_MENTIONS_LABELS = re.compile(
    "label|class|target|truth|type|diagnosis|cluster|group|assign|member|condition|categor|answer"
    "|partition|annotation|outcome|phenotype|species|pam50|^y$"
)


def label_table(outline: Outline, view_ids: set[str], reading: Reading) -> Contents:
    """The labels, and the table's other columns as covariates."""
    if _begins_with_header(outline, view_ids):
        outline = outline.with_header()
    outline, rows = _samples(named_by(outline, _id_column(outline, view_ids)))
    if _is_one_hot(outline) and not reading.description.label_column:
        reading.note(f"Labels: {rows.source}, one-hot; classes are numbered from 0.")
        return Contents(labels=[replace(rows, values=one_hot_labels(outline.numbers, rows.source))])
    column = _label_column(outline, reading)
    reading.note(f"Labels: {rows.source}, column {outline.heading(column)}.")
    headings = [outline.heading(column)] if outline.header else []
    labels = replace(rows, values=_labels(outline, column), headings=headings)
    others = [at for at in outline.without(column).columns if (outline.header or {}).get(at)]
    return Contents({}, [labels], _covariates(outline, others, rows, reading))


def _begins_with_header(outline: Outline, view_ids: set[str]) -> bool:
    """Above labels that are words, a header is a row whose words never occur again."""
    if outline.header or outline.grid.options.header is not None:
        return False
    first = outline.grid.text(outline.rows[0], outline.columns)
    if len(outline.rows) < 2 or view_ids & set(first) or TEXT not in outline.kind[0]:
        return False
    return all(
        outline.column_text(column).count(cell) == 1
        for column, cell in zip(outline.columns, first, strict=True)
    )


def _id_column(outline: Outline, view_ids: set[str]) -> int | None:
    if outline.grid.options.ids is not None:
        return outline.stated_ids()
    if len(outline.columns) < 2:
        return None
    ids = set(loose_ids(list(view_ids)))
    known = {
        c: len(ids.intersection(loose_ids(outline.column_text(c))))
        for c in outline.columns.tolist()
    }
    named = [c for c in known if names_ids(outline.heading(c))]
    best = max(known, key=lambda column: (column in named and known[column] > 0, known[column]))
    if known[best] and (possible_ids(outline) or named or len(outline.columns) == 2):
        return best
    return named[0] if named else int(outline.columns[0]) if possible_ids(outline) else None


def _is_one_hot(outline: Outline) -> bool:
    marks = outline.numbers
    are_flags = marks.shape[1] > 1 and bool(np.isin(marks, (0, 1)).all())
    return are_flags and marks.sum(axis=1).max() == 1


def _label_column(outline: Outline, reading: Reading) -> int:
    if reading.description.label_column:
        return outline.find(reading.description.label_column)
    columns = outline.columns.tolist()
    columns = [c for c in columns if not outline.header or outline.header.get(c)] or columns
    for pattern in (LABEL_HEADING, CLASS_WORD):
        if usual := [
            c
            for c in columns
            if any(pattern.fullmatch(word(outline.heading(c))) for word in (letters, plain))
        ]:
            break
    usual = usual or columns
    if len(usual) != 1:
        headings = [outline.heading(column) for column in usual]
        raise ambiguous(
            f"The labels in {outline.grid.source} could be any of: "
            f"{abbreviate(headings) or 'nothing'}.",
            " or ".join(
                [*(setting("label_column", h) for h in headings[:6]), setting("labels", False)]
            ),
        )
    return usual[0]


def _labels(outline: Outline, at: int) -> np.ndarray:
    """Numbers if all are, so that 1 and 1.0 are one class; else the text."""
    is_padded = any(map(ZERO_PADDED.fullmatch, outline.column_text(at)))
    if outline.has(NUMBER, at) and not outline.has(TEXT, at) and not is_padded:
        return tidy_labels(outline.grid.numbers[outline.rows, at], outline.grid.source)
    return outline.words(at)


def is_table_of_classes(outline: Outline) -> bool:
    """Whether its name or its one heading says so, and its values agree."""
    columns = outline.columns.tolist()
    if len(columns) > MOST_CLASS_COLUMNS:
        return False
    headed = [at for at in columns if names_classes(outline.heading(at))]
    is_named = names_classes(outline.grid.name)
    if len(columns) == 1:
        return bool(headed or is_named) and outline.is_like_classes(columns[0])
    is_one_hot = _is_one_hot(outline) and outline.numbers.any(axis=1).all()
    return is_named and bool(is_one_hot or any(map(outline.is_like_classes, headed)))


def _label_feature(outline: Outline, has_labels: bool, reading: Reading) -> int | None:
    """The feature that holds labels. Beside a table of labels, numbers need a usual heading."""
    stated, columns = reading.description.label_column, outline.columns.tolist()
    if stated is not None:
        return next((at for at in columns if outline.heading(at) == stated), None)
    mentioned = {
        at: plain(name)
        for at, name in zip(columns, outline.names, strict=False)
        if _MENTIONS_LABELS.search(name.lower())
        and not reading.is_measurement(name)
        and not reading.is_covariate(name)
    }
    for at, word in mentioned.items():
        if LABEL_HEADING.fullmatch(word) and outline.is_whole(at):
            return at
    candidates = [at for at, word in mentioned.items() if CLASS_WORD.fullmatch(word)]
    if has_labels or reading.description.labels is False:
        candidates = [at for at in candidates if outline.has(TEXT, at)]
    if reading.expected and outline.names:  # too few new samples may be here for any value to recur
        return next(iter(candidates), None)
    found = next(filter(outline.is_like_classes, [*_counted_apart(outline), *candidates]), None)
    return _last_column(outline, has_labels, reading) if found is None else found


def _last_column(outline: Outline, has_labels: bool, reading: Reading) -> int | None:
    """Unnamed measurements often end in their classes. Words surely are those; numbers may be."""
    *others, last = outline.columns.tolist() or [0]
    if not others or not counts_from(0, outline.names) or outline.grid.is_turned:
        return None
    name = outline.heading(last)
    if name in reading.coded or outline.is_whole(others[-1]) or not outline.is_like_classes(last):
        return None
    if outline.has(TEXT, last):
        return last
    if not has_labels:
        reading.note(
            f"{outline.grid.source}: the last column is read as a feature, though it looks like "
            f"classes; {setting('label_column', name)} makes it the labels."
        )
    return None


def _counted_apart(outline: Outline) -> list[int]:
    """The last or first column of 0,1,2,0 or 0,0,1,2, as pandas heads features beside labels."""
    places, headings = outline.columns.tolist(), outline.names
    if len(headings) < 3 or headings[0] != "0":
        return []
    counted = [str(number) for number in range(len(headings) - 1)]
    if headings[:-1] == counted and headings[-1] in ("0", "0.1"):
        return places[-1:]
    return places[:1] if headings[1] in ("0", "0.1") and headings[2:] == counted[1:] else []
