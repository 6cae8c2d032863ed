"""Absent views that are not written as NaN: those that a mask marks, and rows of zeros."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mvbench.data.views import absent_rows, dense, flatten, hidden, zero_rows
from mvbench.errors import InputError, abbreviate
from mvbench.readers.reading import Reading, ambiguous, is_registered, setting
from mvbench.readers.vocabulary import has_digit, listed_table_name

MASK_NAME = re.compile(
    r"(.*[-_ .])?(mask|missing(ness)?|presen(t|ce)|observed|availab\w+|indicator)s?([-_ .].*)?",
    re.IGNORECASE,
)
_FLAGS = {"true": 1, "false": 0, "yes": 1, "no": 0, "none": np.nan}


class Mask(NamedTuple):
    name: str
    marks: np.ndarray  # (samples, views): 1 or 0, and NaN for a sample that it does not list
    headings: Sequence[str] = ()


def take_masks(
    views: dict[str, np.ndarray],
    features: Mapping[str, Sequence[str]],
    covariates: dict[str, np.ndarray],
    reading: Reading,
) -> list[Mask]:
    """Remove the masks that were joined as views or, if they are in words, as covariates."""
    stated, masks = reading.description.mask, []
    for name, X in list(views.items()):
        is_stated = bool(stated) and name in (stated, listed_table_name(stated or ""))
        headings = features.get(name, ())
        is_headed = (
            len(views) > 2 and len(headings) < len(views) and {name, *headings} == set(views)
        )
        if not (is_stated or is_headed or MASK_NAME.fullmatch(name)):
            continue
        if X.shape[1:] == (len(views) - 1,) and np.isin(X[~np.isnan(X)], (0, 1)).all():
            masks.append(Mask(name, views.pop(name), headings))
        elif is_stated:
            raise InputError(f"The mask {name} needs a column of 0 and 1 for each view.")
    if stated is not False and len(views) > 1 and views.keys() <= covariates.keys():
        words = np.char.lower(np.column_stack([covariates[view] for view in views]).astype(str))
        if _FLAGS.keys() >= set(words.flat):
            masks.append(Mask(abbreviate(views), np.vectorize(_FLAGS.get, [float])(words)))
            for view in views:
                del covariates[view]
    return [] if stated is False else masks


def apply_masks(views: dict[str, np.ndarray], masks: Sequence[Mask], reading: Reading) -> None:
    """Set the absent views to NaN. All masks must agree on them."""
    if not masks:
        return
    blank = np.column_stack([absent_rows(X) | zero_rows(X) for X in flatten(list(views.values()))])
    found = {m.name: _presence(m.name, _in_order(m, list(views)), blank, reading) for m in masks}
    if len({present.tobytes() for present in found.values()}) > 1:
        raise ambiguous(
            f"{abbreviate(found, 2)} could each say which views are present, and they differ.",
            setting("mask", *list(found)[:3], False),
        )
    for name, present in zip(views, found[masks[0].name].T, strict=True):
        views[name] = hidden(views[name], ~present)


def _in_order(mask: Mask, views: list[str]) -> np.ndarray:
    """Its columns in the order of the views, which a heading may name as in has_rna."""

    def view_in(heading: str) -> str:
        words = {view: rf"(?i)(?<![^\W_]){re.escape(view)}(?![^\W_])" for view in views}
        return max((v for v in views if re.search(words[v], heading)), key=len, default="")

    if sorted(named := list(map(view_in, mask.headings))) == sorted(views):
        return mask.marks[:, [named.index(view) for view in views]]
    if len(views) > 1 and not all(map(has_digit, mask.headings)):
        raise InputError(
            f"The columns of the mask {mask.name} do not say which view each is for. Head them "
            f"with the names of the views: {abbreviate(views, 12)}."
        )
    return mask.marks


def _presence(name: str, marks: np.ndarray, blank: np.ndarray, reading: Reading) -> np.ndarray:
    """Which views are present. `blank` marks the rows that hold nothing, or only zeros."""
    meanings = {"present": marks != 0, "absent": marks != 1}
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


# Rows of zeros

_ENOUGH = 10  # other rows to judge by; and values in each, for a row without any to stand out
_ENOUGH_CELLS = 50  # in fewer rows that are wide


def mark_zero_rows(views: dict[str, np.ndarray], reading: Reading) -> None:
    stated = reading.description.zero_rows
    if stated == "data" or (is_registered.get() and not stated):
        return
    rows = dict(zip(views, flatten(list(views.values())), strict=True))
    zero = {name: found for name, X in rows.items() if (found := zero_rows(X)).any()}
    if not zero:
        return
    meanings = {stated or _meaning_of_zeros(rows[name], zero[name]) for name in zero}
    counts = abbreviate(f"{found.sum()} in {name}" for name, found in zero.items())
    if meanings == {"data"}:
        if any(rows[name].shape[1] > 2 for name in zero):
            advice = f"{setting('zero_rows', 'absent')} in a dataset file makes them absent"
            reading.note(f"Rows of zeros are kept as data ({counts}); {advice}.")
        return
    is_blank = np.all([absent_rows(X) | zero.get(name, False) for name, X in rows.items()], axis=0)
    is_lost = any((is_blank & found).any() for found in zero.values())
    if not stated and (meanings != {"absent"} or is_lost):
        raise ambiguous(
            f"Some rows hold only zeros ({counts}), unlike all others. They could be measured, or "
            "stand for absent views.",
            setting("zero_rows", "absent", "data"),
        )
    if not stated:
        reading.note(f"Rows of zeros are absent views, as no other row is like them ({counts}).")
        reading.description = reading.description.model_copy(update={"zero_rows": "absent"})
    views |= {name: hidden(views[name], found) for name, found in zero.items()}


def _meaning_of_zeros(X: np.ndarray, zero: np.ndarray) -> str:
    """Absent, data or unsure, by how near the other rows come to being all zeros."""
    others = X[~zero & ~absent_rows(X)]
    n_rows, width = others.shape
    if (n_rows < _ENOUGH and (n_rows < 5 or n_rows * width < _ENOUGH_CELLS)) or width < 2:
        return "data"
    n_values = np.asarray((others != 0).sum(axis=1))
    if n_values.mean() < 0.95 * width:  # zeros are common, as in counts of words
        return "unsure" if n_values.min() >= _ENOUGH else "data"
    # Dense rows may still fade towards zero, as the colours of dark regions do.
    sizes = abs(np.nan_to_num(dense(others)))
    sizes = (sizes / np.maximum(sizes.mean(axis=0), 1e-30)).mean(axis=1)
    return "absent" if sizes.min() > (0.2 if width >= 5 else 0.5) * np.median(sizes) else "unsure"
