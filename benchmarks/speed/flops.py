"""The FLOPs in a fit's dense layers, from their sizes. A test compares them with torch's counter.

A pass over a layer costs 2 FLOPs a weight and sample. A backward or forward-mode pass costs two
passes, or one in the first layer, as the data has no gradient.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from mvbench._toolkit.deep.fusion import FEWEST_STEPS, HEAD_WIDTH
from mvbench_dsimvc import pretraining
from mvbench_dsimvc.schedule import default_steps

Params = Mapping[str, Any]


def dsimvc_stages(
    params: Params, dims: Sequence[int], mask: np.ndarray, n_clusters: int
) -> dict[str, float]:
    """FLOPs by stage, for data with both complete and incomplete samples."""
    widths, width = params["widths"], params["widths"][-1]
    n_complete = int(mask.all(axis=1).sum())
    n_incomplete = len(mask) - n_complete
    steps = {
        name: default if params[name] is None else params[name]
        for name, default in default_steps(n_complete).items()
    }
    batch, imputed_batch = (min(params["batch_size"], n) for n in (n_complete, n_incomplete))

    # For one sample, by view.
    first = np.array([_pass(dim, widths[0]) for dim in dims])
    encoder = np.array([_pass(dim, *widths) for dim in dims])
    features = encoder + _pass(width, width, params["feature_dim"])
    learner = features + _pass(width, width, n_clusters)
    forward, derivative = learner.sum(), (2 * learner - first).sum()

    refreshes = {
        "iteration": steps["iterations"],
        "epoch": steps["iterations"] // max(n_complete // params["batch_size"], 1),
        "never": 0,
    }[params["refresh"]]
    autoencoder_batch = min(params["pretrain_batch_size"], n_complete)
    # Complete: now and after the look-ahead. Imputed: two gradients and the forward-mode pass.
    step = batch * 2 * (forward + derivative) + imputed_batch * (2 * forward + 3 * derivative)
    stages = {
        "autoencoders": steps["pretrain_steps"] * autoencoder_batch * (6 * encoder - first).sum(),
        "warm-up": steps["warmup_steps"] * batch * (3 * features - first).sum(),
        "bi-level steps": steps["iterations"] * step,
        "neighbours' features": (1 + refreshes) * mask.sum(axis=0) @ features,
        "read-out": mask.sum(axis=0) @ learner + n_incomplete * forward,
    }
    sampled = min(n_complete, pretraining._HEAD_SAMPLES)
    head = len(dims) * _pass(width, width, n_clusters)
    head_step = batch * (3 * head - len(dims) * _pass(width, width))
    if params["head_init"] == "spectral":
        stages["head"] = sampled * encoder.sum() + pretraining._HEAD_STEPS * head_step
    elif params["head_starts"]:
        start = pretraining._START_STEPS * head_step + sampled * head
        stages["head"] = sampled * encoder.sum() + params["head_starts"] * start
    return {name: float(flops) for name, flops in stages.items()}


def dsmvc_flops(
    params: Params, dims: Sequence[int], n_samples: int, n_clusters: int, epochs: int
) -> float:
    """For one start on vector views, which ran for `epochs`."""
    widths, block = params["widths"], params["block_epochs"]
    # Two of the three branches read each view.
    first = 2 * sum(_pass(dim, widths[0]) for dim in dims)
    encoders = 2 * sum(_pass(dim, *widths) for dim in dims)
    head = _pass(widths[-1], HEAD_WIDTH, n_clusters)
    batch = min(params["batch_size"], n_samples)
    steps = n_samples // batch

    network_epochs = sum(epoch // block % 2 == 0 for epoch in range(epochs))
    lambda_blocks = len(range(block, epochs, 2 * block))
    checked_pairs = sum(
        params["tol"] > 0 and pair * block * steps >= FEWEST_STEPS
        for pair in range(1, epochs // (2 * block) + 1)
    )
    read_outs = lambda_blocks + 2 * checked_pairs + 2  # the last two give the risk and the labels
    training = steps * batch * (network_epochs * (3 * encoders - first) + epochs * 3 * head)
    return float(training + read_outs * n_samples * (encoders + head))


def _pass(*widths: int) -> int:
    return 2 * sum(a * b for a, b in pairwise(widths))
