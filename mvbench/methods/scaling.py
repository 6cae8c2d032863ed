"""Feature scaling, fitted on observed rows only."""

from dataclasses import dataclass

import numpy as np

from mvbench.errors import unknown

SCALINGS = ("auto", "none", "minmax", "standard")
_SPARSE_BELOW = 0.25  # the share of a typical row's entries that are not zero
_MEASURED_ABOVE = 0.9  # the share of a column's entries that are not zero


@dataclass(frozen=True)
class Scaler:
    """One view's affine map, after which a sparse view's rows may be brought to unit length.

    Absent rows stay NaN, and a constant feature becomes zero.
    """

    offset: np.ndarray
    spread: np.ndarray
    unit_rows: bool = False

    @classmethod
    def fit(cls, observed: np.ndarray, scaling: str) -> "Scaler":
        if scaling not in SCALINGS:
            raise unknown("scaling", scaling, SCALINGS)
        if scaling == "none" or not len(observed):
            return cls(np.zeros(1, np.float32), np.ones(1, np.float32))
        # The pixels of an image share one scale, or a convolution would see them distorted.
        axis = 0 if observed.ndim == 2 else None
        if scaling == "standard":
            offset, spread = observed.mean(axis, np.float64), observed.std(axis, np.float64)
        else:
            offset, spread = observed.min(axis), np.ptp(observed, axis)
        spread = np.where(spread > 0, spread, 1)
        sparse = scaling == "auto" and observed.ndim == 2 and is_sparse(observed)
        if sparse:
            # Counts share a unit, and scaling each would make a rare word as loud as a common
            # one. A column that is hardly ever zero, such as an age among indicators, is no count.
            measured = np.count_nonzero(observed, axis=0) > _MEASURED_ABOVE * len(observed)
            offset, spread = np.where(measured, offset, 0), np.where(measured, spread, 1)
        return cls(np.asarray(offset, np.float32), spread.astype(np.float32), sparse)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        X = (X - self.offset) / self.spread
        if self.unit_rows:
            lengths = np.sqrt(np.einsum("ij,ij->i", X, X, dtype=np.float64))
            X /= np.where(lengths > 0, lengths, 1)[:, None]
        return X


def is_sparse(observed: np.ndarray) -> bool:
    """Whether the median row, empty ones apart, is mostly zeros.

    A share of all entries would be misled by filled rows: means are dense, and zeros are empty.
    """
    counts = np.count_nonzero(observed, axis=1)
    counts = counts[counts > 0]
    return bool(counts.size and np.median(counts) < _SPARSE_BELOW * observed.shape[1])
