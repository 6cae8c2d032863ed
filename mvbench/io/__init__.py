"""Reading a user's files as a dataset.

`sources` picks a reader by content. Array formats (`mat5`, `mat73`, `numpy_files`) give named
`variables`, in which `layout` finds the views. Table formats (`delimited`, `excel`, `parquet`)
give a `grid` of cells, in which `folder` finds one table per view; `join` matches those, and
`mudata`'s, by id. Both routes end in `assemble`.
"""

import os
from pathlib import Path

from mvbench.data.dataset import Dataset
from mvbench.data.fills import FILLS
from mvbench.errors import unknown
from mvbench.io.reading import Limit, Reading
from mvbench.io.sources import read_source

__all__ = ["read_dataset"]


def read_dataset(
    path: str | os.PathLike[str], *, fill: str | None = None, max_mb: float | None = None
) -> Dataset:
    """The dataset in a file, a zip archive or a folder, or the one that a TOML file describes.

    fill: "mean" or "zero", for scattered missing cells. Without it they are refused.
    max_mb: the megabytes that the data may expand to; else MVBENCH_MAX_MB, else 2000.

    Whatever was guessed is in the dataset's `notes`. Bad input raises `InputError`.
    """
    if fill not in (None, *FILLS):
        raise unknown("fill", str(fill), FILLS)
    return read_source(Path(path).expanduser(), Reading(Limit(max_mb), fill))
