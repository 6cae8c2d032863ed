"""What cells mean in any format: missing values, whole numbers and labels."""

import numpy as np

from mvbench.errors import InputError

MISSING_WORDS = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "null", "none", "missing"}
    | {"?", "-", "--", ".", "\N{EN DASH}", "\N{EM DASH}", "\\n"}
)
# "None" and "-" are real classes (no treatment, negative), though they are never numbers.
UNKNOWN_LABELS = MISSING_WORDS - {"none", "-"}


def tidy_labels(labels: np.ndarray, name: str) -> np.ndarray:
    """Whole numbers as integers; NaN (among numbers) or None (among text) where unknown."""
    if labels.dtype.kind in "UO":
        words = ["" if label is None else str(label).strip() for label in labels]
        known = [None if word.lower() in UNKNOWN_LABELS else word for word in words]
        return np.array(known, dtype=object if None in known else str)
    if np.isinf(labels).any():
        raise InputError(f"Label {np.isinf(labels).argmax() + 1} in {name} is infinite.")
    if labels.dtype.kind == "f" and not ((labels % 1 == 0) & (abs(labels) < 2**53)).all():
        return labels.astype(np.float64)
    return labels.astype(np.int64)


def one_hot_labels(marks: np.ndarray, name: str) -> np.ndarray:
    """The column that is marked in each row; unknown where none is."""
    return tidy_labels(np.where(marks.any(axis=1), marks.argmax(axis=1), np.nan), name)


def is_fraction(values: np.ndarray) -> np.ndarray:
    """For each cell. A missing one is no fraction."""
    return values > np.floor(values)
