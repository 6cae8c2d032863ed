"""The last step of every reader: bad and missing cells, empty samples, then the dataset."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from mvbench.data.dataset import Dataset
from mvbench.data.label_copies import without_label_copies
from mvbench.data.views import feature_means, presence
from mvbench.errors import InputError, abbreviate
from mvbench.readers.inheritance import ReadDataset, passed_on
from mvbench.readers.reading import Reading, setting
from mvbench.readers.spellings import one_spelling


def check_cells(view: np.ndarray, place: Callable[[int, int], str], reading: Reading) -> None:
    """Refuse infinities, and scattered NaN unless there is a fill. `place` names a cell."""
    rows = view.reshape(len(view), -1)
    if np.isfinite(rows).all():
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


def assemble(
    views: dict[str, np.ndarray],
    labels: np.ndarray | None,
    ids: np.ndarray | None,
    reading: Reading,
    features: Mapping[str, Sequence[str]] | None = None,
    label_heading: str = "",
) -> Dataset:
    """The dataset of checked views, which are changed in place. `features` names their columns."""
    _mark_zero_rows({name: view.reshape(len(view), -1) for name, view in views.items()}, reading)
    features = dict(features or {})
    if labels is not None and labels.dtype.kind in "UO":
        labels = one_spelling(labels, "Labels", reading)
    if labels is not None:
        views, features, notes = without_label_copies(
            views, _classes(labels), features, label_heading
        )
        if not views:
            raise InputError(f"Every feature repeats the labels. {' '.join(notes)}")
        reading.notes += notes
    filled = {}
    for name, view in views.items() if reading.fill else ():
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
        labels, ids = (None if column is None else column[kept] for column in (labels, ids))
    if labels is not None:
        n_unknown = sum(label is None or label != label for label in labels.tolist())
        if n_unknown:
            reading.note(f"The label is unknown for {n_unknown} of {len(labels)} samples.")
        if n_unknown == len(labels):
            labels = None
    return ReadDataset(
        views,
        labels,
        ids=ids,
        credit=reading.description.credit,
        notes=tuple(reading.notes),
        mean_filled=filled,
        features=features,
        passed_on=passed_on(reading.description, list(views)),
    )


def _classes(labels: np.ndarray) -> np.ndarray:
    numbers: dict[object, int] = {}
    known = (None if label != label else label for label in labels.tolist())
    return np.array([-1 if k is None else numbers.setdefault(k, len(numbers)) for k in known])


def _mark_zero_rows(views: dict[str, np.ndarray], reading: Reading) -> None:
    counts = []
    for name, rows in views.items():
        zero = rows[:, 0] == 0
        zero[zero] = ~rows[zero].any(axis=1)
        if reading.description.zero_rows == "absent":
            rows[zero] = np.nan
        elif zero.any() and rows.shape[1] > 2:
            counts.append(f"{zero.sum()} in {name}")
    if counts and reading.description.zero_rows is None:
        reading.note(
            f"Rows of zeros are kept as data ({abbreviate(counts)}); "
            f"{setting('zero_rows', 'absent')} in a dataset file makes them absent."
        )


def _fill(rows: np.ndarray, name: str, reading: Reading) -> np.ndarray:
    """Which cells it filled."""
    gaps = _gaps(rows)
    if not gaps.any():
        return gaps
    np.copyto(rows, feature_means(rows) if reading.fill == "mean" else 0, where=gaps)
    filler = "their feature's mean" if reading.fill == "mean" else "zero"
    reading.note(f"Filled the missing cells of {name} ({gaps.sum()}) with {filler}.")
    return gaps
