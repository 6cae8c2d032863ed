"""Exact nearest neighbours by inner product. Normalise the rows first to search by cosine."""

import sys
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import torch

_SCORES_AT_ONCE = 2**24  # bounds the memory of the routes that multiply matrices


def has_faiss() -> bool:
    # On macOS, faiss and torch each bring an OpenMP runtime, and loading both crashes.
    return sys.platform != "darwin" and _faiss_loads()


@cache
def _faiss_loads() -> bool:
    try:
        import_module("faiss")
    except Exception:  # a build for another NumPy or processor raises errors of several kinds
        return False
    return True


def nearest(queries: np.ndarray, candidates: np.ndarray, k: int) -> np.ndarray:
    """For each query, the rows of the k candidates with the largest inner product, best first.

    The result is (queries, min(k, candidates)). Rows must be finite; they are compared in float32.
    """
    k = min(int(k), len(candidates))  # faiss takes no NumPy integer
    if k == 0 or len(queries) == 0:
        return np.empty((len(queries), k), dtype=np.int64)
    search = _by_faiss if has_faiss() else _by_product
    return search(
        np.ascontiguousarray(queries, dtype=np.float32),
        np.ascontiguousarray(candidates, dtype=np.float32),
        k,
    )


def nearest_tensor(queries: "torch.Tensor", candidates: "torch.Tensor", k: int) -> "torch.Tensor":
    """`nearest` for tensors. Those on a GPU never leave it."""
    import torch

    if queries.device.type == "cpu":
        return torch.from_numpy(nearest(queries.detach().numpy(), candidates.detach().numpy(), k))
    return _by_topk(queries, candidates, min(k, len(candidates)))


def _by_faiss(queries: np.ndarray, candidates: np.ndarray, k: int) -> np.ndarray:
    import faiss

    return faiss.knn(queries, candidates, k, metric=faiss.METRIC_INNER_PRODUCT)[1]


def _by_product(queries: np.ndarray, candidates: np.ndarray, k: int) -> np.ndarray:
    found = np.empty((len(queries), k), dtype=np.int64)
    size = _block_size(len(candidates))
    for start in range(0, len(queries), size):
        scores = queries[start : start + size] @ candidates.T
        best = np.argpartition(scores, -k, axis=1)[:, -k:]
        order = np.argsort(-np.take_along_axis(scores, best, axis=1), axis=1)
        found[start : start + size] = np.take_along_axis(best, order, axis=1)
    return found


def _by_topk(queries: "torch.Tensor", candidates: "torch.Tensor", k: int) -> "torch.Tensor":
    import torch

    blocks = queries.split(_block_size(len(candidates)))
    return torch.cat([(block @ candidates.T).topk(k).indices for block in blocks])


def _block_size(n_candidates: int) -> int:
    return max(_SCORES_AT_ONCE // max(n_candidates, 1), 1)
