"""How a dataset was understood, in figures."""

from collections import Counter
from typing import Any

import numpy as np

from mvbench.data.dataset import Dataset


def describe(dataset: Dataset) -> dict[str, Any]:
    """`patterns` counts the samples with each combination of views, the commonest first."""
    mask, names = dataset.mask, list(dataset.views)
    patterns, sizes = np.unique(mask, axis=0, return_counts=True)
    known = dataset.classes >= 0
    labels = [] if dataset.labels is None else dataset.labels[known].tolist()
    return {
        "n_samples": dataset.n_samples,
        "view_names": names,
        "view_dims": [X[0].size for X in dataset.Xs],
        "view_shapes": [list(X.shape[1:]) for X in dataset.Xs],
        "n_classes": dataset.n_classes,
        "n_incomplete": int((~mask.all(axis=1)).sum()),
        "n_unlabelled": int((~known).sum()),
        "class_sizes": {str(label): size for label, size in Counter(labels).most_common()},
        "has_ids": dataset.ids is not None,
        "overlap": (mask.T.astype(np.int64) @ mask).tolist(),
        "patterns": [
            {"views": np.array(names)[patterns[i]].tolist(), "n_samples": int(sizes[i])}
            for i in np.argsort(-sizes, kind="stable")
        ],
        "credit": dataset.credit,
        "notes": list(dataset.notes),
    }
