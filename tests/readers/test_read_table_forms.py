"""However a table was saved, it gives the same dataset."""

import gzip
import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mvbench import load_dataset
from mvbench.readers.vocabulary import natural_order, naturally_sorted
from readers.files import assert_views, describe, write_rows

RNG = np.random.default_rng(0)
RNA, PROTEIN = (RNG.normal(size=(12, d)).round(4) * 10 for d in (5, 3))
PROTEIN[[0, 7]] = np.nan
LABELS = ["basal", "luminal A", "her2"] * 4
IDS = {
    "words": [f"Zoé-{i}" for i in range(12)],
    "padded": [f"{i:03}" for i in range(12)],
    "numbers": [str(101 + i) for i in range(12)],
}


def rows_of(X, ids, prefix, corner="patient"):
    order = [i for i in np.random.default_rng(X.shape[1]).permutation(len(X)) if X[i, 0] == X[i, 0]]
    header = [corner, *(f"{prefix}{j}" for j in range(X.shape[1]))]
    return [header, *([ids[i], *map(repr, X[i].tolist())] for i in order)]


def each_cell(rows, change):
    return [[change(cell) for cell in row] for row in rows]


def turned(rows):
    return [list(column) for column in zip(*rows, strict=True)]


def to_excel(path, rows):
    book = openpyxl.Workbook()
    for row in [[], ["Results"], *rows]:
        book.active.append([None, *(float(c) if "." in c else c for c in row)])
    book.save(path.with_suffix(".xlsx"))


def to_parquet(path, rows):
    frame = pd.DataFrame(rows[1:], columns=rows[0]).set_index(rows[0][0])
    frame = frame if path.stem == "labels" else frame.astype(float)
    frame.to_parquet(path.with_suffix(".parquet"))


def to_gzip(path, rows):
    path.with_suffix(".csv.gz").write_bytes(gzip.compress(write_rows(path, rows).read_bytes()))
    path.unlink()


FORMS = {
    "clean": write_rows,
    "decimal commas": lambda p, r: write_rows(
        p, each_cell(r, lambda c: c.replace(".", ",")), delimiter=";"
    ),
    "quoted decimal commas": lambda p, r: write_rows(
        p, each_cell(r, lambda c: c.replace(".", ","))
    ),
    "tabs in UTF-16": lambda p, r: write_rows(p, r, "utf-16", delimiter="\t"),
    "UTF-16 without a mark": lambda p, r: write_rows(p, r, "utf-16-be"),
    "byte-order mark and CRLF": lambda p, r: write_rows(p, r, "utf-8-sig", lineterminator="\r\n"),
    "Windows-1252": lambda p, r: write_rows(p, r, "cp1252"),
    "spaces": lambda p, r: write_rows(p, r, delimiter=" ", quoting=1),
    "decomposed": lambda p, r: write_rows(
        p, each_cell(r, lambda c: unicodedata.normalize("NFD", c))
    ),
    "padded cells": lambda p, r: write_rows(p, each_cell(r, " {}\xa0".format)),
    "title": lambda p, r: write_rows(p, r, above="Results of batch 2\n"),
    "title with a comma": lambda p, r: write_rows(p, r, above="Results, second batch\n\n"),
    "padded title": lambda p, r: write_rows(p, [["Results"] + [""] * (len(r[0]) - 1), *r]),
    "export details": lambda p, r: write_rows(p, r, above="Exported,today\nRows,12\n\n"),
    "blank rows": lambda p, r: write_rows(p, [[], *r[:3], [], [""] * len(r[0]), *r[3:], []]),
    "trailing delimiter": lambda p, r: write_rows(p, [[*row, ""] for row in r]),
    "no header": lambda p, r: write_rows(p, r[1:]),
    "title and no header": lambda p, r: write_rows(p, r[1:], above="Results of batch 2\n"),
    "empty corner": lambda p, r: write_rows(p, [["", *r[0][1:]], *r[1:]]),
    "R row names": lambda p, r: write_rows(p, [r[0][1:], *r[1:]], delimiter="\t"),
    "row numbers": lambda p, r: write_rows(p, [[i or "", *row] for i, row in enumerate(r)]),
    "ids last": lambda p, r: write_rows(p, [[*row[1:], row[0]] for row in r]),
    "reversed rows": lambda p, r: write_rows(p, [r[0], *r[:0:-1]]),
    "samples in columns": lambda p, r: write_rows(p, turned(r)),
    "columns under gene": lambda p, r: write_rows(p, turned([["gene", *r[0][1:]], *r[1:]])),
    "columns, empty corner": lambda p, r: write_rows(p, turned([["", *r[0][1:]], *r[1:]])),
    "Excel": to_excel,
    "Parquet": to_parquet,
    "gzip": to_gzip,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("style", IDS)
@pytest.mark.parametrize("changed", ["protein", "protein rna", "protein rna labels"])
def test_forms(tmp_path, form, style, changed):
    ids = IDS[style]
    tables = {"protein": rows_of(PROTEIN, ids, "p"), "rna": rows_of(RNA, ids, "r")}
    if "labels" in changed:
        tables["labels"] = [["patient", "subtype"], *map(list, zip(ids, LABELS, strict=True))]
    for name, rows in tables.items():
        (FORMS[form] if name in changed else write_rows)(tmp_path / f"{name}.csv", rows)
    dataset = load_dataset(tmp_path)
    assert list(dataset.views) == ["protein", "rna"]
    assert dataset.ids.tolist() == ids
    assert_views(dataset, [PROTEIN, RNA])
    if "labels" in changed:
        assert dataset.labels.tolist() == LABELS


@pytest.mark.parametrize("spelling", ["", "NA", "n/a", "NaN", "null", "#N/A", "-", "?"])
def test_a_row_of_missing_values_is_an_absent_view(tmp_path, spelling):
    ids = IDS["words"]
    header, *rows = rows_of(PROTEIN, ids, "p")
    absent = [[ids[i], *[spelling] * 3] for i in (0, 7)]
    write_rows(tmp_path / "protein.csv", [header, absent[0], *rows, absent[1]])
    write_rows(tmp_path / "rna.csv", rows_of(RNA, ids, "r"))
    assert_views(load_dataset(tmp_path), [PROTEIN, RNA])


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("header", [True, False])
def test_unnamed_pandas_frames(tmp_path, index, header):
    for name, values in {"protein": PROTEIN, "rna": RNA, "labels": np.arange(12) % 3}.items():
        pd.DataFrame(values).to_csv(tmp_path / f"{name}.csv", index=index, header=header)
    dataset = load_dataset(tmp_path)
    assert_views(dataset, [PROTEIN, RNA])
    assert dataset.labels.tolist() == [0, 1, 2] * 4


def test_numpy_text_files_in_either_orientation(tmp_path):
    np.savetxt(tmp_path / "view1.txt", PROTEIN.T)
    np.savetxt(tmp_path / "view2.txt", RNA)
    np.savetxt(tmp_path / "y.txt", np.arange(12)[None] % 3)
    dataset = load_dataset(tmp_path)
    assert_views(dataset, [PROTEIN, RNA])
    assert dataset.labels.tolist() == [0, 1, 2] * 4
    assert "matched by position" in " ".join(dataset.notes)


def test_a_workbook_with_one_sheet_per_view(tmp_path):
    book = openpyxl.Workbook()
    for name, X in {"protein": PROTEIN, "rna": RNA}.items():
        sheet = book.create_sheet(name)
        for row in rows_of(X, range(12), name):
            sheet.append([float(c) if isinstance(c, str) and "." in c else c for c in row])
            sheet.cell(sheet.max_row, 1).number_format = "000"
    book.save(tmp_path / "study.xlsx")
    dataset = load_dataset(tmp_path / "study.xlsx")
    assert dataset.ids.tolist() == IDS["padded"]
    assert_views(dataset, [PROTEIN, RNA])


ID = st.text('abé019 ,;"=+@-._', min_size=1, max_size=6).map(str.strip).filter(bool)


@given(
    ids=st.lists(ID, min_size=3, max_size=8, unique=True),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    data=st.data(),
)
def test_round_trip_in_any_row_order(tmp_path_factory, ids, delimiter, encoding, data):
    numbers = st.floats(allow_nan=False, allow_infinity=False, width=32)
    rows = st.lists(numbers, min_size=2, max_size=2)
    first = {name: data.draw(rows) for name in ids}
    second = {name: data.draw(rows) for name in ids[1:]}
    orders = []
    for _ in range(2):
        folder = tmp_path_factory.mktemp("tables")
        for name, table in (("a", first), ("b", second)):
            body = [
                [i, *map("{:.9e}".format, table[i])] for i in data.draw(st.permutations([*table]))
            ]
            header = ["id", f"{name}x", f"{name}y"]
            write_rows(folder / f"{name}.csv", [header, *body], encoding, delimiter=delimiter)
        if encoding == "cp1252":  # random letters are no language that could be recognised
            describe(folder, 'encoding = "cp1252"')
        dataset = load_dataset(folder)
        orders.append(dataset.ids.tolist())
        assert sorted(orders[-1]) == sorted(ids)
        expected = [[table.get(i, [np.nan] * 2) for i in dataset.ids] for table in (first, second)]
        assert_views(dataset, expected)
    assert orders[0] == orders[1]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        *(("gbk", words) for words in ("样本", "对照组", "张伟 王芳 李娜")),
        *(("shift_jis", words) for words in ("検体", "サンプル", "佐藤 鈴木 高橋")),
        *(("cp1251", words) for words in ("образец", "Иванов Петров")),
        *(("cp1252", words) for words in ("Müller", "échantillon", "à", "São")),
    ],
)
@pytest.mark.parametrize("n", [4, 60])
def test_ids_in_older_encodings(tmp_path, encoding, words, n):
    ids = [f"{word}{number}" for word in words.split() for number in range(n)]
    rows = [["sample", "a", "b"], *([name, 1.5, at] for at, name in enumerate(ids))]
    assert set(load_dataset(write_rows(tmp_path / "a.csv", rows, encoding)).ids) == set(ids)


NUMBERED = st.tuples(st.sampled_from(["", "s", "S", "s-"]), st.text("012", max_size=3)).map("".join)


@given(st.sets(NUMBERED, max_size=4))
def test_the_quick_order_of_ids_is_the_natural_one(ids):
    assert naturally_sorted(ids) == sorted(ids, key=natural_order)
