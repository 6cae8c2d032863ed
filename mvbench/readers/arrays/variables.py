"""The variables of a file, and what each is by itself: a part, a view, a kernel or labels.

They form one flat list, named as MATLAB would name them: `data.X{2}`.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from mvbench.errors import InputError, abbreviate, unknown
from mvbench.readers.assemble import claimed_view, is_fraction, one_hot_labels, tidy_labels
from mvbench.readers.reading import Reading, ambiguous, setting
from mvbench.readers.vocabulary import PARTS, natural_order, part_and_whole

MAX_VIEWS = 40  # a longer cell array has one entry per sample, not per view


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    value: Any  # an array or a sparse matrix
    headings: Sequence[str] = ()  # of a table

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.value.shape)

    @property
    def is_numeric(self) -> bool:
        return self.value.dtype.kind in "biufc"

    @property
    def is_vector(self) -> bool:
        return sum(size > 1 for size in self.shape) == 1

    @property
    def is_matrix(self) -> bool:
        return self.is_numeric and sum(size > 1 for size in self.shape) > 1

    @property
    def in_cell(self) -> bool:
        return "{" in self.name

    @property
    def family(self) -> str:
        """What it shares with its siblings: X for X{1} and X{2}, and X# for X1 and X2."""
        if self.in_cell:
            return re.sub(r"\{\d+\}", "", self.name)
        return re.sub(r"\d+", "#", self.name)

    @property
    def word(self) -> str:
        """The letters of its own name, to compare with the usual names."""
        return re.sub(r"[^a-z]", "", self.name.rpartition(".")[2].lower())

    def dense(self, reading: Reading) -> np.ndarray:
        if not sparse.issparse(self.value):
            return self.value
        reading.limit.claim(self.shape[0] * self.shape[1] * self.value.dtype.itemsize, self.name)
        return self.value.toarray()

    def __str__(self) -> str:
        return f"{self.name} ({' x '.join(map(str, self.shape))})"


def flatten_variables(tree: Mapping[str, Any], reading: Reading) -> list[Variable]:
    """Every array in the file's cells and structs, in the file's order."""
    return [leaf for name, node in tree.items() for leaf in _leaves(name, node, reading)]


def _leaves(name: str, node: Any, reading: Reading) -> Iterator[Variable]:
    if isinstance(node, dict):
        for field, child in node.items():
            yield from _leaves(f"{name}.{field}", child, reading)
    elif isinstance(node, list):
        if len(node) > MAX_VIEWS and all(isinstance(item, dict) for item in node):
            for field in node[0]:
                yield from _leaves(f"{name}.{field}", [item.get(field) for item in node], reading)
        elif (stacked := _stack(name, node, reading)) is not None:
            yield Variable(name, stacked)
        else:
            for number, child in enumerate(node, 1):
                yield from _leaves(f"{name}{{{number}}}", child, reading)
    elif node is not None and 0 not in node.shape and node.dtype.kind in "biufcU":
        yield Variable(name, node)


def _stack(name: str, items: list[Any], reading: Reading) -> np.ndarray | None:
    """A cell of words or numbers, or of one array per sample, as one array."""
    if not all(item is None or isinstance(item, np.ndarray) for item in items):
        return None
    filled = {i: item.squeeze() for i, item in enumerate(items) if item is not None and item.size}
    shapes = {item.shape for item in filled.values()}
    if len(shapes) != 1:
        return None
    (shape,) = shapes
    if any(item.dtype.kind == "U" for item in filled.values()):
        if shape:
            return None
        words = [str(filled.get(i, "")) for i in range(len(items))]
        reading.limit.claim(4 * len(words) * max(map(len, words)), name)
        return np.array(words)
    if (shape and len(items) <= MAX_VIEWS) or any(
        item.dtype.kind not in "biuf" for item in filled.values()
    ):
        return None
    reading.limit.claim(8 * len(items) * int(np.prod(shape)), name)
    stacked = np.full((len(items), *shape), np.nan)
    for row, item in filled.items():
        stacked[row] = item
    return stacked


def lookup(variables: Sequence[Variable], name: str) -> list[Variable]:
    """The variable that the user names, or the members of the cell or struct of that name."""
    found = [v for v in variables if v.name == name or re.match(re.escape(name) + "[{.:]", v.name)]
    if not found:
        raise unknown("variable", name, (v.name for v in variables))
    return found


def families(variables: Sequence[Variable]) -> dict[str, list[Variable]]:
    grouped: dict[str, list[Variable]] = {}
    for variable in variables:
        grouped.setdefault(variable.family, []).append(variable)
    return {
        family: sorted(members, key=lambda v: natural_order(v.name))
        for family, members in grouped.items()
    }


def short_names(members: Sequence[Variable]) -> list[str]:
    """The names that would select these variables in a dataset file."""
    return list(dict.fromkeys(v.name.partition("{")[0] for v in members))


def contents(variables: Sequence[Variable]) -> str:
    return abbreviate(variables, 12) or "no arrays"


# Along which axis the samples lie


def shared_sizes(views: Sequence[Variable], source: str, reading: Reading) -> set[int]:
    stated = {"rows": 0, "columns": -1}.get(reading.description.samples or "")
    sizes = set.intersection(
        *(set(v.shape if stated is None or not v.shape else [v.shape[stated]]) for v in views)
    )
    if not sizes:
        raise ambiguous(
            f"In {source}, these arrays have no number of samples in common: {contents(views)}.",
            f"the arrays that belong together, as in {setting('views', [views[0].name])},",
        )
    return sizes


def one_size(
    sizes: set[int], views: Sequence[Variable], source: str, *, rows_by_default: bool
) -> int:
    """The number of samples. Of images there are more than they have pixels a side."""
    if len(sizes) == 1 or any(len(v.shape) > 2 for v in views):
        return max(sizes)
    if rows_by_default and views[0].shape[0] in sizes:
        return views[0].shape[0]
    raise ambiguous(
        f"In {source}, nothing says whether the samples are the rows or the columns of "
        f"{contents(views)}.",
        setting("samples", "rows", "columns"),
    )


def sample_axes(views: Sequence[Variable], n: int, reading: Reading) -> list[int]:
    """A square view follows the others."""
    clear = {v.shape[0] == n for v in views if v.shape.count(n) == 1}
    stated = reading.description.samples
    if stated == "rows" if stated else clear != {False}:
        return [v.shape.index(n) for v in views]
    return [len(v.shape) - 1 - v.shape[::-1].index(n) for v in views]


# Training and test parts


def stack_splits(variables: list[Variable], source: str, reading: Reading) -> list[Variable]:
    """x1_train and x1_test as x1, and so on, if every such array has the same parts."""
    if reading.description.views:
        return variables
    whole, split = [], dict[str, dict[str, Any]]()
    for v in variables:
        part, name = part_and_whole(v.name)
        if part and (v.is_matrix or v.is_vector):
            stays = v.is_matrix and sparse.issparse(v.value)
            split.setdefault(name, {})[part] = v.value if stays else v.dense(reading).squeeze()
        else:
            whole.append(v)
    order = [part for part in PARTS if any(part in parts for parts in split.values())]
    is_split = len(order) > 1 and all(len(parts) == len(order) for parts in split.values())
    if not is_split or any(v.is_matrix for v in whole):
        return variables
    arrays = {name: [parts[part] for part in order] for name, parts in split.items()}
    joined = []
    for name, parts in arrays.items():
        if len({(part.ndim, part.dtype.kind == "U") for part in parts}) > 1:
            return variables
        differing = np.flatnonzero(np.ptp([part.shape for part in parts], axis=0))
        if len(differing) > 1:
            return variables
        axis = differing[0] if differing.size else _equal_axis(name, arrays, whole, source, reading)
        reading.limit.claim(sum(part.size * part.dtype.itemsize for part in parts), name)
        if any(map(sparse.issparse, parts)):
            stack = sparse.hstack if axis else sparse.vstack
            joined.append(Variable(name, stack(list(map(sparse.coo_array, parts)), "csr")))
        else:
            joined.append(Variable(name, np.concatenate(parts, axis=axis)))
    reading.note(f"Stacked the {abbreviate(order)} parts of {abbreviate(split)}, in that order.")
    return [*whole, *joined]


def _equal_axis(
    name: str, arrays: dict[str, list[Any]], whole: list[Variable], source: str, reading: Reading
) -> int:
    """Parts of one shape could be stacked along any axis, so the first parts' samples are found."""
    firsts = {other: Variable(other, parts[0]) for other, parts in arrays.items()}
    if firsts[name].is_vector:
        return 0
    matrices = [v for v in firsts.values() if v.is_matrix]
    views = [v for v in matrices if v not in label_candidates(matrices, reading)] or matrices
    lengths = {v.shape[0] for v in firsts.values() if v.is_vector}
    lengths |= {max(v.shape) // len(arrays[name]) for v in whole if v.is_vector}
    sizes = shared_sizes(views, source, reading)
    n = one_size(sizes & lengths or sizes, views, source, rows_by_default=False)
    if n not in firsts[name].shape:
        return 0
    return sample_axes([firsts[name], *views], n, reading)[0]


# A variable as a view, and arrays that are not features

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
    where = f"{source}, {variable.name}"
    if sparse.issparse(variable.value):
        return claimed_view(variable.value.T if axis else variable.value, [], where, reading)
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
    return claimed_view(array, [], where, reading)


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


# Variables as labels, however they are coded

LABELS_VARIABLE = re.compile(
    r".*(label|truth|gnd).*|(true|all)?(y|gt|lab|lbl|class|classe|classid|target|category)s?"
    r"(true|all|train|test|tr|te)?"
)


def label_candidates(variables: Sequence[Variable], reading: Reading) -> list[Variable]:
    """The variables that their name and form mark as labels."""
    named = [v for v in variables if LABELS_VARIABLE.fullmatch(v.word)]
    has_vector = any(v.is_vector for v in named)
    return [v for v in named if v.is_vector or _is_label_matrix(v, has_vector, reading)]


def _is_label_matrix(variable: Variable, has_vector: bool, reading: Reading) -> bool:
    """Whether it is one-hot or repeated labels: a matrix called Y may also be a second view."""
    if not variable.is_matrix or len(variable.shape) != 2:
        return False
    matrix = variable.dense(reading)
    if np.iscomplexobj(matrix) or is_fraction(matrix).any():
        return False
    if variable.word != "y" or any((m == m[:1]).all() for m in (matrix, matrix.T)):
        return True
    is_one_hot = any((matrix == 1).sum(axis=axis).max() == 1 for axis in (0, 1))
    return bool(np.isin(matrix, (-1, 0, 1)).all() and (is_one_hot or not has_vector))


def unnamed_labels(variables: Sequence[Variable], n: int) -> list[Variable]:
    """Vectors that look like classes, whatever they are called."""
    return [
        v
        for v in variables
        if v.is_vector
        and n in v.shape
        and isinstance(v.value, np.ndarray)
        and (not v.is_numeric or (np.isrealobj(v.value) and (v.value == np.floor(v.value)).all()))
        and 2 <= len(np.unique(v.value)) <= n / 2
    ]


def choose_labels(candidates: Sequence[Variable], n: int, reading: Reading) -> np.ndarray | None:
    """The labels that all the candidates agree on."""
    if not candidates or reading.description.labels is False:
        return None
    decoded = [_decode(variable, n, reading) for variable in candidates]
    if not all(_same_classes(decoded[0], other) for other in decoded[1:]):
        names = [v.name for v in candidates]
        raise ambiguous(
            f"The variables {abbreviate(names)} could each be the labels, and they differ.",
            setting("labels", *names[:6], False),
        )
    if not reading.description.labels:
        repeated = f", the same in all {len(decoded)} copies" if len(decoded) > 1 else ""
        reading.note(f"Labels: {abbreviate(short_names(candidates))}{repeated}.")
    return decoded[0]


def _decode(variable: Variable, n: int, reading: Reading) -> np.ndarray:
    array = variable.dense(reading).squeeze()
    if array.ndim not in (1, 2) or n not in array.shape or array.dtype.kind == "c":
        raise InputError(f"{variable} is not one label for each of {n} samples.")
    if array.ndim == 1:
        return tidy_labels(array, variable.name)
    matrix = array if len(array) == n else array.T
    marked = matrix == 1
    if (matrix == matrix[:, :1]).all():
        return tidy_labels(matrix[:, 0], variable.name)
    if not np.isin(matrix, (-1, 0, 1)).all() or marked.sum(axis=1).max() > 1:
        raise ambiguous(
            f"{variable} gives some samples several labels; scoring needs one class each.",
            setting("labels", False),
        )
    reading.note(f"{variable.name} is one-hot: classes are numbered from 0.")
    return one_hot_labels(marked, variable.name)


def _same_classes(first: np.ndarray, second: np.ndarray) -> bool:
    left, right = first.astype(str).tolist(), second.astype(str).tolist()
    return len(set(zip(left, right, strict=True))) == len(set(left)) == len(set(right))
