"""What the commands print and write."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

from mvbench.storage.location import redacted
from toy_data import accuracy, blobs

RESULT_FIELDS = """dataset views view_names protocol rate method params fill oracle variant seed
repeat status acc nmi purity ari cpu_seconds peak_mb mask_id"""
SAFENESS_FIELDS = """claim dataset views view_names protocol rate method params against metric
samples margin n_pairs mean_diff ci_low ci_high p_safe p_unsafe loss_share_bound verdict
verdict_holm"""


def test_run_then_read_in_every_format(cli):
    name = """it's "[red]" 100%/x"""
    flags = ["--name", name, "--dataset", "synthetic", "--rate", "0.5", "--seed", "1000"]
    ran = cli("run", *flags, "--method", "toy.py:Harmed", "--safeness", "--debug")
    assert ran.returncode == 0
    for words in ("toy.py:Harmed, complete-only", "unsafe: ", "5 of 5 repeats lost", "mvbench ui"):
        assert words in ran.stdout
    assert "left]" in ran.stderr

    rows = json.loads(cli("results", name, "--format", "json").stdout)
    assert len(rows) == 10
    assert set(RESULT_FIELDS.split()) <= rows[0].keys()
    verdicts = json.loads(cli("safeness", name, "--format", "json").stdout)
    assert set(SAFENESS_FIELDS.split()) <= verdicts[0].keys()
    scores = [row["acc"] for row in rows if row["variant"] == "full"]
    assert f"{100 * np.mean(scores):.2f} ± {100 * np.std(scores, ddof=1):.2f}" in ran.stdout
    means = pd.read_csv(io.StringIO(cli("report", name, "--format", "csv").stdout))
    assert means.acc_mean[0] == pytest.approx(np.mean(scores))
    assert f"{100 * scores[0]:.2f}" in cli("results", name).stdout
    assert "0/0/5" in cli("safeness", name).stdout


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("datasets", "digit"),
        ("protocols", "samples"),
        ("methods", "dsimvc"),
        ("metrics", "acc"),
        ("experiments", "quickstart"),
        ("plugins", "baselines"),
    ],
)
def test_list(cli, kind, name):
    assert name in [row["name"] for row in json.loads(cli("list", kind, "--format", "json").stdout)]
    assert name in cli("list", kind).stdout


def test_credentials_are_redacted():
    assert (
        redacted("at postgresql://me:p@ss@host/db?password=x")
        == "at postgresql://***@host/db?password=***"
    )


@pytest.fixture
def assays(workdir):
    """Two tables of 90 samples; the second lacks 20 of them and has its own order."""
    Xs, truth = blobs(90)
    ids = ["=1+1", "007", *(f"s{number}" for number in range(88))]
    (workdir / "assays").mkdir()
    tables = [pd.DataFrame(X, pd.Index(ids, name="id")).add_prefix("f") for X in Xs]
    tables[0].to_csv("assays/rna.csv")
    tables[1].iloc[:19:-1].to_csv("assays/protein.csv")
    return dict(zip(["'=1+1", *ids[1:]], truth, strict=True))


@pytest.mark.usefixtures("assays")
def test_inspect_counts_and_draws_the_missingness(cli):
    found = json.loads(cli("inspect", "assays", "--format", "json").stdout)
    assert (found["n_samples"], found["n_incomplete"], found["n_classes"]) == (90, 20, None)
    assert (found["view_dims"], found["overlap"]) == ([6, 8], [[70, 70], [70, 90]])
    lines = [line.split()[:3] for line in cli("inspect", "assays").stdout.splitlines()]
    assert [".......", "###", "20"] in lines


def test_cluster_writes_ids_as_text_with_clusters_and_views(cli, workdir, assays):
    assert cli("cluster", "assays", "--clusters", "3", "-o", "out.csv").returncode == 0
    rows = list(csv.DictReader(io.StringIO((workdir / "out.csv").read_text())))
    assert list(rows[0]) == ["id", "cluster", "confidence", "has_protein", "has_rna"]
    assert sum(row["has_protein"] == "0" for row in rows) == 20
    truth = np.array([assays[row["id"]] for row in rows])
    assert accuracy(truth, np.array([int(row["cluster"]) for row in rows])) == 1


@pytest.mark.usefixtures("assays")
def test_a_range_of_counts_suggests_the_true_one(cli):
    flags = ["--method", "graph", "-o", "out.csv", "--no-page", "--format", "json"]
    result = cli("cluster", "assays", "--clusters", "2-5", *flags)
    assert [row["clusters"] for row in json.loads(result.stdout) if row["suggested"]] == [3]
    assert pd.read_csv("out.csv").cluster.nunique() == 3


@pytest.mark.usefixtures("assays")
def test_cluster_never_writes_into_its_data(cli, workdir):
    assert cli("cluster", "assays", "--clusters", "3", "-o", "assays/labels.csv").returncode == 2
    assert not (workdir / "assays" / "labels.csv").exists()
