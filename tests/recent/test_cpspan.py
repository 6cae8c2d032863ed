from itertools import combinations

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from direct import array, network_and_batch, unit, values
from mvbench_baselines import cpspan
from mvbench_baselines.cpspan import CPSPAN, Donors, padded
from toy_data import blobs

SIZES = {"widths": [8], "code_size": 3}


def test_losses_equal_their_formulas():
    method = CPSPAN(3, **SIZES)
    network, batch = network_and_batch(method, missing=0.6)
    Z, has = (
        [encode(X) for encode, X in zip(network.encoders, batch.views, strict=True)],
        batch.mask,
    )
    expected = dict.fromkeys(["reconstruction", "instance", "prototype"], 0)
    for v, X in enumerate(batch.views):
        expected["reconstruction"] += np.mean(array(network.decoders[v](Z[v]) - X)[has[:, v]] ** 2)
    for u, v in combinations(range(3), 2):
        A, B = (array(Z[each][has[:, u] & has[:, v]]) for each in (u, v))
        expected["instance"] += 1e-3 * np.mean(np.diag(cdist(A, B, "cosine")) ** 2)
        expected["prototype"] += 1e-3 * np.mean(cdist(A.T, B.T, "cosine") ** 2)
    assert values(method._losses(network, batch)) == pytest.approx(expected)


def test_the_fill_copies_the_best_donor_over_shared_views(monkeypatch):
    monkeypatch.setattr(cpspan, "_COSINES_AT_ONCE", 100)  # several blocks
    rng = np.random.default_rng(0)
    has = rng.random((4, 30)) < 0.5
    has[3, has[0]] = False  # no donor leads from the first view alone to the last
    has[:, 0] = [True, False, False, False]
    has[1, ~has.any(axis=0)] = True
    codes = rng.normal(size=(4, 30, 3)) * has[:, :, None]
    expected = codes.copy()
    for v, i in np.argwhere(~has):
        scores = {
            j: np.mean([unit(codes[u, i]) @ unit(codes[u, j]) for u in np.flatnonzero(shared)])
            for j in np.flatnonzero(has[v])
            if (shared := has[:, i] & has[:, j]).any()
        }
        expected[v, i] = (
            codes[v, max(scores, key=scores.get)] if scores else codes[v, has[v]].mean(0)
        )
    tensors = torch.tensor(codes), torch.tensor(has, dtype=float)
    np.testing.assert_allclose(Donors(*tensors).fill(*tensors), expected)
    np.testing.assert_allclose(expected[3, 0], codes[3, has[3]].mean(0))


def test_padding_repeats_distinct_rows_while_it_can():
    rows = torch.arange(10, 20)
    assert padded(rows, 18).bincount().max() == 2
    assert set(padded(rows, 50).tolist()) == set(rows.tolist())
    assert [len(padded(rows, n)) for n in (10, 18, 50)] == [10, 18, 50]


def test_without_alignment_a_view_trains_as_if_alone():
    (X, Y), _ = blobs(30, missing=0.4)
    model = CPSPAN(3, 0, pretrain_epochs=3, epochs=2, alignment_weight=0, batch_size=8, **SIZES)
    first, second = (model.fit([X, other]).network_.encoders for other in (Y, Y**2))
    torch.testing.assert_close(first[0].state_dict(), second[0].state_dict(), rtol=0, atol=0)
    assert not torch.equal(first[1][0].weight, second[1][0].weight)
