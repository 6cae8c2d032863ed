"""The number of clusters that is found unasked."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import adjusted_rand_score, cohen_kappa_score

import mvbench
from mvbench.clustering.counts import Neighbours
from mvbench.clustering.evidence import Relation


@pytest.fixture
def rng():
    return np.random.default_rng(1000)


def around(rng, groups, width, apart):
    return apart * rng.normal(size=(groups.max() + 1, width))[groups]


def dataset(rng, *centres):
    return mvbench.Dataset({f"v{n}": C + rng.normal(size=C.shape) for n, C in enumerate(centres)})


def assert_found(data, truth):
    found = mvbench.cluster(data)
    assert found.cluster.nunique() == truth.max() + 1
    assert adjusted_rand_score(truth, found.cluster) > 0.9
    assert found.attrs["cautions"] == []


@pytest.mark.parametrize(("n", "count"), [(40, 2), (120, 15)])
def test_clear_clusters_however_many(rng, n, count):
    truth = np.arange(n) % count
    assert_found(dataset(rng, around(rng, truth, 30, 2), around(rng, truth, 20, 2)), truth)


@pytest.mark.parametrize("in_second_view", [0.8, 0])
def test_clusters_are_not_hidden_behind_their_two_families(rng, in_second_view):
    truth = np.arange(125) % 5
    first = around(rng, truth % 2, 40, 3) + around(rng, truth, 40, 1)
    second = around(rng, truth % 2, 30, 3) + around(rng, truth, 30, in_second_view)
    assert_found(dataset(rng, first, second), truth)


def test_clusters_in_a_plane_are_not_cut_up(rng):
    truth = np.arange(300) % 3
    assert_found(dataset(rng, np.array([[0, 0], [8, 0], [4, 7]])[truth]), truth)


def test_a_range_that_ends_too_soon_is_said_to(rng):
    truth = np.arange(90) % 6
    table = mvbench.compare_counts(dataset(rng, around(rng, truth, 30, 2)), [2, 3], method="kmeans")
    assert table.suggested.tolist() == [False, True]
    assert "largest that was tried" in table.attrs["cautions"][-1]


def test_counts_are_compared_on_a_bounded_sample(rng, monkeypatch):
    monkeypatch.setattr("mvbench.clustering.SEARCH_SAMPLES", 60)
    truth = np.arange(200) % 3
    data = dataset(rng, around(rng, truth, 20, 2))
    table = mvbench.compare_counts(data, method="kmeans")
    assert table.clusters[table.suggested].tolist() == [3]
    assert table.smallest.max() <= 30
    assert table.stability.notna().sum() == 3
    assert adjusted_rand_score(truth, mvbench.cluster(data, method="kmeans").cluster) == 1


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.normal(size=(40, 1500)),
        lambda rng: rng.lognormal(size=(80, 30)),
        lambda rng: rng.random((80, 60)) < 0.1,
        lambda rng: rng.poisson(np.exp(rng.normal(3, 1, 200) + rng.normal(0, 0.5, (80, 1)))),
        lambda rng: rng.normal(20, 2, 60) + rng.normal(size=(80, 1)) + rng.normal(size=(80, 60)),
    ],
    ids=["wide", "skewed", "binary", "counts of any depth", "logarithms of any level"],
)
def test_noise_gets_no_clusters(rng, draw):
    found = mvbench.cluster(mvbench.Dataset({"a": draw(rng)}))
    assert (len(found), list(found)) == (0, ["id", "cluster", "has_a"])
    assert "no evidence of clusters" in found.attrs["cautions"][-1]


def test_cohesion_is_the_kappa_between_the_ends_of_links(rng):
    X, labels = rng.random((90, 2)).astype(np.float32), np.arange(90) % 3
    X[:, 0] += labels / 2
    scaled = (X - X.min(axis=0)) / np.ptp(X, axis=0)
    nearest = np.linalg.norm(scaled[:, None] - scaled, axis=2).argsort(axis=1)[:, 1:11]
    starts, ends = labels.repeat(10), labels[nearest].ravel()
    kappa = cohen_kappa_score([*starts, *ends], [*ends, *starts])
    assert Neighbours.of([X]).cohesion(labels) == pytest.approx((kappa, 3), abs=1e-2)


def test_relations_against_a_direct_computation(rng):
    labels = np.arange(60) % 3
    plate, age = (labels + rng.integers(2, size=60)).astype(float), labels + rng.normal(size=60)
    crossed = stats.contingency.crosstab(labels, plate).count
    assert Relation.of(labels, plate).strength == pytest.approx(
        stats.contingency.association(crossed)
    )
    ranks = stats.rankdata(age)
    between = np.var([ranks[labels == label].mean() for label in range(3)]) / ranks.var()
    assert Relation.of(labels, age).strength == pytest.approx(np.sqrt(between), abs=0.01)
