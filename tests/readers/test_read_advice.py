"""Every refusal that offers lines of a dataset file: they work when followed."""

import ast
import inspect
import re
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy import sparse
from scipy.io import mmwrite, savemat

import mvbench.readers
from mvbench import InputError, load_dataset
from readers.files import advised_lines, cell, describe
from readers.test_read_mudata import add_frame

A = "id,a,b\ns1,1.5,2\ns2,3,4\ns3,5,6\ns4,7,8\n"
X = [[1.5, 2], [3, 4], [5, 6], [7, 8]]
M, N = np.array(X), np.arange(12.0).reshape(4, 3) + 0.5
Y = np.array([1, 1, 2, 2])
K = "id,k\ns1,x\ns2,x\ns3,y\ns4,y\n"
MASK = np.array([[1, 0], [1, 0], [0, 1], [0, 1]])
SHARED = ",TP53,MYC\nann,1.5,2\nbob,3,4\ncy,5,6\ndi,7,8\n"
LONG = "".join(f"s{i},{f},{X[i][j]}\n" for i in range(4) for j, f in enumerate("uv"))
QUANTITIES = "gene,Area a,Area b,Area c,Height a,Height b,Height c\ng,1,2,3,4,5,6\nh,7,8,9,1,2,3\n"
TALL, CLASSES = np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) % 3
ENTRIES = [(*place, value) for place, value in np.ndenumerate(TALL)]
ZEROED = TALL * (np.arange(60) > 5)[:, None]
NEARLY = np.column_stack([TALL, np.r_[1, CLASSES[1:]]])


def two_label_columns(path):
    with h5py.File(path, "w") as file:
        add_frame(file, list("abcd"), cell_type=[0, 0, 1, 1], label=[0, 1, 0, 1])
        file["X"] = M


def unlike_batches(path):
    with h5py.File(path, "w") as file:
        file.attrs["axis"] = 1
        for name, ids in (("first", "abcd"), ("second", "efgh")):
            add_frame(file.create_group(f"mod/{name}"), list(ids))
            file[f"mod/{name}/X"] = M


# The files, and the first view as one of the offered lines must give it.
DOUBTS = {
    "decimal comma": ({"a.csv": "id;a\nx;1,234\ny;2\n"}, [[1.234], [2]]),
    "thousands": ({"a.csv": "id;a\nx;1.234\ny;2\n"}, [[1234], [2]]),
    "two headers": ({"a.csv": A.replace("\n", "\nwho,first,second\n", 1)}, X),
    "numbers as header": ({"a.csv": "40,41,42,43,44\n" + ".5,.5,.5,.5,.5\n" * 3}, [[0.5] * 5] * 3),
    "numbers as ids": (
        {"a.csv": "mouse,a\n5,.5\n3,.3\n8,.8\n2,.2\n9,.9\n"},
        np.c_[[2, 3, 5, 8, 9]] / 10,
    ),
    "row numbers": (
        {"a.csv": ",a,b\n0,1.5,2\n1,3,4\n2,5,6\n3,7,8\n", "b.csv": ",c\n0,7\n1,9\n"},
        X,
    ),
    "both sides shared": ({"a.csv": SHARED, "b.csv": SHARED}, X),
    "odd values": (
        {"a.csv": "gene,weight,ann,bob,cy,di\ng,900,1.5,3,5,7\nh,800,2,4,6,8\n"},
        X,
    ),
    "words among numbers": ({"a.csv": A + "s5,n.d.,bdl\n"}, X),
    "numbers with units": ({"a.csv": "id,a,dose\nx,1,5 mg\ny,2,7 mg\n"}, [[1], [2]]),
    "stages": ({"a.csv": "id,level\nw,1\nx,2a\ny,2a\nz,1\n"}, [[1, 0], [0, 1], [0, 1], [1, 0]]),
    "long without headings": ({"a.csv": LONG}, X),
    "words in a long table": ({"a.csv": f"id,gene,value\n{LONG}s9,u,bdl\ns9,v,bdl\n"}, X),
    "two tables of labels": ({"a.csv": A, "labels.csv": K, "y.csv": K}, X),
    "two columns of labels": ({"a.csv": A, "y.csv": K.replace("\n", ",z\n")}, X),
    "labels that disagree": (
        {"a.csv": "id,a,class\ns1,1,x\ns2,2,y\n", "b.csv": "id,b,class\ns1,3,y\ns2,4,y\n"},
        [[1], [2]],
    ),
    "labels with a full stop": ({"a.csv": A, "y.csv": K.replace("s2,x", "s2,x.")}, X),
    "labels of other samples": ({"a.csv": A, "y.csv": K.replace("s", "t")}, X),
    "ids in one table": (
        {"a.csv": "id,a\n1.5,1\n2.5,2\n", "b.csv": "k,b\nx,3\n1.5,4\n"},
        [[1], [2], [np.nan]],
    ),
    "ids with an ending": ({"a.csv": A, "b.csv": "id,c\ns1A,1\ns2A,2\ns3A,3\ns4A,4\n"}, X),
    "ids with zeros": ({"a.csv": A, "b.csv": "id,c\ns01,1\ns02,2\n"}, X),
    "other ids": ({"a.csv": "id,c\nt1,1\nt2,2\n", "b.csv": A}, X),
    "a header as a sample": ({"a.csv": "9,7\n1.5,2\n3,4\n5,6\n7,8\n", "b.csv": "1.5,2,3\n" * 4}, X),
    "sets of views": ({"a.mat": {"P": cell(M, N), "Q": cell(N, M), "Y": Y}}, X),
    "no common size": ({"a.npz": lambda path: np.savez(path, first=M, other=np.ones((5, 7)))}, X),
    "labels of another size": ({"a.mat": {"X": cell(M, N), "Y": np.arange(7) % 2}}, X),
    "rows or columns": ({"a.mat": {"X": cell(M, M + 1)}}, X),
    "parts of one shape": ({"a.mat": {"X_train": N[:2].T, "X_test": N[2:].T}}, N),
    "two variables of labels": ({"a.mat": {"X": cell(M, N), "gt": Y, "truth": [1, 2, 1, 2]}}, X),
    "several labels each": ({"a.mat": {"X": cell(M, N), "labels": np.tri(4, 3)}}, X),
    "meaning of a mask": (
        {"a.mat": {"X": cell(M, N), "mask": MASK, "Y": Y}},
        [*X[:2], [np.nan] * 2, [np.nan] * 2],
    ),
    "two masks": (
        {"a.mat": {"X": cell(M, N), "mask": MASK | [1, 0], "ind": MASK | [0, 1], "Y": Y}},
        X,
    ),
    "only words": ({"a.csv": K}, [[1, 0], [1, 0], [0, 1], [0, 1]]),
    "ids with an assay": (
        {"a.csv": re.sub(r"(s\d)", r"\1_a", A), "b.csv": "id,c\ns1_b,1\ns2_b,2\n"},
        X,
    ),
    "several quantities": ({"a.csv": QUANTITIES}, [[1, 7], [2, 8], [3, 9]]),
    "some ids with an assay": (
        {"a.csv": re.sub(r"(s[234])", r"\1_a", A), "b.csv": "id,c\ns1,1\ns2_b,2\ns3_b,3\ns4_b,4\n"},
        X,
    ),
    "entries of a matrix": ({"a.txt": lambda path: np.savetxt(path, ENTRIES, "%.17g")}, TALL),
    "minus one": ({"a.mat": {"X": cell(M, N), "Y": np.array([-1, 0, 1, 1])}}, X),
    "rows of zeros": ({"a.mat": {"X": cell(ZEROED, TALL), "Y": CLASSES}}, ZEROED),
    "nearly the labels": ({"a.mat": {"X": cell(NEARLY, TALL), "Y": CLASSES}}, TALL),
    "a bare matrix": ({"a.mtx": lambda path: mmwrite(path, sparse.coo_array(M))}, X),
    "unlike batches": ({"a.h5mu": unlike_batches}, X),
    "two columns of obs": ({"a.h5ad": two_label_columns}, X),
}


def refused(folder, files):
    for name, content in files.items():
        if callable(content):
            content(folder / name)
        elif isinstance(content, dict):
            savemat(folder / name, content)
        else:
            (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError) as caught:
        load_dataset(folder)
    return caught.value


@pytest.mark.parametrize("doubt", DOUBTS)
def test_every_offered_line_reads_the_data_and_one_reads_it_as_meant(tmp_path, doubt):
    files, meant = DOUBTS[doubt]
    lines = advised_lines(str(refused(tmp_path, files)))
    views = [load_dataset(describe(tmp_path, line)).Xs[0] for line in lines]
    assert any(np.array_equal(view, np.float32(meant), equal_nan=True) for view in views)


def test_no_such_refusal_is_untried(tmp_path_factory, monkeypatch):
    reached = set()
    original = InputError.__init__

    def record(self, *args):
        caller = inspect.currentframe().f_back.f_back
        reached.add((Path(caller.f_code.co_filename), caller.f_lineno))
        original(self, *args)

    monkeypatch.setattr(InputError, "__init__", record)
    for files, _ in DOUBTS.values():
        refused(tmp_path_factory.mktemp("doubt"), files)
    written = {
        (path, node.lineno)
        for path in Path(mvbench.readers.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "ambiguous"
    }
    assert len(written) > 20
    assert written - reached == set()
