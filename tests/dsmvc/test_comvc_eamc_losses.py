from copy import deepcopy
from itertools import combinations, permutations

import numpy as np
import pytest
import torch

from mvbench._toolkit.deep.fusion import divergence
from mvbench._toolkit.deep.training import seeded
from mvbench_baselines import eamc
from mvbench_baselines.comvc import CoMVC, contrastive_loss, draw_negatives
from mvbench_baselines.simvc import SiMVC
from toy_data import blobs


@pytest.fixture(autouse=True)
def _seed():
    with seeded(0):
        yield


def untrained(model):
    views = [torch.from_numpy(X) for X in blobs(24, dims=(5, 4, 3))[0]]
    return model._build([X.shape[1:] for X in views]), views


def test_negatives_are_uniform_over_the_other_clusters():
    clusters = torch.tensor([2, 0, 2, 5, 0, 2, 2, 5])
    draws = torch.cat([draw_negatives(clusters, 3) for _ in range(100)], dim=2)
    assert draws.shape == (3, 8, 200, 6)
    for sample, cluster in enumerate(clusters):
        shares = draws[:, sample].flatten().bincount(minlength=24) / 3600
        allowed = (clusters != cluster).repeat(3)
        torch.testing.assert_close(shares, allowed / allowed.sum(), rtol=0.3, atol=0)


def test_contrastive_loss_equals_its_definition():
    z = torch.randn(3, 6, 4)
    negatives = draw_negatives(torch.arange(6) % 3, 3)

    def likeness(a, b):
        return (a @ b / a.norm() / b.norm() / 0.5).exp()

    terms = []
    for v, u in permutations(range(3), 2):
        for i in range(6):
            positive = likeness(z[v, i], z[u, i])
            drawn = negatives[v, i, u - (u > v)].tolist()
            rest = sum(likeness(z[v, i], z[n // 6, n % 6]) for n in drawn)
            terms.append(-(positive / (positive + rest)).log())
    torch.testing.assert_close(contrastive_loss(z, negatives, 0.5), torch.stack(terms).mean())


@pytest.mark.parametrize("weight", [0, 1])
def test_the_contrastive_term_reaches_only_the_encoders(weight):
    network, views = untrained(SiMVC(3, widths=[8]))
    names, parameters = zip(*network.named_parameters(), strict=True)
    simple, contrastive = (
        torch.autograd.grad(model._loss(network, views), parameters)
        for model in (SiMVC(3), CoMVC(3, contrastive_weight=weight))
    )
    changed = {n for n, a, b in zip(names, simple, contrastive, strict=True) if not a.allclose(b)}
    assert changed == {name for name in names if weight and "encoders" in name}


def test_a_batch_in_one_cluster_has_no_contrastive_term():
    network, views = untrained(SiMVC(3, widths=[8]))
    network.head.output.bias.data[0] = 20
    assert CoMVC(3)._loss(network, views) == SiMVC(3)._loss(network, views)


def test_eamc_losses_equal_their_definitions():
    network, views = untrained(eamc.EAMC(3, widths=[8]))
    network.double()
    z = network.encoders([X.double() for X in views])
    w = (network.attention(torch.cat(list(z), dim=1)).sigmoid() / 10).softmax(1).mean(0)
    fused = sum(w[v] * z[v] for v in range(3))
    hidden, A = network.head(fused)

    def kernel(x):
        distances = (x[:, None] - x[None]).square().sum(2)
        return (-distances / (2 * 0.15 * distances.median())).exp()

    terms = divergence(hidden, A)
    overlap = sum(A[:, a] @ A[:, b] for a, b in combinations(range(3), 2)) / 3
    alignment = (kernel(fused) - sum(w[v] * kernel(z[v]) for v in range(3))).square().sum()
    fooling = judging = 0
    for v, judge in enumerate(network.discriminators, start=1):
        first, own = judge(z[0]).sigmoid(), judge(z[v]).sigmoid()
        fooling -= own.log().mean()
        judging -= (first.log() + (1 - own).log()).mean()
    expected = terms.separation + overlap + terms.corners + alignment + 10 * fooling
    torch.testing.assert_close(eamc.clustering_loss(network, z), expected)
    torch.testing.assert_close(eamc.discriminator_loss(network, z), judging)


@pytest.mark.parametrize("batch_size", [12, 100])
def test_eamc_steps_alternate_between_network_and_discriminators(monkeypatch, batch_size):
    model = eamc.EAMC(3, epochs=2, batch_size=batch_size, widths=[8])
    network, views = untrained(model)
    descend, moved = eamc.descend, []

    def watched(*arguments):
        before = deepcopy(network.state_dict())
        descend(*arguments)
        changed = [name for name, p in network.named_parameters() if not p.equal(before[name])]
        moved.append({name.split(".")[0] for name in changed})

    monkeypatch.setattr(eamc, "descend", watched)
    list(model._epochs(network, views))
    assert moved == [{"encoders", "attention", "head"}, {"discriminators"}] * 2


def test_eamc_reads_out_with_the_mean_attention_of_its_training_data():
    Xs, _ = blobs(300)
    model = eamc.EAMC(3, 0, epochs=2, widths=[8], precision="float32").fit(Xs)
    network = model._network
    encodings = network.encoders([torch.from_numpy(X) for X in model.prepare(Xs, reset=False)])
    weights = network.settled_weights
    torch.testing.assert_close(weights, network.attend(encodings).mean(0))
    assert 1 < weights.max() / weights.min() <= np.exp(0.1)
