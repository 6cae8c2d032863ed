import numpy as np
import pytest
import torch
from scipy.stats import norm
from torch.distributions import Normal, kl_divergence

from direct import array, network_and_batch, values
from mvbench._toolkit.deep.training import seeded
from mvbench_baselines.dvimc import DVIMC, Gaussian, Mixture, product_of_experts
from mvbench_baselines.shared.embedding import Samples
from toy_data import blobs

SIZES = {"widths": [8], "code_size": 3}


def kl(mean, variance, other_mean, other_variance):
    first, second = (
        Normal(torch.tensor(m), torch.tensor(s).sqrt())
        for m, s in ((mean, variance), (other_mean, other_variance))
    )
    return kl_divergence(first, second).sum().item()


@pytest.mark.parametrize("floor", [0, 1e-10])
def test_losses_equal_their_formulas_sample_by_sample(floor):
    network, batch = network_and_batch(DVIMC(4, **SIZES), missing=0.6)
    with torch.no_grad(), seeded(1):
        network.prior.means.normal_(0, 4)  # far enough for the floor to count
        network.prior.variances.uniform_(0.5, 1)
        network.prior.weights.uniform_()
        network.prior.repair()
    w, mu, var = map(array, network.prior.parameters())
    with seeded(2):
        noise = array(torch.stack([torch.randn(14, 3), torch.randn(14, 3)]))
    terms = []
    for i, has in enumerate(batch.mask):
        own = {v: [*map(array, network.views[v](batch.views[v][i]))] for v in np.flatnonzero(has)}
        s = 1 / sum(1 / variance for _, variance in own.values())
        m = s * sum(mean / variance for mean, variance in own.values())
        z, other = m + np.sqrt(s) * noise[:, i]
        g = w * norm.pdf(other, mu, np.sqrt(var)).prod(axis=1) + floor
        g /= g.sum()
        errors = [network.views[v].decoder(torch.tensor(z)) - batch.views[v][i] for v in own]
        prior = sum(g[k] * (kl(m, s, mu[k], var[k]) + np.log(g[k] / w[k])) for k in range(4))
        coherence = np.mean([kl(m, s, *expert) for expert in own.values()])
        terms.append([sum(error.square().sum().item() for error in errors), prior, 10 * coherence])
    expected = dict(zip(["reconstruction", "prior", "coherence"], np.mean(terms, 0), strict=True))
    with seeded(2):
        assert values(network.losses(batch, 10, floor)) == pytest.approx(expected)


@pytest.mark.parametrize("n_experts", [1, 3])
def test_equal_experts_divide_the_variance(n_experts):
    expert = Gaussian(torch.tensor([[1.0, -2]]), torch.tensor([[0.5, 3]]))
    samples = Samples([expert.mean] * n_experts, torch.ones(1, n_experts, dtype=bool))
    posterior = product_of_experts(samples, [expert] * n_experts)
    torch.testing.assert_close(posterior, Gaussian(expert.mean, expert.variance / n_experts))
    gap = posterior.divergence_from(expert).item()
    assert gap == pytest.approx(np.log(n_experts) + 1 / n_experts - 1, abs=1e-6)


def test_one_standard_component_is_an_ordinary_variational_autoencoder():
    m, s = torch.tensor([[1.0, -2]]), torch.tensor([[0.5, 3]])
    expected = (s + m**2 - 1 - s.log()).sum(1) / 2
    torch.testing.assert_close(Mixture(1, 2).divergence_of(Gaussian(m, s), m, 0), expected)


def test_a_rate_that_would_break_the_prior_does_not_and_far_samples_take_their_nearest():
    model = DVIMC(3, 0, pretrain_epochs=2, epochs=8, prior_rate=2, **SIZES).fit(blobs(30)[0])
    prior = model.network_.prior
    assert min(prior.weights.min(), prior.variances.min()) > 0
    assert prior.weights.sum().item() == pytest.approx(1)
    with torch.no_grad():
        prior.means.copy_(torch.eye(3))
        prior.variances.fill_(1)
    assert model._label(1000 * np.eye(3)).tolist() == [0, 1, 2]
