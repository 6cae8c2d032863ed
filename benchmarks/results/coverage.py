"""Where the shipped results were measured, and what of the papers' protocols they lack."""

from collections import defaultdict

from benchmarks.results.shipped import rows_of, shipped
from mvbench.experiment.spec import Experiment, define
from mvbench.reporting.text import grid
from mvbench.storage.exports import shipped_files

PAPERS = ("dsimvc-table1", "dsmvc-digit", "dsmvc-caltech", "dsmvc-two-views", "dsmvc-multi-mnist")
_LIBRARIES = ("python", "torch", "numpy", "scipy", "scikit-learn", "faiss-cpu")


def environment() -> str:
    runs = [run for name in shipped_files() for run in shipped(name).planned.values() if run]
    hours = defaultdict(list)
    for run in runs:
        hours[run.environment["hardware"]].append(run.scores["cpu_seconds"] / 3600)
    machines = sorted(hours.items(), key=lambda pair: -len(pair[1]))
    rows = ([name, f"{len(each):,}", f"{sum(each):.1f}"] for name, each in machines)
    versions = (
        f"{name} {' or '.join(sorted({run.environment[f'version.{name}'] for run in runs}))}"
        for name in _LIBRARIES
    )
    return f"{grid(['Processor', 'Runs', 'CPU hours'], rows)}\n\nVersions: {', '.join(versions)}."


def not_run() -> str:
    rows = []
    for name in PAPERS:
        experiment = define(name, {})
        for dataset in experiment.datasets:
            by_lack = defaultdict(list)
            for spec in experiment.methods:
                by_lack[_lack(experiment, dataset, spec.title)].append(spec.title)
            for lack, methods in by_lack.items():
                names = "all" if len(by_lack) == 1 else ", ".join(methods)
                if lack:
                    rows.append([f"`{name}`", dataset, names, lack])
    return grid(["Experiment", "Dataset", "Methods", "Not run"], rows, 4)


def _lack(experiment: Experiment, dataset: str, method: str) -> str:
    """Such as `rates 0.1, 0.3; repeats beyond 5`, or nothing."""
    repeats = {}
    for series in rows_of(experiment.name):
        setting, record = series.setting, series.method
        same = (setting.dataset_title, record.name, record.changed) == (dataset, method, [])
        if same and setting.protocol in (experiment.protocols or ["none"]):
            repeats[setting.rate or len(setting.view_names)] = len(series.full.finished)
    if not repeats:
        return "everything"
    axis = "rates" if experiment.rates else "views"
    missing = [str(x) for x in experiment.rates or experiment.views if x not in repeats]
    short = sorted({n for n in repeats.values() if n < experiment.repeats})
    parts = [f"{axis} {', '.join(missing)}"] if missing else []
    parts += [f"repeats beyond {' or '.join(map(str, short))}"] if short else []
    return "; ".join(parts)
