"""Index matrices and lists of sample numbers that say which views each sample has."""

import re
from collections.abc import Sequence

import numpy as np

from mvbench.errors import InputError, abbreviate
from mvbench.readers.reading import Reading, ambiguous, setting
from mvbench.readers.variables import MAX_VIEWS, Variable, families, lookup, short_names

MASK_WORD = re.compile(
    r".*(mask|miss|index|indic|exist|presen|absen|observ|avail|fold).*|ind|inds|idx|sn|m|w"
)


def mask_candidates(variables: Sequence[Variable], reading: Reading) -> list[Variable]:
    """The variables that the user, or their own name and form, marks as an index."""
    if reading.description.mask:
        return lookup(variables, reading.description.mask)
    return [v for v in variables if MASK_WORD.fullmatch(v.word) and _is_index(v, reading)]


def _is_index(variable: Variable, reading: Reading) -> bool:
    if not variable.is_numeric or variable.is_vector:
        return variable.is_numeric
    narrow = len(variable.shape) == 2 and min(variable.shape) <= MAX_VIEWS
    return narrow and bool(np.isin(variable.dense(reading), (0, 1)).all())


def marks(members: Sequence[Variable], n: int, n_views: int, reading: Reading) -> np.ndarray | None:
    """(samples, views) booleans from one matrix or one vector per view, if they have that form."""
    arrays = [member.dense(reading) for member in members if member.is_numeric]
    if len(arrays) == 1 and arrays[0].shape in ((n, n_views), (n_views, n)):
        matrix = arrays[0] if len(arrays[0]) == n else arrays[0].T
        return matrix == 1 if np.isin(matrix, (0, 1)).all() else None
    if len(arrays) != n_views or any(array.size != max(array.shape, default=1) for array in arrays):
        return None
    vectors = [array.ravel() for array in arrays]
    if all(len(vector) == n and np.isin(vector, (0, 1)).all() for vector in vectors):
        return np.column_stack(vectors) == 1
    numbers = np.arange(n) + (min(vector.min() for vector in vectors) != 0)
    if not all(np.isin(vector, numbers).all() for vector in vectors):
        return None
    return np.column_stack([np.isin(numbers, vector) for vector in vectors])


def spread(
    views: list[Variable], candidates: Sequence[Variable], reading: Reading
) -> list[Variable]:
    """Views that hold only their present samples, spread out by their lists of sample numbers."""
    for members in families(candidates).values() if reading.description.mask is not False else ():
        if len(members) != len(views) or not all(v.is_vector and v.is_numeric for v in members):
            continue
        lists = [v.dense(reading).ravel().real.astype(np.float64) for v in members]
        numbers = np.unique(np.concatenate(lists))
        counts_all = numbers[0] in (0, 1) and (np.diff(numbers) == 1).all()
        is_compact = all(
            len(view.shape) == 2 and len(set(listed)) == len(listed) in view.shape
            for view, listed in zip(views, lists, strict=True)
        )
        if not counts_all or not is_compact or all(len(numbers) in v.shape for v in views):
            continue
        reading.note(
            f"Each view holds only the samples that {abbreviate(short_names(members))} lists."
        )
        return [
            _spread(view, (listed - numbers[0]).astype(int), len(numbers), reading)
            for view, listed in zip(views, lists, strict=True)
        ]
    return views


def _spread(view: Variable, rows: np.ndarray, n: int, reading: Reading) -> Variable:
    matrix = view.dense(reading)
    turned = len(matrix) != len(rows) or reading.description.samples == "columns"
    matrix = matrix.T if turned and matrix.shape[1] == len(rows) else matrix
    reading.limit.claim(8 * n * matrix.shape[1], view.name)
    full = np.full((n, matrix.shape[1]), np.nan, np.result_type(matrix, np.float32))
    full[rows] = matrix
    return Variable(view.name, full.T if turned else full)


def apply_mask(views: list[np.ndarray], candidates: Sequence[Variable], reading: Reading) -> None:
    """Set the absent views to NaN, in place."""
    description = reading.description
    if description.mask is False or not candidates:
        return
    n = len(views[0])
    found = {}
    for members in families(candidates).values():
        name = abbreviate(short_names(members))
        if (marked := marks(members, n, len(views), reading)) is not None:
            found[name] = marked
        elif description.mask:
            raise InputError(
                f"The mask {abbreviate(members)} fits neither form: "
                f"{n} x {len(views)} zeros and ones, or one list of sample numbers per view."
            )
        else:
            reading.note(f"Ignored {name}: it is not one index of the views.")
    rows = [X.reshape(n, -1) for X in views]
    is_nan = np.column_stack([np.isnan(X).all(axis=1) for X in rows])
    if is_nan.any() and not description.mask:
        for name, marked in found.items():
            if not ((marked == is_nan).all() or (marked != is_nan).all()):
                reading.note(f"Ignored {name}: it disagrees with the NaN that mark absent views.")
        return
    blank = is_nan | np.column_stack([~X.any(axis=1) for X in rows])
    masks = {name: _presence(name, marked, blank, reading) for name, marked in found.items()}
    if len({mask.tobytes() for mask in masks.values()}) > 1:
        raise ambiguous(
            f"{abbreviate(masks)} could each say which views are present, and they differ.",
            setting("mask", *masks, False),
        )
    for mask in masks.values():
        for X, present in zip(views, mask.T, strict=True):
            X[~present] = np.nan


def _presence(name: str, marked: np.ndarray, blank: np.ndarray, reading: Reading) -> np.ndarray:
    meanings = {"present": marked, "absent": ~marked}
    if reading.description.mask_marks:
        return meanings[reading.description.mask_marks]
    fitting = [word for word, mask in meanings.items() if blank[~mask].all()] or [
        word for word, mask in meanings.items() if mask.any(axis=1).all()
    ]
    if len(fitting) != 1:
        raise ambiguous(
            f"{name} could mark the views that are present or those that are absent.",
            f"{setting('mask_marks', *meanings)} or {setting('mask', False)}",
        )
    reading.note(f"{name} marks the views that are {fitting[0]}.")
    return meanings[fitting[0]]
