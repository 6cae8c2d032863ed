from itertools import combinations

import numpy as np
import pytest
import torch
from scipy.special import expit, softmax

from direct import array, imbalance, nce, network_and_batch, unit, values
from mvbench import Unsuitable
from mvbench._toolkit.deep.training import seeded
from mvbench_baselines.dcg import DCG
from mvbench_baselines.shared.embedding import Samples
from toy_data import blobs

SIZES = {"hidden_size": 12, "code_size": 5, "widths": [8]}
METHOD = DCG(4, **SIZES)


def through(layer, X):
    return array(layer(torch.as_tensor(X)))


def denoised(network, v, Z, t):
    angles = np.outer(t, 10000.0 ** (-np.arange(64) / 63))
    return through(network.denoisers[v], np.hstack([Z, np.sin(angles), np.cos(angles)]))


def generated(network, v, Z):
    return (Z - 0.01 * denoised(network, v, Z, np.zeros(len(Z)))) / np.sqrt(0.9999)


def con(A, B):
    P = (A.T @ B + B.T @ A) / (2 * len(A))
    log_p = np.log(P.sum(axis=1))
    return -(P * (np.log(P) - 10 * log_p[:, None] - 10 * log_p)).sum()


def test_losses_equal_their_formulas():
    network, batch = network_and_batch(METHOD, missing=0.4)
    kept, diffusion = np.cumprod(1 - np.linspace(1e-4, 0.02, 100)), 0
    with seeded(1):
        for v, X in enumerate(batch.observed()):
            Z = softmax(through(network.encoders[v], X), axis=1)
            t, N = array(torch.randint(100, (len(Z),))), array(torch.randn(Z.shape))
            noised = np.sqrt(kept[t, None]) * Z + np.sqrt(1 - kept[t, None]) * N
            diffusion += np.mean((denoised(network, v, noised, t) - N) ** 2)
    Xs, pairs = [array(X[batch.mask.all(1)]) for X in batch.views], list(combinations(range(3), 2))
    Z = [softmax(through(f, X), axis=1) for f, X in zip(network.encoders, Xs, strict=True)]
    R = [generated(network, v, Z[v]) for v in range(3)]
    w = softmax(expit(through(network.gate, np.hstack(Z))) / 10, axis=1)
    H = sum(w[:, [v]] * Z[v] for v in range(3))
    *Y, fused = (softmax(through(network.head, each), axis=1) for each in (*Z, H))
    Q = np.max([*Y, fused], axis=0) ** 2
    Q /= Q.sum(axis=1, keepdims=True)
    errors = [through(network.decoders[v], Z[v]) - Xs[v] for v in range(3)]
    contrast = np.mean([nce(unit(Y[u].T), unit(Y[v].T), 0.5) for u, v in pairs])
    expected = {
        "reconstruction": sum(np.mean(error**2) for error in errors),
        "diffusion": diffusion,
        "generation": np.mean([nce(R[u], Z[v], 1) + nce(R[v], Z[u], 1) for u, v in pairs]),
        "information": sum(con(H, each) for each in Z),
        "cluster": contrast + sum(map(imbalance, Y)),
        "confidence": (Q * np.log(Q / fused)).sum(axis=1).mean(),
    }
    with seeded(1):
        assert values(METHOD._losses(network, batch)) == pytest.approx(expected, rel=1e-5)


def test_only_the_diffusion_loss_moves_the_denoisers_and_it_reaches_the_encoders():
    network, batch = network_and_batch(METHOD)
    losses = METHOD._losses(network, batch)
    weights = network.denoisers[0][0].weight, network.encoders[0][0].weight
    for name in losses.keys() - {"loss"}:
        found = torch.autograd.grad(losses[name], weights, retain_graph=True, allow_unused=True)
        assert [each is not None for each in found] == [name == "diffusion_loss", True]


def test_an_absent_code_is_the_mean_of_one_step_from_each_other_view():
    network, batch = network_and_batch(METHOD)
    Z = list(map(array, network.encode(batch.views)))
    batch.mask[:7, 2] = batch.mask[:3, 1] = False
    expected = np.stack(Z)
    expected[1, :3], expected[2, :3] = (generated(network, v, Z[0][:3]) for v in (1, 2))
    expected[2, 3:7] = (generated(network, 2, Z[0]) + generated(network, 2, Z[1]))[3:7] / 2
    np.testing.assert_allclose(array(network.completed_codes(batch)), expected)


def test_labels_are_those_of_a_head_in_training_mode_on_all_samples():
    Xs, _ = blobs(40, missing=0.4)
    model = DCG(3, 0, epochs=3, **SIZES).fit(Xs)
    network, embedding = model.network_, model.transform(Xs)
    codes = list(network.completed_codes(Samples.of(model.prepare(Xs), torch.device("cpu"))))
    weights, H = network.train().view_weights(codes), network.fuse(codes)
    assert 0.475 <= weights.min() <= weights.max() <= 0.525
    np.testing.assert_allclose(embedding, array(H), atol=1e-6)
    np.testing.assert_array_equal(model.labels_, network.assign(H).argmax(1))


def test_complete_samples_that_never_share_a_batch_are_a_reason_to_skip():
    with pytest.raises(Unsuitable, match="No batch had two complete samples"):
        DCG(3, 0, epochs=1, batch_size=2, **SIZES).fit(blobs(200, missing=0.99)[0])
