"""Compare the accuracy and CPU time of `ee-r-imvc` with those of iMML's EEIMVC, on Digit.

    python -m benchmarks.ee_r_imvc

Both get the same masks, scaling, kernel and lambda. The `imml` extra must be installed.
"""

import argparse
import time

import numpy as np
from threadpoolctl import threadpool_limits

from mvbench import DatasetEntry, ProtocolEntry
from mvbench.data.draws import DrawSpec, Step, draw
from mvbench.plugins.catalog import catalog
from mvbench_baselines.ee_r_imvc import EERIMVC
from mvbench_baselines.imml_wrapper import IMMLClusterer
from mvbench_registry.metrics.agreement import accuracy

RATE = 0.5
MASKS = 5
LAMBDA = 1.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seed", type=int, default=0, help="the experiment seed of the masks")
    seed = parser.parse_args().seed

    entry = catalog().get(DatasetEntry, "digit")
    digit = entry.resolve()(**entry.params)
    step = Step(catalog().get(ProtocolEntry, "samples"), RATE, {})
    k = digit.n_classes
    options = {"kernel": "gaussian", "lambda_reg": LAMBDA}
    methods = {
        "ee-r-imvc": EERIMVC(k, seed, prior_weight=LAMBDA, scaling="minmax"),
        "EEIMVC": IMMLClusterer(k, seed, estimator="EEIMVC", options=options, scaling="minmax"),
    }
    print(methods["EEIMVC"].fingerprint())  # imports iMML before the clock starts

    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in methods}
    for repeat in range(MASKS):
        data = draw(digit, DrawSpec(tuple(digit.views), (step,), 0.0, seed, repeat)).dataset
        for name, method in methods.items():
            with threadpool_limits(1):
                start = time.process_time()
                labels = method.fit_predict(data.Xs)
                seconds = time.process_time() - start
            runs[name].append((100 * accuracy(data.classes, labels), seconds))

    for name, rows in runs.items():
        scores, times = np.transpose(rows)
        each = " ".join(f"{score:.1f}" for score in scores)
        print(f"{name:10} ACC {scores.mean():.2f} ({each})  CPU {times.mean():.2f} s a run")
    (our_score, our_time), (their_score, their_time) = (np.mean(r, axis=0) for r in runs.values())
    print(
        f"Difference {our_score - their_score:+.2f} points, {our_time / their_time:.2f} of the time"
    )


if __name__ == "__main__":
    main()
