"""The method and the metric, as a user meets them."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from typer.testing import CliRunner

import mvbench
from mvbench import InputError, MetricEntry, Unsuitable
from mvbench.cli.clustering import app
from mvbench.fitting.costs import sharing_work
from mvbench.plugins.catalog import catalog
from mvbench.toolkit import presence
from mvbench_consensus.estimator import Consensus
from mvbench_consensus.features import Sphere
from mvbench_consensus.metric import agreement

UNEQUAL = np.repeat([0, 1, 2], [200, 30, 10])
EQUAL = np.arange(180) % 3


@pytest.fixture
def rng():
    return np.random.RandomState(0)


def blobs(rng, classes, widths=(12, 10), noise=0.3):
    return [
        np.float32(rng.randn(classes.max() + 1, width)[classes])
        + np.float32(noise * rng.randn(len(classes), width))
        for width in widths
    ]


def with_gaps(Xs, every=2):
    """One sample in `every` loses a view, each view in turn."""
    Xs = [X.copy() for X in Xs]
    for view, X in enumerate(Xs):
        X[view * every :: len(Xs) * every] = np.nan
    return Xs


def fit(Xs, n_clusters=3, **params):
    return Consensus(n_clusters, 0, **params).fit(Xs)


def ari(classes, Xs, **params):
    return adjusted_rand_score(classes, fit(Xs, classes.max() + 1, **params).labels_)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("fault", [None, "noise view", "constant feature", "constant view", "huge"])
def test_unequal_classes_are_found_despite(rng, fault, gaps):
    Xs = blobs(rng, UNEQUAL)
    if fault == "constant feature":
        Xs[0] = np.column_stack([Xs[0], np.full(240, -1e6)])
    if fault == "huge":
        Xs[0][1], Xs[1][1] = 1e30, -1e30
    Xs = with_gaps(Xs) if gaps else Xs
    Xs += {"noise view": [rng.randn(240, 20)], "constant view": [np.ones((240, 3))]}.get(fault, [])
    model, rest = fit(Xs), np.arange(240) != 1
    assert adjusted_rand_score(UNEQUAL[rest], model.labels_[rest]) == 1
    assert model.views_ == [0, 1]


def test_a_large_class_is_not_halved_because_the_views_agree_on_its_halves(rng):
    latent = 6 * rng.randn(3, 4)[UNEQUAL] + rng.randn(240, 4)
    Xs = [latent @ rng.randn(4, width) + 0.3 * rng.randn(240, width) for width in (12, 10)]
    assert ari(UNEQUAL, Xs) == 1


def test_rings_are_found(rng):
    Xs = [
        make_circles(300, shuffle=False, noise=0.04, factor=0.4, random_state=rng)[0] for _ in "ab"
    ]
    assert ari(np.repeat([0, 1], 150), with_gaps(Xs)) == 1


def test_shared_classes_beat_stronger_groups_that_each_view_has_alone(rng):
    Xs = [
        np.hstack([*blobs(rng, EQUAL, [4]), *blobs(rng, rng.randint(3, size=180), [20])])
        for _ in range(2)
    ]
    model = fit(Xs)
    assert adjusted_rand_score(EQUAL, model.labels_) > 0.9
    assert model.merits_["canonical graphs"] > model.merits_["joined graph"] + 1


# For each class, what each view makes of it.
TOLD_TOGETHER = {
    "each view tells one class": np.eye(3, 2, dtype=int),
    "four such views": np.eye(5, 4, dtype=int),
    "crossed factors": np.array(list(np.ndindex(2, 3))),
    "three crossed factors": np.array(list(np.ndindex(2, 2, 2))),
    "a factor that only one view of three has": np.array(list(np.ndindex(2, 2)))[:, [0, 0, 1]],
}


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("codes", TOLD_TOGETHER.values(), ids=TOLD_TOGETHER)
def test_classes_that_only_the_views_together_tell_apart_are_found(rng, codes, gaps):
    classes = rng.permutation(40 * len(codes)) % len(codes)
    Xs = [blobs(rng, code[classes], [rng.randint(20, 40)], noise=0.7)[0] for code in codes.T]
    Xs = with_gaps(Xs, every=3) if gaps else Xs
    complete = presence(Xs).all(axis=1)
    labels = fit(Xs, len(codes)).labels_
    assert adjusted_rand_score(classes[complete], labels[complete]) > 0.95


def test_an_unrelated_view_with_clusters_of_its_own_does_not_displace_shared_classes(rng):
    Xs = blobs(rng, EQUAL, noise=0.8) + blobs(rng, rng.randint(3, size=180), [20])
    assert ari(EQUAL, Xs) > 0.95


@pytest.mark.parametrize("seed", range(1000, 1004))
def test_digit_does_not_flip_between_masks(seed):
    digit, rng = mvbench.load_dataset("digit"), np.random.RandomState(seed)
    hidden = (rng.rand(2000, 1) < 0.5) & (rng.rand(2000, 6) < 0.5)
    hidden[hidden.all(axis=1), 0] = False
    Xs = [np.where(hidden[:, [view]], np.nan, X) for view, X in enumerate(digit.Xs)]
    # Joining two digits and halving a third gives about 0.8.
    assert adjusted_rand_score(digit.labels, fit(Xs, 10).labels_) > 0.88


def test_fits_for_several_counts_share_work_and_keep_their_labels(rng, monkeypatch):
    Xs = with_gaps(blobs(rng, EQUAL, noise=1.5))
    alone = fit(Xs, 4).labels_
    with sharing_work():
        fit(Xs, 3)
        monkeypatch.delattr(Sphere, "fit")
        assert np.array_equal(fit(Xs, 4).labels_, alone)


@pytest.mark.parametrize("positive", [False, True])
def test_a_columns_unit_changes_nothing(rng, positive):
    Xs = with_gaps(blobs(rng, EQUAL, noise=2))
    Xs = [np.exp(X / 3) for X in Xs] if positive else Xs
    other = [X * np.float32(10.0 ** rng.randint(-3, 4, X.shape[1])) for X in Xs]
    assert np.array_equal(fit(Xs).labels_, fit(other).labels_)
    assert adjusted_rand_score(*(fit(each, scaling="none").labels_ for each in (Xs, other))) < 0.5


@pytest.mark.parametrize("scaling", ["none", "minmax", "standard"])
def test_the_shared_scalings_work_too(rng, scaling):
    assert ari(EQUAL, with_gaps(blobs(rng, EQUAL)), scaling=scaling) == 1


def test_one_view_is_enough(rng):
    assert ari(UNEQUAL, blobs(rng, UNEQUAL, [12])) == 1


def test_no_sample_needs_to_be_complete(rng):
    classes = rng.permutation(EQUAL)
    assert ari(classes, with_gaps(blobs(rng, classes, (12, 10, 8)), every=1)) == 1


def test_samples_beyond_the_limit_and_new_ones_are_assigned(rng):
    classes = np.arange(12_000) % 3
    Xs = with_gaps(blobs(rng, classes))
    model = fit([X[:11_500] for X in Xs], max_samples=200)
    predicted = model.predict(Xs)
    assert np.array_equal(predicted[:11_500], model.labels_)
    assert adjusted_rand_score(classes, predicted) == 1
    assert model.predict_proba([X[:9] for X in Xs]).sum(axis=1) == pytest.approx(np.ones(9))


def test_confidence_is_lower_for_wrong_labels_and_for_fewer_views(rng):
    classes = np.arange(600) % 3
    Xs = with_gaps(blobs(rng, classes, noise=2))
    model = fit(Xs)
    majority = np.array([np.bincount(classes[model.labels_ == k]).argmax() for k in range(3)])
    assert roc_auc_score(majority[model.labels_] == classes, model.confidence_) > 0.7
    assert 1 / 3 < model.confidence_[::2].mean() < model.confidence_[1::2].mean() < 1


@pytest.mark.parametrize(
    ("alter", "n_clusters", "message"),
    [
        (lambda Xs: with_gaps(Xs, every=1), 3, "share no sample"),
        (lambda Xs: Xs, 181, "at least 181 samples"),
        (lambda Xs: [0 * X for X in Xs], 3, "Every view is constant"),
    ],
)
def test_unsuitable_data_gets_one_message(rng, alter, n_clusters, message):
    with pytest.raises(Unsuitable, match=message):
        fit(alter(blobs(rng, EQUAL)), n_clusters)


@pytest.mark.parametrize("params", [{"scaling": "log"}, {"max_samples": 5}])
def test_a_bad_parameter_is_named(rng, params):
    with pytest.raises(InputError, match=next(iter(params))):
        fit(blobs(rng, EQUAL), **params)


@pytest.mark.parametrize("n_views", [2, 3])
def test_agreement_of_clear_classes_is_near_its_bound(rng, n_views):
    Xs = blobs(rng, EQUAL, [10] * n_views)
    assert agreement(Xs, EQUAL) == pytest.approx((n_views - 1) * np.log(3), rel=0.05)
    assert agreement(Xs, EQUAL // 2) < agreement(Xs, EQUAL)


def test_agreement_falls_with_mistakes_and_ignores_names_and_units(rng):
    Xs = with_gaps(blobs(rng, EQUAL))
    spoilt = [np.where(np.arange(180) < n, rng.permutation(EQUAL), EQUAL) for n in (0, 60, 180)]
    scores = [agreement(Xs, labels) for labels in spoilt]
    assert scores[0] > scores[1] > scores[2] == pytest.approx(0, abs=0.05)
    assert agreement(Xs, EQUAL) == scores[0]
    assert agreement([1000 * X for X in Xs], 7 - 2 * EQUAL) == pytest.approx(scores[0], abs=1e-3)


def test_agreement_is_zero_for_one_cluster_and_for_unrelated_views(rng):
    Xs = blobs(rng, EQUAL)
    assert agreement(Xs, np.zeros(180, int)) == pytest.approx(0, abs=1e-6)
    assert agreement([Xs[0], rng.randn(180, 10)], EQUAL) == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize("n_clusters", [10, 60, 180])
def test_agreement_does_not_reward_many_random_clusters(rng, n_clusters):
    assert agreement(blobs(rng, EQUAL), rng.permutation(180) % n_clusters) < 0.02


def test_agreement_takes_images(rng):
    Xs = with_gaps(blobs(rng, EQUAL, (16, 16)))
    assert agreement([X.reshape(-1, 1, 4, 4) for X in Xs], EQUAL) == agreement(Xs, EQUAL)


@pytest.mark.parametrize(
    ("alter", "message"),
    [
        (lambda Xs: Xs[:1], "only one"),
        (lambda Xs: with_gaps(Xs, every=1), "no sample has two"),
        (lambda Xs: [Xs[0], 0 * Xs[1]], "views that vary"),
    ],
)
def test_undefined_agreement_says_why(rng, alter, message):
    with pytest.raises(Unsuitable, match=message):
        agreement(alter(blobs(rng, EQUAL)), EQUAL)


def test_agreement_refuses_too_many_clusters(rng):
    with pytest.raises(Unsuitable, match="at most 500 clusters"):
        agreement([rng.randn(501, 2)] * 2, np.arange(501))


def test_agreement_is_registered_as_label_free_and_not_as_a_default():
    entry = catalog().get(MetricEntry, "agreement")
    assert (entry.resolve(), entry.needs_labels, entry.default) == (agreement, False, False)


def cluster():
    """The command alone, as the `cli` fixture would spend seconds on a store."""
    result = CliRunner().invoke(app, ["cluster", "assays", "--clusters", "3", "--no-page"])
    assert result.exit_code == 0, result.output
    return result


@pytest.fixture
def assays(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "assays").mkdir()
    ids = pd.Index([f"s{number}" for number in range(180)], name="id")
    Xs = with_gaps(blobs(rng, EQUAL, noise=1.5))
    for name, X in zip(("protein", "rna"), Xs, strict=True):
        pd.DataFrame(X, ids).add_prefix("f").dropna().to_csv(f"assays/{name}.csv")


@pytest.mark.usefixtures("assays")
def test_cluster_uses_consensus_by_default_and_writes_its_confidence():
    result = cluster()
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    assert list(rows[0]) == ["id", "cluster", "confidence", "has_protein", "has_rna"]
    direct = fit(mvbench.load_dataset("assays").Xs).confidence_
    assert [float(row["confidence"]) for row in rows] == pytest.approx(direct, abs=1e-4)
