"""The trainers against their authors' releases."""

from dataclasses import dataclass
from statistics import mean

import pandas as pd

import mvbench
from benchmarks.speed import flops, rates
from benchmarks.speed.measuring import RATE, Options, Rows, finished, first_repeat, verdict
from mvbench.storage.store import Store

TABLE_1 = "dsimvc-table1"


@dataclass(frozen=True)
class Release:
    """One thread of a core with `rates.RELEASE_RATE`."""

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


@dataclass(frozen=True)
class Target:
    """`speedup` times less CPU than the release, at this mean and lowest accuracy."""

    method: str
    experiment: str
    repeats: int
    release: Release
    speedup: float
    accuracy: float
    lowest: float = 0


def dsimvc(options: Options) -> Rows:
    yield compared(Target("dsimvc", TABLE_1, 10, BDGP, 5, 94.8), options)
    yield compared(Target("dsimvc", TABLE_1, 5, MNIST_USPS, 5, 96.3), options)


def dsimvc_fast(options: Options) -> Rows:
    yield compared(Target("dsimvc-fast", TABLE_1, 10, BDGP, 25, 94.3, lowest=90), options)
    yield compared(Target("dsimvc-fast", TABLE_1, 10, MNIST_USPS, 25, 95.8, lowest=90), options)


def dsmvc(options: Options) -> Rows:
    for release in (DIGIT_2, DIGIT_6):
        yield compared(Target("dsmvc", "dsmvc-digit", 10, release, 2.5, release.accuracy), options)


def compared(target: Target, options: Options) -> dict[str, str]:
    release, runs, core = target.release, _runs(target, options), rates.measure()
    cpu, accuracies = runs.cpu_seconds.mean(), 100 * runs.acc
    # The releases use torch's default product. The second estimate grants them a faster one.
    estimate, granted = (
        release.seconds * rates.RELEASE_RATE / rate for rate in (core.default, core.best_float32)
    )
    if target.method == "dsmvc":
        work, rate = _dsmvc_flops(target, runs, options), core.dsmvc
    else:
        work, rate = _dsimvc_flops(target, runs), core.dsimvc
    accurate = accuracies.mean() >= target.accuracy and accuracies.min() >= target.lowest
    floor = f", none below {target.lowest:g}" if target.lowest else ""
    return {
        "Data": f"{release.dataset}, {release.views} views",
        "Repeats": f"{len(runs)} of {target.repeats}",
        "CPU s": f"{cpu:.1f}",
        "Release, estimated s": f"{estimate:.0f}",
        "Times less": f"{estimate / cpu:.1f}",
        "Cost target": f"{target.speedup:g}: {verdict(estimate / cpu >= target.speedup)}",
        "Times less, at the best float32 rate": f"{granted / cpu:.1f}",
        "GFLOP": f"{work / 1e9:.0f}",
        "Share of its product's rate": f"{work / cpu / rate:.0%}",
        "ACC (lowest)": f"{accuracies.mean():.2f} ({accuracies.min():.2f})",
        "Release's ACC": f"{release.accuracy:.1f}",
        "ACC target": f"{target.accuracy:g}{floor}: {verdict(accurate)}",
    }


def _runs(target: Target, options: Options) -> pd.DataFrame:
    release = target.release
    if options.stored:
        runs = mvbench.results(target.experiment, tracking_uri=options.stored)
    else:
        runs = mvbench.run(
            name=target.experiment,
            datasets=[release.dataset],
            views=[release.views],
            rates=[release.rate] if release.rate else [],
            methods=[target.method],
            repeats=target.repeats,
            tracking_uri=options.store,
            jobs=1,
        )
    wanted = {
        "label": target.method,  # the label of a method with other parameters names them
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
            f"The experiment '{target.experiment}' has no run with {wanted}. Leave out --stored."
        )
    return finished(runs)


def _dsimvc_flops(target: Target, runs: pd.DataFrame) -> float:
    """From one mask: in another, the views' sizes differ by a few samples."""
    (cell,), drawn = first_repeat(target.release.dataset, target.method)
    dims, mask = [X[0].size for X in drawn.dataset.Xs], drawn.dataset.mask
    return sum(flops.dsimvc_stages(runs.params.iloc[0], dims, mask, cell.n_clusters).values())


def _dsmvc_flops(target: Target, runs: pd.DataFrame, options: Options) -> float:
    """The mean over the runs, each of which stopped when its labels had settled."""
    data = mvbench.load_dataset(target.release.dataset).select(target.release.views)
    shape = [X[0].size for X in data.Xs], data.n_samples, data.n_classes
    client = Store(target.experiment, options.stored or options.store).runs.client
    curves = (client.get_metric_history(run_id, "curve/loss") for run_id in runs.run_id)
    epochs = [1 + max(point.step for point in curve) for curve in curves]
    return mean(flops.dsmvc_flops(runs.params.iloc[0], *shape, n) for n in epochs)
