"""iMML's pure-Python clusterers. iMML is an optional extra."""

import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any, Self

import numpy as np
import pandas as pd

from mvbench import InputError, Method, Needs
from mvbench.toolkit import Seed, check_choice, check_scaling, draw_seeds, presence
from mvbench_baselines.shared.kernels import check_room, view_kernel
from mvbench_baselines.shared.wrapping import build, integer_labels

# The rest need Octave, or are trained through Lightning.
_ESTIMATORS = (
    "DAIMC",
    "EEIMVC",
    "IMSR",
    "LFIMVC",
    "MLMF",
    "MONET",
    "NEMO",
    "OPIMC",
    "PIMVC",
    "SIMCADC",
    "SUMO",
)
_MATRICES_PER_VIEW = 3  # of n x n; a rough allowance, from what EEIMVC holds


class IMMLClusterer(Method):
    """One of iMML's clusterers, on its Python engine. Unassigned samples form one more cluster.

    estimator: the name of a class in `imml.cluster`.
    options: its parameters. The number of clusters, the seed and the engine are set for it.
        `kernel = "gaussian"` stands for the kernel of mvbench's own kernel methods.
    scaling: of each view; see `mvbench.Method`.
    """

    revision = 1
    needs = Needs(min_views=2, max_samples=10_000)

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        estimator: str = "NEMO",
        options: Mapping[str, Any] | None = None,
        scaling: str = "standard",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.estimator = estimator
        self.options = options
        self.scaling = scaling

    def fingerprint(self) -> str:
        return f"imml {_imml().__version__}"

    def check_params(self) -> None:
        check_choice(self, "estimator", _ESTIMATORS)
        check_scaling(self)
        self._build(0)

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        views = self.prepare(Xs)
        check_room([len(views[0])] * len(views) * _MATRICES_PER_VIEW)
        (seed,) = draw_seeds(self.random_state, 1)
        with _global_seed(seed):
            self.estimator_ = self._build(seed)
            labels = self.estimator_.fit_predict([pd.DataFrame(X, dtype=float) for X in views])
        self.labels_ = integer_labels(labels)
        return self

    def _build(self, seed: int) -> Any:
        options = self.options
        if isinstance(options, Mapping) and "kernel" in options:
            if options["kernel"] != "gaussian":
                raise InputError(
                    f"The kernel option can only be 'gaussian', not {options['kernel']!r}. "
                    "Leave it out for iMML's linear kernel."
                )
            options = {**options, "kernel": _padded_kernel}
        given = {"n_clusters": int(self.n_clusters), "random_state": seed, "engine": "python"}
        return build(getattr(_imml().cluster, self.estimator), options, given)


def _imml() -> ModuleType:
    try:
        import imml.cluster
    except ImportError as error:
        raise InputError(
            f"The imml method needs iMML ({error}). Install it with: pip install 'mvbench[imml]'"
        ) from None
    return imml


def _padded_kernel(view: Any) -> np.ndarray:
    X = np.asarray(view)
    rows = presence([X])[:, 0]
    kernel = np.zeros((len(X), len(X)))
    kernel[np.ix_(rows, rows)] = view_kernel(X[rows])
    return kernel


@contextmanager
def _global_seed(seed: int) -> Iterator[None]:
    """Some of iMML's methods draw from the global generators, or seed them."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
