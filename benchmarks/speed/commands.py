"""Whole commands, side by side with another checkout and with MLflow alone."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from benchmarks import large_report
from benchmarks.speed.measuring import Options, Rows, process_seconds
from mvbench import InputError

HERE = Path(__file__).parents[2]
RUN = "-m mvbench run --name x --dataset digit --method kmeans --rate 0.5 --repeats 1"
N_ROUNDS = 3

BARE_SEARCH = """
import sys
from mlflow import MlflowClient

client, token = MlflowClient("sqlite:///mlflow.db"), None
experiment = client.get_experiment_by_name(sys.argv[1]).experiment_id
while token := client.search_runs([experiment], page_token=token).token:
    pass
"""


def run(options: Options) -> Rows:
    """Time a `run` of one cell. The two checkouts take turns, with this Python's libraries."""
    if options.against is None or not Path(options.against, "mvbench").is_dir():
        raise InputError("Name another checkout of mvbench with --against.")
    checkouts = HERE, Path(options.against).resolve()
    rounds = [[_three_runs(checkout) for checkout in checkouts] for _ in range(N_ROUNDS)]
    for case in rounds[0][0]:
        pairs = [(here[case], there[case]) for here, there in rounds]
        yield {"`run`": case} | _compared(pairs, "The other checkout")


def results(options: Options) -> Rows:
    """Time `results` beside a bare MLflow search of the same runs."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        database = Path(folder, "mlflow.db")
        large_report.fit_real_runs(database)
        large_report.fill(database, "large", n_datasets=2)
        for name, n_runs in ((large_report.REAL, "100"), ("large", "4,000")):
            rounds = [_three_reads(name, folder) for _ in range(N_ROUNDS)]
            for number, case in enumerate(("after a change", "again")):
                pairs = [(times[number], times[-1]) for times in rounds]
                row = {"`results`": f"{n_runs} runs, {case}"}
                yield row | _compared(pairs, "A bare search")


def _three_reads(name: str, folder: str) -> list[float]:
    """Time `results` with an empty cache, `results` again, and then MLflow alone."""
    ours, bare = ["-m", "mvbench", "results", name], ["-c", BARE_SEARCH, name]
    with tempfile.TemporaryDirectory() as cache:
        environment = _environment(HERE, Path(cache))
        return [process_seconds(command, folder, environment) for command in (ours, ours, bare)]


def _three_runs(checkout: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        environment = _environment(checkout, Path(first, "cache"))
        cases = {"The first on a machine": first, "Again": first, "In a new folder": second}
        return {case: process_seconds(RUN.split(), at, environment) for case, at in cases.items()}


def _environment(checkout: Path, cache: Path) -> dict[str, str]:
    sources = [str(checkout / folder) for folder in ("", "plugins", "baselines", "registry")]
    return os.environ | {
        "PYTHONPATH": os.pathsep.join(sources),
        "MVBENCH_CACHE": str(cache),
        "MLFLOW_TRACKING_URI": "",
        "MLFLOW_DISABLE_TELEMETRY": "true",
    }


def _compared(pairs: Sequence[Sequence[float]], other: str) -> dict[str, str]:
    """The machine's speed drifts, so each ratio is of two times from the same round."""
    ratio = median(ours / theirs for ours, theirs in pairs)
    ours, theirs = (median(times) for times in zip(*pairs, strict=True))
    return {"CPU s": f"{ours:.1f}", other: f"{theirs:.1f}", "Ratio": f"{ratio:.2f}"}
