"""Settings under which each registered method fits a small dataset quickly.

The golden labels depend on them: see tests/golden/regenerate.py before changing one.
"""

import sys

from mvbench import MethodEntry
from mvbench.plugins.catalog import catalog

# Farthest-first centres, compared on observed features. It starts far sooner than scikit-learn.
SCRIPT = """
import sys
import numpy as np

data = np.load(sys.argv[1])
X = np.hstack([data[name] for name in data if name.startswith("view")])
complete = data["mask"].all(axis=1)
X = X if complete.any() else np.nan_to_num(X)
centre = np.random.RandomState(data["seed"]).choice(np.flatnonzero(~np.isnan(X).any(axis=1)))
distances = []
for _ in range(data["n_clusters"]):
    distances.append(np.nanmean((X - X[centre]) ** 2, axis=1))
    centre = np.argmax(np.min(distances, axis=0) * complete)
np.savetxt(sys.argv[2], np.argmin(distances, axis=0))
"""
FUSION = {"widths": [32, 16], "epochs": 6, "batch_size": 60, "learning_rate": 3e-3}
DSIMVC = {
    "widths": [32, 32],
    "feature_dim": 8,
    "pretrain_rate": 3e-3,
    "learning_rate": 3e-3,
    "pretrain_steps": 20,
    "warmup_steps": 15,
    "iterations": 8,
    "batch_size": 64,
    "head_starts": 2,
}
AUTOENCODERS = {
    "widths": [24],
    "code_size": 6,
    "pretrain_epochs": 10,
    "pretrain_rate": 1e-2,
    "epochs": 4,
}
# For tests that only need every stage of training to run.
BRIEF = {"epochs": 2, "pretrain_epochs": 1, "warmup_epochs": 1, "identity_epochs": 1}
SMALL = {
    "cdimc-net": {
        "hidden_size": 32,
        "min_width": 1,
        "pretrain_epochs": 10,
        "rounds": 3,
        "epochs_per_round": 1,
    },
    "comic": {"max_iter": 10},
    "completer": {
        "hidden_size": 32,
        "code_size": 8,
        "epochs": 15,
        "warmup_epochs": 5,
        "learning_rate": 3e-3,
    },
    "cpspan": AUTOENCODERS,
    "dcg": {"hidden_size": 24, "code_size": 8, "widths": [8], "epochs": 12, "learning_rate": 1e-2},
    "divide": {
        "hidden_size": 24,
        "code_size": 8,
        "epochs": 12,
        "ramp_epochs": 2,
        "identity_epochs": 6,
        "momentum": 0.5,
    },
    "dsmvc-corners": FUSION | {"epochs": 4, "warmup_steps": 10, "block_epochs": 2},
    "dvimc": AUTOENCODERS | {"pretrain_epochs": 20},
    "freecsl": AUTOENCODERS,
    "imvc-cbg": {"n_init": 2, "max_iter": 5},
    "proimp": {"widths": [24, 24], "code_size": 8, "epochs": 12, "warmup_epochs": 8},
    "simvc-sa": {"n_init": 2, "max_iter": 10},
    "simvc-sa-oracle": {"n_init": 1, "max_iter": 3},
    "comvc": FUSION | {"warmup_steps": 10},
    "dsimvc": DSIMVC,
    "dsimvc-fast": DSIMVC,
    "dsimvc-unweighted": DSIMVC,
    "dsmvc": FUSION | {"warmup_steps": 10, "block_epochs": 2},
    "dsmvc-oracle": FUSION | {"warmup_steps": 10, "block_epochs": 2, "n_init": 2},
    "eamc": FUSION,
    "ee-r-imvc": {"n_init": 2},
    "localized-simplemkkm": {"n_init": 2},
    "mkkm-ik": {"n_init": 2},
    "mvc-lfa": {"n_init": 2},
    "pvc": {"max_iter": 3},
    "rmvc": {"n_init": 2, "taus": [0.3, 0.7]},
    "simvc": FUSION | {"warmup_steps": 10},
    "ueaf": {"max_iter": 3},
}


def one_name_per_class():
    """A class's further names only change its parameters, and the golden labels guard each."""
    first = {}
    for entry in catalog().entries(MethodEntry):
        first.setdefault(entry.target, entry.name)
    return list(first.values())


def small_settings(name, folder):
    """`folder` receives the program that the `command` method runs."""
    if name == "command":
        (folder / "fit.py").write_text(SCRIPT)
        return {"command": [sys.executable, str(folder / "fit.py")]}
    return SMALL.get(name, SMALL.get(name.removesuffix("-oracle"), {}))
