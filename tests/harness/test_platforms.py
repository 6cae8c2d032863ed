"""Devices, libraries, ports and limits that differ from one machine to the next."""

import socket
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
import torch
from packaging.requirements import Requirement

import mvbench
from mvbench import InputError, Unsuitable
from mvbench._toolkit import graphs
from mvbench._toolkit.deep import layers
from mvbench.methods.resolving import resolve_method
from mvbench.methods.spec import MethodSpec
from mvbench.ui import pages
from mvbench_baselines import graph
from mvbench_baselines.shared import kernels
from toy_data import accuracy, blobs


def identity(device):
    return resolve_method(MethodSpec(name="completer", params={"device": device})).record.identity


def test_auto_on_a_gpu_is_not_the_same_run_as_auto_on_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    on_cpu = identity("auto")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    # Resolving imports the toolkit afresh, so the card is simulated in torch itself.
    ones = torch.ones
    monkeypatch.setattr(torch, "ones", lambda *shape, device: ones(*shape))
    assert identity("auto") != on_cpu


def test_a_card_that_allocates_but_runs_no_kernel_is_refused_and_auto_passes_it_by(monkeypatch):
    ones = torch.ones

    def on_an_old_card(*shape, device):
        if device.type == "cuda":
            raise RuntimeError("CUDA error: no kernel image is available\nFor debugging, ...")
        return ones(*shape)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", on_an_old_card)
    assert layers.choose_device("auto").type == "cpu"
    with pytest.raises(InputError, match=r"\(CUDA error: no kernel image is available\)"):
        layers.choose_device("cuda")


def test_a_device_that_cannot_run_stops_the_command_before_any_cell(cli):
    flags = ["--dataset", "synthetic", "--method", "kmeans", "--method", "proimp"]
    result = cli("run", *flags, "--set", "proimp.device=cuda:99")
    assert (result.returncode, "cells to run" in result.stderr) == (2, False)
    assert "proimp: device 'cuda:99' is not available" in result.stderr


@pytest.mark.parametrize("broken", [False, True])
@pytest.mark.parametrize("exact_up_to", [10, 1000])
def test_graph_runs_with_faiss_broken_or_not_and_a_numpy_count(
    tmp_path, monkeypatch, broken, exact_up_to
):
    monkeypatch.setattr(graph, "_EXACT_UP_TO", exact_up_to)
    if broken:
        (tmp_path / "faiss.py").write_text("raise AttributeError('_ARRAY_API not found')")
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.delitem(sys.modules, "faiss", raising=False)
    monkeypatch.setattr(graphs, "_faiss_loads", graphs._faiss_loads.__wrapped__)
    Xs, truth = blobs(300)
    model = graph.FusedGraph(np.int64(3), 0, n_neighbours=np.int64(10))
    assert accuracy(truth, model.fit_predict(Xs)) == 1


@pytest.mark.parametrize(
    ("system", "machine", "left_out"),
    [
        ("linux", "x86_64", []),
        ("darwin", "arm64", ["faiss-cpu"]),
        ("darwin", "x86_64", ["faiss-cpu", "torch"]),
    ],
)
def test_no_platform_is_asked_for_a_wheel_that_it_lacks(system, machine, left_out):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    here = {"sys_platform": system, "platform_machine": machine}
    required = map(Requirement, project["project"]["dependencies"])
    assert [r.name for r in required if r.marker and not r.marker.evaluate(here)] == left_out


def test_the_ui_steps_over_a_port_that_is_taken(monkeypatch):
    with socket.create_server((pages.HOST, 0)) as taken:
        with socket.create_server((pages.HOST, 0)) as released:
            ports = [each.getsockname()[1] for each in (taken, released)]
        monkeypatch.setattr(pages, "_USUAL_PORTS", ports)
        assert pages.free_port() == ports[1]


def test_max_mb_holds_for_registered_datasets(monkeypatch):
    with pytest.raises(InputError, match=r"'digit' would expand the data to at least 5\.2 MB"):
        mvbench.load_dataset("digit", max_mb=5)
    assert mvbench.load_dataset("digit", max_mb=6).n_samples == 2000
    monkeypatch.setenv("MVBENCH_MAX_MB", "100")
    with pytest.raises(InputError, match="past the limit of 100 MB"):
        mvbench.load_dataset("synthetic", n_samples=10**11)


def test_max_mb_reaches_the_file_that_a_registered_dataset_reads(plugin, tmp_path, monkeypatch):
    np.savez(tmp_path / "data.npz", a=np.random.default_rng(0).random((3000, 100), np.float32))
    load = f"lambda: load_dataset({str(tmp_path / 'data.npz')!r})"
    plugin(f"@hookimpl\ndef mvbench_datasets():\n    return [DatasetEntry('filed', '', {load})]")
    monkeypatch.setenv("MVBENCH_MAX_MB", "1")
    assert mvbench.load_dataset("filed", max_mb=10).n_samples == 3000
    with pytest.raises(InputError, match="past the limit of 1 MB"):
        mvbench.load_dataset("filed")


def test_the_kernels_ceiling_follows_the_limit_on_memory(monkeypatch):
    kernels.check_room([23_000])
    for limit, size, error in (("1000", 10_000, Unsuitable), ("much", 1, InputError)):
        monkeypatch.setenv("MVBENCH_MAX_MEMORY", limit)
        with pytest.raises(error, match="MVBENCH_MAX_MEMORY"):
            kernels.check_room([size])
    monkeypatch.setenv("MVBENCH_MAX_MEMORY", "20000")
    kernels.check_room([40_000])
