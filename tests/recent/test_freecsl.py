from itertools import combinations

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from scipy.special import softmax

from direct import array, network_and_batch, unit, values
from mvbench._toolkit.deep.training import seeded
from mvbench_baselines.freecsl import FreeCSL, Graph, modularity_loss, swap_loss

METHOD = FreeCSL(4, widths=[8], code_size=5)


def sinkhorn(S):
    Q = np.exp(S / 0.05)
    for _ in range(3):
        Q /= Q.sum(axis=0) * Q.shape[1]
        Q /= Q.sum(axis=1, keepdims=True) * len(Q)
    return Q * len(Q)


def graph_layer(layer, X, A):
    Y = X @ array(layer.weight)
    return Y * array(layer.own_weight) + A / A.sum(axis=1, keepdims=True) @ Y + array(layer.bias)


def test_losses_equal_their_formulas():
    network, batch = network_and_batch(METHOD, missing=0.5)
    with torch.no_grad(), seeded(1):
        for weights in network.parameters():
            weights += 0.2 * torch.randn_like(weights)
    has, C = array(batch.mask), array(network.prototypes)
    H = network.encode(batch.views)
    Z = [unit(array(network.projection(each))) for each in H]
    expected = dict.fromkeys(["reconstruction", "swap", "modularity", "assignment"], 0)
    for u, v in combinations(range(3), 2):
        S, R = (Z[each][has[:, u] & has[:, v]] @ C.T for each in (u, v))
        P, Q = (np.log(softmax(each / 0.2, axis=1)) for each in (S, R))
        expected["swap"] -= (sinkhorn(S) * Q + sinkhorn(R) * P).sum() / (2 * S.size)
    for v, rows in enumerate(has.T):
        X, codes = array(batch.views[v])[rows], H[v][rows]
        expected["reconstruction"] += np.mean((array(network.decoders[v](codes)) - X) ** 2)
        A = np.isin(cdist(X, X).argsort(axis=1).argsort(axis=1), [1, 2, 3])
        A = (A | A.T).astype(float)
        hidden = 1.0507009873554805 * graph_layer(network.first_layers[v], array(codes), A).clip(0)
        output = torch.tensor(graph_layer(network.second_layers[v], hidden, A))
        G, d = softmax(array(network.head(output)), axis=1), A.sum(axis=1)
        t = d.sum()
        expected["modularity"] -= (np.trace(G.T @ A @ G) - ((G.T @ d) ** 2).sum() / (2 * t)) / (
            2 * t
        )
        T = 1 / (1 + cdist(Z[v][rows], array(network.graph_prototypes), "sqeuclidean"))
        T = T / T.sum(axis=1, keepdims=True) + 1e-10
        expected["assignment"] += 0.2 * (T * np.log(T / (G + 1e-10))).sum(axis=1).mean()
    assert values(METHOD._losses(network, batch)) == pytest.approx(expected)


def test_losses_at_their_known_points():
    equal, graph = torch.zeros(6, 4), Graph.of(torch.arange(9.0)[:, None] ** 2)
    assert swap_loss(equal, equal, 0.2, 0.05).item() == pytest.approx(np.log(4) / 4)
    assert modularity_loss(torch.eye(4)[[0] * 9], graph).item() == pytest.approx(-1 / 4)
    assert modularity_loss(torch.full((9, 4), 0.25), graph).item() == pytest.approx(-1 / 16)
    assert graph.degrees.min() == 3
    assert Graph.of(torch.eye(2)).degrees.tolist() == [1, 1]


def test_the_consensus_normalises_each_view_over_its_observed_rows():
    network, batch = network_and_batch(METHOD, missing=0.6)
    sums = np.zeros((14, 5))
    for v, X in enumerate(batch.observed()):
        H = array(network.encoders[v](X))
        H = (H - H.mean(axis=0)) / np.sqrt(H.var(axis=0) + 1e-5)
        sums[batch.mask[:, v]] += unit(array(network.projection(torch.tensor(H))))
    expected = sums / array(batch.mask.sum(1))[:, None]
    np.testing.assert_allclose(array(network.fit_consensus(batch)), expected)
