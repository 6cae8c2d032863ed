from itertools import permutations

import numpy as np
import pytest
import torch
from scipy.special import log_softmax

from direct import array, network_and_batch, unit, values
from mvbench._toolkit.deep.training import seeded
from mvbench_baselines import divide
from mvbench_baselines.divide import DIVIDE, contrastive_loss, walked_keys
from toy_data import blobs

SIZES = {"hidden_size": 12, "code_size": 4}
METHOD = DIVIDE(3, **SIZES)


@pytest.mark.parametrize("walking", [False, True])
def test_losses_equal_the_formulas_with_a_matrix_power(walking):
    network, batch = network_and_batch(METHOD)
    with torch.no_grad(), seeded(1):
        for weights in network.teachers.parameters():
            weights += 0.1 * torch.randn_like(weights)
    Z = [student(X) for student, X in zip(network.students, batch.views, strict=True)]
    T = [unit(array(h(X))) for h, X in zip(network.teachers, batch.views, strict=True)]

    def c(Q, v):
        M = np.exp(-np.maximum(2 - 2 * T[v] @ T[v].T, 0) / 0.1)
        M /= M.sum(axis=1, keepdims=True)
        W = (np.eye(14) + np.linalg.matrix_power(M, 5)) / 2 if walking else np.eye(14)
        return -(W * log_softmax(unit(array(Q)) @ T[v].T / 0.5, axis=1)).sum() / 14**2

    expected = {
        "intra_view": np.mean([c(Z[v], v) for v in range(3)]),
        "inter_view": np.mean(
            [c(network.head(u, v, Z[u]), v) for u, v in permutations(range(3), 2)]
        ),
    }
    assert values(METHOD._losses(network, batch, walking)) == pytest.approx(expected)


def test_equal_codes_cost_the_logarithm_of_the_batch_whatever_their_length():
    keys = torch.full((8, 4), 0.5)
    loss = contrastive_loss(keys * torch.arange(1, 9)[:, None], keys, walked_keys(keys, 5), 0.5)
    assert loss.item() == pytest.approx(np.log(8) / 8)


def test_a_filled_code_passes_through_two_heads():
    network, batch = network_and_batch(METHOD)
    T, g = [h(X) for h, X in zip(network.teachers, batch.views, strict=True)], network.head
    T[2] = (g(0, 2, T[0]) + g(1, 2, T[1])) / 2
    Y = [unit(array(sum(g(v, w, T[v]) for w in range(3) if w != v))) for v in range(3)]
    batch.mask[:, 2] = False
    np.testing.assert_allclose(array(METHOD._embed(network, batch)), unit(np.hstack(Y)))


def test_teachers_follow_by_the_momentum():
    Xs, _ = blobs(20)
    short, long = (DIVIDE(3, 0, epochs=n, momentum=1, **SIZES).fit(Xs).network_ for n in (1, 3))
    old = [p.clone() for p in long.teachers.parameters()]
    torch.testing.assert_close(list(short.teachers.parameters()), old, rtol=0, atol=0)
    long.follow_students(0.75)
    new = list(long.students.parameters())
    assert not torch.equal(old[0], new[0])
    expected = [0.75 * a + 0.25 * b for a, b in zip(old, new, strict=True)]
    torch.testing.assert_close(list(long.teachers.parameters()), expected)


@pytest.mark.parametrize(("reshuffle", "n_trained"), [(True, 10), (False, 8)])
def test_the_rate_ramps_and_fixed_batches_leave_samples_out(monkeypatch, reshuffle, n_trained):
    rates, seen, train_epoch = [], set(), divide.train_epoch

    class Watched(DIVIDE):
        def _losses(self, network, batch, walking):
            rates.append(optimisers[0].param_groups[0]["lr"])
            seen.update(batch.views[0][:, 0].tolist())
            return super()._losses(network, batch, walking)

    optimisers = []
    monkeypatch.setattr(
        divide, "train_epoch", lambda o, b: optimisers.append(o) or train_epoch(o, b)
    )
    Watched(3, 0, epochs=6, ramp_epochs=2, batch_size=4, reshuffle=reshuffle, **SIZES).fit(
        blobs(10)[0]
    )
    assert rates == pytest.approx([5e-4, 1e-3, 1.5e-3] + [2e-3] * 9)
    assert len(seen) == n_trained
