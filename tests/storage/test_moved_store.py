"""A project that is copied or moved uses its own artifacts, also one from the first release."""

import json
import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest

import mvbench

RELEASED = Path(__file__).parents[1] / "formats/v1/project.tar.xz"
STUDY = """
datasets = ["synthetic"]
methods = ["kmeans", "toy.py:Plain"]
rates = [0.5]
repeats = 2
seed = 1000
"""
FEW = {"methods": "kmeans", "rates": [0.5], "safeness": False}  # of either project's study


def run(**settings):
    return mvbench.run("study.toml", debug=True, progress=False, **settings)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(params=["today", "released"])
def project(request, workdir, monkeypatch):
    """A folder with the experiment `study`, its artifacts and an attached report."""
    folder = workdir / "a"
    if request.param == "today":
        folder.mkdir()
        for name in ("mlflow.db", "toy.py"):
            shutil.move(name, folder)
        (folder / "study.toml").write_text(STUDY)
        monkeypatch.chdir(folder)
        run()
        mvbench.report("study", format="csv", output=workdir / "report")
    else:
        with tarfile.open(RELEASED) as archive:
            archive.extractall(folder, filter="data")
        monkeypatch.chdir(folder)
    return folder


def test_working_in_a_copy_leaves_the_original_as_it_is(project, monkeypatch):
    first = run(**FEW)
    copy = shutil.copytree(project, project.with_name("b"))
    before = contents(project)
    monkeypatch.chdir(copy)
    rows = run(repeats=3, metrics=["silhouette"], **FEW)
    mvbench.report("study", output="report")
    assert contents(project) == before
    assert set(first.run_id) < set(rows.run_id)
    stored = {table.parts[-3] for table in copy.glob("mlflow-artifacts/*/*/*/labels.csv")}
    assert set(rows.run_id.dropna()) <= stored
    assert any(copy.glob("mlflow-artifacts/*/*/*/report.html"))


def test_after_a_move_a_new_metric_refits_nothing(project, monkeypatch):
    first = run(**FEW)
    monkeypatch.chdir(project.rename(project.with_name("my%20project #2")))
    assert mvbench.preview("study.toml", metrics=["silhouette"], **FEW).cached.all()
    rows = run(metrics=["silhouette"], **FEW)
    assert rows.run_id.equals(first.run_id)
    rescored = rows.query("method == 'kmeans' and rate == 0.5 and variant == 'full'")
    assert len(rescored) >= 2
    assert rescored[["silhouette", "mean_cluster_size"]].notna().all(axis=None)
    assert not project.exists()


def test_a_released_project_gives_the_tables_that_it_gave_then(workdir):
    with tarfile.open(RELEASED) as archive:
        archive.extractall(workdir, filter="data")
    tables = json.loads(Path("tables.json").read_text())
    now = {
        "safeness study": mvbench.safeness("study", margin=0.02),
        "compare study": mvbench.compare("study", "cca", metrics="nmi"),
    }
    for name in ("study", "own", "imported"):
        now |= {f"results {name}": mvbench.results(name), f"report {name}": mvbench.report(name)}
    for name, table in now.items():
        then = pd.DataFrame(tables[name]["data"], columns=tables[name]["columns"])
        # Today's marks: of an earlier revision, of a grid's points, of a sample or two.
        then = then.drop(columns=then.filter(regex="^note$|^outdated$|_standing$").columns)
        if name == "safeness study":  # it then gave no reason for a difference of a sample or two
            assert then.pop("reason").isna().all()
            del then["repeats_needed"]  # `safe` now rules out collapses too, which takes more
            assert table.reason.dropna().str.contains("a sample or two").all()
        if name == "compare study":  # with fewer than five pairs, a test is no longer corrected
            assert (then.pop("p_holm").notna() & (table.n_pairs < 5)).any()
        rows = json.loads(table[then.columns].to_json(orient="values", double_precision=15))
        pd.testing.assert_frame_equal(pd.DataFrame(rows, columns=then.columns), then, obj=name)
    assert "from revision 1" in now["results study"].outdated[0]


def test_labels_that_are_really_gone_are_fitted_again(workdir):
    Path("study.toml").write_text(STUDY)
    first = run()
    next(workdir.glob(f"mlflow-artifacts/*/{first.run_id[0]}/*/labels.csv")).unlink()
    rows = run(metrics=["silhouette"])
    assert (rows.run_id != first.run_id).tolist() == [True, False, False, False]
    assert rows.silhouette.notna().all()


@pytest.mark.parametrize("name", ["my%20project", "a?b#c", "100%", "é ü"])
@pytest.mark.parametrize("address", [None, "{}/mlflow.db", "sqlite:///mlflow.db"])
def test_a_folders_name_is_taken_as_it_is(workdir, monkeypatch, name, address):
    (folder := workdir / name).mkdir()
    shutil.move("mlflow.db", folder)
    monkeypatch.chdir(folder)
    Path("study.toml").write_text(STUDY.replace(', "toy.py:Plain"', ""))
    uri = address and address.format(folder)
    first = run(tracking_uri=uri, repeats=1)
    assert run(tracking_uri=uri, repeats=1, metrics=["silhouette"]).run_id.equals(first.run_id)
    assert {path.name for path in workdir.iterdir()} == {name, "toy.py"}
    assert {path.name for path in folder.glob("mlflow*")} == {"mlflow.db", "mlflow-artifacts"}
