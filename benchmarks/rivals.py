"""The eight deep rivals at their defaults, beside their earlier revision: whole views, all epochs.

    python -m benchmarks.rivals cub bbcsport gtzan.npz@400

A dataset is a name or a file, and `@400` keeps 400 of its samples. Half the samples are
incomplete. Each fit has one thread, and prints its accuracy and CPU time.
"""

import argparse
import time
from collections.abc import Iterator
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.speed.measuring import first_repeat
from mvbench import MethodEntry
from mvbench.plugins.catalog import catalog
from mvbench_registry.metrics.agreement import accuracy

_SCHEDULE = {"tol": 0, "precision": "float32"}
EARLIER: dict[str, dict[str, Any]] = {
    "proimp": _SCHEDULE
    | {"scaling": "minmax", "first_activation": "sigmoid"}
    | {"epochs": 150, "warmup_epochs": 50},
    "divide": _SCHEDULE | {"scaling": "standard"},
    "cpspan": _SCHEDULE | {"scaling": "minmax"},
    "freecsl": _SCHEDULE | {"scaling": "minmax"},
    "dvimc": _SCHEDULE | {"scaling": "standard", "min_features": 1},
    "dcg": _SCHEDULE | {"scaling": "minmax", "epochs": 201},
    "completer": _SCHEDULE
    | {"scaling": "auto", "code_size": 128}
    | {"epochs": 500, "warmup_epochs": 100, "learning_rate": 1e-4},
    "cdimc-net": _SCHEDULE | {"scaling": "standard", "min_width": 1},
}


def fits(dataset: str, options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    source, _, rows = dataset.partition("@")
    (cell, *_), drawn = first_repeat(source, "kmeans", seed=options.seed)
    kept = slice(int(rows) if rows else None)  # a draw is shuffled
    Xs, classes = [X[kept] for X in drawn.dataset.Xs], drawn.dataset.classes[kept]
    for name in options.method or EARLIER:
        for setting in options.setting or ("earlier", "default"):
            params = EARLIER[name] if setting == "earlier" else {}
            params = params | ({"precision": options.precision} if options.precision else {})
            method = catalog().get(MethodEntry, name).resolve()
            model = method(cell.n_clusters, cell.random_state, **params)
            with threadpool_limits(1):
                start = time.process_time()
                labels = model.fit_predict(Xs)
                seconds = time.process_time() - start
            acc = 100 * accuracy(classes, labels)
            print(f"{dataset} {name} {setting}: {acc:.1f} in {seconds:.1f} s", flush=True)
            yield {"method": name, "setting": setting, "acc": acc, "cpu_seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("datasets", nargs="+")
    parser.add_argument("--method", action="append", choices=EARLIER)
    parser.add_argument("--setting", action="append", choices=("earlier", "default"))
    parser.add_argument("--precision", help="for both settings, in place of their own")
    parser.add_argument("--seed", type=int, default=1000, help="the experiment seed")
    options = parser.parse_args()
    found = pd.DataFrame([row for dataset in options.datasets for row in fits(dataset, options)])
    print(found.pivot_table(index="method", columns="setting", sort=False).round(1))


if __name__ == "__main__":
    main()
