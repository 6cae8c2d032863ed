"""The method that `mvbench.testing` checks, and small datasets shaped to meet its needs.

Each fit is made once, watched, and shared between the checks.
"""

import pickle
import random
import sys
import traceback
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.optimize import linear_sum_assignment

from mvbench.data.views import Views
from mvbench.errors import Unsuitable
from mvbench.methods.needs import Needs, needs_of
from mvbench.methods.resolving import ResolvedMethod
from mvbench.plugins.parameters import settable

_N_SAMPLES = 180
_WIDTHS = (24, 18, 30)
_IMAGE: tuple[int, ...] = (1, 28, 28)
_INCOMPLETE_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class Case:
    """`description` completes the sentence "The method failed on ..."."""

    description: str
    Xs: Views
    classes: np.ndarray

    @property
    def n_clusters(self) -> int:
        return int(self.classes.max()) + 1

    def take(self, rows: np.ndarray, description: str) -> Self:
        return type(self)(description, [X[rows] for X in self.Xs], self.classes[rows])

    def hide(self, n_complete: int, description: str) -> Self:
        """Each sample after the first `n_complete` loses one view, and the rows are shuffled."""
        Xs = [X.copy() for X in self.Xs]
        for number, X in enumerate(Xs):
            X[n_complete + number :: len(Xs)] = np.nan
        order = np.random.RandomState(1).permutation(len(self.classes))
        return type(self)(description, Xs, self.classes).take(order, description)

    def correct(self, labels: np.ndarray) -> np.ndarray:
        """Which samples are right under the best one-to-one matching of clusters to classes."""
        clusters = np.unique(labels, return_inverse=True)[1]
        counts = np.zeros((clusters.max() + 1, self.n_clusters))
        np.add.at(counts, (clusters, self.classes), 1)
        matched, classes = linear_sum_assignment(counts, maximize=True)
        class_of = np.full(len(counts), -1)
        class_of[matched] = classes
        return class_of[clusters] == self.classes


def blobs(needs: Needs, images: bool, n_views: int | None = None) -> Case:
    """Three clusters in random order, far apart in every view. Each is high in its own features."""
    rng = np.random.RandomState(0)
    n_samples, shapes = _sizes(needs, images, n_views)
    classes = rng.permutation(np.arange(n_samples) % 3)
    Xs = []
    for shape in shapes:
        width = int(np.prod(shape))
        centres = rng.permutation(np.arange(width) % 3) == np.arange(3)[:, None]
        if width < 3:
            centres = np.linspace(np.zeros(width), 1, 3)
        X = 0.2 + 0.6 * centres[classes] + 0.04 * rng.standard_normal((n_samples, width))
        Xs.append(X.reshape(n_samples, *shape).astype(np.float32))
    views = "1 view" if len(Xs) == 1 else f"{len(Xs)} views"
    return Case(f"three well-separated clusters in {views}", Xs, classes)


def noise(needs: Needs, images: bool) -> Case:
    """No clusters, so that the labels show every random choice that a method makes."""
    rng = np.random.RandomState(2)
    n_samples, shapes = _sizes(needs, images, None)
    Xs = [rng.random_sample((n_samples, *shape)).astype(np.float32) for shape in shapes]
    return Case("data without clusters", Xs, np.arange(n_samples) % 5)


def _sizes(needs: Needs, images: bool, n_views: int | None) -> tuple[int, list[tuple[int, ...]]]:
    n_views = n_views or min(max(2, needs.min_views), needs.max_views or np.iinfo(int).max)
    n_samples = max(_N_SAMPLES, 2 * needs.min_complete)
    widths = (_WIDTHS[number % len(_WIDTHS)] for number in range(n_views))
    shapes = [_IMAGE if images else (min(width, needs.max_features or width),) for width in widths]
    return min(n_samples, needs.max_samples or n_samples), shapes


class Failure(Exception):
    """A check's finding: what the method did, and what to change."""


class Refusal(Failure):
    """The method raised Unsuitable."""


@dataclass
class Trial:
    """One fit. `altered_input` and `moved_generators` also cover later calls through `call`."""

    method: Any
    case: Case
    returned: Any = None
    altered_input: list[str] = field(default_factory=list)
    moved_generators: list[tuple[str, str]] = field(default_factory=list)

    def call(self, name: str, Xs: Views) -> Any:
        _stir_generators()
        given, before = [X.copy() for X in Xs], _generator_states()
        try:
            result = getattr(self.method, name)(given)
        except (Exception, SystemExit) as error:
            raise (Refusal if isinstance(error, Unsuitable) else Failure)(
                f"{name} raised {describe(error)} on {self.case.description}."
            ) from error
        after = _generator_states()
        self.moved_generators += [(name, key) for key in before if before[key] != after[key]]
        if len(given) != len(Xs) or not all(map(_same, given, Xs)):
            self.altered_input.append(name)
        return result

    @property
    def labels(self) -> np.ndarray:
        if not hasattr(self.method, "labels_"):
            raise Failure("fit set no labels_. Store each row's cluster in self.labels_.")
        return checked_labels(self.method.labels_, self.case, "labels_")

    @property
    def alternatives(self) -> list[np.ndarray]:
        offered = dict(getattr(self.method, "alternatives_", None) or {})
        return [checked_labels(offered[n], self.case, f"alternatives_[{n!r}]") for n in offered]


class Subject:
    def __init__(self, method: ResolvedMethod) -> None:
        self.method = method
        defaults = settable(method.load_target(), 0, {"n_clusters", "random_state"})
        self.params = defaults | dict(method.arguments)
        self.needs = needs_of(self.build())
        self._trials: dict[tuple[Case, int], Trial | Failure] = {}

    def build(self, n_clusters: int = 3, seed: int = 0) -> Any:
        return self.method.build(n_clusters, seed)

    def fit(self, case: Case, seed: int = 0) -> Trial:
        if (case, seed) not in self._trials:
            try:
                self._trials[case, seed] = self.fit_afresh(case, seed)
            except Failure as failure:
                self._trials[case, seed] = failure
        if isinstance(outcome := self._trials[case, seed], Failure):
            raise outcome
        return outcome

    def fit_afresh(self, case: Case, seed: int) -> Trial:
        trial = Trial(self.build(case.n_clusters, seed), case)
        trial.returned = trial.call("fit", case.Xs)
        return trial

    @cached_property
    def easy(self) -> Case:
        """Vectors, unless the method takes images and refuses anything else."""
        vectors = blobs(self.needs, images=False)
        try:
            self.fit(vectors)
        except Failure as failure:
            if isinstance(failure, Refusal) and getattr(self.build(), "takes_images", False):
                return blobs(self.needs, images=True)
        return vectors

    @property
    def images(self) -> bool:
        return self.easy.Xs[0].ndim > 2

    @cached_property
    def noise(self) -> Case:
        return noise(self.needs, self.images)

    @cached_property
    def incomplete(self) -> Case | None:
        """None if the method's needs rule incomplete data out."""
        n_samples = len(self.easy.classes)
        n_complete = max(round((1 - _INCOMPLETE_SHARE) * n_samples), self.needs.min_complete)
        if self.needs.complete or len(self.easy.Xs) == 1 or n_complete >= n_samples:
            return None
        lacking = f"{n_samples - n_complete} of {n_samples} samples lacking one"
        return self.easy.hide(n_complete, f"{self.easy.description}, {lacking}")


def checked_labels(labels: Any, case: Case, name: str) -> np.ndarray:
    labels, n_samples = np.asarray(labels), len(case.classes)
    if labels.shape != (n_samples,):
        raise Failure(
            f"{name} has shape {labels.shape} for {n_samples} rows of {case.description}. "
            f"Give one label for each row, in the rows' order: shape ({n_samples},)."
        )
    whole = labels.dtype.kind == "f" and (np.isfinite(labels) & (labels == labels.round())).all()
    if labels.dtype.kind not in "iu" and not whole:
        raise Failure(
            f"{name} holds values that are not whole numbers, on {case.description}. "
            "Give each row the integer of its cluster."
        )
    return labels


def describe(error: BaseException) -> str:
    """The error, and the line of the author's code that it came from."""
    frames = traceback.extract_tb(error.__traceback__)[1:]  # the first is the check's own
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    place = f" at {Path(own[-1].filename).name}:{own[-1].lineno}" if own else ""
    return f"{type(error).__name__}{place} ({str(error).strip().removesuffix('.')})"


def _stir_generators() -> None:
    """So that a method which seeds them cannot leave them, by chance, as it found them."""
    random.random()
    np.random.random()  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.rand(1)


def _generator_states() -> dict[str, bytes]:
    states = {"random": random.getstate(), "numpy.random": np.random.get_state()}  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        states["torch"] = torch.get_rng_state().numpy().tobytes()
    return {name: pickle.dumps(state) for name, state in states.items()}


def _same(given: Any, X: np.ndarray) -> bool:
    same_kind = isinstance(given, np.ndarray) and given.dtype == X.dtype
    return same_kind and np.array_equal(given, X, equal_nan=True)
