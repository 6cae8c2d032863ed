"""Agreement of predicted clusters with true classes, each of shape (samples,)."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import (
    adjusted_mutual_info_score,
    adjusted_rand_score,
    normalized_mutual_info_score,
)
from sklearn.metrics.cluster import contingency_matrix, pair_confusion_matrix


def accuracy(truth: np.ndarray, predicted: np.ndarray) -> float:
    counts = contingency_matrix(truth, predicted)
    return float(counts[linear_sum_assignment(counts, maximize=True)].sum() / len(truth))


def nmi(truth: np.ndarray, predicted: np.ndarray) -> float:
    return float(normalized_mutual_info_score(truth, predicted, average_method="arithmetic"))


def purity(truth: np.ndarray, predicted: np.ndarray) -> float:
    return float(contingency_matrix(truth, predicted).max(axis=0).sum() / len(truth))


def ari(truth: np.ndarray, predicted: np.ndarray) -> float:
    return float(adjusted_rand_score(truth, predicted))


def ami(truth: np.ndarray, predicted: np.ndarray) -> float:
    sizes = len(np.unique(truth)), len(np.unique(predicted))
    # Against one group, or against singletons, every shuffle has the same mutual information.
    # scikit-learn would divide rounding errors, and take quadratic time over singletons.
    if {1, len(truth)} & set(sizes):
        return float(sizes[0] == sizes[1])
    return float(adjusted_mutual_info_score(truth, predicted, average_method="arithmetic"))


def precision(truth: np.ndarray, predicted: np.ndarray) -> float:
    right, joined, split = _pairs(truth, predicted)
    return right / (right + joined) if right else float(joined == split == 0)


def recall(truth: np.ndarray, predicted: np.ndarray) -> float:
    return precision(predicted, truth)


def f_score(truth: np.ndarray, predicted: np.ndarray) -> float:
    right, joined, split = _pairs(truth, predicted)
    return 2 * right / (2 * right + joined + split) if right else float(joined == split == 0)


def _pairs(truth: np.ndarray, predicted: np.ndarray) -> tuple[int, int, int]:
    """How many ordered pairs are rightly together, wrongly joined and wrongly split.

    Where none is rightly together a score may be 0 / 0. It is then 1 only if none is wrong either,
    so that singletons do not earn a perfect precision.
    """
    (_, joined), (split, right) = pair_confusion_matrix(truth, predicted).tolist()
    return right, joined, split
