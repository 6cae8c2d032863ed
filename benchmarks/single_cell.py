"""Compare `mvbench cluster` with scanpy's standard steps, on a made-up single-cell file.

    python -m venv scanpy-env
    scanpy-env/bin/pip install scanpy igraph "umap-learn<0.6" "pynndescent<0.6"
    python -m benchmarks.single_cell scanpy-env/bin/python

Neither is told the number of classes. Each runs in a process of its own, on one thread, on Linux.
The pins are for scanpy 1.11, which fails on the sparse arrays of later versions of those two.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import h5py
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

N_GENES, N_PROTEINS = 30_000, 30
N_LINEAGES, N_SUBTYPES = 4, 3
MEDIAN_DEPTH = 345  # molecules of a cell, which then has about 1% of the genes
CELLS_AT_ONCE = 10_000
THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")

# The steps of scanpy's clustering tutorial. Numba compiles part of them anew in each process,
# whatever its cache holds, so the second pass shows the cost without any compilation.
SCANPY = """
import json, resource, sys, time
from importlib.metadata import version
import scanpy as sc

def route():
    cells = sc.read_10x_h5(sys.argv[1])
    sc.pp.normalize_total(cells)
    sc.pp.log1p(cells)
    sc.pp.highly_variable_genes(cells, n_top_genes=2000)
    sc.tl.pca(cells)
    sc.pp.neighbors(cells)
    return cells, leiden(cells, 1.0)

def leiden(cells, resolution):
    sc.tl.leiden(cells, resolution, flavor="igraph", n_iterations=2)
    return cells.obs["leiden"].tolist()

imports = time.process_time()
cells, labels = route()
found = {"version": version("scanpy"), "seconds": time.process_time(), "labels": labels}
found["gigabytes"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
route()
found["compiled"] = imports + time.process_time() - found["seconds"]
found["others"] = [leiden(cells, resolution) for resolution in (0.25, 0.5, 2.0)]
print(json.dumps(found))
"""


def write_cells(path: Path, n_cells: int, seed: int) -> pd.Series:
    """Write a 10x file of genes and surface proteins, and return each barcode's class.

    The twelve classes hold from 3% to 17% of the cells. Those of one lineage differ less than the
    lineages do, in both views. Cells vary in depth, and in their proteins' background.
    """
    rng = np.random.default_rng(seed)
    n_classes = N_LINEAGES * N_SUBTYPES

    def effects(n_features: int, share: float, lineage: float, subtype: float) -> np.ndarray:
        """(classes, features) log fold changes."""
        big, small = (
            rng.normal(0, spread, (n, n_features)) * (rng.random((n, n_features)) < share)
            for n, spread in ((N_LINEAGES, lineage), (n_classes, subtype))
        )
        return big.repeat(N_SUBTYPES, axis=0) + small

    genes = np.exp(rng.normal(0, 1.8, N_GENES) + effects(N_GENES, 0.1, 1.2, 0.8))
    proteins = rng.normal(2.5, 0.7, N_PROTEINS) + effects(N_PROTEINS, 0.3, 1.0, 0.3)
    shares = rng.permutation(np.geomspace(1, 6, n_classes))
    classes = rng.choice(n_classes, n_cells, p=shares / shares.sum())

    def cells(classes: np.ndarray) -> sparse.csr_array:
        n = len(classes)
        depths = rng.lognormal(np.log(MEDIAN_DEPTH), 0.4, n).astype(int)
        rows = np.arange(n, dtype=np.int32).repeat(depths)
        columns = np.empty_like(rows)
        for kind, rates in enumerate(genes):
            own = classes[rows] == kind
            drawn = np.arange(N_GENES).repeat(rng.multinomial(own.sum(), rates / rates.sum()))
            columns[own] = rng.permutation(drawn)
        rna = sparse.csr_array((np.ones_like(rows), (rows, columns)), (n, N_GENES))
        noise = rng.normal(0, 0.4, (n, 1)) + rng.normal(0, 0.5, (n, N_PROTEINS))
        surface = sparse.csr_array(rng.poisson(np.exp(proteins[classes] + noise)), dtype=np.int32)
        return sparse.hstack([rna, surface], format="csr")

    parts = np.array_split(classes, -(-n_cells // CELLS_AT_ONCE))
    X = sparse.vstack([cells(part) for part in parts], format="csr")
    letters = np.array(list("ACGT"))[
        rng.permutation(4**10)[:n_cells, None] // 4 ** np.arange(10) % 4
    ]
    barcodes = sorted("".join(row) + "-1" for row in letters.tolist())
    names = [f"G{n}" for n in range(N_GENES)] + [f"CD{n}" for n in range(N_PROTEINS)]
    types = ["Gene Expression"] * N_GENES + ["Antibody Capture"] * N_PROTEINS
    texts = {"id": names, "name": names, "feature_type": types, "genome": ["made-up"] * len(names)}
    with h5py.File(path, "w") as file:
        for part in ("data", "indices", "indptr"):
            file[f"matrix/{part}"] = getattr(X, part)
        file["matrix/shape"], file["matrix/barcodes"] = X.shape[::-1], np.array(barcodes, "S")
        for name, column in texts.items():
            file[f"matrix/features/{name}"] = np.array(column, "S")
    print(f"{n_cells:,} cells, {X[:, :N_GENES].nnz / n_cells / N_GENES:.2%} of genes non-zero")
    return pd.Series(classes, barcodes)


# Linux starts a child's peak memory at its parent's, so a small process stands between the two.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e9)
"""


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def measured(command: list[str], folder: Path, **variables: str) -> tuple[Cost, str]:
    """Run a command on one thread, and return its cost and its output."""
    environment = os.environ | dict.fromkeys(THREADS, "1") | variables
    output = subprocess.check_output(
        [sys.executable, "-c", MEASURE, *command], cwd=folder, env=environment, text=True
    )
    printed, _, last = output.strip().rpartition("\n")
    return Cost(*map(float, last.split())), printed


def ours(path: Path, classes: pd.Series) -> tuple[Cost, float]:
    command = [sys.executable, "-m", "mvbench", "cluster", str(path), "-o", f"{path.stem}.csv"]
    cost, _ = measured(command, path.parent)
    labels = pd.read_csv(path.with_suffix(".csv"), index_col="id").cluster[classes.index]
    ari = adjusted_rand_score(classes, labels)
    print(
        f"mvbench: {cost.seconds:.1f} CPU s, {cost.gigabytes:.2f} GB, "
        f"{labels.nunique()} clusters, ARI {ari:.3f}"
    )
    return cost, ari


def beside_scanpy(python: Path, path: Path, classes: pd.Series, cost: Cost, ari: float) -> None:
    cache = python.parent.with_name("numba-cache")
    for _ in range(1 if cache.exists() else 2):  # the first run fills the cache
        command = [str(python), "-c", SCANPY, str(path)]
        found = json.loads(measured(command, path.parent, NUMBA_CACHE_DIR=str(cache))[1])
    theirs, *others = (adjusted_rand_score(classes, y) for y in (found["labels"], *found["others"]))
    print(
        f"scanpy {found['version']}: {found['gigabytes']:.2f} GB, {len(set(found['labels']))} "
        f"clusters, ARI {theirs:.3f}, or {max(theirs, *others):.3f} at the best of four resolutions"
    )
    for state, seconds in (
        ("Numba's cache warm", found["seconds"]),
        ("no compilation", found["compiled"]),
    ):
        print(f"  {state}: {seconds:.1f} CPU s; mvbench takes {cost.seconds / seconds:.2f} of that")
    print(f"  ARI, mvbench minus scanpy: {ari - theirs:+.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("python", help="of an environment with scanpy and igraph")
    parser.add_argument("--cells", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-growth", action="store_true", help="leave out ten times the cells")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        path = Path(folder, "cells.h5")
        classes = write_cells(path, arguments.cells, arguments.seed)
        cost, ari = ours(path, classes)
        beside_scanpy(Path(arguments.python).absolute(), path, classes, cost, ari)
        if not arguments.no_growth:
            more, _ = ours(path, write_cells(path, 10 * arguments.cells, arguments.seed))
            times, sizes = (after / before for after, before in zip(more, cost, strict=True))
            print(f"Ten times the cells: CPU x {times:.1f}, memory x {sizes:.1f}")


if __name__ == "__main__":
    main()
