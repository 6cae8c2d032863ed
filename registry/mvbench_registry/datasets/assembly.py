"""Readers for the datasets that are published as several files.

Each takes the paths of the views and then that of the labels. Samples are in rows.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat

from mvbench import Dataset


def houston2013(hyperspectral: Path, lidar: Path, labels: Path) -> Dataset:
    views = {
        "hyperspectral": loadmat(hyperspectral)["HSI_TrSet"],
        "lidar": loadmat(lidar)["LiDAR_TrSet"],
    }
    return Dataset(views, loadmat(labels)["TrLabel"].ravel().astype(np.int64))


def snare_seq(rna: Path, atac: Path, labels: Path) -> Dataset:
    views = {"rna": np.load(rna), "atac": np.load(atac)}
    return Dataset(views, np.loadtxt(labels).astype(np.int64))


def scgem(expression: Path, methylation: Path, labels: Path) -> Dataset:
    views = {"expression": np.loadtxt(expression), "methylation": np.loadtxt(methylation)}
    return Dataset(views, np.loadtxt(labels).astype(np.int64))


def tcga_kipan(rna: Path, mirna: Path, clinical: Path) -> Dataset:
    patients = pd.read_csv(clinical, index_col=0)
    tables = {
        name: pd.read_csv(path, index_col=0).loc[patients.index]
        for name, path in {"rna": rna, "mirna": mirna}.items()
    }
    # The types are dummy columns without their first level, which is the cohort's third cancer.
    columns = {
        "clear cell": "histological_type_kidney clear cell renal carcinoma",
        "papillary": "histological_type_kidney papillary renal cell carcinoma",
    }
    is_type = [patients[column] == 1 for column in columns.values()]
    return Dataset(
        {name: table.to_numpy() for name, table in tables.items()},
        np.select(is_type, list(columns), default="chromophobe"),
        ids=patients.index.to_numpy(),
        features={name: table.columns.tolist() for name, table in tables.items()},
    )
