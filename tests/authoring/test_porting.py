"""The guide to porting, and what an author needs to find a fault."""

import logging
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import mvbench
from manual import blocks
from mvbench import InputError, porting
from mvbench.fitting.costs import Meter
from mvbench.records import Run
from mvbench.storage.encoding import cell_points
from mvbench.storage.store import Store
from mvbench.workers.process import Printed

BLOCKS = blocks("plugins.md", "## Porting", "## Another environment")
TROUBLE = """\
import ctypes, os, time
from toy import Plain

class Trouble(Plain):
    def spoil(self, Xs):
        print("in trouble", self.n_init)
        if self.n_init == 1:
            self.model.predict([[1.0]])
        if self.n_init == 2:
            ctypes.string_at(0)
        if self.n_init == 3:
            for _ in range(120):
                os.write(2, b"x" * 2**20)
            while os.fstat(2).st_size > 10**8:  # the file must not stay that large
                time.sleep(0.05)
            print("the end")
        if self.n_init == 4:
            breakpoint()
"""


def artifacts(name, file):
    store = Store(name)
    return [store.artifact(run, file) for series in store.read().series for run in series.runs]


@pytest.mark.system
def test_the_guide_ports_its_release_in_15_lines(cli, workdir):
    shutil.copytree(Path(__file__).with_name("release"), workdir / "release")
    for _, text in BLOCKS:
        if named := re.match(r"# (\S+\.py)\n", text):
            (workdir / named[1]).write_text(text)
    assert len(list(filter(None, (workdir / "theirs.py").read_text().splitlines()))) <= 15
    (commands,) = (text for language, text in BLOCKS if language == "bash")
    check, run = (shlex.split(line)[1:] for line in commands.splitlines())
    assert cli(*check).returncode == 0
    assert cli(*run, "--debug").returncode == 0
    ported = mvbench.results("port").query("method != 'cca'")
    assert (ported.acc > 0.6).all()
    for output in artifacts("port", "output.txt")[:2]:  # no line twice, and no count carried over
        assert re.findall(r"evaluation (\d)", output) == ["1", "2"]
    assert not logging.getLogger("release").handlers
    assert "utils" not in sys.modules

    edited = (workdir / "release" / "utils.py").read_text() + "# edited\n"
    (workdir / "release" / "utils.py").write_text(edited)
    assert "2 cells to run, 2 cached" in cli(*run, "--dry-run").stdout
    notebook = subprocess.run([sys.executable, "-c", BLOCKS[-1][1]], capture_output=True, text=True)
    assert "random_state is" in notebook.stdout, notebook.stderr


def test_cuda_on_cpu_keeps_gradients_and_ends_with_its_block():
    with porting.cuda_on_cpu():
        torch.cuda.set_device(1)
        weight = torch.ones(2, device=torch.device("cuda", 1), requires_grad=True)
        layer = torch.nn.Linear(2, 1).to(torch.device("cuda:0"), torch.float64)
        layer(weight.cuda(non_blocking=True).to("cuda", torch.float64)).sum().backward()
    assert weight.grad.tolist() == pytest.approx(layer.weight[0].tolist())
    assert torch.device("cuda:1").type == "cuda"


def test_last_call_reads_a_method_and_says_when_there_was_none():
    class Scorer:
        def score(self, truth, predicted):
            return 1

    with porting.last_call(Scorer, "score") as call:
        assert Scorer().score([0], predicted=[1]) + Scorer().score([0], [2]) == 2
    assert call["predicted"] == [2]
    with porting.last_call(shlex, "split") as call:
        shlex.split("a", comments=True)
        shlex.split("b")
    assert call == {"s": "b"}
    with pytest.raises(RuntimeError, match="never called"), porting.last_call(Scorer, "score"):
        pass
    with pytest.raises(InputError, match="no Python file"), porting.load_release("nowhere.py"):
        pass


@pytest.mark.system
def test_a_run_keeps_where_it_failed_and_what_it_printed(cli, workdir):
    (workdir / "trouble.py").write_text(TROUBLE)
    methods = ", ".join(
        f'{{name = "trouble.py:Trouble", params.n_init = {n}}}' for n in range(1, 5)
    )
    (workdir / "t.toml").write_text(f'datasets = ["synthetic"]\nrepeats = 1\nmethods = [{methods}]')
    result = cli("run", "t.toml", "--jobs", 1)
    rows, outputs = mvbench.results("t"), artifacts("t", "output.txt")
    assert rows.status.tolist() == ["failed", "failed", "finished", "finished"]
    assert re.fullmatch(r"ValueError: X has 1 features.*\(trouble.py, line 8\)", rows.reason[0])
    assert [text.splitlines()[0] for text in outputs] == [f"in trouble {n}" for n in (1, 2, 3, 4)]
    assert re.search(r'trouble.py", line 10 in spoil', outputs[1])
    assert outputs[2].endswith("the end\n")
    assert "bytes are left out" in outputs[2]
    assert len(outputs[2]) < 201_000
    assert "To stop at it, add --debug" in outputs[3]
    assert result.stderr.count("has printed more than 200 kB") == 1
    assert "in trouble 4" in result.stderr
    assert len(result.stderr) < 220_000
    assert "xxx" not in result.stdout


@pytest.mark.system
def test_breakpoint_stops_under_debug_which_takes_no_cluster(cli, workdir):
    (workdir / "trouble.py").write_text(TROUBLE)
    run = ["run", "--dataset", "synthetic", "--method", "trouble.py:Trouble", "--repeats", "1"]
    run += ["--set", "Trouble.n_init=4", "--debug"]
    command = [sys.executable, "-m", "mvbench", *run]
    result = subprocess.run(command, input="p len(Xs[0]) + 7\nc\n", capture_output=True, text=True)
    assert (result.returncode, "307" in result.stderr) == (0, True)
    refused = cli(*run, "--scheduler", "tcp://127.0.0.1:1")
    assert (refused.returncode, "Leave out" in refused.stderr) == (2, True)


@pytest.mark.parametrize("sizes", [[10], [150_000], [99_999, 2, 99_999], [70_000] * 5])
def test_the_ends_of_the_output_are_kept_however_it_arrives(sizes):
    text = np.random.RandomState(0).choice(list(b"abcdef"), sum(sizes)).astype(np.uint8).tobytes()
    printed, run = Printed(None), Run("finished")
    for part in np.split(np.frombuffer(text, np.uint8), np.cumsum(sizes)[:-1]):
        printed.add(part.tobytes())
    printed.keep_with(run)
    gap = f"\n[{len(text) - 200_000:,} bytes are left out]\n".encode()
    expected = text if len(text) <= 200_000 else text[:100_000] + gap + text[-100_000:]
    assert run.files["output.txt"].encode() == expected


@pytest.mark.parametrize(
    "keys",
    [
        {"protocol": "misalign+samples", "views": 2, "holdout": 0.2, "seed": 1000},
        {"fill": "mean", "holdout": 0.3, "set": {"synthetic": {"n_samples": 80}}},
        {"complete_only": True},
    ],
)
def test_draw_gives_what_the_method_is_given(workdir, keys):
    (workdir / "seen").mkdir()
    method = {"name": "toy.py:NeedsComplete" if "fill" in keys else "toy.py:Plain"}
    method["params"] = {"folder": "seen"}
    same = {{"protocol": "protocols"}.get(k, k): v for k, v in keys.items() if k != "complete_only"}
    claims = ["incomplete"] if "complete_only" in keys else []
    mvbench.run(
        datasets="synthetic",
        methods=[method],
        rates=0.4,
        repeats=2,
        claims=claims,
        debug=True,
        **same,
    )
    given = np.load(max((workdir / "seen").iterdir()))
    data = mvbench.draw("synthetic", rate=0.4, repeat=1, **keys)
    assert len(data.Xs) == len(given)
    for X, seen in zip(data.Xs, given.values(), strict=True):
        np.testing.assert_array_equal(X, seen)
    last = mvbench.results("default").run_id.iloc[-1]
    state = Store("default").runs.client.get_run(last).data.params["random_state"]
    assert state in data.notes[-1]


def test_draw_keeps_each_label_with_its_sample_and_refuses_bad_input():
    values = np.arange(40.0)[:, None] + [0.5, 100]
    whole = mvbench.Dataset({"a": values, "b": -values}, np.arange(40) % 3)
    data = mvbench.draw(whole, rate=0.5, complete_only=True)
    assert (data.labels == data.Xs[0][:, 0].astype(int) % 3).all()
    assert data.n_samples == 20
    for bad in ({"rate": 2}, {"repeat": -1}, {"protocol": "sample"}, {"set": {"x": {}}}):
        with pytest.raises(InputError):
            mvbench.draw(whole, **bad)


def test_loading_a_library_is_no_cost_of_a_fit_but_running_a_script_is(tmp_path, monkeypatch):
    busy = "import time\nend = time.process_time() + 0.2\nwhile time.process_time() < end: pass\n"
    for folder, name, text in (
        ("site-packages", "a_library", ""),
        ("own", "a_script", "import a_library\n"),
    ):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / f"{name}.py").write_text(text + busy)
        monkeypatch.syspath_prepend(tmp_path / folder)
    with Meter() as meter:
        __import__("a_script")
    assert 0.2 <= meter.cpu_seconds < 0.4  # what the two burn by the CPU's own clock


def test_curves_whose_names_differ_in_punctuation_stay_apart():
    run = Run("finished", curves={"recall@5": [1.0], "recall#5": [2.0], "recall_5": [3.0]})
    assert {name: value for name, value, _ in cell_points(run)} == {
        "curve/recall_5": 3.0,
        "curve/recall_5-2": 1.0,
        "curve/recall_5-3": 2.0,
    }


@pytest.mark.system
def test_torch_is_seeded_even_if_the_method_is_the_first_to_import_it():
    code = """
from mvbench.fitting.fit import seeded_generators
with seeded_generators(3):
    with seeded_generators(7):
        import torch
        print(torch.initial_seed())
    print(torch.initial_seed())
"""
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"7", b"3"]
