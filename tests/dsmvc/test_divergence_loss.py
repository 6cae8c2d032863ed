from itertools import combinations, permutations

import numpy as np
import pytest
import torch

from mvbench._toolkit.deep.fusion import divergence
from mvbench._toolkit.deep.training import descend


def equation_14(H, Y):
    """The three terms, sum by sum. The kernel's bandwidth is a constant."""
    n, k = Y.shape
    distances = (H[:, None] - H[None]).square().sum(2)
    median = sorted(distances.flatten().tolist())[(n * n - 1) // 2]
    K = torch.exp(-distances / (2 * 0.15 * median))
    D = torch.exp(-(Y[:, None] - torch.eye(k)[None]).square().sum(2))

    def cosines(P):
        def form(a, b):
            return (P[:, a, None] * K * P[None, :, b]).sum()

        pairs = list(combinations(range(k), 2))
        return sum(form(a, b) / (form(a, a) * form(b, b)).sqrt() for a, b in pairs) / len(pairs)

    overlap = sum(Y[i] @ Y[j] for i, j in permutations(range(n), 2)) / (n * (n - 1))
    return torch.stack([cosines(Y), overlap, cosines(D)])


def random_batch(n, k):
    rng = np.random.default_rng(n)
    hidden = torch.tensor(rng.normal(size=(n, 5)), requires_grad=True)
    return hidden, torch.tensor(rng.dirichlet(np.ones(k), size=n), requires_grad=True)


@pytest.mark.parametrize(("n", "k"), [(3, 2), (12, 3), (17, 6)])
def test_loss_and_gradients_equal_equation_14(n, k):
    batch = random_batch(n, k)
    terms, expected = divergence(*batch), equation_14(*batch)
    torch.testing.assert_close(torch.stack(terms), expected)
    torch.testing.assert_close(
        torch.autograd.grad(terms.total, batch), torch.autograd.grad(expected.sum(), batch)
    )


def test_uniform_assignments_score_one_and_one_over_k():
    hidden, assignments = random_batch(10, 4)
    terms = divergence(hidden, torch.full_like(assignments, 1 / 4))
    assert torch.stack(terms).tolist() == pytest.approx([1, 1 / 4, 1])


def test_renaming_clusters_changes_no_term():
    hidden, assignments = random_batch(10, 4)
    renamed = divergence(hidden, assignments[:, [2, 0, 3, 1]])
    torch.testing.assert_close(renamed, divergence(hidden, assignments))


@pytest.mark.parametrize(("max_norm", "length"), [(None, 5), (10, 5), (1, 1)])
def test_a_step_is_clipped_by_the_norm_of_its_own_parameters(max_norm, length):
    a, b, other = (torch.zeros(1, requires_grad=True) for _ in range(3))
    descend(torch.optim.SGD([a, b], lr=1), (3 * a + 4 * b + 100 * other).sum(), max_norm)
    assert [a.item(), b.item()] == pytest.approx([-0.6 * length, -0.8 * length], rel=1e-5)
    assert other.grad is None
