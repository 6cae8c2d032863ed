"""Where the shipped results were measured, and what of the papers' protocols they lack."""

from collections import Counter, defaultdict

from benchmarks.results.shipped import machine_mark, rows_of, shipped
from mvbench.experiment.spec import Experiment, define
from mvbench.reporting.text import grid
from mvbench.storage.exports import shipped_files

PAPERS = ("dsimvc-table1", "dsmvc-digit", "dsmvc-caltech", "dsmvc-two-views", "dsmvc-multi-mnist")
_LIBRARIES = ("python", "torch", "numpy", "scipy", "scikit-learn", "faiss-cpu")


def environment() -> str:
    counts: Counter[tuple[str, str]] = Counter()
    hours: dict[tuple[str, str], float] = defaultdict(float)
    for run in (run for name in shipped_files() for run in shipped(name).planned.values() if run):
        versions = ", ".join(f"{name} {run.environment[f'version.{name}']}" for name in _LIBRARIES)
        key = run.environment.get("hardware", "none: not fitted") + machine_mark(run), versions
        counts[key] += 1
        hours[key] += run.scores.get("cpu_seconds", 0) / 3600
    rows = ([*key, f"{n:,}", f"{hours[key]:.1f}"] for key, n in counts.most_common())
    return grid(["Processor", "Versions", "Runs", "CPU hours"], rows, 2)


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
