import math
from itertools import combinations, permutations

import numpy as np
import pytest
from sklearn.metrics import davies_bouldin_score, mutual_info_score, silhouette_score

from mvbench_registry import mvbench_metrics
from toy_data import blobs

ENTRIES = {entry.name: entry for entry in mvbench_metrics()}
LABEL_FREE = ["silhouette", "davies-bouldin"]
OVER_PAIRS = ["precision", "recall", "f-score"]
NAN = math.nan


def score(name, first, predicted):
    return ENTRIES[name].resolve()(first, np.array(predicted))


def columns(*views):
    return [np.array(view, np.float32)[:, None] for view in views]


def test_accuracy_is_the_headline():
    defaults = [name for name, entry in ENTRIES.items() if entry.default]
    assert defaults == ["acc", "nmi", "purity", "ari", "silhouette"]


def test_accuracy_finds_the_matching_that_a_greedy_choice_misses():
    # Counts [[3, 2], [2, 0]]: taking the 3 leaves 0, while the two 2s make 4.
    truth, predicted = [0, 0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0, 0]
    assert score("acc", truth, predicted) == pytest.approx(4 / 7)
    assert score("purity", truth, predicted) == pytest.approx(5 / 7)


def test_scores_with_more_clusters_than_classes():
    # Counts [[2, 1, 0], [0, 1, 2]].
    truth, predicted = [0, 0, 0, 1, 1, 1], [0, 0, 1, 1, 2, 2]
    assert score("acc", truth, predicted) == pytest.approx(4 / 6)
    assert score("purity", truth, predicted) == pytest.approx(5 / 6)
    # The entropies are ln 2 and ln 3; only the middle cluster leaves the class in doubt.
    information = 2 / 3 * math.log(2)
    assert score("nmi", truth, predicted) == pytest.approx(information / (math.log(6) / 2))
    # Of 15 pairs, 6 share a class, 3 a cluster and 2 both; chance gives 6 * 3 / 15.
    assert score("ari", truth, predicted) == pytest.approx((2 - 1.2) / (4.5 - 1.2))


@pytest.mark.parametrize(
    ("name", "lumped"), [("acc", 0.5), ("purity", 0.5), ("nmi", 0), ("ari", 0)]
)
def test_a_renamed_truth_is_perfect_and_one_cluster_is_chance(name, lumped):
    assert score(name, ["b", "b", "a", "a"], [7, 7, -1, -1]) == pytest.approx(1)
    assert score(name, [0, 0, 1, 1], [3, 3, 3, 3]) == pytest.approx(lumped)


@pytest.mark.parametrize(("n_classes", "n_clusters"), [(2, 7), (4, 4), (6, 2), (3, 1), (1, 3)])
def test_scores_over_pairs_match_a_count_of_every_pair(n_classes, n_clusters):
    rng = np.random.RandomState(0)
    truth, predicted = rng.randint(n_classes, size=40), rng.randint(n_clusters, size=40)
    of_a_class, in_a_cluster = (
        {(i, j) for i, j in combinations(range(40), 2) if labels[i] == labels[j]}
        for labels in (truth, predicted)
    )
    both = len(of_a_class & in_a_cluster)
    precision, recall = both / len(in_a_cluster), both / len(of_a_class)
    expected = [precision, recall, 2 / (1 / precision + 1 / recall)]
    assert [score(name, truth, predicted) for name in OVER_PAIRS] == pytest.approx(expected)


def test_ami_subtracts_the_mean_information_of_every_shuffle():
    truth, predicted = [0, 0, 0, 1, 1, 1], [0, 0, 1, 1, 2, 2]
    shuffles = set(permutations(predicted))
    chance = np.mean([mutual_info_score(truth, shuffle) for shuffle in shuffles])
    information, mean_entropy = 2 / 3 * math.log(2), math.log(6) / 2
    expected = (information - chance) / (mean_entropy - chance)
    assert score("ami", truth, predicted) == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [*OVER_PAIRS, "ami"])
@pytest.mark.parametrize(
    ("truth", "predicted", "expected"),
    [
        (["b", "b", "a", "a"], [7, 7, -1, -1], 1),
        ([0], [5], 1),
        ([0, 0, 0], [5, 5, 5], 1),
        ([0, 1, 2], [2, 0, 1], 1),
        ([0, 0, 1, 1], [0, 1, 2, 3], 0),
        ([0, 1, 2, 3], [0, 0, 1, 1], 0),
        ([0, 1, 2], [0, 0, 0], 0),
    ],
)
def test_singletons_score_nothing_unless_they_are_the_truth(name, truth, predicted, expected):
    assert score(name, truth, predicted) == pytest.approx(expected)


def test_one_cluster_has_no_adjusted_information():
    assert score("ami", [0, 0, 1, 1], [3, 3, 3, 3]) == 0


def test_billions_of_pairs_do_not_overflow():
    n = 400_000
    truth, predicted = (np.arange(n, dtype=np.int32) % k for k in (2, 4))
    recall = 4 * math.comb(n // 4, 2) / (2 * math.comb(n // 2, 2))
    expected = [1, recall, 2 * recall / (1 + recall)]
    assert [score(name, truth, predicted) for name in OVER_PAIRS] == pytest.approx(expected)
    assert score("ami", truth, predicted) == pytest.approx(2 / 3, abs=1e-4)


def test_label_free_scores_of_points_on_a_line():
    Xs, predicted = columns([0, 2, 10, 12]), [0, 0, 1, 1]
    assert score("silhouette", Xs, predicted) == pytest.approx((9 / 11 + 7 / 9) / 2)
    assert score("davies-bouldin", Xs, predicted) == pytest.approx((1 + 1) / 10)


def test_pairs_that_share_no_view_are_left_out():
    Xs = columns([0, 2, 10, 12, NAN, NAN, NAN, NAN], [NAN, NAN, NAN, NAN, 0, 2, 10, 12])
    predicted = [0, 0, 1, 1] * 2
    assert score("silhouette", Xs, predicted) == pytest.approx((9 / 11 + 7 / 9) / 2)
    assert score("davies-bouldin", Xs, predicted) == pytest.approx((1 + 1) / 10)


def test_a_sample_alone_in_its_cluster_has_no_silhouette():
    assert score("silhouette", columns([0, 2, 10]), [0, 0, 1]) == pytest.approx((0.8 + 0.75) / 3)


@pytest.mark.parametrize(
    ("name", "reference"),
    [("silhouette", silhouette_score), ("davies-bouldin", davies_bouldin_score)],
)
def test_complete_data_scores_as_its_standardised_views_side_by_side(name, reference):
    Xs, labels = blobs(noise=2)
    joined = np.hstack([(X - X.mean(0)) / X.std(0) / math.sqrt(X.shape[1]) for X in Xs])
    assert score(name, Xs, labels) == pytest.approx(reference(joined, labels), rel=1e-5)


@pytest.mark.parametrize("name", LABEL_FREE)
def test_units_and_constant_features_do_not_matter(name):
    Xs, labels = blobs(missing=0.5, noise=1)
    rescaled = [Xs[0] * np.logspace(-3, 4, 8), np.hstack([Xs[1] + 50, 0 * Xs[1] + 0.1])]
    rescaled = [X.astype(np.float32) for X in rescaled]
    assert score(name, rescaled, labels) == pytest.approx(score(name, Xs, labels), rel=1e-4)


def test_clustering_by_missingness_earns_nothing():
    Xs, labels = blobs(dims=(4, 4, 4), missing=0.6)
    pattern = sum(2**v * np.isnan(X[:, 0]) for v, X in enumerate(Xs))
    assert score("silhouette", Xs, pattern) < 0.02
    assert score("silhouette", Xs, labels) > 0.6


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", LABEL_FREE)
def test_one_cluster_has_no_score(name):
    assert math.isnan(score(name, blobs(missing=0.3)[0], [4] * 150))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", LABEL_FREE)
def test_images_and_a_view_that_nobody_has(name):
    (X, _), labels = blobs(dims=(16, 2))
    images, absent = X.reshape(-1, 1, 4, 4), np.full((150, 3), NAN, np.float32)
    reference = silhouette_score if name == "silhouette" else davies_bouldin_score
    assert score(name, [images, absent], labels) == pytest.approx(reference(X, labels), rel=1e-5)


def test_large_data_is_subsampled_the_same_way_each_time():
    Xs, labels = blobs(n_samples=100_000, missing=0.3, noise=1)
    order = np.argsort(labels)  # sorted by class, as published files are
    by_class = [X[order] for X in Xs]
    large = score("silhouette", by_class, labels[order])
    assert large == score("silhouette", by_class, labels[order])
    small = score("silhouette", [X[:1000] for X in Xs], labels[:1000])
    assert large == pytest.approx(small, abs=0.02)
