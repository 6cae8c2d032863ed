"""The variables of an array file as one flat list, named as MATLAB would: `data.X{2}`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from mvbench.errors import abbreviate, unknown
from mvbench.readers.ordering import natural_order
from mvbench.readers.reading import Reading

MAX_VIEWS = 40  # a longer cell array has one entry per sample, not per view


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    value: Any  # an array or a sparse matrix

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
    found = [v for v in variables if v.name == name or v.name.startswith((name + "{", name + "."))]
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
