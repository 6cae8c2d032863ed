"""Published datasets: stand-ins in each file's layout, and the real files where they are at hand.

These tests only load. Fitting on the unseen suite would make it seen.
"""

import hashlib
import os
from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.random import RandomState
from numpy.testing import assert_array_equal
from scipy.io import savemat

from mvbench import InputError, load_dataset
from mvbench.data import download
from mvbench.data.dataset import without_label_copies
from mvbench_registry import mvbench_datasets
from mvbench_registry.datasets import FIELD, PAPERS, UNSEEN

PUBLISHED = {published.name: published for published in PAPERS + FIELD + UNSEEN}
N = 30
CLASSES = RandomState(0).permutation(N) % 3
COLUMN = (CLASSES + 1).astype(np.uint8)[:, None]


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setattr(download, "_from_cache", lambda *args: pytest.fail("would download"))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MVBENCH_DATA", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def views_of(name):
    """Random views of the real widths."""
    rng = RandomState(1)
    return [rng.randint(1, 200, (N, dim)).astype(float) for dim in PUBLISHED[name].views.values()]


def stand_in(name, folder, **changes):
    """The registered declaration, but for the size and the checksums of the files in `folder`."""

    def declared(file):
        content = (folder / file.name.split("/")[-1]).read_bytes()
        return file._replace(checksum=f"sha256:{hashlib.sha256(content).hexdigest()}")

    published = PUBLISHED[name]
    if hasattr(published, "files"):
        changes["files"] = tuple(map(declared, published.files))
    else:
        changes["file"] = declared(published.file)
    return replace(published, **{"n_samples": N, "n_classes": 3, **changes})


def assert_holds(dataset, Xs):
    for found, X in zip(dataset.Xs, Xs, strict=True):
        assert_array_equal(found, X)
    assert_array_equal(dataset.classes, CLASSES)


def cell(items, shape=(1, -1)):
    array = np.empty(len(items), object)
    for at, item in enumerate(items):
        array[at] = item
    return array.reshape(shape)


def tall(items):
    return cell(items, (-1, 1))


LAYOUTS = {
    "orl": lambda Xs: {"X": cell(Xs), "Y": COLUMN},
    "aloi-10": lambda Xs: {
        "X": cell([X.T for X in Xs]),
        "XX": RandomState(2).rand(103, N),
        "truth": COLUMN,
    },
    "wikipedia": lambda Xs: {
        "X": tall(Xs),
        "Y": COLUMN,
        "class_meaning": tall(["art", "biology", "geography"]),
        "data_name": "Wiki",
        "view_meaning": tall(["word", "SIFT"]),
    },
    "webkb": lambda Xs: {"X": tall([X.astype(np.uint8) for X in Xs]), "Y": COLUMN},
    "movies": lambda Xs: {"X": tall([X.astype(np.uint8) for X in Xs]), "y": COLUMN},
    "prokaryotic": lambda Xs: {
        "truth": COLUMN,
        **dict(zip(("text", "proteome_comp", "gene_repert"), Xs, strict=True)),
    },
    "pie": lambda Xs: {"X": cell([X.T for X in Xs]), "gt": COLUMN},
    "image-segments": lambda Xs: {"data": tall(Xs), "labels": COLUMN},
    "hdigit": lambda Xs: {"X1": Xs[0].astype("u1"), "X2": Xs[1].astype("u1"), "Y": COLUMN.T},
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_matlab_file_gives_its_views_in_order_with_samples_in_rows(name, folder):
    Xs = views_of(name)
    savemat(PUBLISHED[name].file.name.split("/")[-1], LAYOUTS[name](Xs))
    assert_holds(stand_in(name, folder).load(), Xs)


def test_citeseer_takes_its_square_matrix_for_a_view(folder):
    links = np.triu(RandomState(2).rand(N, N) < 0.3, 1).astype(float)
    Xs = [links + links.T, views_of("citeseer")[1]]
    savemat("CiteSeer.mat", {"fea": cell(Xs), "gt": COLUMN})
    assert_holds(stand_in("citeseer", folder, views={"citations": N, "words": 3703}).load(), Xs)


def test_dermatology_is_read_from_matlabs_hdf5_format(folder):
    Xs = views_of("dermatology")
    with h5py.File("Dermatology.mat", "w", userblock_size=512) as file:

        def put(name, array, kind="double"):
            stored = file.create_dataset(name, data=array.T)
            stored.attrs["MATLAB_class"] = np.bytes_(kind)
            return stored.ref

        parts = [[put(f"#refs#/{at}", X)] for at, X in enumerate(Xs)]
        put("X", np.array(parts, h5py.ref_dtype), "cell")
        put("Y", COLUMN.astype(float))
    with (folder / "Dermatology.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    assert_holds(stand_in("dermatology", folder).load(), Xs)


@pytest.mark.parametrize("name", ["bbc-incomplete", "bbcsport-incomplete"])
def test_absent_segments_stay_absent(name, folder):
    Xs = views_of(name)
    Xs[0][:4], Xs[1][4:7] = np.nan, np.nan
    variables = {
        "data": cell([X.T for X in Xs]),
        "index": cell([np.flatnonzero(~np.isnan(X[:, 0]))[:, None] + 1 for X in Xs]),
        "truelabel": cell([COLUMN] * len(Xs)),
    }
    savemat(PUBLISHED[name].file.name.split("/")[-1], variables)
    assert_holds(stand_in(name, folder, n_incomplete=7).load(), Xs)


def test_houston_is_three_files_of_one_variable(folder):
    Xs = views_of("houston2013")
    for name, array in {"HSI_TrSet": Xs[0], "LiDAR_TrSet": Xs[1], "TrLabel": COLUMN * 1.0}.items():
        savemat(f"{name}.mat", {name: array})
    assert_holds(stand_in("houston2013", folder).load(), Xs)


def test_snare_seq_is_two_arrays_and_a_list_of_labels(folder):
    Xs = views_of("snare-seq")
    np.save("SNAREseq_rna_feat.npy", Xs[0])
    np.save("SNAREseq_atac_feat.npy", Xs[1])
    np.savetxt("SNAREseq_rna_types.txt", COLUMN, "%d", newline="\r\n")
    assert_holds(stand_in("snare-seq", folder).load(), Xs)


@pytest.fixture
def scgem(folder):
    Xs = views_of("scgem")
    names = "expression", "methylation", "expression_type"
    for name, array in zip(names, [*Xs, CLASSES], strict=True):
        np.savetxt(f"{name}.txt", array)
    return stand_in("scgem", folder)


def test_scgem_is_text_without_a_header(scgem):
    assert_holds(scgem.load(), views_of("scgem"))


@pytest.mark.parametrize("name", ["expression", "methylation", "expression_type"])
def test_each_of_several_files_is_verified(scgem, folder, name):
    with (folder / f"{name}.txt").open("a") as file:
        file.write("\n")
    with pytest.raises(InputError, match=f"{name}.txt has the wrong checksum"):
        scgem.load()


def test_several_files_of_another_shape_are_refused(scgem):
    with pytest.raises(InputError, match=r"holds 30 samples .* but scgem should have 177"):
        replace(scgem, n_samples=177).load()


def test_kipan_matches_patients_by_id_and_decodes_their_type(folder):
    Xs, ids = views_of("tcga-kipan"), [f"TCGA-{number}" for number in range(N)]
    pd.DataFrame(Xs[0], ids).add_prefix("gene").to_csv("rna.csv")
    pd.DataFrame(Xs[1], ids).add_prefix("mir")[::-1].to_csv("mirna.csv")
    clinical = {
        "gender_male": np.arange(N) % 2,
        "histological_type_kidney clear cell renal carcinoma": CLASSES == 1,
        "histological_type_kidney papillary renal cell carcinoma": CLASSES == 2,
    }
    pd.DataFrame(clinical, ids, dtype=float).to_csv("clinical.csv", index_label="Patient_ID")
    dataset = stand_in("tcga-kipan", folder).load()
    assert_holds(dataset, Xs)
    types = np.array(["chromophobe", "clear cell", "papillary"])
    assert_array_equal(dataset.labels, types[CLASSES])
    assert (dataset.ids.tolist(), dataset.features["mirna"][1]) == (ids, "mir1")


def test_every_dataset_has_a_reference():
    assert [entry.name for entry in mvbench_datasets() if not entry.bibtex] == []


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_real_files_are_as_declared_and_hold_no_copy_of_the_labels(name, monkeypatch):
    if not os.environ.get("MVBENCH_DATA"):
        pytest.skip("MVBENCH_DATA is not set")
    monkeypatch.setattr(download, "_from_cache", lambda *args: pytest.skip("not in MVBENCH_DATA"))
    dataset = load_dataset(name)  # which refuses another checksum or shape
    assert without_label_copies(dataset.views, dataset.classes, dataset.features)[2] == []
