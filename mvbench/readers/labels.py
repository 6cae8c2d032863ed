"""Finding the labels among a file's variables, however they are coded."""

import re
from collections.abc import Sequence

import numpy as np

from mvbench.errors import InputError, abbreviate
from mvbench.readers.reading import Reading, ambiguous, setting
from mvbench.readers.values import is_fraction, one_hot_labels, tidy_labels
from mvbench.readers.variables import Variable, short_names

LABELS_VARIABLE = re.compile(
    r".*(label|truth|gnd).*|(true|all)?(y|gt|lab|lbl|class|classe|classid|target|category)s?"
    r"(true|all|train|test|tr|te)?"
)


def label_candidates(variables: Sequence[Variable], reading: Reading) -> list[Variable]:
    """The variables that their name and form mark as labels."""
    named = [v for v in variables if LABELS_VARIABLE.fullmatch(v.word)]
    has_vector = any(v.is_vector for v in named)
    return [v for v in named if v.is_vector or _is_label_matrix(v, has_vector, reading)]


def _is_label_matrix(variable: Variable, has_vector: bool, reading: Reading) -> bool:
    """Whether it is one-hot or repeated labels: a matrix called Y may also be a second view."""
    if not variable.is_matrix or len(variable.shape) != 2:
        return False
    matrix = variable.dense(reading)
    if np.iscomplexobj(matrix) or is_fraction(matrix).any():
        return False
    if variable.word != "y" or any((m == m[:1]).all() for m in (matrix, matrix.T)):
        return True
    is_one_hot = any((matrix == 1).sum(axis=axis).max() == 1 for axis in (0, 1))
    return bool(np.isin(matrix, (-1, 0, 1)).all() and (is_one_hot or not has_vector))


def unnamed_labels(variables: Sequence[Variable], n: int) -> list[Variable]:
    """Vectors that look like classes, whatever they are called."""
    return [
        v
        for v in variables
        if v.is_vector
        and n in v.shape
        and isinstance(v.value, np.ndarray)
        and (not v.is_numeric or (np.isrealobj(v.value) and (v.value == np.floor(v.value)).all()))
        and 2 <= len(np.unique(v.value)) <= n / 2
    ]


def choose_labels(candidates: Sequence[Variable], n: int, reading: Reading) -> np.ndarray | None:
    """The labels that all the candidates agree on."""
    if not candidates or reading.description.labels is False:
        return None
    decoded = [_decode(variable, n, reading) for variable in candidates]
    if not all(_same_classes(decoded[0], other) for other in decoded[1:]):
        names = [v.name for v in candidates]
        raise ambiguous(
            f"The variables {abbreviate(names)} could each be the labels, and they differ.",
            setting("labels", *names[:6], False),
        )
    if not reading.description.labels:
        repeated = f", the same in all {len(decoded)} copies" if len(decoded) > 1 else ""
        reading.note(f"Labels: {abbreviate(short_names(candidates))}{repeated}.")
    return decoded[0]


def _decode(variable: Variable, n: int, reading: Reading) -> np.ndarray:
    array = variable.dense(reading).squeeze()
    if array.ndim not in (1, 2) or n not in array.shape or array.dtype.kind == "c":
        raise InputError(f"{variable} is not one label for each of {n} samples.")
    if array.ndim == 1:
        return tidy_labels(array, variable.name)
    matrix = array if len(array) == n else array.T
    marked = matrix == 1
    if (matrix == matrix[:, :1]).all():
        return tidy_labels(matrix[:, 0], variable.name)
    if not np.isin(matrix, (-1, 0, 1)).all() or marked.sum(axis=1).max() > 1:
        raise ambiguous(
            f"{variable} gives some samples several labels; scoring needs one class each.",
            setting("labels", False),
        )
    reading.note(f"{variable.name} is one-hot: classes are numbered from 0.")
    return one_hot_labels(marked, variable.name)


def _same_classes(first: np.ndarray, second: np.ndarray) -> bool:
    left, right = first.astype(str).tolist(), second.astype(str).tolist()
    return len(set(zip(left, right, strict=True))) == len(set(left)) == len(set(right))
