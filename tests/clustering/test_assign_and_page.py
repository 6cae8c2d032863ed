"""New samples, and the page that `cluster` leaves."""

import io
import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from markupsafe import escape
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import mvbench
from mvbench.clustering import analyse
from mvbench.clustering.evidence import Geometry
from mvbench.clustering.page import cluster_page, view_profiles
from toy_data import blobs

HOSTILE = '<script>alert("x")</script>{0}$a$'


@pytest.fixture
def study(workdir):
    """Writes 60 samples to old/ and 12 to new/, and gives the tables of the new ones."""
    Xs, truth = blobs(72)
    ids = pd.Index([f"s{number}" for number in range(71)] + ["=1+1"], name="id")
    tables = {
        name: pd.DataFrame(X, ids).add_prefix(name)
        for name, X in zip(("rna", "dna"), Xs, strict=True)
    }
    tables["dna"]["sex"] = np.where(np.arange(72) < 30, "F", "M")
    for folder in ("old", "new"):
        (workdir / folder).mkdir()
    for name, table in tables.items():
        table[:60].to_csv(f"old/{name}.csv")
        table.iloc[60:, ::-1].to_csv(f"new/{name}.csv")
    return {name: table[60:] for name, table in tables.items()}, truth


@pytest.mark.parametrize(("method", "lacking"), [("consensus", None), ("kmeans", "dna")])
def test_new_samples_join_the_clusters_of_their_kind(cli, workdir, study, method, lacking):
    if lacking:
        (workdir / "new" / f"{lacking}.csv").unlink()
    truth = study[1]
    old = mvbench.cluster("old", 3, method=method).cluster
    cluster_of = dict(zip(truth[:60], old, strict=True))
    flags = ["--method", method, "--assign", "new", *(["--no-page"] if lacking else [])]
    result = cli("cluster", "old", "--clusters", 3, *flags)
    new = pd.read_csv(io.StringIO(result.stdout)).set_index("id")
    ids = [*(f"s{number}" for number in range(60, 71)), "'=1+1"]
    assert new.cluster[ids].tolist() == [cluster_of[kind] for kind in truth[60:]]
    assert ("confidence" in new) == (method == "consensus")
    assert set(new.has_dna) == {int(not lacking)}
    if not lacking:
        assert "New samples" in (workdir / "clusters.html").read_text()


def test_features_that_differ_are_named_at_once(cli, workdir, study):
    (workdir / "old" / "dataset.toml").write_text('version = 1\nmeasurements = ["sex"]')
    study[0]["rna"].drop(columns=["rna1", "rna3"]).assign(more=1.5).to_csv("new/rna.csv")
    study[0]["dna"].assign(sex="X").to_csv("new/dna.csv")
    result = cli("cluster", "old", "--clusters", 3, "--assign", "new")
    assert result.returncode == 2
    message = " ".join(result.stderr.split())
    assert (
        "In rna they lack 2 of the features (rna1, rna3), and they have 1 extra (more)" in message
    )
    assert "In dna they have 1 extra (sex=X)" in message


@pytest.mark.usefixtures("study")
def test_a_method_without_predict_says_so(cli):
    result = cli("cluster", "old", "--method", "graph", "--assign", "new")
    assert (result.returncode, result.stderr.count("graph has no `predict`")) == (2, 1)


def test_the_page_stands_alone_and_keeps_text_as_text(cli, workdir):
    (X, _), truth = blobs(12)
    table = pd.DataFrame(X, pd.Index([f"{HOSTILE}{number}" for number in range(12)], name="id"))
    table = table.add_prefix("f").assign(**{HOSTILE: 100.5 * truth + X[:, 0] / 100})
    table.to_csv("a.csv")
    assert cli("cluster", "a.csv", "--clusters", 3, "-o", "out.csv").returncode == 0
    page = (workdir / "out.html").read_text()
    assert "<script" not in page
    assert f"{escape(HOSTILE)}3</td>" in page
    assert f"{escape(HOSTILE)} (+1.8)" in page
    assert {source[:15] for source in re.findall('src="([^"]*)', page)} == {"data:image/png;"}
    headings = re.findall("<h2[^>]*>(.*)</h2>", page)
    assert headings[1:] == [
        "Preparation",
        "Number of clusters",
        "Map",
        "Views",
        "Markers",
        "Least certain samples",
        "How the files were read",
    ]


def test_outputs_replace_only_what_cluster_wrote_and_nobody_edited(cli, workdir):
    np.savez("few.npz", *blobs(9)[0], Y=np.arange(9) % 3)
    usual = ["cluster", "few.npz", "--clusters"]
    table, page = workdir / "out.csv", workdir / "out.html"
    page.write_text("mine")
    result = cli(*usual, 2, "-o", table)
    assert (result.returncode, "--page" in result.stderr) == (0, True)
    for flag in ("--page", "-o"):
        assert (cli(*usual, 2, flag, page).returncode, page.read_text()) == (2, "mine")
    page.unlink()
    for count in (2, 3):
        cli(*usual, count, "-o", table)
        assert f"made {count} clusters" in page.read_text()
    table.write_text(edited := f"{table.read_text()}my remark")
    result = cli(*usual, 2, "-o", table)
    assert (result.returncode, table.read_text()) == (2, edited)
    assert "made 3 clusters" in page.read_text()


def test_csv_on_standard_output_is_utf_8_whatever_the_console(workdir):
    ids = pd.Index([f"样本{number}" for number in range(9)], name="id")
    pd.DataFrame(blobs(9)[0][0], ids).add_prefix("f").to_csv("a.csv")
    command = [sys.executable, "-m", "mvbench", "cluster", "a.csv", "--clusters", "3", "--no-page"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert pd.read_csv(io.BytesIO(printed)).id.tolist() == ids.tolist()


def test_the_sample_nearest_another_cluster_is_listed_however_sure_the_method_is():
    class Sure(mvbench.Method):
        def __init__(self, n_clusters=2, random_state=None):
            self.n_clusters, self.random_state = n_clusters, random_state

        def fit(self, Xs, y=None):
            self.labels_, self.confidence_ = np.arange(60) % 2, 1 - np.arange(60)[::-1] / 1e6
            self.confidence_[40] = 0.6
            return self

    X = np.random.default_rng(1000).normal(size=(60, 4)) + 20 * (np.arange(60) % 2)[:, None]
    X[59] = 11
    data = mvbench.Dataset({"a": X}, ids=[f"s{number}" for number in range(60)])
    analysis = analyse(data, [2], method=Sure)
    listed = re.findall(r">(s\d+)<", cluster_page("a", analysis, None, analysis.choose()))
    assert listed[0] == "s59"
    assert "s40" in listed


def test_markers_and_explained_variance_against_a_direct_computation():
    X = np.random.default_rng(0).normal(size=(30, 5)).astype(np.float32)
    X[::5] = np.nan
    members = np.arange(30) % 3
    data = mvbench.Dataset({"a": X, "b": np.ones((30, 1))}, features={"a": list("vwxyz")})
    profile = next(view_profiles(data, members, Geometry.of(data.Xs)))
    frame = pd.DataFrame(X, members, list("vwxyz")).dropna().astype(float)
    between = frame.groupby(level=0).transform("mean").var(ddof=0) / frame.var(ddof=0)
    assert profile.explained == pytest.approx(between.mean())
    effects = (frame.loc[1].mean() - frame.drop(1).mean()) / frame.std(ddof=0)
    strongest = effects[effects.abs().nlargest(4).index]
    assert dict(profile.markers[1]) == pytest.approx(strongest.to_dict())


def test_a_lone_new_sample_is_read_as_the_earlier_ones_were(workdir):
    (X, _), truth = blobs(30)
    table = pd.DataFrame(
        X.astype(float), pd.Index([f"s{i}" for i in range(30)], name="id")
    ).add_prefix("m")
    table = table.assign(t=1e8 + truth, group=truth, sex=["F", "M"] * 15)
    table["t"] += X[:, 0].astype(float) / 10
    table.to_csv("old.csv")
    table[:1].assign(m2=np.nan, sex="f").to_csv("new.csv")
    options = {"method": "kmeans", "fill": "mean"}
    new = mvbench.cluster("old.csv", 3, assign="new.csv", **options)
    assert new.cluster.tolist() == mvbench.cluster("old.csv", 3, **options).cluster[:1].tolist()
    assert not any("new samples" in text for text in new.attrs["cautions"])
    table[:1].assign(m0=1e4).to_csv("new.csv")
    assert (
        "far from all"
        in mvbench.cluster("old.csv", 3, assign="new.csv", **options).attrs["cautions"][-1]
    )


@pytest.mark.usefixtures("study")
def test_the_page_never_replaces_the_new_samples(cli, workdir):
    before = (workdir / "new" / "rna.csv").read_text()
    assert cli("cluster", "old", "--assign", "new", "--page", "new/rna.csv").returncode == 2
    assert (workdir / "new" / "rna.csv").read_text() == before


def test_the_suggested_count_is_fitted_on_all_samples_once():
    sizes = []

    class Counted(mvbench.Method):
        def __init__(self, n_clusters=2, random_state=None):
            self.n_clusters, self.random_state = n_clusters, random_state

        def fit(self, Xs, y=None):
            sizes.append(len(Xs[0]))
            self.labels_ = KMeans(self.n_clusters, random_state=0).fit_predict(np.hstack(Xs))
            return self

    Xs, truth = blobs(30)
    data = mvbench.Dataset(dict(zip("ab", Xs, strict=True)))
    found = analyse(data, [2, 3], method=Counted, seed=1000).choose()
    assert adjusted_rand_score(truth, found.table.cluster) == 1
    assert sizes.count(30) == 2
