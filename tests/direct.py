"""Formulas written out in NumPy, one row at a time, to compare the torch losses with."""

import numpy as np
import torch
from scipy.special import logsumexp

from mvbench._toolkit.deep.training import seeded
from mvbench_baselines.shared.embedding import Samples
from toy_data import blobs

DIMS = [6, 5, 4]


def network_and_batch(method, missing=0.0):
    """In double precision, and in evaluation mode so that every pass gives the same."""
    Xs, _ = blobs(14, DIMS, missing=missing, noise=1)
    with seeded(0):
        network = method._build(DIMS).double().eval()
    return network, Samples.of([X.astype(float) for X in Xs], torch.device("cpu"))


def array(tensor):
    return tensor.detach().numpy()


def unit(X):
    return X / np.linalg.norm(X, axis=-1, keepdims=True)


def nce(A, B, temperature, positive=lambda similarity: similarity):
    rows, losses = np.vstack([A, B]), []
    for i, row in enumerate(rows):
        partner = (i + len(A)) % len(rows)
        own = positive(row @ rows[partner]) / temperature
        rest = [row @ other / temperature for j, other in enumerate(rows) if j not in (i, partner)]
        losses.append(logsumexp([own, *rest]) - own)
    return np.mean(losses)


def imbalance(Y):
    shares = Y.mean(axis=0)
    return np.log(len(shares)) + (shares * np.log(shares)).sum()


def values(losses):
    """The terms by name, after a check that "loss" is their sum."""
    terms = {name.removesuffix("_loss"): loss.item() for name, loss in losses.items()}
    np.testing.assert_allclose(terms.pop("loss"), sum(terms.values()))
    return terms
