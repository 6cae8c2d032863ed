"""The variables of a MATLAB file that is not a dataset, under the readers' guards."""

from pathlib import Path
from typing import Any

from mvbench import InputError
from mvbench.readers.formats import detect_format
from mvbench.readers.hdf5 import open_hdf5
from mvbench.readers.mat5 import load_mat5
from mvbench.readers.mat73 import load_mat73
from mvbench.readers.reading import Limit, Reading


def read_variables(path: Path) -> dict[str, Any]:
    """By name, with cells as lists and structs as dictionaries."""
    reading = Reading(Limit(None), None)
    kind = detect_format(path, reading)
    if kind == "mat5":
        return load_mat5(path, reading)
    if kind != "hdf5":
        raise InputError(f"{path} is damaged or not a MATLAB file. Fetch or save it again.")
    with open_hdf5(path) as file:
        return load_mat73(file, reading)
