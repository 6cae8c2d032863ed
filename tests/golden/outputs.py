"""What each registered method gives on one small dataset, and how that compares with the record."""

import inspect
import json
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix
from threadpoolctl import threadpool_limits

from mvbench import MethodEntry
from mvbench.plugins.catalog import catalog
from small_settings import small_settings

GOLDEN = Path(__file__).with_name("golden.json")
REGENERATE = "PYTHONPATH=tests python -m golden.regenerate"
NAMES = [entry.name for entry in catalog().entries(MethodEntry)]
N_SAMPLES, N_CLUSTERS = 150, 4
# The share of samples that may change cluster, after the best matching of clusters. Rounding
# differs between CPUs, and can move a sample that lies on a boundary.
TOLERANCE = 0.02
# Where the small settings would leave nearly all samples in one cluster, or amplify rounding:
# Adam takes whole steps on gradients that are only rounding error, so the rates are low.
_FUSION = {"epochs": 20, "learning_rate": 3e-4}
_DSIMVC = {"pretrain_steps": 30, "warmup_steps": 30}
ADJUSTED = {
    "cdimc-net": {"pretrain_epochs": 30, "learning_rate": 1e-3},
    "comic": {"n_neighbours": 3},
    "completer": {"learning_rate": 1e-3},
    "comvc": _FUSION,
    "dcg": {"learning_rate": 1e-4, "epochs": 20},
    "dsimvc": _DSIMVC,
    "dsimvc-unweighted": _DSIMVC,
    "dsmvc": _FUSION | {"learning_rate": 2e-4},
    "freecsl": {"pretrain_rate": 1e-3},
    "proimp": {"learning_rate": 1e-4},
    "simvc": _FUSION,
}


def views(complete):
    """Overlapping clusters and unequal scales, so that a change of method moves some labels."""
    rng = np.random.RandomState(0)
    classes = rng.choice(N_CLUSTERS, N_SAMPLES, p=[0.35, 0.3, 0.2, 0.15])
    Xs = []
    for width, noise in ((12, 1.2), (9, 1.5), (15, 1.8)):
        centres = rng.standard_normal((N_CLUSTERS, width))
        X = centres[classes] + noise * rng.standard_normal((N_SAMPLES, width))
        X *= rng.uniform(0.3, 3, width)
        Xs.append(X.astype(np.float32))
    if not complete:
        for sample in rng.permutation(N_SAMPLES)[: N_SAMPLES * 2 // 5]:
            for view in rng.permutation(len(Xs))[: rng.randint(1, len(Xs))]:
                Xs[view][sample] = np.nan
    return Xs


def declared(name):
    """The method's revision and its registered defaults, as JSON holds them."""
    entry = catalog().get(MethodEntry, name)
    method = entry.resolve()
    defaults = {
        key: parameter.default
        for key, parameter in inspect.signature(method).parameters.items()
        if key not in ("n_clusters", "random_state")
    }
    defaults = json.loads(json.dumps({**defaults, **entry.params}))
    return {"revision": method.revision, "defaults": defaults}


def fitted_labels(name, folder, data=views, **changed):
    """`labels_`, and an oracle's `alternatives_`, each as a text of one letter a sample."""
    entry = catalog().get(MethodEntry, name)
    small = small_settings(name, folder) | ADJUSTED.get(name.removesuffix("-oracle"), {})
    params = {**entry.params, **small, **changed}
    method = entry.resolve()(n_clusters=N_CLUSTERS, random_state=0, **params)
    if getattr(method, "precision", None) == "auto":  # which is bfloat16 on some CPUs only
        method.set_params(precision="float32")
    with threadpool_limits(1):
        method.fit(data(method.needs.complete))
    # With more anchors than features, SIMVC-SA's polar factors are partly arbitrary.
    guarded = entry.oracle and name != "simvc-sa-oracle"
    labelings = {"labels_": method.labels_, **(method.alternatives_ if guarded else {})}
    return {key: letters(labels) for key, labels in labelings.items()}


def letters(labels):
    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
    return "".join(chr(ord("a") + numbers[label]) for label in labels)


def share_moved(old, new):
    counts = contingency_matrix(list(old), list(new))
    kept = counts[linear_sum_assignment(counts, maximize=True)].sum()
    return (len(old) - kept) / len(old)


def changes(old, new):
    """What differs between two records and calls for a new revision. A new parameter does not."""
    found = []
    for key, value in old["defaults"].items():
        if key not in new["defaults"]:
            found.append(f"the parameter {key} is gone")
        elif new["defaults"][key] != value:
            found.append(f"the default of {key} went from {value!r} to {new['defaults'][key]!r}")
    if "labels" not in new:
        return found
    if renamed := old["labels"].keys() ^ new["labels"].keys():
        return [*found, f"alternatives were added or removed: {', '.join(sorted(renamed))}"]
    moved = {key: share_moved(text, new["labels"][key]) for key, text in old["labels"].items()}
    worst = max(moved, key=moved.get)
    if moved[worst] > TOLERANCE:
        found.append(
            f"{moved[worst]:.1%} of the samples changed cluster in {worst} "
            f"({TOLERANCE:.0%} may, for rounding)"
        )
    return found


def broken_promise(name, old, new):
    """Why `new` may not replace the record `old`, or None if it may."""
    if new["revision"] < old["revision"]:
        return f"{name}: the revision fell from {old['revision']} to {new['revision']}. Restore it."
    if new["revision"] == old["revision"] and (found := changes(old, new)):
        return (
            f"{name}: {'; '.join(found)}. If that is meant, raise the method's revision and "
            f"regenerate: {REGENERATE}"
        )
    return None


def mismatch(name, old, new):
    """Why the golden test fails, or None if it passes."""
    if old is None:
        return f"{name} has no golden entry. Regenerate: {REGENERATE}"
    if new["revision"] > old["revision"]:
        return f"{name}: the revision was raised. Regenerate: {REGENERATE}"
    return broken_promise(name, old, new)


def read(path=GOLDEN):
    return json.loads(path.read_text("utf-8"))
