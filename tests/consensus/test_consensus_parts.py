"""Each piece of mathematics, against a direct computation."""

import numpy as np
import pytest
from scipy import linalg, sparse
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import cdist
from scipy.special import log_softmax
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import Ridge
from sklearn.metrics import adjusted_rand_score

from mvbench.toolkit import unit_rows
from mvbench_consensus.candidates import canonical_scores
from mvbench_consensus.evidence import KERNEL_RIDGE, LINEAR_RIDGE, Classifier, judge, leave_one_out
from mvbench_consensus.features import Sphere, kernel_basis, linear_basis, principal_components
from mvbench_consensus.graphs import (
    Fused,
    diffusion,
    neighbours,
    normalised_cut,
    ranked_graph,
    view_graphs,
)
from mvbench_consensus.partition import partition
from mvbench_consensus.relevance import has_clusters
from mvbench_consensus.scaling import robust_scaling
from mvbench_consensus.training import choose_rows
from mvbench_consensus.vote import vote


@pytest.fixture
def rng():
    return np.random.RandomState(0)


def on_sphere(rng, n, width, shift=0):
    return unit_rows(rng.standard_normal((n, width)) + shift).astype(np.float32)


def left_out_by_refitting(points, weights, targets, penalty):
    predictions = []
    for row in range(len(points)):
        rest = np.arange(len(points)) != row
        model = Ridge(penalty).fit(points[rest], targets[rest], weights[rest])
        predictions.append(model.predict(points[[row]])[0])
    return np.array(predictions)


def test_leave_one_out_equals_refitting_a_weighted_ridge(rng):
    points, weights = on_sphere(rng, 30, 6), rng.choice([0, 0.3, 1], 30)
    basis = linear_basis(points, weights)
    targets = rng.standard_normal((30, 3))
    targets -= np.average(targets, axis=0, weights=weights)
    direct = left_out_by_refitting(points, basis.weights, targets, 0.5 * basis.strengths[2])
    assert leave_one_out(basis, targets, 0.5)[1] == pytest.approx(direct, abs=1e-4)


def test_agreement_follows_its_formula(rng):
    labels = np.arange(45) % 3
    members, mask = np.eye(3)[labels], np.ones((45, 2), bool)
    mask[:6, 0] = mask[6:15, 1] = False
    ratios, bases = np.ones((45, 3)), []
    for rows in mask.T:
        own, n = members[rows], rows.sum()
        points = on_sphere(rng, n, 5, 1.5 * np.eye(3, 5)[labels[rows]])
        bases.append(linear_basis(points, np.ones(n)))
        # Two of the three predictions determine the third.
        R = left_out_by_refitting(points, np.ones(n), own, bases[-1].strengths[2])[:, :2]
        centres = np.linalg.lstsq(own, R)[0]
        precision = np.linalg.inv(np.cov((R - own @ centres).T, bias=True))
        scores = -0.5 * cdist(R, centres, "mahalanobis", VI=precision) ** 2

        def loss(factor, scores=scores, own=own):
            return -(own * log_softmax(factor * scores, axis=1)).sum()

        factor = minimize_scalar(loss, bounds=(0, 3)).x
        ratios[rows] *= 0.98 * 3 * np.exp(log_softmax(factor * scores, axis=1)) + 0.02
    verdict = judge(bases, mask, labels, 1.0)
    assert np.exp(verdict.joint) == pytest.approx(ratios / 3, abs=0.01)
    assert verdict.agreement == pytest.approx(np.log(ratios[15:].mean(axis=1)).mean(), abs=0.002)
    assert verdict.agreement > 0.1


def test_a_classifier_never_speaks_against_the_labels_of_a_view_that_knows_nothing(rng):
    members = np.eye(8)[np.arange(320) % 8]
    basis = kernel_basis(on_sphere(rng, 320, 4), np.ones(320), 8, rng)
    own = [
        (Classifier.fit(basis, members, KERNEL_RIDGE, to_assign)(basis.values) * members).sum()
        for to_assign in (False, True)
    ]
    assert own[0] < 0 <= own[1] + 1e-6


def test_the_kernel_basis_is_kernel_pca_while_every_point_is_an_anchor(rng):
    points = on_sphere(rng, 40, 8)
    basis = kernel_basis(points, np.ones(40), 4, rng)
    squared = cdist(points, points, "sqeuclidean")
    centring = np.eye(40) - 1 / 40
    direct = centring @ np.exp(-squared / np.sort(squared)[:, 10].mean()) @ centring
    assert basis.values * basis.strengths @ basis.values.T == pytest.approx(direct, abs=1e-3)
    assert basis.values.T @ basis.values == pytest.approx(np.eye(39), abs=1e-3)
    assert basis(points) == pytest.approx(basis.values, abs=1e-3)


def test_the_quick_components_are_the_principal_ones(rng):
    X = (rng.standard_normal((200, 150)) * 0.95 ** np.arange(150) + 7).astype(np.float32)
    ours, exact = principal_components(X, rng), PCA(50, svd_solver="full").fit(X)
    assert ours.variances == pytest.approx(exact.explained_variance_, rel=0.01)
    assert np.abs(ours(X)[:, :10]) == pytest.approx(np.abs(exact.transform(X)[:, :10]), abs=1e-3)


def test_canonical_scores_of_two_views_are_ridge_cca(rng):
    common = rng.standard_normal((80, 6))
    views = [on_sphere(rng, 80, 6, common) for _ in range(2)]
    bases = [linear_basis(points, np.ones(80)) for points in views]
    whitened = []
    for points in views:
        centred = points - points.mean(axis=0)
        gram = centred.T @ centred
        ridged = gram + LINEAR_RIDGE * np.linalg.eigvalsh(gram)[-2] * np.eye(6)
        whitened.append(centred @ np.linalg.inv(linalg.sqrtm(ridged)))
    left, values, right = np.linalg.svd(whitened[0].T @ whitened[1])
    direct = whitened[0] @ left[:, :4] * values[:4] @ (whitened[1] @ right[:4].T).T
    first, second = canonical_scores(bases, np.ones((80, 2), bool), 2)
    assert first @ second.T == pytest.approx(80 / 2 * direct, abs=1e-4)


@pytest.mark.parametrize(("n", "k"), [(2, 1), (7, 6), (131, 3), (400, 10), (401, 30)])
def test_neighbours_are_exact(rng, n, k):
    points = on_sphere(rng, n, 5)
    distances = cdist(points, points) + 9 * np.eye(n)
    found = np.take_along_axis(distances, neighbours(points, k), axis=1)
    assert found == pytest.approx(np.sort(distances)[:, :k], abs=1e-5)


def test_the_neighbours_of_other_points_are_exact(rng):
    points, others = on_sphere(rng, 200, 5), on_sphere(rng, 150, 5)
    assert np.array_equal(neighbours(points, 5, others), cdist(others, points).argsort()[:, :5])


def test_the_joined_graph_holds_the_fullest_samples_and_guides_the_rest(rng):
    mask = np.ones((80, 2), bool)
    mask[:20, 1] = False
    points = [on_sphere(rng, 80, 4), on_sphere(rng, 60, 3)]
    fused = Fused.of(view_graphs(points, mask, 10, 2), points, mask, 2)
    assert np.array_equal(fused.fullest, mask[:, 1])
    direct = ranked_graph(np.hstack([points[0][20:], points[1]]), 10, 2)
    assert np.array_equal(fused.joined.toarray(), direct.toarray())
    assert np.array_equal(fused.guides, cdist(points[0][:20], points[0][20:]).argsort()[:, :5])


def test_a_majority_outvotes_a_narrow_leader_whatever_the_clusters_are_called():
    leader, other = np.eye(3)[[0, 0, 1, 1, 1, 2, 2]], np.eye(3)[[0, 0, 1, 1, 2, 2, 2]]
    ballots = [leader, other[:, [2, 0, 1]], other[:, [1, 0, 2]]]
    assert vote(ballots, np.array([0.4, 0.3, 0.3]), 3) == pytest.approx(0.4 * leader + 0.6 * other)


def test_a_candidate_with_fewer_clusters_votes_too():
    fewer, full = np.eye(2)[[1, 1, 0, 0, 0]], np.eye(3)[[0, 0, 1, 1, 2]]
    expected = 0.6 * np.eye(3)[[1, 1, 0, 0, 0]] + 0.4 * np.eye(3)[[1, 1, 0, 0, 2]]
    assert vote([fewer, full], np.array([0.6, 0.4]), 3) == pytest.approx(expected)


@pytest.mark.parametrize("width", [2, 5, 40])
@pytest.mark.parametrize("n", [60, 2000])
def test_only_a_view_with_a_gap_has_clusters(rng, n, width):
    noise = rng.standard_normal((n, width))
    parted = noise + 10 * np.eye(2, width)[np.arange(n) % 2]
    clouds = parted, noise, noise * 0.7 ** np.arange(width), rng.rand(n, width)
    found = [has_clusters(Sphere.fit(X, False, rng)(X)) for X in clouds]
    assert found == [True, False, False, False]


def test_diffusion_finds_each_of_many_classes_that_no_link_joins(rng):
    classes = np.arange(3000) % 40
    graph = ranked_graph(on_sphere(rng, 3000, 30, 3 * rng.randn(40, 30)[classes]), 10, 40)
    assert adjusted_rand_score(classes, partition(diffusion(graph, 40), 40, np.arange(3000))) == 1


@pytest.mark.parametrize("n", [60, 400])
def test_diffusion_is_the_heat_kernel_of_the_leading_eigenvectors(rng, n):
    graph = ranked_graph(on_sphere(rng, n, 3), 10, 3)
    affinity = graph.toarray() + 0.02 * graph.sum() / n**2
    degrees = affinity.sum(axis=1)
    decays, vectors = linalg.eigh(np.diag(degrees) - affinity, np.diag(degrees))
    direct = unit_rows(vectors[:, :6] * np.exp(-decays[:6] / decays[2]))
    ours = diffusion(graph, 3)
    assert ours @ ours.T == pytest.approx(direct @ direct.T, abs=1e-4)  # single precision


def test_the_cut_of_a_path():
    path = sparse.csr_array(np.eye(5, k=1) + np.eye(5, k=-1))
    labels = np.array([0, 0, 1, 1, 1])
    assert normalised_cut(path, labels, 2) == pytest.approx((1 / 3 + 1 / 5) / 2)
    assert normalised_cut(path, labels, 3) == pytest.approx((1 / 3 + 1 / 5 + 1) / 3)


def test_a_sparse_view_becomes_tf_idf_of_its_roots(rng):
    X = rng.poisson(0.05, (200, 60)).astype(np.float32)
    tf_idf = TfidfTransformer().fit(X)
    tf_idf.idf_ = np.log(1 + 200 / (X > 0).sum(axis=0))
    direct = tf_idf.transform(np.sqrt(X)).toarray()
    assert robust_scaling(X)(X) == pytest.approx(direct, abs=1e-6)


def test_a_measured_column_among_counts_loses_its_unit(rng):
    X = np.column_stack([rng.poisson(0.05, (200, 60)), rng.uniform(20, 80, 200)]).astype(np.float32)
    other = X * np.float32([1] * 60 + [1000])
    assert robust_scaling(other)(other) == pytest.approx(robust_scaling(X)(X), abs=1e-6)


def test_a_dense_view_ignores_its_wildest_values():
    X = np.float32([-1e30, 1, 4, 4, 9, 16, 25, 1e30])[:, None]
    assert robust_scaling(X)(X).ravel().tolist() == [-1, 0, 0.25, 0.25, 0.5, 0.75, 1, 2]


@pytest.mark.parametrize(
    ("n_shared", "least", "most"), [(20, 20, 20), (200, 50, 50), (900, 80, 99)]
)
def test_a_subsample_keeps_the_samples_that_tie_the_views(rng, n_shared, least, most):
    mask = np.column_stack([np.ones(1000, bool), np.arange(1000) < n_shared])
    rows = choose_rows(mask, 100, rng)
    assert len(set(rows)) == 100
    assert least <= (rows < n_shared).sum() <= most
