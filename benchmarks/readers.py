"""Measure what it costs to read large tables.

    python -m benchmarks.readers

It compares `load_dataset` with pandas on Parquet files, and then times the whole of
`mvbench cluster` on three CSV files of 20,000 features. All times are wall-clock times.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from mvbench import load_dataset

PARQUET_SHAPES = ((2_000, 2_000), (20_000, 200), (100_000, 50))
N_FEATURES = 20_000
CLUSTER = """
import resource, sys
from mvbench.cli.main import main
try:
    main()
finally:
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)
"""


def table(n_rows: int, n_features: int, seed: int) -> pd.DataFrame:
    """Three clusters, which a fiftieth of the features tell apart."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    X[:, ::50] += rng.normal(size=(3, X[:, ::50].shape[1]))[np.arange(n_rows) % 3]
    ids = pd.Index([f"s{row}" for row in range(n_rows)], name="id")
    return pd.DataFrame(X, ids).add_prefix(f"g{seed}_")


def seconds(read: Callable[[Path], object], path: Path) -> float:
    """Time the quickest of five reads, so that the imports do not count."""
    times = []
    for _ in range(5):
        start = time.perf_counter()
        read(path)
        times.append(time.perf_counter() - start)
    return min(times)


def parquet_ratio(folder: Path, n_rows: int, n_features: int) -> float:
    path = folder / "view.parquet"
    table(n_rows, n_features, 0).to_parquet(path)
    return seconds(load_dataset, path) / seconds(pd.read_parquet, path)


def csv_to_page(folder: Path, n_rows: int) -> tuple[float, float]:
    """Return the seconds and peak gigabytes of `cluster` on three tables with four decimals."""
    (data := folder / f"rows{n_rows}").mkdir()
    for view in range(3):
        frame = table(n_rows, N_FEATURES, view).round(4).reset_index()
        pyarrow.csv.write_csv(pa.Table.from_pandas(frame), data / f"view{view}.csv")
    flags = ["--clusters", "3", "--method", "graph", "-o", "out.csv"]
    command = [sys.executable, "-c", CLUSTER, "cluster", str(data), *flags]
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, check=True)
    return time.perf_counter() - start, float(done.stdout)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        for shape in PARQUET_SHAPES:
            print(f"Parquet, {shape}: {parquet_ratio(Path(scratch), *shape):.1f} times pandas")
        for n_rows in (100, 1_000):
            print(
                "{} rows: {:.0f} s, {:.1f} GB".format(n_rows, *csv_to_page(Path(scratch), n_rows))
            )
