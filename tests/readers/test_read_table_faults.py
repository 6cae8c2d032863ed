"""Faults and doubts in tables, and the dataset file that settles them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from manual import blocks
from mvbench import InputError, load_dataset
from readers.files import assert_views, describe, refusal, write_files

A = "id,a,b\ns1,1.5,2\ns2,3,4\ns3,5,6\n"
B = "id,c\ns3,9\ns1,7\n"
VIEWS = [[[1.5, 2], [3, 4], [5, 6]], [[7], [np.nan], [9]]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            A + "s2,0,0\n",
            "a.csv, row 5, column 1 (id): duplicate id 's2', first seen at a.csv, row 3",
        ),
        (A + ",0,0\n", "a.csv, row 5, column 1 (id): the sample id is empty"),
        (
            "Title\n\n" + A.replace("4", "high"),
            "a.csv, row 5, column 3 (b): 'high' is not a number",
        ),
        (A.replace("1.5", "<0.1"), "a.csv, row 2, column 2 (a): '<0.1' is not a number"),
        (A.replace("4", "-Inf"), "a.csv, row 3, column 3 (b), sample s2: the value is infinite"),
        (A.replace("4", "1e999"), "a.csv, row 3, column 3 (b), sample s2: the value is infinite"),
        (A.replace("4", "NA"), "a.csv, row 3, column 3 (b), sample s2: the value is missing"),
        ("gene,s1,s2,s3\na,1,2,3\nb,4,5,inf\n", "a.csv, row 3 (b), column 4, sample s3"),
        (A + "s4,7", "a.csv, row 5 has 2 cells where others have 3"),
        (A.replace("s2,3", "s2,3,5"), "a.csv, row 3 has 4 cells where others have 3"),
        (A.replace("s1", '"s1'), "a.csv, row 2: a quote is never closed"),
        (A.replace("s", "t"), "a.csv shares no sample id with b.csv"),
        ("1.5,2\n3,4\n", "never matched by position"),
        ("id,a,b\n", "a.csv has no rows of data"),
        ("", "a.csv is empty"),
        (A.replace("s2", "s\0"), "a.csv is truncated or damaged"),
        (A + "\0\0\0", "truncated or damaged"),
    ],
)
def test_faults_are_named_with_their_place(tmp_path, text, message):
    assert message in refusal(write_files(tmp_path, a=text, b=B))


def test_tables_that_share_both_sides_are_not_guessed(tmp_path):
    text = ",TP53,MYC,EGFR\nann,1,2,3\nbob,4,5,6\n"
    assert '`table."a".samples = "columns"`' in refusal(write_files(tmp_path, a=text, b=text))
    describe(tmp_path, 'samples = "columns"')
    assert load_dataset(tmp_path).ids.tolist() == ["EGFR", "MYC", "TP53"]


def test_counts_are_not_mistaken_for_ids_or_headers(tmp_path):
    rng = np.random.default_rng(0)
    views = [rng.integers(0, 1000, (30, d)) for d in (6, 8)]
    for name, X in zip("ab", views, strict=True):
        np.savetxt(tmp_path / f"{name}.csv", X, "%d", ",")
    assert_views(load_dataset(tmp_path), views)


@pytest.mark.parametrize(
    "text",
    [
        "mouse,protein\ns3,9\ns1,7\n",
        "index,patient,c\n0,s3,9\n1,s1,7\n",
        "gene,s3,s1\nA1BG|1,9,7\n",
        "gene,s3,s1\nP01;P02,9,7\n",
    ],
)
def test_misleading_names(tmp_path, text):
    assert_views(load_dataset(write_files(tmp_path, a=A, b=text)), VIEWS)


def test_row_numbers_do_not_join_tables_of_different_lengths(tmp_path):
    write_files(tmp_path, a=",a,b\n0,1.5,2\n1,3,4\n2,5,6\n", b=",c\n0,7\n1,9\n")
    assert "`ids = true`" in refusal(tmp_path)
    assert load_dataset(describe(tmp_path, "ids = true")).mask[:, 1].tolist() == [True, True, False]


def test_tables_without_ids_must_be_equally_long(tmp_path):
    write_files(tmp_path, a="1.5,2\n3,4\n5,6\n", b="1.5,2,3,4\n" * 5)
    assert "a.csv has 3, b.csv has 5" in refusal(tmp_path)


def test_bare_delimiters_keep_the_place_of_an_absent_sample(tmp_path):
    write_files(tmp_path, a="a,b\n,\n1,2\n3,4\n", b="c,d\n5,6\n7,8\n,\n")
    nothing = [np.nan, np.nan]
    assert_views(load_dataset(tmp_path), [[nothing, [1, 2], [3, 4]], [[5, 6], [7, 8], nothing]])


@pytest.mark.parametrize(("fill", "value"), [("mean", 4), ("zero", 0)])
def test_a_fill_completes_cells_but_not_absent_views(tmp_path, fill, value):
    dataset = load_dataset(write_files(tmp_path, a=A.replace("4", ""), b=B), fill=fill)
    assert_views(dataset, [[[1.5, 2], [3, value], [5, 6]], VIEWS[1]])
    assert "Filled the missing cells of a (1)" in dataset.notes[-1]


def test_ids_stay_text_and_overlap_is_reported(tmp_path):
    write_files(tmp_path, a="id,a\n007,1\n=1+1,2\nNA,3\n1e3,4\n", b="id,b\n7,5\nNA,6\n")
    assert "007 and 7" in refusal(tmp_path)
    dataset = load_dataset(describe(tmp_path, 'match_ids = "exact"'))
    assert set(dataset.ids) == {"007", "7", "=1+1", "NA", "1e3"}
    notes = " ".join(dataset.notes)
    assert "5 samples, 1 of them in every table" in notes


@pytest.mark.parametrize(
    ("text", "classes"),
    [
        ("id,group\ns3,b\ns1,a\ns9,c\n", [0, -1, 1]),
        ("id,group\ns3,2.0\ns1,2\ns2,NA\n", [0, -1, 0]),
        ("s1,case\ns2,control\ns3,case\n", [0, 1, 0]),
        ("group,who\nb,s3\na,s1\nb,s2\n", [0, 1, 1]),
        ("id,age,class\ns1,50,b\ns2,60,a\ns3,70,a\n", [1, 0, 0]),
        ("id,u,v\ns1,0,1\ns2,1,0\ns3,0,0\n", [1, 0, -1]),
    ],
)
def test_labels(tmp_path, text, classes):
    dataset = load_dataset(write_files(tmp_path, a=A, b=B, labels=text))
    assert dataset.classes.tolist() == classes


@pytest.mark.parametrize("typed", ["TYPE A", "type\xa0a", "type  a", "\uff54ype a", "type a\u200b"])
def test_case_width_and_spaces_make_no_class(tmp_path, typed):
    labels = f"id,k\ns1,type a\ns2,{typed}\ns3,type a\ns4,b\n"
    dataset = load_dataset(write_files(tmp_path, a=A + "s4,0,1\n", labels=labels))
    assert dataset.labels.tolist() == ["type a"] * 3 + ["b"]


def test_genotypes_keep_their_case(tmp_path):
    genotypes = ["AA", "Aa", "aa"] * 2
    rows = "".join(f"s{i},{i}.5,{genotype}\n" for i, genotype in enumerate(genotypes))
    dataset = load_dataset(write_files(tmp_path, a="id,x,label\n" + rows))
    assert dataset.labels.tolist() == genotypes
    assert "'AA' and 'Aa' and 'aa'" in dataset.notes[-1]


def test_several_label_columns_need_a_choice(tmp_path):
    write_files(tmp_path, a=A, labels="id,sex,site\ns1,f,x\ns2,m,x\ns3,f,y\n")
    assert '`label_column = "site"`' in refusal(tmp_path)
    describe(tmp_path, 'label_column = "site"')
    assert load_dataset(tmp_path).labels.tolist() == ["x", "x", "y"]


@pytest.mark.parametrize("text", ["id,c,Label\ns3,9,1\ns1,7,0\n", "gene,s3,s1\nc,9,7\nclass,1,0\n"])
def test_labels_never_become_a_feature(tmp_path, text):
    dataset = load_dataset(write_files(tmp_path, a=A, b=text))
    assert_views(dataset, VIEWS)
    assert dataset.classes.tolist() == [0, -1, 1]


def test_a_dataset_file_names_orders_and_credits(tmp_path):
    write_files(tmp_path, a=A, b=B, notes="not, a, table", who="id,k\ns1,x\ns2,y\ns3,x\n")
    lines = 'views = {second = "b.csv", first = "a"}', 'labels = "who"', 'credit = "The lab"'
    dataset = load_dataset(describe(tmp_path, *lines))
    assert list(dataset.views) == ["second", "first"]
    assert_views(dataset, VIEWS[::-1])
    assert (dataset.labels.tolist(), dataset.credit) == (["x", "y", "x"], "The lab")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version = 1\nlabel = 'x'", "Unknown key 'label'. Did you mean 'labels'?"),
        ("version = 1\n[table.a]\ndelimeter = ';'", "in table.a: Unknown key 'delimeter'. Did you"),
        ("version = 1\n[table.aa]\nheader = true", "Unknown table 'aa'. Did you mean 'a'?"),
        ("version = 1\nsamples = 'cols'", "`samples` should be 'rows' or 'columns'"),
        ("version = 1\nids = 'idd'", "a.csv: Unknown column 'idd'. Did you mean 'id'?"),
        ("version = 1\nencoding = 'klingon'", "Unknown encoding 'klingon'"),
        ("version = 1\npath = 'nowhere'", "There is no file or folder"),
        ("version = 1\nmask = 'ind'", "Unknown table 'ind'"),
        ("version = 1\nid_pattern = '('", "'(' is no regular expression"),
        ("version = 1\nid_pattern = '^s'", "cuts s1 and s2 and s3 to one id"),
        ("version = 1\ncolumns = 'zz'", "`columns` matches none of a, b"),
        ("version = 1\ncovariates = ['bach']", "`covariates` names 'bach', which no table"),
        ("version = 1\nmeasurements = ['z']", "`measurements` names 'z', which no table"),
        ("version = 2", "has version 2"),
        ("views = ['a']", "has no version"),
        ("version = ", "cannot be read as TOML"),
    ],
)
def test_a_wrong_dataset_file(tmp_path, text, message):
    write_files(tmp_path, a=A)
    (tmp_path / "dataset.toml").write_text(text)
    assert message in refusal(tmp_path)


CELL = st.sampled_from(["", "1", "2", "0", "1.5", "007", "id", "a", "b", "NA", '"', "label", "inf"])
TEXT = st.lists(st.lists(CELL, max_size=4).map(",".join), max_size=5).map("\n".join)


@given(texts=st.dictionaries(st.sampled_from(["a", "b", "labels"]), TEXT))
def test_any_text_gives_a_dataset_or_a_message(tmp_path_factory, texts):
    try:
        dataset = load_dataset(write_files(tmp_path_factory.mktemp("text"), **texts))
    except InputError:
        return
    notes = " ".join(dataset.notes)
    assert set(dataset.views) <= set(texts) - {"labels"}
    assert all(f"{name}.csv" in notes for name in set(texts) - {"labels"})


def test_the_dataset_file_in_the_manual(tmp_path):
    (tmp_path / "dataset.toml").write_text(
        next(text for _, text in blocks("files.md") if "label_column" in text)
    )
    write_files(
        tmp_path,
        mrna=A.replace(",", ";").replace(".", ","),
        rppa="x;s1;s2;s3\nc;7;-999;9\n",
        clinical="id,sex,PAM50\ns1,f,a\ns2,f,b\ns3,m,a\n",
    )
    dataset = load_dataset(tmp_path)
    assert_views(dataset, VIEWS)
    assert dataset.labels.tolist() == ["a", "b", "a"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_dataset_file_as_an_editor_saves_it(tmp_path, encoding):
    write_files(tmp_path, a=A)
    (tmp_path / "dataset.toml").write_text('version = 1\ncredit = "Zoé"\n', encoding)
    assert load_dataset(tmp_path).credit == "Zoé"


def test_a_stated_encoding_allows_a_byte_order_mark(tmp_path):
    write_files(tmp_path, a="\ufeff" + A)
    assert_views(load_dataset(describe(tmp_path, 'encoding = "utf-8"', 'ids = "id"')), VIEWS[:1])


def test_a_small_hole_of_zeros_is_damage(tmp_path):
    rows = "".join(f"t{i},{i}.5,2\n" for i in range(500))
    assert "damaged" in refusal(write_files(tmp_path, a=A + rows + "\0\0"))
