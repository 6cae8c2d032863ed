"""Turning one variable into a view, and recognising arrays that are not features."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from mvbench.errors import InputError
from mvbench.readers.precision import single_precision
from mvbench.readers.reading import Reading, setting
from mvbench.readers.variables import Variable, contents, short_names

MAX_STACKED_VIEWS = 7  # images have at least 8 pixels a side


def as_view(
    variable: Variable, axis: int, source: str, reading: Reading
) -> tuple[np.ndarray, list[str]]:
    """A float32 copy with `axis` first, and the names that `single_precision` gives, if any.

    It is (n, features), or (n, channels, height, width).
    """
    if variable.value.dtype.kind not in "biuf":
        kind = "complex numbers" if variable.is_numeric else "text"
        raise InputError(f"In {source}, {variable.name} holds {kind}; a view needs real numbers.")
    reading.limit.claim(4 * math.prod(variable.shape), f"{variable} in {source}")
    with np.errstate(over="ignore"):  # overflow becomes infinity, which check_cells refuses
        if sparse.issparse(variable.value):
            matrix = variable.value.T if axis else variable.value
            return matrix.astype(np.float32).toarray(order="C"), []
        array = np.moveaxis(variable.value, axis, 0)
        sides = [size for size in array.shape[1:] if size > 1]
        array = array.reshape(len(array), *sides or [1])
        if len(sides) == 2:
            array = array[:, None]
        elif len(sides) == 3 and sides[2] <= 4 < sides[0]:
            array = np.moveaxis(array, 3, 1)
        elif len(sides) > 3:
            array = array.reshape(len(array), -1)
        if len(sides) > 1:
            kind = "images" if array.ndim == 4 else "vectors"
            reading.note(
                f"{variable.name} is read as {kind} of {' x '.join(map(str, array.shape[1:]))}."
            )
        return single_precision(array, [], f"{source}, {variable.name}", reading)


def unstack(views: list[Variable], n: int, reading: Reading) -> list[Variable]:
    """The slices of a lone three-way array, if it is too thin to hold images."""
    (first, *others) = views
    thinnest = min(first.shape)
    if others or len(first.shape) != 3 or not 1 < thinnest <= MAX_STACKED_VIEWS or thinnest == n:
        return views
    reading.note(f"{first} is read as {thinnest} stacked views.")
    slices = np.moveaxis(first.value, first.shape.index(thinnest), 0)
    return [Variable(f"{first.name}{{{i}}}", part) for i, part in enumerate(slices, 1)]


def refuse_kernels(views: Sequence[Variable], n: int, source: str, reading: Reading) -> None:
    kernels = [view for view in views if _is_kernel(view, n)]
    if len(kernels) == len(views):
        raise InputError(
            f"{source} holds kernel matrices or graphs, {contents(kernels)}: symmetric, with a row "
            "and a column per sample. The methods need features. Find the feature file or, to use "
            f"the rows as features, put {setting('views', short_names(kernels))} in a dataset file."
        )
    if kernels:
        reading.note(
            f"Symmetric like a kernel or graph, but read as features: {contents(kernels)}."
        )


def _is_kernel(view: Variable, n: int) -> bool:
    axes = [axis for axis, size in enumerate(view.shape) if size == n]
    if len(axes) < 2 or axes[1] != axes[0] + 1 or len(view.shape) > 3:
        return False
    if sparse.issparse(view.value):
        return (view.value != view.value.T).nnz == 0
    corner = np.moveaxis(view.value, axes[:2], (0, 1))[:500]  # enough rows to tell, at little cost
    mirror = np.moveaxis(view.value, axes[:2], (1, 0))[:500]
    return bool(np.allclose(corner, mirror, atol=1e-6, equal_nan=True))


def refuse_triplets(matrices: Sequence[Variable], source: str) -> None:
    if len({v.shape for v in matrices}) > 1 and all(map(_is_triplets, matrices)):
        raise InputError(
            f"{source} holds {contents(matrices)}, which look like sparse triplets (row, column, "
            "value), not feature matrices. Their sizes and orientation are not recorded: decode "
            "them (spconvert in MATLAB) and save the matrices."
        )


def _is_triplets(variable: Variable) -> bool:
    if variable.shape[1:] != (3,) or sparse.issparse(variable.value):
        return False
    positions = variable.value[:, :2].real.astype(np.float64)
    return bool(((positions >= 0) & (positions == np.round(positions))).all())
