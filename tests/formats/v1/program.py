"""A user's script for the first release. It wrote project.tar.xz, and must keep running."""

import json
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans

import mvbench

MINE = """
import numpy as np
from sklearn.cluster import KMeans

class Mine:
    def __init__(self, n_clusters, random_state, n_snapshots=0, revision="main"):
        self.model = KMeans(n_clusters, n_init=2, random_state=random_state)
        self.revision = revision

    def fit(self, Xs):
        self.labels_ = self.model.fit_predict(np.nan_to_num(np.hstack(Xs)))
        self.curves_ = {"loss": [2.0, 1.0]}
        self.snapshots_ = [{"step": 1, "labels": self.labels_}]

class Broken(Mine):
    def fit(self, Xs):
        raise RuntimeError("on purpose")
"""
STUDY = """
datasets = ["synthetic"]
rates = [0.3, 0.5]
repeats = 2
seed = 1000
safeness = true
methods = [
    "cca",
    { name = "graph", label = "wide", params = { n_neighbours = 20 } },
    { name = "kmeans", grid = { n_init = [1, 2] }, pick = "acc" },
]

[set.synthetic]
n_samples = 90
noise = 1.5
"""


class Scripted(mvbench.Method):
    scaling = "standard"
    needs = mvbench.Needs(min_views=2)

    def __init__(self, n_clusters=2, random_state=None, n_init=2):
        self.n_clusters, self.random_state, self.n_init = n_clusters, random_state, n_init

    def fit(self, Xs, y=None):
        model = KMeans(self.n_clusters, n_init=self.n_init, random_state=self.random_state)
        self.labels_ = model.fit_predict(np.nan_to_num(np.hstack(self.prepare(Xs))))
        return self


Path("mine.py").write_text(MINE)
Path("study.toml").write_text(STUDY)
quietly = {"jobs": 1, "progress": False}
data = mvbench.load_dataset("synthetic", n_samples=90, noise=1.5)
own = {"datasets": {"mine": data}, "rates": [0.5], "repeats": 2, "seed": 1000}

mvbench.run("study.toml", **quietly)
mvbench.run(
    name="own",
    methods=["mine.py:Mine", "mine.py:Broken", Scripted(n_init=3)],
    diagnostics=True,
    **own | quietly,
)
mvbench.export_results("own", "own.jsonl")
mvbench.import_results("own.jsonl", name="imported")
mvbench.report("study", output="report")

tables = {
    **{f"results {name}": mvbench.results(name) for name in ("study", "own", "imported")},
    **{f"report {name}": mvbench.report(name) for name in ("study", "own", "imported")},
    "safeness study": mvbench.safeness("study", margin=0.02),
    "compare study": mvbench.compare("study", "cca", metrics="nmi"),
    "preview": mvbench.preview("study.toml", repeats=3),
    "cluster": mvbench.cluster(data, 3, method="mine.py:Mine", seed=1),
    "compare_counts": mvbench.compare_counts(data, [2, 3], method=Scripted),
}
text = {name: table.to_json(orient="split", double_precision=15) for name, table in tables.items()}
Path("tables.json").write_text(json.dumps({name: json.loads(each) for name, each in text.items()}))
