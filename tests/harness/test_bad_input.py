"""One message that names the cause, exit status 2, and no work done."""

import json

import pytest

from mvbench.storage.runs import connect

RUN = ["run", "--dataset", "synthetic", "--method", "kmeans"]


def assert_refused(result, *words):
    assert result.returncode == 2
    assert result.stdout == ""
    assert len(result.stderr.strip().splitlines()) == 1
    for word in words:
        assert word in result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "quikstart"], "Did you mean 'quickstart'"),
        (["run", "absent.toml"], "absent.toml"),
        (["run"], "--dataset"),
        ([*RUN, "--method", "kmaens"], "Did you mean 'kmeans'"),
        ([*RUN, "--dataset", "digti"], "Did you mean 'digit'"),
        ([*RUN, "--dataset", "absent/x.mat"], "no file or folder"),
        ([*RUN, "--protocol", "sample"], "Did you mean 'samples'"),
        ([*RUN, "--metric", "silhuette"], "Did you mean 'silhouette'"),
        ([*RUN, "--rate", "50"], "rates should be less than or equal to 1, not 50"),
        ([*RUN, "--rate", "nan"], "rates should be"),
        ([*RUN, "--protocol", "per-view", "--rate", "0.9"], "largest possible rate is 0.66"),
        ([*RUN, "--protocol", "none", "--rate", "0.5"], "takes no rate"),
        ([*RUN, "--views", "9"], "choose 1 to 3"),
        ([*RUN, "--repeats", "0"], "repeats should be"),
        ([*RUN, "--repeats", "1000000"], "at most 100,000"),
        ([*RUN, "--jobs", "0"], "jobs"),
        ([*RUN, "--timeout", "-1"], "timeout"),
        ([*RUN, "--debug", "--timeout", "5"], "Leave out --timeout"),
        ([*RUN, "--fill", "median"], "'mean' or 'zero'"),
        ([*RUN, "--set", "kmeans.n_inti=3"], "Did you mean 'n_init'"),
        ([*RUN, "--set", "kmeans.n_init=many"], "n_init must be a whole number"),
        ([*RUN, "--set", "kmaens.n_init=3"], "Did you mean 'kmeans'"),
        ([*RUN, "--set", "kmeans.random_state=3"], "sets random_state"),
        ([*RUN, "--set", "n_init=3"], "NAME.PARAM=VALUE"),
        ([*RUN, "--method", "bsv", "--set", "bsv.oracle=false"], "oracle by definition"),
        ([*RUN, "--method", "toy.py:Plian"], "Did you mean 'Plain'"),
        ([*RUN, "--method", "toy.py"], "toy.py:ClassName"),
        ([*RUN, "--tracking-uri", "sqlite:///toy.py"], "not a SQLite database"),
        (["results", "absent"], "Unknown experiment 'absent'"),
        (["report", "x", "--tracking-uri", "absent.db"], "no store"),
        (["ui", "--tracking-uri", "absent.db"], "no store"),
        (["list", "method"], "Did you mean 'methods'"),
        (["cluster", "synthetic", "--clusters", "8-2"], "2-8"),
        (["cluster", "synthetic", "--clusters", "3", "-o", "absent/x.csv"], "Cannot write"),
    ],
)
def test_flags(cli, workdir, arguments, words):
    assert_refused(cli(*arguments), words)
    assert len(connect(f"sqlite:///{workdir}/mlflow.db").search_experiments()) == 1
    assert not (workdir / "absent.db").exists()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("repeat = 3", "Did you mean 'repeats'"),
        ("repeats = true", "repeats should be a number"),
        ("rates = [1.5]", "rates should be"),
        ("version = 2", "Upgrade mvbench"),
        ("methods = [{name = 'kmeans', parms = {}}]", "Did you mean 'params'"),
        ("methods = [{label = 'x'}]", "methods.name is missing"),
        ("methods = [", "not valid TOML"),
    ],
)
def test_files(cli, workdir, text, words):
    (workdir / "mine.toml").write_text(text)
    assert_refused(cli("run", "mine.toml"), "mine.toml", words)


def test_a_method_file_that_does_not_import(cli, workdir):
    (workdir / "broken.py").write_text("import absent_module")
    assert_refused(cli(*RUN, "--method", "broken.py:X"), "broken.py:X", "absent_module")


def test_a_data_file_with_the_wrong_checksum(cli, workdir, monkeypatch):
    (workdir / "BDGP.mat").write_bytes(b"something else")
    monkeypatch.setenv("MVBENCH_DATA", str(workdir))
    monkeypatch.setenv("MVBENCH_CACHE", str(workdir / "cache"))
    assert_refused(cli(*RUN, "--dataset", "bdgp"), "BDGP.mat", "checksum")


def test_flags_narrow_a_file_whose_paths_start_from_its_folder(cli, workdir):
    (workdir / "study").mkdir()
    (workdir / "toy.py").rename(workdir / "study" / "toy.py")
    (workdir / "study" / "mine.toml").write_text(
        """
        datasets = ["synthetic"]
        rates = [0.1, 0.3]
        methods = ["kmeans", { name = "toy.py:Plain", label = "toy", params = { n_init = 7 } }]
        set.kmeans.n_init = 2
        """
    )
    flags = ["--method", "toy", "--rate", "0.3", "--repeats", "1", "--dry-run", "--format", "json"]
    (cell,) = json.loads(cli("run", "study/mine.toml", *flags).stdout)
    assert (cell["method"], cell["rate"], cell["params"]["n_init"]) == ("toy", 0.3, 7)
