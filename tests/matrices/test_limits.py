"""What each worker may use."""

import subprocess
import tempfile

import psutil
import pytest

import mvbench
from servers import running, wait_for

pytestmark = pytest.mark.system


def test_a_method_past_the_memory_limit_costs_its_own_cell(workdir):
    methods = ["toy.py:Greedy", "toy.py:Plain"]
    rows = mvbench.run(datasets="synthetic", methods=methods, repeats=1, jobs=1, max_memory=600)
    assert rows.status.tolist() == ["failed", "finished"]
    assert "the limit is 600" in rows.reason[0]


def test_workers_share_the_gpus_out_and_nothing_listens(workdir, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    monkeypatch.setenv("TMPDIR", str(workdir))
    run = ["-m", "mvbench", "run", "--dataset", "synthetic", "--method", "toy.py:Waits"]

    def devices():
        return sorted(filter(None, (path.read_text() for path in workdir.glob("waiting-*"))))

    with running(*run, "--jobs", "3", stderr=subprocess.DEVNULL) as command:
        wait_for(lambda: len(devices()) == 3)
        assert devices() == ["3", "3", "5"]
        family = [parent := psutil.Process(command.pid), *parent.children(recursive=True)]
        assert not [socket for process in family for socket in process.net_connections()]


def test_a_gpu_named_by_its_number_is_in_sight_and_dasks_malloc_setting_is_not(
    workdir, monkeypatch
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")
    monkeypatch.setattr(tempfile, "tempdir", str(workdir))
    settings = [{"device": "cuda"}, {"variable": "MALLOC_TRIM_THRESHOLD_"}, {"device": "cuda:1"}]
    methods = [{"name": "toy.py:NotesEnvironment", "params": params} for params in settings]
    mvbench.run(datasets="synthetic", methods=methods, repeats=1, jobs=1)
    assert [(workdir / f"seen-{end}").read_text() for end in "au1"] == ["3", "unset", "3,5"]


def test_a_methods_own_ceiling_follows_max_memory_and_its_skip_is_tried_again(workdir):
    (workdir / "large.py").write_text(
        "from mvbench._toolkit.common import check_memory\nfrom toy import Plain\n"
        "class Large(Plain):\n    def spoil(self, Xs):\n        check_memory(5e9, 'Use less.')\n"
    )
    experiment = {"datasets": "synthetic", "methods": "large.py:Large", "repeats": 1, "jobs": 1}
    (reason,) = mvbench.run(**experiment).reason
    assert "at most 3 GB. Use less. If you have the memory, raise --max-memory" in reason
    assert mvbench.run(max_memory=8000, **experiment).status.tolist() == ["finished"]
