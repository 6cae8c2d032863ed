"""The last stage of every reader: values in single precision, tidy labels, and then the dataset."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from mvbench.data.dataset import (
    Dataset,
    feature_name,
    near_copies_problem,
    near_label_copies,
    without_label_copies,
)
from mvbench.data.views import (
    as_csr,
    broken_rows,
    dense,
    dense_bytes,
    feature_means,
    flatten,
    presence,
    stays_sparse,
    take_columns,
)
from mvbench.errors import InputError, abbreviate
from mvbench.readers.masks import apply_masks, mark_zero_rows, take_masks
from mvbench.readers.reading import (
    Derived,
    Description,
    Reading,
    ambiguous,
    is_registered,
    passed_on,
    setting,
)
from mvbench.readers.vocabulary import UNKNOWN_LABELS, alike, examples, visible


@dataclass(frozen=True, eq=False, repr=False)
class ReadDataset(Dataset):
    """A dataset that remembers where it lies, and how further samples are to be read."""

    _: KW_ONLY
    location: Path | None = None
    passed_on: Description = field(default_factory=lambda: Description(version=1))
    derived: Derived = field(default_factory=Derived)


def assemble(
    views: dict[str, np.ndarray],
    labels: np.ndarray | None,
    ids: np.ndarray | None,
    reading: Reading,
    features: Mapping[str, Sequence[str]] | None = None,
    label_heading: str = "",
    covariates: Mapping[str, np.ndarray] | None = None,
) -> Dataset:
    """The dataset of checked views, which are changed in place. `features` names their columns."""
    features, covariates = dict(features or {}), dict(covariates or {})
    apply_masks(views, take_masks(views, features, covariates, reading), reading)
    if labels is not None:
        labels = _without_unlabelled(labels, reading)
        if labels.dtype.kind in "UO":
            labels = one_spelling(labels, "Labels", reading)
        _query_near_copies(views, _classes(labels), features, label_heading, reading)
    covariates |= _take_stated_covariates(views, features, reading)
    mark_zero_rows(views, reading)
    if labels is not None:
        views, features, notes = without_label_copies(
            views, _classes(labels), features, label_heading
        )
        if not views:
            raise InputError(f"Every feature repeats the labels. {' '.join(notes)}")
        reading.notes += notes
    filled = {}
    for name, view in views.items() if reading.fill else ():
        if sparse.issparse(view):  # one with gaps has been made dense
            continue
        if reading.gaps.drops and reading.fill == "mean" and view.ndim == 2:
            view, features[name] = _without_rare(view, name, features.get(name, ()), reading)
            views[name] = view
        gaps = _fill(view.reshape(len(view), -1), name, reading)
        if reading.fill == "mean" and gaps.any():
            filled[name] = gaps.reshape(view.shape)
    mask = presence(list(views.values()))
    for name, present in zip(list(views), mask.T, strict=True):
        if present.any():
            continue
        if not reading.of_new_samples or not mask.any():
            raise InputError(f"View {name} has no values for any sample. Leave it out.")
        reading.note(f"View {name} has no values, so it is absent.")
        views = {other: view for other, view in views.items() if other != name}
    kept = mask.any(axis=1)
    if not kept.all():
        dropped = np.flatnonzero(~kept) + 1 if ids is None else ids[~kept]
        reading.note(
            f"Dropped the samples that have no view ({len(dropped)}): {abbreviate(dropped)}."
        )
        views = {name: view[kept] for name, view in views.items()}
        filled = {name: cells[kept] for name, cells in filled.items()}
        covariates = {name: values[kept] for name, values in covariates.items()}
        labels, ids = (None if column is None else column[kept] for column in (labels, ids))
    if labels is not None:
        n_unknown = sum(label is None or label != label for label in labels.tolist())
        if n_unknown:
            reading.note(f"The label is unknown for {n_unknown} of {len(labels)} samples.")
        if n_unknown == len(labels):
            labels = None
    if covariates:
        reading.note(
            f"Set aside as covariates, which no method sees: {abbreviate(covariates, 12)}."
        )
    return ReadDataset(
        views,
        labels,
        ids=ids,
        credit=reading.description.credit,
        notes=tuple(reading.notes),
        mean_filled=filled,
        features=features,
        covariates=covariates,
        trusted=bool(reading.description.measurements),
        location=reading.location,
        passed_on=passed_on(reading.description, list(views)),
        derived=reading.derived,
    )


def _classes(labels: np.ndarray) -> np.ndarray:
    numbers: dict[object, int] = {}
    known = (None if label != label else label for label in labels.tolist())
    return np.array([-1 if k is None else numbers.setdefault(k, len(numbers)) for k in known])


def _query_near_copies(
    views: Mapping[str, np.ndarray],
    classes: np.ndarray,
    features: Mapping[str, Sequence[str]],
    heading: str,
    reading: Reading,
) -> None:
    if is_registered.get() or reading.of_new_samples:
        return
    description, made_from = reading.description, reading.derived.categories
    stated = [*description.measurements, *(description.covariates or ())]
    near = near_label_copies(views, classes, features, heading)
    if near := {
        f: n for f, n in near.items() if f not in stated and made_from.get(f) not in stated
    }:
        aside = setting("covariates", [*(description.covariates or ()), *near])
        kept = setting("measurements", [*description.measurements, *near])
        raise ambiguous(
            near_copies_problem(near), f"{aside} to set it aside, or {kept} if it was measured,"
        )


def _take_stated_covariates(
    views: dict[str, np.ndarray], features: dict[str, Sequence[str]], reading: Reading
) -> dict[str, np.ndarray]:
    """Remove the features that the dataset file calls covariates. Each name must have been met."""
    description, taken = reading.description, dict[str, np.ndarray]()
    stated = [*(description.covariates or ()), *description.measurements]
    for view, X in list(views.items()) if stated or reading.described else ():
        own = features.get(view, ())
        names = [feature_name(view, own, at) for at in range(X.shape[1] if X.ndim == 2 else 0)]
        reading.found.update(set(names) & set(description.measurements))
        aside = [at for at, name in enumerate(names) if reading.is_covariate(name)]
        if not aside:
            continue
        taken |= {names[at]: dense(take_columns(X, [at]))[:, 0] for at in aside}
        rest = np.delete(np.arange(len(names)), aside)
        features[view] = [own[at] for at in rest.tolist()] if own else ()
        views[view] = take_columns(X, rest) if rest.size else X
        if not rest.size:
            del views[view]
    if strangers := [name for name in stated if name not in reading.found]:
        key = "measurements" if strangers[0] in description.measurements else "covariates"
        raise InputError(f"`{key}` names '{strangers[0]}', which no table or view has. Correct it.")
    if not views:
        raise InputError("`covariates` leaves no measurement. Name fewer.")
    return taken


# Missing cells


def _without_rare(
    view: np.ndarray, name: str, names: Sequence[str], reading: Reading
) -> tuple[np.ndarray, Sequence[str]]:
    """A fill would invent most values of a feature that over half of the view's samples lack."""
    missing = np.isnan(view)
    is_rare = 2 * (~missing).sum(axis=0) < (~missing.all(axis=1)).sum()
    if not is_rare.any() or is_rare.all():
        return view, names
    called = np.array(names or numbered_features(view.shape[1]), object)
    reading.derived.dropped[name] = {int(at): called[at] for at in np.flatnonzero(is_rare)}
    reading.note(
        f"Left out the features of {name} that most samples lack ({is_rare.sum()}): "
        f"{abbreviate(called[is_rare])}."
    )
    return np.ascontiguousarray(view[:, ~is_rare]), called[~is_rare].tolist() if names else ()


def _fill(rows: np.ndarray, name: str, reading: Reading) -> np.ndarray:
    """Which cells it filled."""
    gaps = _gaps(rows)
    if not gaps.any():
        return gaps
    np.copyto(rows, feature_means(rows) if reading.fill == "mean" else 0, where=gaps)
    filler = "their feature's mean" if reading.fill == "mean" else "zero"
    reading.note(f"Filled the missing cells of {name} ({gaps.sum()}) with {filler}.")
    return gaps


# Values

_STEPS = 100 * np.finfo(np.float32).eps  # a range below this, of the value, has too few levels
_ROUNDING = 1e-12  # a range below this is the rounding of a constant
_FIRST_ROWS = 32
_ROWS_AT_ONCE = 128  # values that lie by columns are turned faster within the cache


def single_precision(
    values: Any, names: Sequence[str], source: str, reading: Reading
) -> tuple[np.ndarray, list[str]]:
    """An array or a sparse matrix as a float32 view, and the names of its features.

    A dense feature that varies too little about a large value is shifted, and its name says so.
    Features without names get some once one is shifted, so that new samples can follow.
    """
    with np.errstate(over="ignore"):  # overflow becomes infinity, which check_cells refuses
        if sparse.issparse(values):
            return _sparse_view(values, source, reading), list(names)
        view = np.empty(values.shape, np.float32)
        for start in range(0, len(view), _ROWS_AT_ONCE):
            view[start : start + _ROWS_AT_ONCE] = values[start : start + _ROWS_AT_ONCE]
    is_exact = values.dtype.itemsize < 4 or values.dtype == np.float32
    if values.ndim != 2 or (is_exact and not reading.of_new_samples):
        return view, list(names)
    called = list(names) or numbered_features(values.shape[1])
    if reading.of_new_samples:
        offsets = _earlier_offsets(values, called, reading, is_named=bool(names))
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
        name = f"{called[feature]} - {offset:.15g}"
        reading.derived.shifts[name] = called[feature], offset
        called[feature] = name
    return view, called


def claimed_view(
    values: Any, names: Sequence[str], source: str, reading: Reading
) -> tuple[np.ndarray, list[str]]:
    """As `single_precision`, for an array whose copy has not been claimed as a table's has."""
    reading.limit.claim(0 if sparse.issparse(values) else dense_bytes(values), source)
    return single_precision(values, names, source, reading)


def _sparse_view(matrix: Any, source: str, reading: Reading) -> Any:
    """Dense if it is small, or if it has cells to be filled or refused."""
    source = f"{source} ({matrix.shape[0]:,} x {matrix.shape[1]:,})"
    if stays_sparse(matrix):
        # Later stages keep a few numbers for each sample and feature, whatever is stored.
        reading.limit.claim(8 * matrix.nnz + 100 * sum(matrix.shape), source)
        if not broken_rows(view := as_csr(matrix)).any():
            return view
        source += ", with its missing or infinite cells,"
    reading.limit.claim(dense_bytes(matrix), source)
    return matrix.astype(np.float32).toarray(order="C")


def numbered_features(count: int) -> list[str]:
    return [f"feature {number}" for number in range(1, count + 1)]


def _earlier_offsets(
    values: np.ndarray, names: list[str], reading: Reading, *, is_named: bool
) -> dict[int, float]:
    """Several views may use one name, so a feature takes the offset nearest to its values.

    A wrong choice shows in its name, and is refused when the names are matched.
    """
    known: dict[str, list[float]] = {}
    offsets, own = {}, set(names)
    for shifted, (name, offset) in sorted(reading.earlier.shifts.items()):
        if shifted not in own:
            known.setdefault(name, []).append(offset)
    for at, name in enumerate(names):
        if not (choices := list(known.get(name, ()))):
            continue
        if name in reading.expected or not is_named:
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


def check_cells(view: np.ndarray, place: Callable[[int, int], str], reading: Reading) -> None:
    """Refuse infinities, and scattered NaN unless there is a fill. `place` names a cell."""
    (rows,) = flatten([view])
    if sparse.issparse(rows) or np.isfinite(rows).all():
        return
    if (infinite := np.isinf(rows)).any():
        raise InputError(
            f"{place(*divmod(int(infinite.argmax()), rows.shape[1]))}: the value is infinite, or "
            "too large for single precision. Correct it, or mark it as missing."
        )
    if reading.fill is None and (gaps := _gaps(rows)).any():
        raise InputError(
            f"{place(*divmod(int(gaps.argmax()), rows.shape[1]))}: the value is missing, though "
            f"the sample has others in this view (missing cells: {gaps.sum()}). Complete the data, "
            "or name a fill: --fill mean or --fill zero."
        )


def _gaps(rows: np.ndarray) -> np.ndarray:
    missing = np.isnan(rows)
    missing[missing.all(axis=1)] = False
    return missing


def is_fraction(values: np.ndarray) -> np.ndarray:
    """For each cell. A missing one is no fraction."""
    return values > np.floor(values)


# Labels

_SHORT = 2  # letters in a label whose case may matter, as in the genotypes AA and Aa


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


def _without_unlabelled(labels: np.ndarray, reading: Reading) -> np.ndarray:
    """-1 beside classes counted from 0 or 1 is how scikit-learn and others write "unknown".

    Another lone negative label, such as -999, may mean the same.
    """
    words = [str(label).removesuffix(".0") for label in labels.tolist()]
    marks, known = reading.description.unlabelled, set(words) - {"nan", "None"}
    if marks is None:
        mark, *more = [word for word in known if word.startswith("-")] or [""]
        others = known - {mark}
        if (
            not re.fullmatch(r"-[1-9]\d*", mark)
            or more
            or others <= {mark[1:]}
            or is_registered.get()
        ):
            return labels
        marks = [int(mark)]
        if mark != "-1" or others <= {"0", "1"}:
            raise ambiguous(
                f"The label {mark}, beside {abbreviate(sorted(others))}, could be a class, or mean "
                "that the class is unknown.",
                f"{setting('unlabelled', marks)} if it means unknown, or "
                f"{setting('unlabelled', [])} if it is a class,",
            )
        reading.note(f"The label -1 means unknown; {setting('unlabelled', [])} makes it a class.")
    is_unknown = np.isin(words, list(map(str, marks)))
    nothing: Any = None if labels.dtype.kind in "UO" else np.nan
    return tidy_labels(np.where(is_unknown, nothing, labels), "the labels")


def one_spelling(
    words: np.ndarray, what: str, reading: Reading, *, asks: bool = True
) -> np.ndarray:
    """Labels or categories, each in its commonest spelling. None stays."""
    rule = reading.description.match_labels
    if rule == "exact":
        return words
    counts = Counter(word for word in words.tolist() if word is not None)
    spelling = {word: word for word in counts}
    keys = [visible(word).casefold() for word in counts]
    trimmed = [key.strip(".,;: ") for key in keys]
    for names in alike(counts, trimmed if rule else keys):
        is_mixed = any(re.fullmatch("([A-Z][a-z]){2,}", name) for name in names)
        is_code = (len(names[0]) <= _SHORT or is_mixed) and min(map(counts.__getitem__, names)) > 1
        for same in alike(names, map(visible, names)) if is_code and not rule else [names]:
            usual = max(same, key=lambda name: (counts[name], name == visible(name)))
            spelling |= dict.fromkeys(same, usual)
    if merged := alike(counts, spelling.values()):
        reading.note(f"{what} that differ only in spelling are one: {examples(merged, chr(39))}.")
    for names in alike(counts, trimmed) if asks else ():
        if len({visible(spelling[name]).casefold() for name in names}) > 1:
            raise ambiguous(
                f"{what} {examples([names], chr(39))} differ only in punctuation. Correct them.",
                f"{setting('match_labels', 'loose')} if they mean the same, or "
                f"{setting('match_labels', 'exact')} if not,",
            )
    classes = sorted(set(spelling.values()))
    if near := alike(classes, (re.sub(r"[\s._]", "", visible(c).casefold()) for c in classes)):
        reading.note(f"{what} spelt almost alike count as different: {examples(near, chr(39))}.")
    return np.array([spelling.get(word) for word in words.tolist()], words.dtype)
