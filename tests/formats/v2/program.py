"""A user's script for the second release. It wrote project.tar.xz, and must keep running."""

import json
from pathlib import Path

import mvbench

MINE = """
import numpy as np
from sklearn.cluster import KMeans

from mvbench import Method, Needs


class Mine(Method):
    revision = 3
    search_space = {"n_init": {"low": 1, "high": 9}, "fragile": [False, True]}

    def __init__(self, n_clusters=2, random_state=None, n_init=2, fragile=False):
        self.n_clusters, self.random_state = n_clusters, random_state
        self.n_init, self.fragile = n_init, fragile

    def fit(self, Xs):
        if self.fragile:
            raise RuntimeError("on purpose")
        model = KMeans(self.n_clusters, n_init=self.n_init, random_state=self.random_state)
        self.labels_ = model.fit_predict(np.nan_to_num(np.hstack(self.prepare(Xs))))
        self.curves_ = {"loss": [2.0, 1.0]}
        return self


class Picky(Mine):
    needs = Needs(complete=True)


class Lumper(Mine):
    search_space = {}

    def fit(self, Xs):
        self.labels_ = np.zeros(len(Xs[0]), int)
        return self
"""
STUDY = """
datasets = ["synthetic"]
rates = [0.5]
repeats = 5
seed = 1000
holdout = 0.2
safeness = true
metrics = ["silhouette"]
methods = ["cca", "bsv", { name = "kmeans", grid = { n_init = [1, 2] }, pick = "acc" }]

[set.synthetic]
n_samples = 120
noise = 1.5
"""

Path("mine.py").write_text(MINE)
Path("study.toml").write_text(STUDY)
quietly = {"jobs": 1, "progress": False}
data = mvbench.load_dataset("synthetic", n_samples=90, noise=1.5)
own = {"datasets": {"mine": data}, "seed": 1000} | quietly

mvbench.run("study.toml", **quietly)
mvbench.run(name="views", methods=["kmeans"], views=[2], claims=["views"], max_repeats=7, **own)

own |= {"rates": [0.5], "repeats": 1}
tuned = ["mine.py:Mine", "mine.py:Picky", "mine.py:Lumper"]
mvbench.run(name="tuned", methods=tuned, tune=4, tune_by="silhouette", tune_oracle=True, **own)

# The rows at rate 0.3 are left behind by an edit, and by other parameters under one label.
labelled = {"name": "kmeans", "label": "ours"}
broken = {"name": "mine.py:Mine", "params": {"fragile": True}}
mvbench.run(name="edited", methods=["mine.py:Mine", labelled], **own | {"rates": [0.3]})
Path("mine.py").write_text(MINE.replace("[2.0, 1.0]", "[3.0, 1.0]"))
labelled["params"] = {"n_init": 3}
mvbench.run(name="edited", methods=["mine.py:Mine", labelled, broken], **own)

names = ["study", "views", "tuned", "edited"]
for name in names:
    mvbench.export_results(name, f"{name}.jsonl")
mvbench.import_results("study.jsonl", name="imported")
mvbench.report("study", output="report")

tables = {
    f"{table.__name__} {name}": table(name)
    for name in (*names, "imported")
    for table in (mvbench.results, mvbench.report)
}
tables |= {f"safeness {name}": mvbench.safeness(name) for name in ("study", "views", "imported")}
tables |= {
    "compare study": mvbench.compare("study", "cca"),
    "preview": mvbench.preview("study.toml", repeats=6),
    "cluster": mvbench.cluster(data, 3, method="consensus", assign=data),
    "compare_counts": mvbench.compare_counts(data, [2, 3], method="kmeans", tune=2),
}
text = {name: table.to_json(orient="split", double_precision=15) for name, table in tables.items()}
Path("tables.json").write_text(json.dumps({name: json.loads(each) for name, each in text.items()}))
