"""UCI Multiple Features, which ships in the package. Its licence is in digit.NOTICE."""

from pathlib import Path

import numpy as np

from mvbench import Dataset

# The order in which the DSMVC paper adds them.
VIEWS = ("pix", "fou", "fac", "zer", "kar", "mor")


def load() -> Dataset:
    with np.load(Path(__file__).with_name("digit.npz"), allow_pickle=False) as arrays:
        return Dataset(
            {name: arrays[name] for name in VIEWS},
            arrays["labels"].astype(np.int64),
            credit="Robert Duin, Multiple Features, doi:10.24432/C5HC70, CC BY 4.0",
        )
