"""Exported results come back whole, are marked, and stand only beside runs on the same draws."""

import gzip
import json
import shutil
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest

import mvbench
from mvbench import InputError
from toy_data import blobs

SETTING = {"rates": [0.5], "repeats": 5, "seed": 1000, "debug": True, "progress": False}
MARKS = ["label", "imported", "run_id"]


def data(seed=0):
    Xs, labels = blobs(noise=2.5, seed=seed)
    return {"blobs": mvbench.Dataset(dict(zip("ab", Xs, strict=True)), labels)}


def run(*methods, **settings):
    return mvbench.run(methods=list(methods), **{"datasets": data(), **SETTING, **settings})


@pytest.fixture(scope="module")
def theirs(tmp_path_factory, empty_store):
    """Another person's folder: an experiment with an oracle and a failure, and its export."""
    folder = tmp_path_factory.mktemp("theirs")
    shutil.copy(empty_store, folder / "mlflow.db")
    shutil.copy(Path(__file__).parents[1] / "toy_methods.py", folder / "toy.py")
    with chdir(folder):
        run("kmeans", "bsv", "toy.py:Raises", safeness=True)
        mvbench.export_results("default", "theirs.jsonl")
    return folder


@pytest.fixture
def export(theirs, workdir):
    return Path(shutil.copy(theirs / "theirs.jsonl", workdir))


def test_every_field_and_verdict_survives_and_is_marked(theirs, export):
    mvbench.import_results(export)
    for table in (mvbench.results, mvbench.safeness):
        there, here = table("default", tracking_uri=theirs / "mlflow.db"), table("default")
        kept = [name for name in there if name not in MARKS]
        pd.testing.assert_frame_equal(here[kept], there[kept], check_exact=True)
        assert here.imported.all()
        assert not there.imported.any()
    results = mvbench.results("default")
    assert {"bsv (oracle, imported)", "kmeans (imported)"} < set(results.label)
    assert results.query("status == 'finished'").hardware.notna().all()
    assert mvbench.import_results(export).run_id.tolist() == results.run_id.tolist()
    mvbench.export_results("default", "again.jsonl")
    assert Path("again.jsonl").read_text() == export.read_text()


def test_a_compressed_export_holds_the_same(export):
    mvbench.import_results(export)
    mvbench.export_results("default", "packed.jsonl.gz")
    assert gzip.decompress(Path("packed.jsonl.gz").read_bytes()) == export.read_bytes()
    plain = shutil.copy(export, "plain.jsonl.gz")
    for number, source in enumerate(["packed.jsonl.gz", plain]):
        again = mvbench.import_results(source, name=f"again-{number}")
        assert again.acc.equals(mvbench.results("default").acc)


def test_a_damaged_or_huge_compressed_export_is_refused(export):
    packed, path = gzip.compress(export.read_bytes()), Path("packed.jsonl.gz")
    for content, cause in (
        (packed[:-20], "is damaged"),
        (packed[:-8] + bytes(8), "is damaged"),
        (packed[:10] + b"\xff" * 50, "is damaged"),
        (packed + 201 * gzip.compress(b"\n" * 10**6), "expands to over 200 MB"),
    ):
        path.write_bytes(content)
        with pytest.raises(InputError, match=cause):
            mvbench.import_results(path)


def test_a_second_import_replaces_the_first(export):
    header, *entries = map(json.loads, export.read_text().splitlines())
    for arm in (arm for entry in entries for arm in entry["arms"].values()):
        del arm["repeats"][2:]
    Path("shorter.jsonl").write_text("\n".join(map(json.dumps, [header, *entries])))
    assert mvbench.import_results(export).repeat.max() == 4
    assert mvbench.import_results("shorter.jsonl").repeat.max() == 1


def test_imported_runs_keep_their_VERSIONs(export):
    export.write_text(export.read_text().replace('"version.numpy":"', '"version.numpy":"old-'))
    run("kmeans", repeats=1)
    mvbench.import_results(export)
    mvbench.export_results("default", "both.jsonl")
    entries = map(json.loads, Path("both.jsonl").read_text().splitlines()[1:])
    old = {e["method"]["name"]: "old-" in e["environments"][0]["version.numpy"] for e in entries}
    assert old == {"kmeans": False, "bsv": True, "toy.py:Raises": True}


def test_an_own_run_is_made_and_paired_with_the_imported_one(cli, export):
    assert cli("import", export).returncode == 0
    run("kmeans", safeness=True, margin=0.5)
    duel = mvbench.compare("default", "kmeans").set_index("against").loc["kmeans (imported)"]
    assert (duel.imported, duel.n_pairs, duel.ties) == (False, 5, 5)
    pooled = mvbench.compare("default", "kmeans", against="kmeans", pooled=True)
    assert pooled.against.tolist() == ["kmeans (imported)"]
    chosen = cli("compare", "default", "--method", "kmeans", "--against", "bsv", "--format", "json")
    assert [row["against"] for row in json.loads(chosen.stdout)] == ["bsv (oracle, imported)"]
    assert "kmeans (imported)" in mvbench.report("default", format="latex")
    assert cli("gate", "default", "--only-unsafe").returncode == 0  # their failures are not ours


def test_other_data_or_masks_are_refused_in_either_order(export):
    run("kmeans", datasets=data(seed=1), name="before", repeats=1)
    with pytest.raises(InputError, match="the data has the digest"):
        mvbench.import_results(export, name="before")
    assert not mvbench.results("before").imported.any()

    mask = mvbench.results("before").mask_id[0]
    export.write_text(export.read_text().replace(mask, "0" * 16))
    mvbench.import_results(export, name="after")
    with pytest.raises(InputError, match="the mask has the digest 0000"):
        run("kmeans", name="after")
    assert mvbench.results("after").imported.all()


def test_shipped_results_join_the_settings_that_they_share(export, plugin, capfd):
    entry = f"ExperimentEntry('theirs', '', 'none.toml', results={str(export)!r})"
    plugin(f"@hookimpl\ndef mvbench_experiments(): return [{entry}]")
    rows = run("graph", rates=[0.3, 0.5], repeats=1, shipped=True, progress=True)
    assert set(rows[rows.imported].rate) == {0.5}
    assert set(rows[rows.imported].method) == {"kmeans", "bsv", "toy.py:Raises"}
    assert "No results are shipped for blobs, 2 views, samples 0.3" in capfd.readouterr().err
    other = {"datasets": data(seed=1), "rates": [0.5], "seed": 1000, "methods": ["graph"]}
    for command in (mvbench.preview, mvbench.run):
        with pytest.raises(InputError, match="Leave out --shipped"):
            command(shipped=True, tracking_uri="other.db", **other)
    assert not Path("other.db").exists()
    assert len(mvbench.import_results("theirs", name="all")) == 30


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: "", "not a file that"),
        (lambda text: "[1]\n", "not a file that"),
        (lambda text: text.replace('"version":2', '"version":3'), "Upgrade mvbench"),
        (lambda text: text[:-40], "line 4 is damaged"),
        (lambda text: "\n".join(text.splitlines()[:-1]), "announces 3 rows"),
        (lambda text: text.replace('"scores":[', '"scores":[1,', 1), "do not fit score_names"),
        (lambda text: text.replace('"cpu_seconds"', '"../x"'), "score_names"),
        (lambda text: text.replace('"cpu_seconds"', '"x"'), "has no cpu_seconds"),
        (lambda text: text.replace('"full"', '"new-view"'), "no arm 'full'"),
    ],
)
def test_a_damaged_file_gets_one_message_and_imports_nothing(cli, export, damage, cause):
    export.write_text(damage(export.read_text()))
    result = cli("import", export)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert cause in result.stderr
    assert cli("results", "default").returncode == 2


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("nmi", 71.5, "nmi is 71.5, outside its range of 0 to 1"),
        ("purity_incomplete", -0.1, "purity_incomplete is -0.1, outside"),
        ("ari_complete", -0.9, "outside its range of -0.5 to 1"),
        ("purity", 0.01, "above the purity of 0.01"),
        ("purity_complete", 0.01, "above the purity_complete of 0.01"),
        ("cpu_seconds", -1, "cpu_seconds is -1"),
        ("labelled_share", 2, "labelled_share is 2"),
        ("theirs", 40, "theirs is 40, outside its range of -1 to 1"),
    ],
)
def test_an_impossible_score_gets_one_message_and_imports_nothing(cli, export, name, value, cause):
    text = export.read_text().replace('"ari', '"theirs') if name == "theirs" else export.read_text()
    header, *entries = map(json.loads, text.splitlines())
    entries[1]["arms"]["full"]["repeats"][3]["scores"][entries[1]["score_names"].index(name)] = (
        value
    )
    export.write_text("\n".join(map(json.dumps, [header, *entries])))
    result = cli("import", export)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "line 3 has an impossible score for bsv" in result.stderr
    assert cause in result.stderr
    assert cli("results", "default").returncode == 2


def test_export_overwrites_only_its_own_export(cli, theirs, export):
    store = ["--tracking-uri", theirs / "mlflow.db"]
    before = Path("toy.py").read_text()
    assert cli("export", "default", "-o", "toy.py", *store).returncode == 2
    assert Path("toy.py").read_text() == before
    assert cli("export", "default", "-o", "nowhere/x.jsonl", *store).returncode == 2
    assert cli("export", "default", "-o", export, *store).returncode == 2  # a copy, from elsewhere
    assert cli("export", "default", "-o", "mine.jsonl", *store).returncode == 0
    result = cli("export", "default", "-o", "mine.jsonl", *store)
    assert (result.returncode, "10 of 30 cells failed" in result.stderr) == (0, True)
