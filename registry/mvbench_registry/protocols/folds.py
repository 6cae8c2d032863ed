"""Masks that a paper's authors published, as a MATLAB cell array with one mask per repeat."""

from pathlib import Path

import numpy as np
from numpy.random import RandomState

from mvbench import Dataset, InputError
from mvbench.data.files import user_path
from mvbench.readers import matlab_variables


def folds(
    dataset: Dataset, rate: None, rng: RandomState, repeat: int, path: str | None = None
) -> Dataset:
    """Hides what fold `repeat` (from 0) of the file's `folds` marks with 0.

    A fold is (samples, views) or its transpose, in the dataset's own order.
    """
    if not isinstance(path, str | Path):
        raise InputError("The folds protocol needs a file of masks: --set folds.path=FILE.mat.")
    masks = _read(user_path(path))
    if repeat >= len(masks):
        raise InputError(
            f"{path} has {len(masks)} folds, one for each repeat. "
            f"Ask for no more than {len(masks)} repeats."
        )
    mask, fold = masks[repeat], f"Fold {repeat + 1} of {path}"
    if not isinstance(mask, np.ndarray) or mask.dtype.kind not in "biuf" or mask.ndim != 2:
        raise InputError(f"{fold} is not a dense matrix of numbers. Give a cell array of masks.")
    if not np.isin(mask, (0, 1)).all():
        raise InputError(f"{fold} has other values than 1 for present and 0 for absent.")
    shape = dataset.n_samples, len(dataset.views)
    if shape not in (mask.shape, mask.T.shape):
        raise InputError(
            f"{fold} is {mask.shape[0]} by {mask.shape[1]}, but the data has {shape[0]} samples "
            f"and {shape[1]} views. Use the dataset and the --views that the folds were made for."
        )
    kept = dataset.mask & (mask if mask.shape == shape else mask.T).astype(bool)
    bare = np.flatnonzero(~kept.any(axis=1))
    if bare.size:
        raise InputError(
            f"{fold} leaves {bare.size} samples with no view, the first in row {bare[0] + 1}. "
            "Check that it marks present views with 1 and was made for this dataset."
        )
    return dataset.hide(kept)


def _read(path: Path) -> list[object]:
    if not path.is_file():
        raise InputError(f"There is no folds file {path}. Check folds.path.")
    masks = matlab_variables(path).get("folds")
    if not isinstance(masks, list) or not masks:
        raise InputError(
            f"{path} has no cell array called `folds`. Give the file of masks, not of features."
        )
    return masks
