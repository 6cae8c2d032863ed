"""What a method needs of its data, and of memory."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mvbench.data.views import Views, dense, dense_bytes
from mvbench.errors import InputError, OverLimit, Unsuitable


@dataclass(frozen=True, kw_only=True)
class Needs:
    """What a method requires of its data. A cell that falls short is `skipped`, with the reason.

    min_views, max_views: the fewest and the most views that the method can use.
    complete: whether every sample must have every view.
    min_complete: the fewest complete samples that the method can learn from.
    max_samples, max_features: the most samples, and the most features in one view, that it can
        handle. None means that there is no limit.
    """

    min_views: int = 1
    max_views: int | None = None
    complete: bool = False
    min_complete: int = 0
    max_samples: int | None = None
    max_features: int | None = None

    def check(self, mask: np.ndarray, n_features: int, n_clusters: int) -> None:
        """Raise Unsuitable unless data with this (samples, views) mask meets the needs."""
        n_samples, n_views = mask.shape
        n_complete = int(mask.all(axis=1).sum())
        if self.complete and n_complete < n_samples:
            raise Unsuitable(
                f"The method needs complete data, and {n_samples - n_complete} samples lack a "
                "view. Name a fill (--fill mean) to run it."
            )
        for noun, count, least, most in (
            ("views", n_views, self.min_views, self.max_views),
            ("samples", n_samples, n_clusters, self.max_samples),
            ("complete samples", n_complete, self.min_complete, None),
            ("features in a view", n_features, 1, self.max_features),
        ):
            if count < least:
                raise Unsuitable(f"The method needs at least {least} {noun}, and has {count}.")
            if most is not None and count > most:
                raise Unsuitable(f"The method takes at most {most} {noun}, and has {count}.")


def needs_of(method: object) -> Needs:
    needs = getattr(method, "needs", None)
    return needs if isinstance(needs, Needs) else Needs()


VARIABLE = "MVBENCH_MAX_MEMORY"  # in MB; a worker is given --max-memory in it

_SHARE = 0.75  # of a worker's memory; the rest is for the interpreter and the libraries
_USUAL_LIMIT = 3e9


def check_memory(n_bytes: float, remedy: str, usual_limit: float = _USUAL_LIMIT) -> None:
    """Raise Unsuitable if a method's estimate of its peak memory is too much for one worker.

    It is for a limit that grows with several sizes at once, which `Needs` cannot express.
    """
    limit = _given_limit() or usual_limit
    if n_bytes > limit:
        raise OverLimit(
            f"The method would need about {n_bytes / 1e9:,.1f} GB of memory for this data, and "
            f"takes at most {limit / 1e9:.2g} GB. {remedy} If you have the memory, raise "
            f"--max-memory or {VARIABLE}."
        )


_COPIES = 3  # the dense array, the rows that a method learns from, and their scaled values
# It does not follow the memory limit, as then a method's labels would.
REDUCED_SPARSE_ABOVE = _USUAL_LIMIT / _COPIES


def dense_views(
    Xs: Sequence[Any], remedy: str = "Use fewer samples or features.", *, to_reduce: bool = False
) -> Views:
    """The views as arrays. Raise Unsuitable, before any is made, if sparse ones would not fit.

    With `to_reduce`, a sparse view that would take over 1 GB stays as it is.
    """
    stay = [
        isinstance(X, np.ndarray) or (to_reduce and dense_bytes(X) > REDUCED_SPARSE_ABOVE)
        for X in Xs
    ]
    large = [X for X, stays in zip(Xs, stay, strict=True) if not stays]
    needed, limit = _COPIES * sum(map(dense_bytes, large)), _given_limit() or _USUAL_LIMIT
    if needed > limit:
        shapes = " and ".join(f"{X.shape[0]:,} x {X.shape[1]:,}" for X in large)
        raise OverLimit(
            f"It needs dense arrays, and the sparse data of {shapes} would then take about "
            f"{needed / 1e9:,.1f} GB of memory, past the limit of {limit / 1e9:.2g} GB. {remedy} "
            f"If you have the memory, raise --max-memory or {VARIABLE}."
        )
    return [X if stays else dense(X) for X, stays in zip(Xs, stay, strict=True)]


def method_views(method: object, Xs: Sequence[Any]) -> Views:
    """Dense, but for the largest sparse views of a method that reduces them."""
    remedy = "Use fewer features, or reduce them with --set METHOD.scaling=reduced."
    return dense_views(Xs, remedy, to_reduce=getattr(method, "takes_sparse", False))


def _given_limit() -> float | None:
    if not (text := os.environ.get(VARIABLE)):
        return None
    try:
        megabytes = float(text)
    except ValueError:
        megabytes = 0
    if not megabytes > 0:
        raise InputError(f"{VARIABLE} is '{text}'. Give a positive number of megabytes.")
    return _SHARE * 1e6 * megabytes
