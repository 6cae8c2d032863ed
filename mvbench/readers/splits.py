"""Putting a file's training and test parts together: clustering uses every sample."""

import re

import numpy as np

from mvbench.errors import abbreviate
from mvbench.readers.reading import Reading, ambiguous, setting
from mvbench.readers.variables import Variable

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
    arrays = {
        name: [parts[part].dense(reading).squeeze() for part in order]
        for name, parts in split.items()
    }
    if any(len({(a.ndim, a.dtype.kind == "U") for a in parts}) > 1 for parts in arrays.values()):
        return variables
    stacked = []
    for name, parts in arrays.items():
        shapes = np.array([part.shape for part in parts])
        differing = np.flatnonzero((shapes != shapes[0]).any(axis=0))
        if len(differing) > 1:
            return variables
        axis = differing[0] if differing.size else _sample_axis(name, arrays, whole, reading)
        reading.limit.claim(sum(part.nbytes for part in parts), name)
        stacked.append(Variable(name, np.concatenate(parts, axis=axis)))
    reading.note(f"Stacked the {abbreviate(order)} parts of {abbreviate(split)}, in that order.")
    return [*whole, *stacked]


def _sample_axis(
    name: str, arrays: dict[str, list[np.ndarray]], whole: list[Variable], reading: Reading
) -> int:
    """For parts of one shape, which could be stacked along any axis."""
    shape, n_parts = arrays[name][0].shape, len(arrays[name])
    if len(shape) == 1:
        return 0
    shapes = [parts[0].shape for parts in arrays.values()]
    matrices = [other for other in shapes if len(other) > 1]
    sizes = set(shape).intersection(*matrices)
    lengths = {other[0] for other in shapes if len(other) == 1}
    lengths |= {max(v.shape) / n_parts for v in whole if v.is_vector}
    sizes = sizes & lengths or sizes
    if stated := reading.description.samples:
        axis = 0 if stated == "rows" else -1
        if len(sizes) != 1 or shape[axis] in sizes:  # one-hot labels may lie the other way
            return axis
    if sizes and any(len(other) > 2 for other in matrices):
        sizes = {max(sizes)}  # as for images that are not split
    if len(sizes) == 1:
        (n,) = sizes
        if shape.count(n) == 1:
            return shape.index(n)
        rows_first = {other[0] == n for other in matrices if other.count(n) == 1}
        if len(rows_first) == 1:  # a square array follows the others
            return 0 if rows_first.pop() else -1
    raise ambiguous(
        f"The parts of {name} are all {' x '.join(map(str, shape))}, and nothing says whether "
        "the samples are their rows or their columns.",
        setting("samples", "rows", "columns"),
    )
