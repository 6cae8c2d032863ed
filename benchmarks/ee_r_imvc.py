"""ee-r-imvc beside iMML's EEIMVC: the same masks, scaling, kernel and lambda, on Digit.

Needs the `imml` extra. Exits with 1 if ours is more than 2 points less accurate, or takes more
than half the CPU time.
"""

import argparse
import sys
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


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the experiment seed of the masks")
    seed = parser.parse_args().seed

    entry = catalog().get(DatasetEntry, "digit")
    digit = entry.resolve()(**entry.params)
    step = Step(catalog().get(ProtocolEntry, "samples"), RATE, {})
    k = digit.n_classes
    options = {"kernel": "gaussian", "lambda_reg": LAMBDA}
    methods = {
        "ee-r-imvc": EERIMVC(k, seed, prior_weight=LAMBDA),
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
    return int(our_score < their_score - 2 or our_time > their_time / 2)


if __name__ == "__main__":
    sys.exit(main())
