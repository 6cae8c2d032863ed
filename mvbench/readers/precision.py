"""Views in single precision, without losing features that vary little about a large value."""

import re
import warnings
from collections.abc import Sequence

import numpy as np

from mvbench.errors import abbreviate
from mvbench.readers.reading import Reading

_STEPS = 100 * np.finfo(np.float32).eps  # a range below this, of the value, has too few levels
_ROUNDING = 1e-12  # a range below this is the rounding of a constant
SHIFTED = re.compile(r"(.+) - (-?\d+(?:\.\d+)?(?:e[-+]\d+)?)")
_FIRST_ROWS = 32
_ROWS_AT_ONCE = 128  # values that lie by columns are turned faster within the cache


def single_precision(
    values: np.ndarray, names: Sequence[str], source: str, reading: Reading
) -> tuple[np.ndarray, list[str]]:
    """A float32 copy, and the features' names, which say what was subtracted from any.

    Features without names get some once one is shifted, so that new samples can follow.
    """
    view = np.empty(values.shape, np.float32)
    with np.errstate(over="ignore"):  # overflow becomes infinity, which check_cells refuses
        for start in range(0, len(view), _ROWS_AT_ONCE):
            view[start : start + _ROWS_AT_ONCE] = values[start : start + _ROWS_AT_ONCE]
    is_exact = values.dtype.itemsize < 4 or values.dtype == np.float32
    if values.ndim != 2 or (is_exact and not reading.of_new_samples):
        return view, list(names)
    called = list(names) or numbered_features(values.shape[1])
    if reading.of_new_samples:
        offsets = _earlier_offsets(values, called, reading.expected, is_named=bool(names))
    else:
        offsets = _own_offsets(values)
    if not offsets:
        return view, list(names)
    shifted = (f"{offset:.15g} from {called[feature]}" for feature, offset in offsets.items())
    reading.note(
        f"{source}: subtracted {abbreviate(shifted, 3)}, as single precision cannot hold such "
        "small differences between such large values."
    )
    for feature, offset in offsets.items():
        view[:, feature] = values[:, feature].astype(np.float64) - offset
        called[feature] += f" - {offset:.15g}"
    return view, called


def numbered_features(count: int) -> list[str]:
    return [f"feature {number}" for number in range(1, count + 1)]


def _earlier_offsets(
    values: np.ndarray, names: list[str], expected: frozenset[str], *, is_named: bool
) -> dict[int, float]:
    """Several views may use one name, so a feature takes the offset nearest to its values.

    A wrong choice shows in its name, and is refused when the names are matched.
    """
    known: dict[str, list[float]] = {}
    for match in filter(None, map(SHIFTED.fullmatch, sorted(expected))):
        known.setdefault(match[1], []).append(float(match[2]))
    offsets, own = {}, set(names)
    for at, name in enumerate(names):
        choices = [o for o in known.get(name, ()) if f"{name} - {o:.15g}" not in own]
        if not choices:
            continue
        if name in expected or not is_named:
            choices.append(0.0)
        distances = [np.nansum(abs(values[:, at].astype(np.float64) - o)) for o in choices]
        if offset := choices[np.argmin(distances)]:
            offsets[at] = offset
    return offsets


def _own_offsets(values: np.ndarray) -> dict[int, float]:
    offsets = {}
    for feature in np.flatnonzero(_is_narrow(values[:_FIRST_ROWS])).tolist():
        column = values[:, feature].astype(np.float64)
        column = column[np.isfinite(column)]
        is_narrow = column.size and _ROUNDING < np.ptp(column) / (abs(column[0]) or 1) < _STEPS
        if is_narrow and column[0] and (column != column.astype(np.float32)).any():
            digits = -2 - int(np.ceil(np.log10(np.ptp(column))))
            offsets[feature] = round(float(column.mean()), digits)
    return offsets


def _is_narrow(rows: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # of empty columns and infinities
        least, most = np.nanmin(rows, axis=0).astype(float), np.nanmax(rows, axis=0).astype(float)
        return ~(most - least >= _STEPS * abs(most))
