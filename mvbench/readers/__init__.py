"""Reading a user's files as a dataset.

`sources` picks a reader by content. Array formats (`mat5`, `mat73`, `numpy_files`) give named
`variables`, in which `layout` finds the views. Table formats (`delimited`, `excel`, `parquet`)
give a `grid` of cells, in which `table_finding` outlines a table. `folder` then decides for all
tables together which column holds names (`margins`), where the samples lie (`sample_axis`), and
which are labels (`answers`). `join` matches the views by id, also those of `mudata`, `mofa` and
`tenx`. Both routes end in `assemble`.
"""

import os

from mvbench.data.dataset import Dataset
from mvbench.data.files import user_path
from mvbench.data.views import FILLS
from mvbench.errors import unknown
from mvbench.readers.reading import Limit, Reading
from mvbench.readers.sources import read_source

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
    return read_source(user_path(path), Reading(Limit(max_mb), fill))
