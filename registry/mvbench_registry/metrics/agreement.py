"""Agreement of predicted clusters with true classes, each of shape (samples,)."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix


def accuracy(truth: np.ndarray, predicted: np.ndarray) -> float:
    counts = contingency_matrix(truth, predicted)
    return float(counts[linear_sum_assignment(counts, maximize=True)].sum() / len(truth))


def nmi(truth: np.ndarray, predicted: np.ndarray) -> float:
    return float(normalized_mutual_info_score(truth, predicted, average_method="arithmetic"))


def purity(truth: np.ndarray, predicted: np.ndarray) -> float:
    return float(contingency_matrix(truth, predicted).max(axis=0).sum() / len(truth))


def ari(truth: np.ndarray, predicted: np.ndarray) -> float:
    return float(adjusted_rand_score(truth, predicted))
