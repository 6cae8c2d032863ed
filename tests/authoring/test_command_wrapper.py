import json
import pickle
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from scipy.io import loadmat

from mvbench import InputError, Unsuitable
from mvbench_baselines.command import Command
from toy_data import blobs

XS, _ = blobs(n_samples=6, missing=0.5)
HEAD = "import os, shutil, subprocess, sys, time\nsource, result = sys.argv[1:3]\n"
ANSWER = "open(result, 'w').write('0 1 2 0 1 2')\n"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def wrap(body, *arguments, seed=0, **params):
    Path("my fit.py").write_text(HEAD + body)
    return Command(3, seed, command=[sys.executable, "-S", "my fit.py", *arguments], **params)


def test_an_npz_file_holds_the_masked_views_and_nothing_else():
    wrap("shutil.copy(source, 'seen.npz')\n" + ANSWER).fit(XS)
    with np.load("seen.npz", allow_pickle=False) as seen:
        assert set(seen) == {"view1", "view2", "mask", "n_clusters", "seed"}
        assert seen["n_clusters"] == 3
        for number, X in enumerate(XS):
            np.testing.assert_array_equal(seen[f"view{number + 1}"], X)
            np.testing.assert_array_equal(seen["mask"][:, number], ~np.isnan(X[:, 0]))


def test_a_mat_file_holds_a_cell_array_also_when_the_views_are_alike():
    Xs, _ = blobs(n_samples=6, dims=(4, 4), missing=0.5)
    wrap("shutil.copy(source, 'seen.mat')\n" + ANSWER, format="mat").fit(Xs)
    seen = loadmat("seen.mat")
    assert {name for name in seen if name[0] != "_"} == {"X", "mask", "n_clusters", "seed"}
    assert seen["X"].shape == (1, 2)
    np.testing.assert_array_equal(seen["X"][0, 1], Xs[1])


def test_placeholders_are_filled_and_no_shell_reads_the_rest():
    body = "open('seen', 'w').write('\\n'.join(sys.argv[1:]))\n" + ANSWER
    literal = ["$HOME", "; touch made", "*", "X{1}"]
    seen = []
    for seed in (0, 0, 1):
        wrap(body, "{input}", "{output}", "{seed}", "k={n_clusters}", *literal, seed=seed).fit(XS)
        seen.append(Path("seen").read_text().splitlines())
    assert seen[0][3:] == ["k=3", *literal]
    assert seen[0][2] == seen[1][2] != seen[2][2]
    assert not Path("made").exists()
    assert not Path(seen[0][0]).parent.exists()


@pytest.mark.parametrize(
    "text", ["1\n2\n3\n1\n2\n3\n", "0,1,2,0,1,2", "0e0 1.0 2.00e+00 0 1 2", "4 7 -1 4 7 -1"]
)
def test_labels_come_back_as_integers_from_zero(text):
    labels = wrap(f"open(result, 'w').write({text!r})").fit_predict(XS)
    assert labels.tolist() == [0, 1, 2, 0, 1, 2]


class Touches:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("print('warming up'); 1 / 0", r"status 1\. It last printed: ZeroDiv(.|\n)*warming up"),
        (ANSWER + "sys.exit(3)", "status 3. It printed nothing"),
        ("os.kill(os.getpid(), 9)", "killed by signal 9"),
        ("print('done')", "wrote no labels.*It printed: done"),
        ("input()", "EOFError"),
        ("open(result, 'w').write('0 1')", "wrote 2 labels. Write 6"),
        ("open(result, 'w').write('0 1 2 0 1 nan')", "'nan' as a label"),
        ("open(result, 'w').write('0 1 2 0 1 .5')", "'.5' as a label"),
        ("open(result, 'w').write('0 ' * 10**5)", "200,000 bytes"),
        (f"open(result, 'wb').write({pickle.dumps(Touches())!r})", "as a label"),
        ("os.write(1, b'\\xff' * 10**6 + b'the end')", "the end"),
    ],
    ids=range(11),
)
def test_a_failure_says_why_with_the_end_of_the_output(body, words):
    with pytest.raises(RuntimeError, match=words) as failure:
        wrap(body).fit(XS)
    assert len(str(failure.value)) < 7000
    assert not Path("unpickled").exists()


def has_ended(pid):
    for _ in range(200):
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.05)
                continue
        return True
    return False


def test_the_time_out_kills_children_orphans_and_those_in_other_sessions():
    body = """
nap = [sys.executable, '-S', '-c', 'import time; time.sleep(60)']
pids = [os.getpid(), *(subprocess.Popen(nap, start_new_session=s).pid for s in (False, True))]
if os.fork() == 0:
    print(*pids, subprocess.Popen(nap).pid, flush=True)
    os._exit(0)
time.sleep(60)
"""
    with pytest.raises(TimeoutError, match="stopped after 3 seconds") as failure:
        wrap(body, timeout=3).fit(XS)
    pids = str(failure.value).partition("It printed: ")[2].split()
    assert [has_ended(int(pid)) for pid in pids] == [True] * 4


@pytest.mark.parametrize(
    ("arguments", "files", "edited"),
    [
        ([], [], "my fit.py"),
        (["--config=my settings.yml"], [], "my settings.yml"),
        (["source('my fit.R')"], [], "my fit.R"),
        (["solve('{input}', '{output}')"], [], "solve.m"),
        ([], ["code"], "code/inner/layers.py"),
    ],
)
def test_the_fingerprint_follows_the_files_that_are_named(arguments, files, edited):
    Path("code/inner/__pycache__").mkdir(parents=True)
    Path(edited).touch()
    method = wrap(ANSWER, *arguments, files=files)
    before = method.fingerprint()
    for unrelated in ("notes.txt", "code/inner/__pycache__/layers.pyc"):
        Path(unrelated).write_text("x")
    assert method.fingerprint() == before
    Path(edited).write_text("edited")
    assert method.fingerprint() != before


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"command": ()}, "must name a program"),
        ({"command": ["a", 1]}, "must name a program"),
        ({"command": "a 'b"}, "cannot be split"),
        ({"command": "no-such-program x"}, "no program 'no-such-program'"),
        ({"command": [sys.executable, "{input}"]}, "both"),
        ({"format": "pickle"}, "format must be"),
        ({"timeout": 0}, "timeout must be"),
        ({"files": "code"}, "list of paths"),
        ({"files": ["nowhere"]}, "no file or folder"),
        ({"requires": {"views": 2}}, "min_views"),
    ],
)
def test_bad_parameters_are_refused_before_any_work(params, words):
    with pytest.raises(InputError, match=words):
        Command(**{"command": [sys.executable], **params}).check_params()


def test_requires_declares_the_needs():
    with pytest.raises(Unsuitable, match="complete data"):
        wrap(ANSWER, requires={"complete": True}).fit(XS)


@pytest.mark.system
def test_editing_the_script_runs_its_cells_again(cli):
    def run(body):
        command = wrap("open('calls', 'a').write('x')\n" + body).command
        flags = ["--dataset", "synthetic", "--set", "synthetic.n_samples=6", "--repeats", "1"]
        flags += ["--method", "command", "--set", f"command.command={json.dumps(command)}"]
        (row,) = json.loads(cli("run", *flags, "--format", "json").stdout)
        return row["status"], len(Path("calls").read_text()), row["reason"]

    assert run(ANSWER) == run(ANSWER) == ("finished", 1, None)
    status, n_calls, reason = run("sys.exit('no licence')")
    assert (status, n_calls) == ("failed", 2)
    assert "no licence" in reason
