"""No file of the user's is lost."""

import io
import os
import shutil
import sys
from pathlib import Path

import pytest

import mvbench
from mvbench import InputError
from mvbench.cli.main import main
from mvbench.data.files import LEDGER, Job, write_whole
from mvbench.storage.location import local_folder
from mvbench_baselines.command import Command


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_job_replaces_only_its_own_unedited_files(tmp_path):
    job, ours, theirs = Job("a"), tmp_path / "ours", tmp_path / "theirs"
    for text in "1231":
        job.write({ours: text})
    theirs.write_text("my paper")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="theirs: it exists, and mvbench has no record"):
        job.write({ours: "4", theirs: "4"})
    for other in (Job("b"), Job("a", tmp_path / "other.db")):
        with pytest.raises(InputError, match="another command"):
            other.write({ours: "4"})
    assert contents(tmp_path) == before
    ours.write_text("2")
    with pytest.raises(InputError, match="edited"):
        job.check(ours)
    ours.unlink()
    Job("b").write({ours: "5"})
    assert ours.read_text() == "5"


def test_outputs_may_move_with_their_source_and_an_empty_file_is_no_loss(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/out").touch()
    Job("x", tmp_path / "a/data").write({tmp_path / "a/out": "1"})
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    Job("x", tmp_path / "b/data").write({tmp_path / "b/out": "2"})
    assert [(tmp_path / at / "out").read_text() for at in "ab"] == ["1", "2"]


@pytest.mark.parametrize("ledger", ["out\n", '["out"]\n7\n', "\udcff"])
def test_a_ledger_without_digests_vouches_for_nothing(tmp_path, ledger):
    (tmp_path / LEDGER).write_bytes(os.fsencode(ledger))
    (tmp_path / "out").write_text("perhaps edited")
    with pytest.raises(InputError, match="no record"):
        Job("a").check(tmp_path / "out")


@pytest.mark.parametrize("step", ["write_bytes", "replace"])
@pytest.mark.parametrize("failing", range(5))
@pytest.mark.parametrize("failure", [OSError(28, "No space left"), KeyboardInterrupt()])
def test_a_failed_write_leaves_all_as_it_was(tmp_path, monkeypatch, step, failing, failure):
    Job("a").write({tmp_path / "one": "1", tmp_path / "two": "1"})
    before, real, calls = contents(tmp_path), getattr(Path, step), iter(range(99))

    def flaky(*arguments):
        if next(calls) == failing:
            raise failure
        return real(*arguments)

    monkeypatch.setattr(Path, step, flaky)
    with pytest.raises(InputError if isinstance(failure, OSError) else KeyboardInterrupt):
        Job("a").write({tmp_path / name: "2" for name in ("one", "new/deep/file", "two")})
    assert contents(tmp_path) == before


def test_a_stream_is_written_and_not_replaced():
    Job("a").write({Path(os.devnull): "1"})
    write_whole({Path(os.devnull): "1"})
    assert not Path(os.devnull).is_file()


def test_commands_stop_before_another_experiments_files_and_edited_ones(cli, workdir):
    mvbench.run(name="a", datasets=["synthetic"], methods=["kmeans"], repeats=1, debug=True)
    for arguments in [("export", "a", "-o", "a.jsonl")] * 2 + [("report", "a", "-o", "paper")]:
        assert cli(*arguments).returncode == 0
    assert cli("import", "a.jsonl", "--name", "b").returncode == 0
    for name in ("report-tables.tex", "compare-kmeans.csv", "leaderboard.tex"):
        (workdir / "paper" / name).write_text("mine")
    before = contents(workdir)
    for arguments, cause in [
        (("export", "b", "-o", "a.jsonl"), "another command"),
        (("export", "a", "-o", "toy.py"), "no record"),
        (("report", "b", "-o", "paper"), "another command"),
        (("report", "a", "-o", "paper"), "edited"),
        (("compare", "a", "--method", "kmeans", "-o", "paper"), "no record"),
        (("leaderboard", "-o", "paper"), "no record"),
    ]:
        result = cli(*arguments)
        assert (result.returncode, cause in result.stderr) == (2, True), result.stderr
    assert contents(workdir) == before


def test_data_on_standard_output_is_utf8(tmp_path, monkeypatch):
    rows = "".join(f"样本{i},{i % 2 * 9 + i / 50},{i * i % 7 / 7}\n" for i in range(20))
    for name in ("甲", "乙"):
        (tmp_path / f"{name}.csv").write_text(f"id,a,b\n{rows}", "utf-8")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(piped := io.BytesIO(), "cp1252"))
    monkeypatch.setattr(sys, "argv", ["mvbench", "inspect", str(tmp_path), "--format", "table"])
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with pytest.raises(SystemExit):
        main()
    sys.stdout.flush()
    assert "甲" in piped.getvalue().decode()


def test_windows_paths_and_network_shares_stay_whole():
    command = Command(command=r'C:\tools\solve.exe "D:\my data\" \\host\a#1 {input} {output}')
    assert command._arguments()[:3] == [r"C:\tools\solve.exe", "D:\\my data\\", r"\\host\a#1"]
    assert local_folder("file://nas/lab/my%20runs") == Path("//nas/lab/my runs")
    assert local_folder("file://localhost/lab") == local_folder("file:///lab") == Path("/lab")
