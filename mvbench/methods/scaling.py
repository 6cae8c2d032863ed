"""Feature scaling, fitted on observed rows only."""

from dataclasses import dataclass

import numpy as np

from mvbench.errors import unknown

SCALINGS = ("none", "minmax", "standard")


@dataclass(frozen=True)
class Scaler:
    """One view's affine map. Absent rows stay NaN, and a constant feature becomes zero."""

    offset: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, observed: np.ndarray, scaling: str) -> "Scaler":
        if scaling not in SCALINGS:
            raise unknown("scaling", scaling, SCALINGS)
        if scaling == "none" or not len(observed):
            return cls(np.zeros(1, np.float32), np.ones(1, np.float32))
        # The pixels of an image share one scale, or a convolution would see them distorted.
        axis = 0 if observed.ndim == 2 else None
        if scaling == "minmax":
            offset, spread = observed.min(axis), np.ptp(observed, axis)
        else:
            offset, spread = observed.mean(axis, np.float64), observed.std(axis, np.float64)
        spread = np.where(spread > 0, spread, 1)
        return cls(np.asarray(offset, np.float32), spread.astype(np.float32))

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return (X - self.offset) / self.spread
