"""Invented data in the layouts of public omics portals and of common tools."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import mmread, savemat

from mvbench import load_dataset
from readers.files import assert_views, describe, refusal, write_files

CASES = Path(__file__).parent / "cases"
# The samples, the incomplete ones, the classes; and each view's features and first value.
RIGHT = {
    "annotation-column-as-sample": (8, 2, None, {"data_cna": (4, 5.22), "data_mrna": (5, 1.25)}),
    "sample-ids-like-feature-names": (8, 1, None, {"serum": (3, 1.25), "urine": (4, 5.04)}),
    "genes-in-rows-under-sample-corner": (6, 1, None, {"array": (11, 5.67), "rnaseq": (14, 1.25)}),
    "ids-dots-against-dashes": (
        *(8, 2, None),
        {"cnv": (6, 1.25), "exp": (5, 1.25), "methy": (4, 1.25), "protein": (3, 1.25)},
    ),
    "counted-header-with-label-column": (12, 0, 3, {"shape": (6, 2.28), "texture": (8, 4.13)}),
    "answer-table-taken-as-view": (9, 0, 3, {"protein": (4, 6.49), "rna": (5, 1.25)}),
    "tables-without-suffix": (
        6,
        1,
        None,
        {"exp": (9, 1.25), "methy": (8, 1.25), "mirna": (7, 1.25)},
    ),
    "commented-clinical-table": (8, 1, 2, {"cna": (4, 4.12), "rna": (5, 1.25)}),
    "geo-series-matrix": (6, 0, None, {"GSE0000001_series_matrix": (20, 1.25)}),
    "long-format-table": (6, 1, None, {"rna": (4, 1.25), "lipid": (3, -0.05)}),
    "text-annotation-columns": (6, 0, None, {"counts": (10, 125)}),
    "categorical-clinical-columns": (10, 0, None, {"rna": (4, 1.25)}),
    "both-axes-shared": (6, 0, None, {"genes": (20, 1.25), "proteins": (12, 5.73)}),
    "class-split-by-hard-space": (8, 0, 2, {"a": (3, 1.25)}),
    "h5mu-modality-without-matrix": (10, 2, None, {"rna": (6, 4), "prot": (4, 4)}),
    "raw-counts-cluster-by-depth": (60, 0, 3, {"mirna": (60, 100), "rna": (150, 2)}),
    "trailing-delimiter": (30, 0, None, {"mir": (8, -2.8), "rna": (12, -1.21)}),
}


@pytest.mark.parametrize("case", RIGHT)
def test_layouts(case):
    *counts, views = RIGHT[case]
    dataset = load_dataset(CASES / case)
    assert [dataset.n_samples, (~dataset.mask.all(axis=1)).sum(), dataset.n_classes] == counts
    found = {name: (X.shape[1], round(float(X[0, 0]), 2)) for name, X in dataset.views.items()}
    assert found == views
    assert dataset.features.keys() == views.keys()


def test_a_clinical_table_that_is_listed_as_a_view(tmp_path):
    folder = shutil.copytree(CASES / "categorical-clinical-columns", tmp_path / "data")
    assert list(load_dataset(folder).covariates) == ["age", "sex", "stage", "smoker"]
    for line in ('views = ["clinical", "rna"]', "covariates = false"):
        dataset = load_dataset(describe(folder, line))
        assert (dataset.Xs[0].shape, dataset.Xs[0][0, 0], dataset.covariates) == ((10, 8), 41, {})


def test_annotations_are_named_at_once():
    notes = " ".join(load_dataset(CASES / "text-annotation-columns").notes)
    assert "describe the features: Chr, Start, End, Strand, Length." in notes


def test_ids_keep_the_spelling_that_r_did_not_change(tmp_path):
    write_files(tmp_path, a="gene,X1.a,X2.b,c\ng,1,2,3\nh,4,5,6\n", b="id,k\n1-a,7\n2 b,8\nc,9\n")
    dataset = load_dataset(tmp_path)
    assert dataset.ids.tolist() == ["1-a", "2 b", "c"]
    assert_views(dataset, [[[1, 4], [2, 5], [3, 6]], [[7], [8], [9]]])
    assert load_dataset(describe(tmp_path, 'match_ids = "exact"')).n_samples == 5


def test_two_spellings_within_one_table_are_two_samples(tmp_path):
    write_files(tmp_path, a="id,k\na-1,1\na.1,2\nb,3\n", b="id,m\na.1,4\nb,5\n")
    assert_views(load_dataset(tmp_path), [[[1], [2], [3]], [[np.nan], [4], [5]]])


def test_categories_become_columns_and_remarks_do_not(tmp_path):
    text = "id,age,sex,seen\n,years,,\np1,41,F,\np2,44,m,tube broke\np3,47,F,\np4,5,M,\np5,6,M,\n"
    dataset = load_dataset(describe(write_files(tmp_path, a=text), 'measurements = ["sex"]'))
    assert dataset.features == {"a": ("age", "sex=F", "sex=M")}
    assert_views(dataset, [[[41, 1, 0], [44, 0, 1], [47, 1, 0], [5, 0, 1], [6, 0, 1]]])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("subtypes", "id,x\ns1,a\ns2,a\ns3,b\ns4,b\n"),
        ("paper", "id,iCluster\ns1,1\ns2,1\ns3,2\ns4,2\n"),
        ("clusters", "id,cluster,silhouette\ns1,1,.5\ns2,1,.4\ns3,2,.3\ns4,2,.9\n"),
        ("groups", "id,s1,s2,s3,s4\ngroup,1,1,2,2\n"),
        ("membership", "id,u,v\ns1,1,0\ns2,1,0\ns3,0,1\ns4,0,1\n"),
    ],
)
def test_an_answer_is_never_a_view(tmp_path, name, text):
    write_files(tmp_path, a="id,k,m\ns1,1.5,2\ns2,3,4\ns3,5,6\ns4,7,8\n", **{name: text})
    dataset = load_dataset(tmp_path)
    assert (list(dataset.views), dataset.classes.tolist()) == (["a"], [0, 0, 1, 1])
    write_files(tmp_path, labels="id,label\ns1,x\ns2,y\ns3,y\ns4,y\n")
    dataset = load_dataset(tmp_path)
    assert (list(dataset.views), dataset.classes.tolist()) == (["a"], [0, 1, 1, 1])


def test_a_lone_column_of_codes_is_a_covariate(tmp_path):
    write_files(tmp_path, a="id,k\ns1,1.5\ns2,3\ns3,5\ns4,7\n", b="id,z\ns1,1\ns2,2\ns3,1\ns4,2\n")
    dataset = load_dataset(tmp_path)
    assert (list(dataset.views), dataset.covariates["z"].tolist()) == (["a"], [1, 2, 1, 2])


@pytest.mark.parametrize(("name", "scale"), [("Control", 1), ("s0", 1000)])
def test_an_odd_name_or_odd_values_alone_leave_a_sample_in(tmp_path, name, scale):
    X = np.random.default_rng(0).normal(5, size=(6, 5)) * np.c_[[scale, 1, 1, 1, 1, 1]]
    ids = [name, "s1", "s2", "s3", "s4", "s5"]
    pd.DataFrame(X.T, pd.Index(list("abcde"), name="gene"), ids).to_csv(tmp_path / "a.csv")
    assert_views(load_dataset(tmp_path), [X])


def test_only_tables_are_read_among_files_without_a_known_suffix(tmp_path):
    folder = shutil.copytree(CASES / "tables-without-suffix", tmp_path / "data")
    shutil.copy(folder / "exp", folder / "exp.bak")
    (folder / "mirna").rename(folder / "TCGA.BRCA.HiSeqV2")
    (folder / "Makefile").write_text("all:\n\tmvbench cluster . --clusters 3\n")
    dataset = load_dataset(folder)
    assert list(dataset.views) == ["exp", "methy", "TCGA.BRCA.HiSeqV2"]
    assert "Not read: exp.bak, Makefile." in dataset.notes


def test_a_10x_folder_and_its_hdf5_twin(tmp_path):
    folder = shutil.copytree(CASES / "tenx-matrix-folder", tmp_path / "data")
    barcodes = pd.read_csv(folder / "barcodes.tsv.gz", header=None)[0]
    features = pd.read_csv(folder / "features.tsv.gz", sep="\t", header=None)
    matrix = sparse.csc_array(mmread(folder / "matrix.mtx.gz"))
    pd.DataFrame({"cell": barcodes, "label": list("abababab")}).to_csv(
        folder / "labels.csv", index=False
    )
    with h5py.File(tmp_path / "cells.h5", "w") as file:
        for part in ("data", "indices", "indptr"):
            file[f"matrix/{part}"] = getattr(matrix, part)
        for name, texts in (
            ("barcodes", barcodes),
            ("features/name", features[1]),
            ("features/feature_type", features[2]),
        ):
            file[f"matrix/{name}"] = np.array(texts, "S")
    order = np.argsort(barcodes)
    for path in (tmp_path / "cells.h5", folder):
        dataset = load_dataset(path)
        assert dataset.features["Antibody Capture"] == ("ZQ6", "ZQ7", "ZQ8")
        assert_views(dataset, np.split(matrix.toarray().T[order], [6], axis=1))
    assert dataset.labels.tolist() == np.array(list("abababab"))[order].tolist()
    assert "Give the folder" in refusal(folder / "matrix.mtx.gz")
    assert "past the limit" in refusal(folder, max_mb=0.002)


def test_the_weights_of_a_model_are_not_views(tmp_path):
    dataset = load_dataset(CASES / "model-file-weights-as-views")
    assert [X.shape for X in dataset.Xs] == [(12, 7), (12, 9)]
    assert dataset.Xs[0][0, 0] == 1.25
    weights = {"view1": np.ones((3, 7)), "view2": np.ones((3, 9))}
    savemat(tmp_path / "fit.mat", {"rna": dataset.Xs[0], "dna": dataset.Xs[1], "weights": weights})
    assert_views(load_dataset(tmp_path), dataset.Xs)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "npz"])
def test_small_differences_between_large_values_survive(tmp_path, suffix):
    X = np.c_[1e8 + np.array([0, 1, 3, 4]), [1.5, 2, 3, 4], [1e8 + 1] * 4]
    frame = pd.DataFrame(X, pd.Index(list("wxyz"), name="id"), list("abc"))
    savers = {"csv": frame.to_csv, "parquet": frame.to_parquet, "npz": lambda p: np.savez(p, X=X)}
    savers[suffix](tmp_path / f"a.{suffix}")
    dataset = load_dataset(tmp_path)
    assert_views(dataset, [X - [1e8, 0, 0]])
    assert "subtracted 100000000 from" in " ".join(dataset.notes)


def text_of(header, names, *, end=""):
    """A table of distinct fractions. A name may be several cells."""
    width = header.count(",") - names[0].count(",")
    values = np.random.default_rng(0).normal(5, size=(len(names), width)).round(2)
    rows = (",".join([name, *map(str, row)]) + end for name, row in zip(names, values, strict=True))
    return "\n".join([header, *rows]) + "\n"


GENES = ["TP53", "EGFR", "MYC", "ZQA1", "KRAS", "CD4"]
LINES = ["B73", "Mo17", "CML247", "W22", "Ki3", "Oh43"]
MEASURED = [f"{i},{gene}" for i in (101, 102, 103) for gene in GENES]
SAMPLES = {
    "lines by day": (text_of("id,day1,day2,day3", LINES), LINES),
    "ids like variants": (text_of("Sample,ala,cit", ["RS101", "RS102"]), ["RS101", "RS102"]),
    "replicates": (text_of("Sample,ko_1,ko_2,wt_1,wt_2", GENES), ["ko_1", "ko_2", "wt_1", "wt_2"]),
    "tissues": (text_of("sample,liver,lung", GENES), ["liver", "lung"]),
    "proteins": (text_of("Protein IDs,LFQ A,LFQ B", ["P04637", "P00533"]), ["LFQ A", "LFQ B"]),
    "words as samples": (text_of("gene,Case,Control,SD", GENES), ["Case", "Control", "SD"]),
    "a shallow sample": (
        "gene,WT1,KO1,KO2,KO3\na,3,100,200,150\nb,1,90,120,80\n",
        ["WT1", "KO1", "KO2", "KO3"],
    ),
    "a numbered corner": (
        text_of("Column1,Sample1,Sample2", GENES, end=","),
        ["Sample1", "Sample2"],
    ),
    "regions": (
        text_of("chr,start,end,S1,S2,S3", [f"chr1,{i}00,{i}50" for i in (1, 2, 3, 4)]),
        ["S1", "S2", "S3"],
    ),
    "a row of labels": (
        text_of("Sample,A,B,C,D", ["ala", "cit"]).replace("\n", "\nLabel,x,x,y,y\n", 1),
        list("ABCD"),
    ),
    "a row of totals": (text_of("id,a,b", [*LINES, "Total"]), LINES),
    "a footnote": (text_of("id,a,b", LINES) + "Note: values are in log2\n", LINES),
    "long, with numbers as ids": (text_of("mouse,analyte,value", MEASURED), ["101", "102", "103"]),
    "short ids": (text_of(",S1,S2,S3", ["ala", "cit"]), ["S1", "S2", "S3"]),
    "accessions": (text_of(",liver,lung", ["P04637", "Q9Y6K9"]), ["liver", "lung"]),
    "long, with row numbers": (
        text_of(",who,variable,value", [f"{n},m{m}" for n, m in enumerate(MEASURED, 1)]),
        ["m101", "m102", "m103"],
    ),
    "long, by tidyr": (text_of("id,name,value", MEASURED), ["101", "102", "103"]),
    "long, with wells": (
        text_of("Well,Sample Name,Target Name,CT", [f"A{n},{m}" for n, m in enumerate(MEASURED)]),
        ["101", "102", "103"],
    ),
    "long, with cohorts": (
        text_of("dataset,sample,gene,value", [f"{'ab'[m < '102']},{m}" for m in MEASURED]),
        ["101", "102", "103"],
    ),
    "wide, with subjects": (
        text_of("sample,subject,protein,count", [f"{n},{'ab'[n % 2]},{n % 3}" for n in range(6)]),
        list("012345"),
    ),
}


@pytest.mark.parametrize("table", SAMPLES)
def test_which_are_the_samples(tmp_path, table):
    text, ids = SAMPLES[table]
    assert set(load_dataset(write_files(tmp_path, a=text)).ids) == set(ids)


def test_the_worked_example_of_orientation(tmp_path):
    ids = ["TCGA-AB-0001", "TCGA-AB-0002"]
    write_files(tmp_path, a=text_of(",".join(["sample", *ids]), GENES))
    assert load_dataset(tmp_path).ids.tolist() == ids
    write_files(tmp_path, a=text_of("patient,liver,lung", GENES))
    assert "could be its rows" in refusal(tmp_path)


def test_ids_that_differ_in_a_sign_stay_apart(tmp_path):
    write_files(tmp_path, a="id,k\nCD4+,1\nx,2\ny,3\n", b="id,m\nCD4-,4\nx,5\ny,6\n")
    assert load_dataset(tmp_path).n_samples == 4


def test_classes_in_words_are_never_coded_as_features(tmp_path):
    rows = "".join(f"s{i},{i}.5,{'ab'[i % 2]}\n" for i in range(4))
    write_files(tmp_path, a="id,x,group\n" + rows, labels="id,label\ns0,u\ns1,v\ns2,u\ns3,v\n")
    assert load_dataset(tmp_path).features == {"a": ("x",)}
    (tmp_path / "iris.data").write_text("".join(f"{i}.5,1.5,{'ab'[i % 2]}\n" for i in range(6)))
    assert load_dataset(tmp_path / "iris.data").labels.tolist() == list("ababab")


def test_a_dataset_file_picks_the_views_of_a_model_file(tmp_path):
    shutil.copy(CASES / "model-file-weights-as-views" / "model.hdf5", tmp_path)
    dataset = load_dataset(describe(tmp_path, 'views = ["view_1"]', "labels = false"))
    assert [X.shape for X in dataset.Xs] == [(12, 9)]
