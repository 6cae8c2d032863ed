"""Putting a file's training and test parts together: clustering uses every sample."""

import re

import numpy as np

from mvbench.io.reading import Reading, abbreviate
from mvbench.io.variables import Variable

PARTS = ("train", "val", "test")
PART = re.compile(r"_?(train|test)(?:ing)?_?|(?:^|_)(val)(?:id|idation)?(?:_|$)", re.IGNORECASE)


def stack_splits(variables: list[Variable], reading: Reading) -> list[Variable]:
    """x1_train and x1_test as x1, and so on, if every such array has the same parts."""
    if reading.description.views:
        return variables
    whole, split = [], dict[str, dict[str, Variable]]()
    for variable in variables:
        found = PART.search(variable.name)
        if found and (variable.is_matrix or variable.is_vector):
            name = PART.sub("", variable.name, count=1).lstrip(".")
            split.setdefault(name, {})[(found[1] or found[2]).lower()] = variable
        else:
            whole.append(variable)
    part_sets = {frozenset(parts) for parts in split.values()}
    if len(part_sets) != 1 or any(v.is_matrix for v in whole):
        return variables
    order = [part for part in PARTS if part in next(iter(part_sets))]
    if len(order) < 2:
        return variables
    for name, parts in split.items():
        joined = _concatenate([parts[part] for part in order], reading)
        if joined is None:
            return variables
        whole.append(Variable(name, joined))
    reading.note(f"Stacked the {abbreviate(order)} parts of {abbreviate(split)}, in that order.")
    return whole


def _concatenate(parts: list[Variable], reading: Reading) -> np.ndarray | None:
    arrays = [part.dense(reading).squeeze() for part in parts]
    if len({(array.ndim, array.dtype.kind == "U") for array in arrays}) > 1:
        return None
    shapes = np.array([array.shape for array in arrays])
    differing = np.flatnonzero((shapes != shapes[0]).any(axis=0))
    if len(differing) > 1:
        return None
    reading.limit.claim(sum(array.nbytes for array in arrays), parts[0].name)
    return np.concatenate(arrays, axis=differing[0] if differing.size else 0)
