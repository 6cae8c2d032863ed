"""That the speed benchmark counts and compares the right things. Nothing here is timed."""

from contextlib import nullcontext
from functools import partial
from unittest.mock import patch

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

import mvbench
from benchmarks.speed import commands, flops, growth, rates, step, trainers
from benchmarks.speed.measuring import Options
from mvbench._toolkit.deep import layers
from mvbench.toolkit import presence
from mvbench_dsimvc import DSIMVC
from mvbench_dsimvc.losses import sample_losses
from mvbench_dsmvc import DSMVC
from toy_data import blobs


def counted(model, Xs):
    with FlopCounterMode(display=False) as counter:
        model.fit(Xs)
    return counter.get_total_flops()


@pytest.mark.parametrize("changes", [{}, {"refresh": "epoch", "head_init": "spectral"}])
def test_dsimvc_flops_agree_with_torch(changes, monkeypatch):
    monkeypatch.setattr(layers, "USES_ONEDNN", False)  # the counter does not know its product
    Xs, _ = blobs(80, missing=0.5)
    sizes = {"widths": (200, 300, 100), "feature_dim": 8, "batch_size": 16}
    model = DSIMVC(3, 0, pretrain_steps=3, warmup_steps=4, iterations=5, **sizes, **changes)
    stages = flops.dsimvc_stages(model.get_params(), [X.shape[1] for X in Xs], presence(Xs), 3)
    assert sum(stages.values()) == pytest.approx(counted(model, Xs), rel=0.01)


def test_dsmvc_flops_agree_with_torch(monkeypatch):
    monkeypatch.setattr(layers, "USES_ONEDNN", False)
    Xs, _ = blobs(70)
    model = DSMVC(3, 0, epochs=5, block_epochs=2, batch_size=16, precision="float32")
    expected = flops.dsmvc_flops(model.get_params(), [X.shape[1] for X in Xs], 70, 3, epochs=5)
    assert expected == pytest.approx(counted(model, Xs), rel=0.01)


def small_trainers():
    model = DSIMVC(3, widths=(9, 8), feature_dim=6, batch_size=8)
    return step.trainers_for(model, blobs(40, missing=0.5)[0])


def test_the_two_steps_have_the_same_gradients(monkeypatch):
    monkeypatch.setattr(step, "N_STEPS", 1)
    assert step.side_by_side(small_trainers(), nullcontext, nullcontext)[2] < 1e-3
    monkeypatch.setattr(step, "sample_losses", lambda z, q: 2 * sample_losses(z, q))
    assert step.side_by_side(small_trainers(), nullcontext, nullcontext)[2] > 0.1


def test_lending_onednn_to_plain_autograd_adds_no_products(monkeypatch):
    monkeypatch.setattr(layers, "_LEAST_WORK", 0)
    monkeypatch.setattr(layers, "_product", torch.nn.functional.linear)  # which the counter knows
    lent = partial(patch.multiple, layers, USES_ONEDNN=True, _Affine=step.TwiceDifferentiable)
    work = []
    for kernels in (lent, partial(patch.object, layers, "USES_ONEDNN", False)):
        steps = step.plain_steps(small_trainers()())
        with kernels():
            work.append(step._gflop(steps))
    assert work[0] == work[1]


def calls_by_stage(method, monkeypatch):
    monkeypatch.setattr(growth, "DATASET", "synthetic")
    return {stage: n for stage, (n, _) in growth.profiled(method, 100).items()}


def test_the_profile_counts_the_stages_of_kmeans(monkeypatch):
    calls = calls_by_stage("kmeans", monkeypatch)
    assert calls["choosing the starts"] == 10
    assert calls["iterations"] >= 10


def test_the_profile_counts_the_stages_of_graph(monkeypatch):
    for_each_view = dict.fromkeys(["principal components", "neighbour search"], 3)
    once = dict.fromkeys(["checks and scaling", "eigenvectors", "k-means"], 1)
    assert calls_by_stage("graph", monkeypatch) == for_each_view | once


def test_the_other_checkout_is_the_one_that_is_timed(tmp_path, monkeypatch):
    for name in ("here", "other"):
        (package := tmp_path / name / "mvbench").mkdir(parents=True)
        (package / "__init__.py").touch()
        (package / "__main__.py").write_text(
            f"import time\nprint({name!r}, file=open({str(tmp_path / 'log')!r}, 'a'))\n"
            "while time.process_time() < 0.05: pass"  # more than a tick of the clock
        )
    monkeypatch.setattr(commands, "HERE", tmp_path / "here")
    monkeypatch.setattr(commands, "N_ROUNDS", 1)
    assert len(list(commands.run(Options("", None, 0, str(tmp_path / "other"))))) == 3
    assert (tmp_path / "log").read_text().split() == ["here"] * 3 + ["other"] * 3
    with pytest.raises(mvbench.InputError, match="--against"):
        next(commands.run(Options("", None, 0, str(tmp_path))))


def test_a_stored_comparison_reads_only_the_runs_of_its_setting(workdir, monkeypatch):
    monkeypatch.setattr(rates, "measure", lambda: rates.Rates(40e9, 160e9, 320e9))
    short = {"widths": [8], "epochs": 2}
    runs = mvbench.run(
        name="short",
        datasets=["synthetic"],
        views=[2, 3],
        methods=["kmeans", {"name": "dsmvc", "label": "dsmvc", "params": short}],
        repeats=2,
        debug=True,
    )
    ours = runs.query("method == 'dsmvc' and views == 2")
    release = trainers.Release("synthetic", 2, None, 1000, 50)
    options = Options("unused.db", "mlflow.db", 0)

    row = trainers.compared("dsmvc", "short", 5, release, options)
    assert row["Repeats"] == "2"
    assert row["Release, estimated s"] == "2000"
    assert row["Times less"] == f"{2000 / ours.cpu_seconds.mean():.1f}"
    assert row["Times less, at the best float32 rate"] == f"{500 / ours.cpu_seconds.mean():.1f}"
    assert row["ACC (lowest)"] == f"{100 * ours.acc.mean():.2f} ({100 * ours.acc.min():.2f})"
    assert not (workdir / "unused.db").exists()
    with pytest.raises(mvbench.InputError, match="has no run"):
        trainers.compared("dsimvc", "short", 5, release, options)
