"""What ten times the rows costs to read, in CPU seconds: python benchmarks/readers.py"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.io import savemat

from mvbench.io import read_dataset

N_FEATURES = 50
REPEATS = 3
ROWS = {"csv": 5_000, "parquet": 5_000, "xlsx": 300, "mat": 10_000, "npz": 10_000}


def write(folder: Path, kind: str, n_rows: int) -> None:
    """Two views; as tables, each has its own row order."""
    rng = np.random.default_rng(0)
    views = {name: rng.normal(size=(n_rows, N_FEATURES)).round(4) for name in ("X1", "X2")}
    labels = rng.integers(5, size=n_rows)
    if kind == "mat":
        savemat(folder / "data.mat", views | {"Y": labels}, do_compression=True)
    elif kind == "npz":
        np.savez_compressed(folder / "data.npz", **views, Y=labels)
    else:
        for name, X in views.items():
            ids = pd.Index([f"s{i}" for i in rng.permutation(n_rows)], name="id")
            frame = pd.DataFrame(X, index=ids).add_prefix(f"{name}_")
            save = {"csv": frame.to_csv, "parquet": frame.to_parquet, "xlsx": frame.to_excel}[kind]
            save(folder / f"{name}.{kind}")


def cpu_seconds(kind: str, n_rows: int) -> float:
    """The least of a few reads, which leaves out the imports."""
    with TemporaryDirectory() as folder:
        write(Path(folder), kind, n_rows)
        times = []
        for _ in range(REPEATS):
            start = time.process_time()
            dataset = read_dataset(folder)
            times.append(time.process_time() - start)
    assert dataset.n_samples == n_rows
    return min(times)


if __name__ == "__main__":
    print("| Format | Rows | CPU s | CPU s at ten times the rows | Ratio |\n|---|---|---|---|---|")
    for kind, n_rows in ROWS.items():
        small, large = cpu_seconds(kind, n_rows), cpu_seconds(kind, 10 * n_rows)
        print(f"| {kind} | {n_rows:,} | {small:.2f} | {large:.2f} | {large / small:.1f} |")
