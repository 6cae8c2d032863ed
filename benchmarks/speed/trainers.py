"""Compare `dsimvc`, `dsimvc-fast` and `dsmvc` with their authors' releases.

The releases do not run here. Their times were measured on another core, and are scaled by the two
cores' rates on a matrix product. So each ratio to a release is an estimate.
"""

from dataclasses import dataclass
from statistics import mean

import pandas as pd

import mvbench
from benchmarks.speed import flops, rates
from benchmarks.speed.measuring import RATE, Options, Rows, finished, first_repeat
from mvbench.storage.store import Store

TABLE_1 = "dsimvc-table1"


@dataclass(frozen=True)
class Release:
    """What a release took and scored, on one thread of a core with `rates.RELEASE_RATE`."""

    dataset: str
    views: int
    rate: float | None
    seconds: float
    accuracy: float


# GitHub Gasteinh/DSIMVC at 9448423, one seed each.
BDGP = Release("bdgp", 2, RATE, 733, 95.0)
MNIST_USPS = Release("mnist-usps", 2, RATE, 2008, 96.7)
# GitHub Gasteinh/DSMVC at e2de569, one start: means of five seeds and of three.
DIGIT_2 = Release("digit", 2, None, 71, 80.9)
DIGIT_6 = Release("digit", 6, None, 146, 88.4)


def dsimvc(options: Options) -> Rows:
    yield compared("dsimvc", TABLE_1, 10, BDGP, options)
    yield compared("dsimvc", TABLE_1, 5, MNIST_USPS, options)


def dsimvc_fast(options: Options) -> Rows:
    for release in (BDGP, MNIST_USPS):
        yield compared("dsimvc-fast", TABLE_1, 10, release, options)


def dsmvc(options: Options) -> Rows:
    for release in (DIGIT_2, DIGIT_6):
        yield compared("dsmvc", "dsmvc-digit", 10, release, options)


def compared(
    method: str, experiment: str, repeats: int, release: Release, options: Options
) -> dict[str, str]:
    runs, core = _runs(method, experiment, repeats, release, options), rates.measure()
    cpu, accuracies = runs.cpu_seconds.mean(), 100 * runs.acc
    # The releases use torch's default product. The second estimate grants them a faster one.
    estimate, granted = (
        release.seconds * rates.RELEASE_RATE / rate for rate in (core.default, core.best_float32)
    )
    if method == "dsmvc":
        work, rate = _dsmvc_flops(experiment, release, runs, options), core.dsmvc
    else:
        work, rate = _dsimvc_flops(method, release, runs), core.dsimvc
    return {
        "Data": f"{release.dataset}, {release.views} views",
        "Repeats": str(len(runs)),
        "CPU s": f"{cpu:.1f}",
        "Release, estimated s": f"{estimate:.0f}",
        "Times less": f"{estimate / cpu:.1f}",
        "Times less, at the best float32 rate": f"{granted / cpu:.1f}",
        "GFLOP": f"{work / 1e9:.0f}",
        "Share of its product's rate": f"{work / cpu / rate:.0%}",
        "ACC (lowest)": f"{accuracies.mean():.2f} ({accuracies.min():.2f})",
        "Release's ACC": f"{release.accuracy:.1f}",
    }


def _runs(
    method: str, experiment: str, repeats: int, release: Release, options: Options
) -> pd.DataFrame:
    if options.stored:
        runs = mvbench.results(experiment, tracking_uri=options.stored)
    else:
        runs = mvbench.run(
            name=experiment,
            datasets=[release.dataset],
            views=[release.views],
            rates=[release.rate] if release.rate else [],
            methods=[method],
            repeats=repeats,
            tracking_uri=options.store,
            jobs=1,
        )
    wanted = {
        "label": method,  # a run with other parameters has another label
        "dataset": release.dataset,
        "views": release.views,
        "protocol": "samples" if release.rate else "none",
        "variant": "full",
        "holdout": 0,
        "seed": 0,
    } | ({"rate": release.rate} if release.rate else {})
    if not runs.empty:
        runs = runs[(runs[list(wanted)] == pd.Series(wanted)).all(axis=1)]
    if runs.empty:
        raise mvbench.InputError(
            f"The experiment '{experiment}' has no run with {wanted}. Leave out --stored."
        )
    return finished(runs)


def _dsimvc_flops(method: str, release: Release, runs: pd.DataFrame) -> float:
    """Count for one mask. Under another, the views' sizes differ by only a few samples."""
    (cell,), drawn = first_repeat(release.dataset, method)
    dims, mask = [X[0].size for X in drawn.dataset.Xs], drawn.dataset.mask
    return sum(flops.dsimvc_stages(runs.params.iloc[0], dims, mask, cell.n_clusters).values())


def _dsmvc_flops(experiment: str, release: Release, runs: pd.DataFrame, options: Options) -> float:
    """The mean over the runs, each of which stopped when its labels had settled."""
    data = mvbench.load_dataset(release.dataset).select(release.views)
    shape = [X[0].size for X in data.Xs], data.n_samples, data.n_classes
    client = Store(experiment, options.stored or options.store).runs.client
    curves = (client.get_metric_history(run_id, "curve/loss") for run_id in runs.run_id)
    epochs = [1 + max(point.step for point in curve) for curve in curves]
    return mean(flops.dsmvc_flops(runs.params.iloc[0], *shape, n) for n in epochs)
