"""When `cluster` says not to trust it, and when it does not."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import mvbench
from mvbench.clustering.evidence import without_artefacts
from toy_data import blobs

COUNTS = Path(__file__).parents[1] / "readers" / "cases" / "raw-counts-cluster-by-depth"
RNG = np.random.default_rng(1000)


def cautions(*Xs, count=3, method="graph"):
    data = mvbench.Dataset({f"v{number}": X for number, X in enumerate(Xs)})
    return mvbench.cluster(data, count, method=method).attrs["cautions"]


def with_gaps(X):
    return np.where(np.arange(len(X))[:, None] % 7 < 2, np.nan, X)


def test_clear_clusters_get_no_caution():
    first, second = blobs(60)[0]
    assert cautions(first, with_gaps(second)) == []


@pytest.mark.parametrize(("n", "count", "apart", "width"), [(80, 2, 9, 3), (21, 3, 40, 1)])
def test_clusters_in_a_single_feature_are_clusters(n, count, apart, width):
    X = np.random.default_rng(1000).normal(size=(n, width))
    X[:, 0] += np.arange(n) % count * apart
    assert cautions(X, count=count, method="kmeans") == []


def test_categories_and_ratings_are_neither_structure_nor_counts():
    rng = np.random.default_rng(1000)
    ratings, sex = rng.integers(1, 6, (60, 12)), np.eye(2)[rng.integers(2, size=60)]
    data = mvbench.Dataset({"a": ratings, "b": sex}, features={"b": ["sex=F", "sex=M"]})
    (caution,) = mvbench.cluster(data, 2, method="graph").attrs["cautions"]
    assert "no evidence of clusters" in caution


def test_categories_are_known_by_their_values():
    rng = np.random.default_rng(1000)
    smoker, age = rng.integers(2, size=(60, 1)), rng.normal(size=(60, 1))
    site, sex = (np.eye(n)[rng.integers(n, size=60)] for n in (3, 2))
    X = with_gaps(np.hstack([smoker, site, sex, age]))
    data = mvbench.Dataset({"a": X, "b": age}, features={"a": ["dose=high", *"bcdefg"]})
    np.testing.assert_array_equal(without_artefacts(data, data.Xs, {})["a"], data.Xs[0][:, [0, 6]])


@pytest.mark.parametrize("draw", ["normal", "uniform", "poisson"])
@pytest.mark.parametrize("width", [3, 150])
def test_noise_is_called_noise(draw, width):
    first, second = getattr(np.random.default_rng(width), draw)(size=(2, 70, width))
    assert any("no evidence of clusters" in text for text in cautions(first, with_gaps(second)))


@pytest.mark.parametrize("width", [40, 120])
def test_counts_of_noise_with_a_few_dominant_features_are_called_noise(width):
    rng = np.random.default_rng(1000)
    means = np.exp(rng.normal(3, 1.5, width) + rng.normal(0, 0.5, (160, 1)))
    (caution,) = cautions(rng.poisson(means * rng.gamma(3, 1 / 3, means.shape)), method="kmeans")
    assert "no evidence of clusters" in caution


def test_one_elongated_cloud_is_called_a_continuum():
    position = RNG.normal(size=(100, 1))
    Xs = [position * RNG.normal(size=12) + RNG.normal(size=(100, 12)) for _ in range(2)]
    (caution,) = cautions(*Xs)
    assert "continuum" in caution


def test_noise_gets_no_count_and_no_clusters(cli, workdir):
    np.savez("noise.npz", X1=RNG.normal(size=(60, 8)), X2=RNG.normal(size=(60, 5)))
    flags = ["--method", "kmeans", "-o", "out.csv", "--format", "json"]
    result = cli("cluster", "noise.npz", "--clusters", "2-3", *flags)
    assert [row["suggested"] for row in json.loads(result.stdout)] == [False, False]
    assert "no evidence of clusters" in result.stderr
    assert "no evidence of clusters" in (workdir / "out.html").read_text()
    assert not (workdir / "out.csv").exists()


def test_raw_counts_are_pointed_out_and_the_offer_works(cli):
    truth = mvbench.load_dataset(COUNTS).classes
    raw = cli("cluster", COUNTS, "--clusters", 3, "--skip", "normalise", "--no-page")
    assert "rna looks like raw counts" in raw.stderr
    assert "--normalise" in raw.stderr
    scaled = cli("cluster", COUNTS, "--clusters", 3, "--normalise", "-o", "out.csv", "--no-page")
    assert "Warning" not in scaled.stderr
    assert adjusted_rand_score(truth, pd.read_csv("out.csv").cluster) > 0.95
    assert "no view holds any" in cli("cluster", "synthetic", "--normalise").stderr


def test_an_extreme_sample_is_named():
    first, second = blobs(60)[0]
    first[17] *= 1e4
    (caution,) = (text for text in cautions(first, second) if "Extreme" in text)
    assert "in v0 " in caution
    assert caution.endswith("(1), and correct them or leave them out: 17.")


def test_clusters_that_follow_the_measured_views():
    (first, second), truth = blobs(60)
    second[truth == 0] = np.nan
    (caution,) = cautions(first, second)
    assert "follow which views were measured" in caution
    assert "v1 (0% to 100%)" in caution


def test_a_near_tie_between_counts_of_overlapping_clusters_is_named():
    rng = np.random.default_rng(1000)
    position = rng.uniform(-2, 2, size=(120, 2))
    views = {name: position @ rng.normal(size=(2, 8)) + rng.normal(size=(120, 8)) for name in "ab"}
    table = mvbench.compare_counts(mvbench.Dataset(views), method="kmeans")
    near = table.clusters[(table.support > 0.9 * table.support.max()) & ~table.suggested]
    assert f"as much support ({', '.join(map(str, near))})" in table.attrs["cautions"][-1]


def test_a_searched_count_is_tuned_as_a_given_one_is():
    Xs, truth = blobs(45)
    data = mvbench.Dataset({"a": Xs[0], "b": Xs[1]})
    searched, given = (mvbench.cluster(data, count, method="graph", tune=2) for count in (None, 3))
    assert adjusted_rand_score(truth, searched.cluster) == 1
    assert searched.attrs["chosen"] == given.attrs["chosen"] != {}


def test_a_method_that_finds_its_own_count(cli):
    np.savez("three.npz", *blobs(60)[0])
    method = ["--method", "sklearn", "--set", "sklearn.estimator=HDBSCAN", "--no-page"]
    result = cli("cluster", "three.npz", "--clusters", "2-4", "--format", "json", *method)
    rows = json.loads(result.stdout)
    assert [(row["found"], row["suggested"]) for row in rows] == [(3, False), (3, True), (3, False)]
    assert "finds its own number of clusters" in result.stderr
    result = cli("cluster", "three.npz", "--clusters", 5, *method)
    assert "asked for 5 clusters, it gave 3" in result.stderr


def test_the_clusters_of_other_data_are_not_replaced(cli, workdir):
    for name in ("one.npz", "two.npz"):
        np.savez(name, *blobs(60)[0])
    flags = ["--method", "kmeans", "-o", "out.csv", "--no-page"]
    cli("cluster", "one.npz", "--clusters", 2, *flags)
    cli("cluster", workdir / "one.npz", "--clusters", 3, *flags)
    assert "another command, experiment or dataset" in cli("cluster", "two.npz", *flags).stderr
    assert pd.read_csv("out.csv").cluster.nunique() == 3
