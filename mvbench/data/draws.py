"""What one repeat sees of a dataset: its views, the protocols' work, the shuffle, the hold-out."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.random import RandomState

from mvbench.data.dataset import Dataset
from mvbench.data.digests import digest, seed_from
from mvbench.data.views import flatten, moved, presence, refilled
from mvbench.errors import InputError
from mvbench.plugins.entries import ProtocolEntry
from mvbench.plugins.parameters import takes


@dataclass(frozen=True)
class Step:
    """One protocol of a chain."""

    entry: ProtocolEntry
    rate: float | None
    params: Mapping[str, Any]


@dataclass(frozen=True)
class DrawSpec:
    """With the dataset, all that a draw depends on. The method is no part of it."""

    views: tuple[str, ...]
    steps: tuple[Step, ...]
    holdout: float
    seed: int
    repeat: int

    def rng(self, *purpose: Any) -> RandomState:
        # Unlike a Generator's, a RandomState's stream is the same in every NumPy version.
        return RandomState(seed_from(self.seed, self.repeat, *purpose))


@lru_cache(maxsize=1024)  # planning asks for each cell
def method_seed(seed: int, repeat: int) -> int:
    """The `random_state` that every method is given in a repeat."""
    return seed_from(seed, repeat, "method")


@dataclass(frozen=True, eq=False)
class Draw:
    """Shuffled samples, and for each its row in the dataset and the part it plays.

    `complete` refers to the views that were drawn, also after `keep` has dropped some, so that a
    run and its comparisons are scored on the same samples.
    """

    dataset: Dataset
    rows: np.ndarray
    complete: np.ndarray
    held_out: np.ndarray

    def keep(self, views: tuple[str, ...]) -> "Draw":
        """Only the named views, of the samples that have any of them."""
        if views == tuple(self.dataset.views):
            return self
        kept = self.dataset.having_any(views)
        dataset = self.dataset.select(views)
        return Draw(dataset, self.rows[kept], self.complete[kept], self.held_out[kept])

    def training(self, complete_only: bool) -> np.ndarray:
        """Which rows a method learns from."""
        return ~self.held_out & (self.complete | (not complete_only))

    @cached_property
    def mask_id(self) -> str:
        """Equal for draws with the same order of samples, mask and hold-out."""
        return digest(self.rows, self.dataset.mask, self.held_out)

    @cached_property
    def data_id(self) -> str:
        """Equal for draws that are equal in every value and label as well."""
        return digest(self.mask_id, self.complete, self.dataset.classes, *self.dataset.Xs)

    @property
    def content_id(self) -> str:
        """Equal for draws that differ in their shuffle alone. A row's bits are summed for speed."""
        sums = [_sums_of_bits(X) for X in flatten(self.dataset.Xs)]
        order = self.rows.argsort()
        return digest(self.held_out[order], *(each[order] for each in sums))

    @property
    def digested(self) -> "DrawDigest":
        return DrawDigest(self.data_id, self.mask_id, not self.dataset.mask.all(), self.content_id)


def _sums_of_bits(X: Any) -> np.ndarray:
    if isinstance(X, np.ndarray):
        return np.asarray(X.view(np.uint32).sum(axis=1, dtype=np.uint32))
    running = np.insert(X.data.view(np.uint32), 0, 0).cumsum(dtype=np.uint32)
    return np.diff(running[X.indptr])


@dataclass(frozen=True)
class DrawDigest:
    """What planning keeps of a draw."""

    data_id: str
    mask_id: str
    incomplete: bool
    content_id: str = ""


def draw(dataset: Dataset, spec: DrawSpec) -> Draw:
    rows = np.flatnonzero(dataset.having_any(spec.views)).astype(np.int64)
    start = data = _filled_anew(dataset.select(spec.views))
    looks_ahead = any(map(_takes_visible, spec.steps if spec.holdout else spec.steps[:-1]))
    effects = []
    for position in range(len(spec.steps)):
        result = _apply(spec, position, data)
        effects += [_Effect(data, result)] if looks_ahead else []
        data = _with_filled_cells(result, data)
    order = spec.rng("shuffle").permutation(data.n_samples)
    complete = np.asarray(data.mask.all(axis=1))[order]
    held_out = np.zeros(data.n_samples, bool)
    # The rows are in random order by now, so the first ones are a random sample.
    held_out[np.flatnonzero(complete)[: round(spec.holdout * complete.sum())]] = True
    unseen = held_out[order.argsort(), None]
    if looks_ahead:
        data = _without_leaks(start, spec, effects, data.mask & ~unseen)
    if held_out.any():
        data = _filled_anew(data, unseen)
    return Draw(data.take(order), rows[order], complete, held_out)


def _takes_visible(step: Step) -> bool:
    return takes(step.entry.resolve(), "visible")


class _Effect:
    """What one step did to the rows of each view, which are known by the sums of their bits."""

    def __init__(self, before: Dataset, after: Dataset) -> None:
        self._before, self._after = (
            dict(zip(data.views, map(_sums_of_bits, flatten(data.Xs)), strict=True))
            for data in (before, after)
        )
        self._mask_before, self.mask = before.mask, after.mask

    @property
    def only_hid(self) -> bool:
        if list(self._before) != list(self._after):
            return False
        views = zip(self._before.values(), self._after.values(), self.mask.T, strict=True)
        is_same = all(np.array_equal(old[kept], new[kept]) for old, new, kept in views)
        return is_same and not np.array_equal(self._mask_before, self.mask)

    def visible_before(self, visible: np.ndarray) -> np.ndarray:
        """Which rows of its input become the `visible` rows of its result, moved or not."""
        after, columns = dict(zip(self._after, visible.T, strict=True)), []
        for name, old in self._before.items():
            new, seen = self._after.get(name, old), after.get(name, np.zeros(len(old), bool))
            has_moved = (old != new) & np.isin(old, new) & (not self.only_hid)
            columns.append(np.where(has_moved, np.isin(old, new[seen]), seen))
        return np.column_stack(columns) & self._mask_before


def _without_leaks(
    data: Dataset, spec: DrawSpec, effects: list[_Effect], visible: np.ndarray
) -> Dataset:
    """The chain once more, now that it is known which rows the method will learn from.

    The masks stay those of the first pass, as a mask may depend on the values.
    """
    visible_at = {}
    for position, effect in reversed(list(enumerate(effects))):
        visible = visible_at[position] = effect.visible_before(visible)
    for position, effect in enumerate(effects):
        if _takes_visible(spec.steps[position]):
            data = _filled_anew(data, ~visible_at[position])
        hides = effect.only_hid
        result = (
            data.hide(effect.mask) if hides else _apply(spec, position, data, visible_at[position])
        )
        data = _with_filled_cells(result, data)
    return data


def _with_filled_cells(result: Dataset, before: Dataset) -> Dataset:
    """A protocol's result. If it hid anything, the means that filled cells held are out of date."""
    if not before.mean_filled:
        return result
    cells = {
        name: moved(filled, before.views[name], result.views[name])
        for name, filled in before.mean_filled.items()
        if name in result.views and result.views[name].shape == filled.shape
    }
    result = replace(result, mean_filled=cells)
    n_present = [presence([data.views[name]]).sum() for name in cells for data in (before, result)]
    return result if n_present[::2] == n_present[1::2] else _filled_anew(result)


def _filled_anew(data: Dataset, unseen: np.ndarray | bool = False) -> Dataset:
    """The means leave out what is `unseen`, which broadcasts to (samples, views)."""
    if not data.mean_filled:
        return data
    left_out = dict(zip(data.views, np.broadcast_to(unseen, data.mask.shape).T, strict=True))
    filled = {n: refilled(data.views[n], at, left_out[n]) for n, at in data.mean_filled.items()}
    return replace(data, views={**data.views, **filled})


def _apply(
    spec: DrawSpec, position: int, dataset: Dataset, visible: np.ndarray | None = None
) -> Dataset:
    step = spec.steps[position]
    name = step.entry.name
    # Seeded by its own name, a mask stays the same when another protocol joins the chain.
    earlier = sum(other.entry.name == name for other in spec.steps[:position])
    try:
        protocol = step.entry.resolve()
        extra: dict[str, Any] = {"repeat": spec.repeat} if takes(protocol, "repeat") else {}
        if takes(protocol, "visible"):
            extra["visible"] = dataset.mask if visible is None else visible
        rng = spec.rng(name, step.rate, earlier)
        result = protocol(dataset, step.rate, rng, **step.params, **extra)
    except InputError as error:
        raise InputError(f"Protocol '{name}': {error}") from None
    except Exception as error:
        raise InputError(f"Protocol '{name}' raised {type(error).__name__}: {error}") from error
    if not isinstance(result, Dataset) or result.n_samples != dataset.n_samples:
        raise InputError(f"Protocol '{name}' must return a Dataset with the same samples.")
    if result.labels is None:  # a protocol that builds its result from views alone
        result = replace(result, labels=dataset.labels, ids=dataset.ids)
    return result
