"""Measure the CPU time of a large report, divided between mvbench and MLflow.

    python -m benchmarks.large_report [N_DATASETS]...

Each dataset adds 2,000 runs: 20 methods, 5 rates, 10 repeats, and as many complete-only runs.
The runs are SQL copies of 100 real ones. The default is a report of 1 dataset, and then one of 5.
The script fails if a report leaves out a run.
"""

import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import wraps
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import mvbench
from mvbench.analysis.rows import as_shown
from mvbench.data.files import write_whole
from mvbench.records import Series
from mvbench.reporting import writers
from mvbench.reporting.report import report_document
from mvbench.storage import encoding
from mvbench.storage.store import Store
from mvbench.ui.summaries import log_summaries

N_METHODS, RATES, REPEATS = 20, [0.1, 0.3, 0.5, 0.7, 0.9], 10
REAL = "real"

in_mlflow = 0.0


def counted(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def call(*args: Any, **keywords: Any) -> Any:
        global in_mlflow
        before, start = in_mlflow, time.process_time()
        try:
            return method(*args, **keywords)
        finally:
            in_mlflow = before + time.process_time() - start  # a nested call counts once

    return call


@contextmanager
def timed(step: str) -> Iterator[None]:
    before, start = in_mlflow, time.process_time()
    yield
    theirs = in_mlflow - before
    ours = time.process_time() - start - theirs
    print(f"  {step:32} mvbench {ours:5.2f}   MLflow {theirs:6.2f}", flush=True)


def renamed(series: Series, dataset: str, method: str) -> Series:
    copy = series.model_copy(deep=True)
    copy.setting = series.setting.model_copy(update={"dataset": dataset})
    copy.method = series.method.model_copy(update={"name": method})
    for arm in copy.arms.values():
        arm.cells = [f"{dataset}{method}{cell}" for cell in arm.cells]
    return copy


def fit_real_runs(path: Path) -> None:
    design = {"rates": RATES, "repeats": REPEATS, "seed": 1000, "safeness": True, "jobs": 1}
    real = {"name": REAL, "datasets": "synthetic", "methods": "kmeans", "progress": False}
    mvbench.run(tracking_uri=path, **design, **real)


def fill(path: Path, name: str, n_datasets: int) -> None:
    real, target = Store(REAL, path), Store(name, path, create=True)
    runs = real.runs.client.search_runs(
        [real.runs.experiment_id], order_by=["attributes.start_time ASC"]
    )
    copies, own_tags, labels = [], [], []
    for d, m, run in product(range(n_datasets), range(N_METHODS), runs):
        dataset, method, tags, new = f"dataset-{d}", f"method-{m}", run.data.tags, uuid4().hex
        if encoding.CELL in tags:
            changed = {encoding.CELL: f"{dataset}{method}{tags[encoding.CELL]}"}
        elif tags[encoding.KIND] == "summary":
            series = Series.model_validate_json(encoding.joined(encoding.PLAN, tags))
            changed = encoding.series_tags(renamed(series, dataset, method))
        else:
            continue
        copies.append((run.info.run_id, new, len(copies)))
        labels.append((method, new))
        own_tags += [(key, value, new) for key, value in changed.items()]
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TEMP TABLE copies (old, new, number)")
        db.executemany("INSERT INTO copies VALUES (?, ?, ?)", copies)
        replaced = {
            "run_uuid": "new",
            "experiment_id": target.runs.experiment_id,
            "start_time": "number + 1",
        }
        for table in ("runs", "params", "tags", "latest_metrics"):
            columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
            values = ", ".join(replaced.get(column, f'"{column}"') for column in columns)
            db.execute(
                f"INSERT INTO {table} SELECT {values} FROM copies JOIN {table} ON run_uuid = old"
            )
        db.executemany("REPLACE INTO params (key, value, run_uuid) VALUES ('label', ?, ?)", labels)
        db.executemany("REPLACE INTO tags (key, value, run_uuid) VALUES (?, ?, ?)", own_tags)


def measure(path: Path, n_datasets: int) -> None:
    """Time the steps of `mvbench report NAME -o FOLDER`."""
    name, n_runs = f"copies-{n_datasets}", n_datasets * N_METHODS * len(RATES) * REPEATS * 2
    fill(path, name, n_datasets)
    print(f"{n_runs:,} runs")
    store, folder = Store(name, path), path.with_name(name)
    with timed("reading"):
        contents = as_shown(store.read())
    with timed("statistics and tables"):
        document = report_document(contents)
        writers.render(document, "table")
    with timed("-o: figures and files"):
        write_whole({folder / name: data for name, data in writers.files(document).items()})
    with timed("-o: summaries and attaching"):
        log_summaries(store, contents, folder)
    n_reported = sum(row["n_finished"] for row in document.rows)
    print(f"  {n_reported:,} runs reported, {len(document.drawings)} figures")
    if n_reported != n_runs:
        sys.exit("Runs are missing.")


if __name__ == "__main__":
    from mlflow import MlflowClient  # after mvbench has switched its telemetry off

    for attribute in ("search_runs", "create_run", "log_batch", "log_inputs", "set_terminated"):
        setattr(MlflowClient, attribute, counted(getattr(MlflowClient, attribute)))
    with TemporaryDirectory() as scratch:
        database = Path(scratch, "mlflow.db")
        fit_real_runs(database)
        # A first report imports Matplotlib, so that the import is not timed.
        mvbench.report(REAL, tracking_uri=database, output=Path(scratch, REAL))
        for count in map(int, sys.argv[1:] or ["1", "5"]):
            measure(database, count)
