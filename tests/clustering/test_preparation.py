"""Each step of preparation: where it is needed, where it must keep out, and on new samples."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import mvbench
from mvbench.clustering import analyse
from mvbench.clustering.evidence import Geometry
from mvbench.clustering.page import cluster_page, view_profiles

N = 90
TRUTH = np.arange(N) % 3


@pytest.fixture
def rng():
    return np.random.default_rng(1000)


def classes(rng, width, apart):
    return apart * rng.normal(size=(3, width))[TRUTH] + rng.normal(size=(N, width))


def counts(rng, width):
    depths = rng.normal(0, 0.3, (N, 1))
    return rng.poisson(np.exp(rng.normal(4, 0.8, width) + depths + 0.15 * classes(rng, width, 1.1)))


def loaded(rng, width):
    return rng.normal(22, 2, width) + rng.normal(0, 2, (N, 1)) + 0.5 * classes(rng, width, 0.9)


def few_markers(rng, width):
    X = rng.normal(size=(N, width)) + rng.normal(6, 2, width)
    X[:, 100:109] += 4 * (TRUTH[:, None] == np.arange(9) % 3)
    return X


def quiet_markers(rng, width):
    X = few_markers(rng, width)
    X[:, 109:] *= rng.lognormal(0, 1, width - 109)
    return X


def rare_counts(rng, width):
    means = np.where(np.arange(width) % 2, 5, -1) + rng.normal(0, 0.5, (N, 1))
    return rng.poisson(np.exp(means + 0.15 * classes(rng, width, 1.5)))


def ari(table, truth=TRUTH):
    return adjusted_rand_score(truth, table.cluster)


def skips(table):
    return [step.split("--skip ")[1].rstrip(")") for step in table.attrs["preparation"]]


@pytest.mark.parametrize(
    ("make", "width", "step"),
    [
        (counts, 40, "normalise"),
        (counts, 200, "normalise"),
        (rare_counts, 40, "normalise"),
        (loaded, 30, "centre"),
        (loaded, 150, "centre"),
        (few_markers, 2000, "select"),
        (quiet_markers, 2000, "select"),
    ],
)
def test_a_step_finds_the_classes_in_old_and_new_samples_and_can_be_skipped(rng, make, width, step):
    data = mvbench.Dataset({"a": make(rng, width)})
    old, new = data.take(np.arange(75)), data.take(np.arange(75, N))
    found = mvbench.cluster(old, 3, method="kmeans")
    assert skips(found) == [step]
    assigned = mvbench.cluster(old, 3, method="kmeans", assign=new)
    assert ari(pd.concat([found, assigned])) > 0.9
    skipped = mvbench.cluster(old, 3, method="kmeans", skip=[step])
    assert skips(skipped) == []
    assert ari(skipped, TRUTH[:75]) < 0.7


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: rng.normal(size=(N, 40)) + 3 * TRUTH[:, None],
        lambda rng: (rng.normal(25, 8, (N, 60)) + 25 * TRUTH[:, None]).round().clip(0, 100),
        lambda rng: np.exp(0.2 * classes(rng, 80, 0.7)) * 10 ** rng.uniform(-2, 5, 80),
        lambda rng: (
            classes(rng, 6, 1.5) * [5, 9, 8, 30, 3, 9] + [50, 120, 80, 250, 28, 90]
        ).round(),
        lambda rng: np.hstack([classes(rng, 300, 0.5), rng.normal(0, 20, (N, 10))]),
        lambda rng: rng.lognormal(0, 1, (N, 1000)),
        lambda rng: np.hstack([rng.integers(1, 6, (N, 27)), rng.integers(18, 80, (N, 3))]),
    ],
    ids=["classes of levels", "scores", "many units", "clinical", "loud noise", "skewed", "survey"],
)
def test_look_alikes_are_left_as_they_are(rng, make):
    data = mvbench.Dataset({"a": make(rng)})
    analysis = analyse(data, [3])
    assert analysis.steps == []
    np.testing.assert_array_equal(analysis.prepared.inputs[0][0], data.Xs[0])


def test_normalising_against_a_direct_computation_and_by_its_released_name(rng):
    X = counts(rng, 60)
    data, totals = mvbench.Dataset({"a": X}), X.sum(axis=1, keepdims=True)
    for normalise, expected in ((True, np.log1p(X / totals * np.median(totals))), (False, X)):
        (given,) = analyse(data, [3], normalise=normalise).prepared.inputs[0]
        np.testing.assert_allclose(given, expected, rtol=1e-5)
    with pytest.raises(mvbench.InputError, match="centre"):
        mvbench.cluster(data, 3, skip="center")


def test_a_view_of_noise_is_left_out_unless_it_is_needed(rng):
    X, noise = classes(rng, 60, 0.8), rng.normal(size=(N, 3))
    data = mvbench.Dataset({"rna": X, "cytokines": noise})
    found = mvbench.cluster(data)
    assert (ari(found), skips(found), found.attrs["cautions"]) == (1, ["ignore"], [])
    assert analyse(data, [3], skip="ignore").steps == analyse(data, [3], method="pvc").steps == []
    X[0] = np.nan
    assert analyse(mvbench.Dataset({"rna": X, "cytokines": noise}), [3]).steps == []


def test_a_small_cloud_is_left_out_beside_clusters_but_small_clusters_are_not(rng):
    X, small = classes(rng, 60, 0.8), rng.normal(size=(N, 3))
    found = mvbench.cluster(mvbench.Dataset({"a": X, "b": small + 2 * rng.normal(size=(N, 1))}), 3)
    assert (ari(found), skips(found), found.attrs["cautions"]) == (1, ["ignore"], [])
    halves = np.arange(N)[:, None] % 2
    assert analyse(mvbench.Dataset({"a": X, "b": small + 6 * halves}), [6]).steps == []


@pytest.mark.parametrize("named", [True, False])
def test_rare_features_are_dropped_and_gaps_filled(cli, workdir, rng, named):
    table = pd.DataFrame(loaded(rng, 30)).add_prefix("p").rename(index="s{:02}".format)
    table.iloc[8:, [3, 17]] = np.nan
    table.iloc[[5, 80], 0] = np.nan
    for name, rows in (("old.csv", table[:75]), ("new.csv", table[75:])):
        rows.to_csv(name, index=named, header=named, index_label="id", na_rep="NA")
    analysis = analyse("old.csv", [3], assign="new.csv")
    old, new = (Xs[0] for Xs in analysis.prepared.inputs)
    assert (old.shape, new.shape) == ((75, 28), (15, 28))
    assert [old[5, 0], new[5, 0]] == pytest.approx([np.delete(old[:, 0], 5).mean()] * 2)
    unwrapped = " ".join(cli("inspect", "old.csv").stdout.split())
    assert ("p3, p17" if named else "feature 4, feature 18") in unwrapped
    assert analyse("old.csv", [3], skip="drop").dataset.Xs[0].shape == (75, 30)
    assert "value is missing" in cli("cluster", "old.csv", "--skip", "centre,fill").stderr
    with pytest.raises(mvbench.InputError, match="value is missing"):
        mvbench.load_dataset("old.csv")  # as a benchmark does


# Covariates


@pytest.fixture
def batched(rng):
    batch = rng.integers(2, size=N)
    views = {n: classes(rng, w, 0.9) + 4 * rng.normal(size=w) * batch[:, None] for n, w in WIDTHS}
    covariates = {
        "age": rng.normal(60, 9, N),
        "sex": rng.choice(["F", "M", None], N),
        "name": [f"patient {number}" for number in range(N)],
        "plate <b>": np.array(["first", "second"])[batch],
    }
    return mvbench.Dataset(views, covariates=covariates)


WIDTHS = [("rna", 50), ("protein", 25)]


def test_clusters_that_follow_a_covariate_are_said_to_first(batched):
    X = batched.Xs[0].copy()
    X[7] *= 1e4  # for another caution
    analysis = analyse(replace(batched, views={**batched.views, "rna": X}), [2])
    found = analysis.choose()
    assert "follow plate <b>" in found.cautions[0]
    assert "--remove-batch 'plate <b>'" in found.cautions[0]
    assert "Extreme" in found.cautions[1]
    page = cluster_page("a", analysis, None, found)
    assert page.index("follow plate &lt;b&gt;") < page.index("<h2")
    assert "Upper quartile" in page
    assert mvbench.cluster(batched, 2).attrs["follow"] == ["plate <b>"]
    assert (
        "follow plate" in mvbench.compare_counts(batched, [2], method="kmeans").attrs["cautions"][0]
    )


def test_a_batch_is_removed_from_old_and_new_samples(batched):
    old, new = batched.take(np.arange(86)), batched.take(np.arange(86, N))
    found = mvbench.cluster(old, remove_batch="plate <b>")
    assert found.attrs["follow"] == []
    assigned = mvbench.cluster(old, 3, remove_batch="plate <b>", assign=new)
    assert ari(pd.concat([found, assigned])) > 0.95
    for name, other, message in (
        ("age", None, "only one or two samples"),
        ("plate", None, "plate <b>"),
        ("sex", replace(new, covariates={}), "do not say their sex"),
        ("sex", replace(new, covariates={"sex": ["X"] * 4}), "a new batch needs 10"),
    ):
        with pytest.raises(mvbench.InputError, match=message):
            mvbench.cluster(old, 3, remove_batch=name, assign=other)


def test_the_advice_about_a_batch_works_when_followed(cli, workdir, batched):
    (workdir / "study").mkdir()
    tables = {name: pd.DataFrame(X).add_prefix(name) for name, X in batched.views.items()}
    tables["sheet"] = pd.DataFrame({"run": batched.covariates["plate <b>"]})
    for name, table in tables.items():
        table.rename(index="s{:02}".format).to_csv(f"study/{name}.csv", index_label="sample")
    said = cli("cluster", "study", "--clusters", 2, "--no-page").stderr
    assert said.index("Warning: The clusters follow run") < said.index("consensus put")
    cli("cluster", "study", "--clusters", 3, "--no-page", "--remove-batch", "run", "-o", "out.csv")
    assert ari(pd.read_csv("out.csv")) > 0.95


# Sparse views


def test_a_sparse_view_reaches_the_page_without_being_made_dense(rng, monkeypatch):
    monkeypatch.setattr("mvbench.data.views.SPARSE_ABOVE", 0)
    truth, batch = np.arange(360) % 3, np.arange(360) // 3 % 2
    logs = rng.normal(-3, 1.5, 1500) + rng.normal(0, 0.7, (3, 1500))[truth]
    X = rng.poisson(np.exp(logs + rng.normal(0, 0.8, 1500) * batch[:, None])).astype(float)
    X[::50] = np.nan
    views = {
        "rna": sparse.csr_array(X),
        "protein": rng.normal(size=(360, 4)) + 2 * np.eye(4)[truth],
    }
    data = mvbench.Dataset(views, covariates={"lane": batch})
    analysis = analyse(data, [3], remove_batch="lane", assign=data.take(np.arange(9)))
    found = analysis.choose()
    assert ari(found.table, truth) > 0.95
    assert found.assigned.cluster[1:].tolist() == found.table.cluster[1:9].tolist()
    assert sparse.issparse(analysis.dataset.Xs[0])
    assert analysis.prepared.inputs[0][0].shape[1] <= 50
    assert "Markers" in cluster_page("cells", analysis, None, found)

    geometry = Geometry.of(analysis.views)
    as_sparse = next(view_profiles(data, truth, geometry))
    as_dense = next(view_profiles(replace(data, views=views | {"rna": X}), truth, geometry))
    assert as_sparse.explained == pytest.approx(as_dense.explained, rel=1e-3)
    assert dict(as_sparse.markers[0]) == pytest.approx(dict(as_dense.markers[0]), rel=1e-3)
