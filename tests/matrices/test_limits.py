"""What each worker may use."""

import subprocess

import psutil

import mvbench
from servers import running, wait_for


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
