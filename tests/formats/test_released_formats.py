"""What an earlier release wrote must open, whole. Add a folder for each version; edit none."""

import json
import lzma
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mvbench

V1 = Path(__file__).with_name("v1")


@pytest.fixture
def store(tmp_path):
    with closing(sqlite3.connect(tmp_path / "v1.db")) as database:
        database.executescript(lzma.decompress((V1 / "mlflow.sql.xz").read_bytes()).decode())
    return tmp_path / "v1.db"


def assert_tables_as_then(store, but=()):
    tables = json.loads(lzma.decompress((V1 / "tables.json.xz").read_bytes()))
    for table in ("results", "safeness"):
        then = pd.DataFrame(tables[table]["data"], columns=tables[table]["columns"])
        then = then.drop(columns=list(but), errors="ignore")
        now = getattr(mvbench, table)("sample", tracking_uri=store)[then.columns]
        rows = json.loads(now.to_json(orient="values", double_precision=15))
        pd.testing.assert_frame_equal(pd.DataFrame(rows, columns=then.columns), then)


def test_a_store_gives_the_tables_that_it_gave_then(store):
    assert_tables_as_then(store)


def test_an_export_gives_the_tables_of_the_store_that_it_came_from(workdir):
    mvbench.import_results(V1 / "results.jsonl")
    assert_tables_as_then("mlflow.db", but=["label", "run_id"])


def test_an_experiment_file_draws_the_masks_that_it_drew_then(store):
    planned = mvbench.preview(V1 / "experiment.toml", tracking_uri=store)
    stored = mvbench.results("sample", tracking_uri=store).drop_duplicates("run_id")
    names = ["label", "variant", "repeat", "mask_id"]
    assert sorted(planned[names].values.tolist()) == sorted(stored[names].values.tolist())


def test_a_dataset_file():
    dataset = mvbench.load_dataset(V1 / "study")
    assert (dataset.labels.tolist(), dataset.credit) == (["A", "B", "A"], "Made up")
    expected = [[1.5, 2.5], [0.5, 2.5], [np.nan, np.nan]]
    np.testing.assert_array_equal(dataset.views["second"], expected)
