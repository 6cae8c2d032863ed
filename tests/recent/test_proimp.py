from copy import deepcopy
from itertools import combinations

import numpy as np
import pytest
import torch
from scipy.special import softmax
from torch.nn.functional import normalize

from direct import array, imbalance, nce, network_and_batch, unit, values
from mvbench_baselines.proimp import ProImp, attention_loss, prototype_loss
from mvbench_baselines.shared.embedding import Samples
from toy_data import blobs

SIZES = {"widths": [12, 12], "code_size": 8}
METHOD = ProImp(4, **SIZES)


def described(network, v, X):
    """S, A, U and P of one view, with every map applied where the description applies it."""
    view = network.views[v]
    S = network.projection(normalize(view.encoder(X)))
    samples, prototypes = view.sample_norm(S), view.prototype_norm(normalize(view.prototypes))
    A = softmax(array(view.query(samples) @ view.key(prototypes).T) / np.sqrt(8), axis=1)
    P = unit(A.T @ array(view.sample_value(samples))) + unit(array(view.prototypes))
    return array(S), A, array(view.prototype_value(prototypes)), P


def through(layer, X):
    return array(layer(torch.tensor(X)))


def test_losses_equal_their_formulas():
    network, batch = network_and_batch(METHOD)
    network.order[1], network.order[2] = torch.tensor([[1, 2, 3, 0], [2, 0, 1, 3]])
    S, A, U, P = zip(*(described(network, v, X) for v, X in enumerate(batch.views)), strict=True)
    Z = [through(network.output, unit(A[v] @ U[v]) + unit(S[v])) for v in range(3)]
    Y = [unit(through(network.sample_head, each)) for each in Z]
    P = [unit(through(network.prototype_head, P[v][network.order[v]])) for v in range(3)]
    pairs = list(combinations(range(3), 2))
    expected = {
        "sample": np.mean([nce(Y[u], Y[v], 0.5) for u, v in pairs]),
        "attention": np.mean(
            [imbalance(a) - 0.02 * (a * np.log(a + 1e-8)).sum(axis=1).mean() for a in A]
        ),
        "prototype": np.mean(
            [nce(P[u], P[v], 2, lambda c: 0.75 - abs(c - 0.75)) for u, v in pairs]
        ),
    }
    assert values(METHOD._losses(network, batch, matched=True)) == pytest.approx(expected)


def test_an_absent_code_comes_from_the_matching_prototypes():
    network, batch = network_and_batch(METHOD)
    network.order[1], network.order[2] = torch.tensor([[1, 2, 3, 0], [2, 0, 1, 3]])
    S, A, U, _ = zip(*(described(network, v, X) for v, X in enumerate(batch.views)), strict=True)
    order = array(network.order)

    def code(u, v):
        attended = A[u][:, order[u]] @ U[v][order[v]]
        return unit(through(network.output, unit(attended) + unit(S[u])))

    batch.mask[:, 2] = False
    expected = np.hstack([code(0, 0), code(1, 1), unit(code(0, 2) + code(1, 2))])
    embedding = array(METHOD._embed(network, batch))
    np.testing.assert_allclose(embedding, expected, atol=1e-9)
    np.testing.assert_allclose(np.square(embedding).sum(axis=1), 3)


def test_matching_undoes_a_permutation_of_the_prototypes_which_changes_no_code():
    network, _ = network_and_batch(METHOD)
    with torch.no_grad():
        network.views[0].query.weight *= 1e3  # so that the samples favour different prototypes
        X = 100 * torch.randn(400, 6, dtype=float, generator=torch.Generator().manual_seed(0))
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm1d):
                module.momentum = 1
        network.train().attend(0, X)
        network.views[1] = network.views[2] = twin = deepcopy(network.views[0])
        twin.prototypes.copy_(twin.prototypes[[2, 0, 3, 1]])
    network.match_prototypes(Samples([X] * 3, torch.ones(400, 3, dtype=bool)))
    (S, A), (_, B) = network.attend(0, X), network.attend(1, X)
    assert len(A.argmax(1).unique()) >= 3
    assert network.order[1].tolist() == [1, 3, 0, 2]
    torch.testing.assert_close(network.code(0, A, S), network.code(1, B, S))


def test_losses_at_their_known_points():
    assert attention_loss(torch.full((5, 4), 0.25), 0.02).item() == pytest.approx(0.02 * np.log(4))

    def with_cosine(c):
        return prototype_loss(torch.cat([torch.eye(2, 4), c * torch.eye(2, 4) + rest(c)]), 0.75)

    def rest(c):
        return (1 - c**2) ** 0.5 * torch.eye(2, 4).roll(2, 1)

    assert with_cosine(0.85).item() == pytest.approx(with_cosine(0.65).item())
    assert with_cosine(0.75) < with_cosine(0.85)


def test_the_prototypes_loss_waits_for_the_warm_up():
    Xs, _ = blobs(20)
    first, warm, trained = (
        ProImp(3, 0, epochs=epochs, warmup_epochs=2, **SIZES).fit(Xs).network_
        for epochs in (1, 2, 3)
    )
    for weight in ("views.0.sample_value.weight", "prototype_head.0.weight"):
        assert torch.equal(first.get_parameter(weight), warm.get_parameter(weight))
        assert not torch.equal(warm.get_parameter(weight), trained.get_parameter(weight))
