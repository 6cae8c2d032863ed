"""What describes the samples is set aside, and a doubt is settled by evidence or asked about."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import mmwrite, savemat

from mvbench import InputError, load_dataset
from mvbench.data.dataset import describe as description_of
from readers.files import advised_lines, assert_views, cell, describe, refusal

N = 24
IDS = [f"P{i:03}" for i in range(N)]
GROUPS = np.array(["north", "south", "west"])[np.arange(N) % 3]
CODES = np.arange(N) % 2


def frame(prefix, width=6, ids=IDS, corner="sample"):
    values = np.random.default_rng(width).normal(8, size=(len(ids), width)).round(3)
    return pd.DataFrame(values, pd.Index(ids, name=corner), [f"{prefix}{j}" for j in range(width)])


RNA, PROTEIN = frame("g"), frame("m", 5)


@pytest.fixture
def study(tmp_path):
    RNA.to_csv(tmp_path / "rna.csv")
    PROTEIN.to_csv(tmp_path / "protein.tsv", sep="\t")
    return tmp_path


def following(folder, choice=0):
    return load_dataset(describe(folder, advised_lines(refusal(folder))[choice]))


# Covariates


@pytest.mark.parametrize(
    ("heading", "values"),
    [
        ("Weight change", GROUPS),
        ("Batch ID", CODES),
        ("disease_status", CODES),
        ("OS.months", np.arange(N) + 0.5),
        ("RunOrder", np.arange(N)),
        ("taken", [f"2021-03-0{1 + i % 3}" for i in range(N)]),
        ("plate", [f"{1 + i % 2}b" for i in range(N)]),
    ],
)
def test_a_column_that_describes_the_samples(tmp_path, heading, values):
    RNA.assign(**{heading: values})[::-1].to_csv(tmp_path / "a.csv")
    dataset = load_dataset(tmp_path)
    assert_views(dataset, [RNA])
    assert dataset.covariates[heading].tolist() == list(values)
    assert description_of(dataset)["covariates"] == [heading]
    assert dataset.take([5, 1]).covariates[heading].tolist() == [values[5], values[1]]


@pytest.mark.parametrize("heading", ["OS9", "run_length", "site_12", "platelets", "age", "count"])
def test_a_measurement_with_a_similar_name_stays(tmp_path, heading):
    RNA.assign(**{heading: CODES}).to_csv(tmp_path / "a.csv")
    assert load_dataset(tmp_path).Xs[0].shape == (N, 7)


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("metadata", {"RIN": np.arange(N) / 3, "PMI": np.arange(N)}),
        ("info", {"region": GROUPS, "weight": np.arange(N) / 3}),
        ("followup", {"time": np.arange(N) * 9, "event": CODES}),
        ("clinical", {"gender_male": CODES, "bmi": np.arange(N) / 3, "pulse": np.arange(N)}),
        ("fate", {"time": np.arange(N) * 9, "status": CODES, "bmi": np.arange(N) / 3}),
        ("who", {"region": GROUPS, "ward": GROUPS[::-1]}),
    ],
)
@pytest.mark.parametrize("corner", ["sample", None])
def test_a_sample_sheet(study, name, columns, corner):
    sheet = pd.DataFrame(columns, pd.Index([*map(str.lower, IDS[:-1]), "other"], name=corner))
    sheet[::-1].to_csv(study / f"{name}.csv")
    dataset = load_dataset(study)
    assert_views(dataset, [PROTEIN, RNA])
    assert list(dataset.covariates) == list(columns)
    for heading, values in dataset.covariates.items():
        assert values[:-1].tolist() == columns[heading][:-1].tolist()
        assert pd.isna(values[-1])


@pytest.mark.parametrize("save", ["to_csv", "to_excel", "to_parquet"])
def test_true_and_false_among_measurements_in_any_format(tmp_path, save):
    path = tmp_path / f"a.{save[3:].replace('excel', 'xlsx')}"
    getattr(RNA.assign(wasting=CODES == 1), save)(path)
    dataset = load_dataset(path)
    assert_views(dataset, [RNA])
    assert list(map(str.lower, dataset.covariates["wasting"])) == ["false", "true"] * (N // 2)


def test_a_sheet_in_another_language_whose_ids_come_second(study):
    runs = [f"SRR{9000 + i}" for i in range(N)]
    columns = {"nom": IDS, "ville": GROUPS, "lot": CODES, "poids": np.arange(N) / 3}
    pd.DataFrame({"fichier": runs, **columns}).to_csv(study / "liste.csv", index=False)
    dataset = load_dataset(study)
    assert_views(dataset, [PROTEIN, RNA])
    assert dataset.covariates["ville"].tolist() == GROUPS.tolist()


def test_genotypes_are_a_view(study):
    calls = np.random.default_rng(0).choice(["AA", "AG", "GG"], (N, 10))
    pd.DataFrame(calls, RNA.index).add_prefix("rs100").to_csv(study / "snps.csv")
    assert load_dataset(study).views["snps"].shape == (N, 30)


def test_the_dataset_file_says_what_is_which(study):
    frame("lab", 7).assign(sex=GROUPS).to_csv(study / "clinical.csv")
    pd.DataFrame({"age": np.arange(N), "batch": CODES}, RNA.index).to_csv(study / "meta.csv")
    assert list(load_dataset(study).views) == ["clinical", "protein", "rna"]
    lines = 'covariates = ["clinical.csv", "g0"]', 'measurements = ["age"]'
    dataset = load_dataset(describe(study, *lines))
    assert list(dataset.views) == ["meta", "protein", "rna"]
    assert (dataset.features["meta"], dataset.features["rna"][0]) == (("age",), "g1")
    assert {"lab0", "sex", "batch", "g0"} < set(dataset.covariates)
    dataset = load_dataset(describe(study, 'views = ["rna"]', 'covariates = ["meta"]'))
    assert (list(dataset.views), list(dataset.covariates)) == (["rna"], ["age", "batch"])


def test_namesakes_become_one_only_if_they_agree(tmp_path):
    RNA.assign(batch=CODES, sex=GROUPS).to_csv(tmp_path / "a.csv")
    PROTEIN.assign(batch=1 - CODES, sex=GROUPS).to_csv(tmp_path / "b.csv")
    pd.DataFrame({"label": CODES, "ward": GROUPS}, RNA.index).to_csv(tmp_path / "labels.csv")
    assert list(load_dataset(tmp_path).covariates) == ["batch", "sex", "b:batch", "ward"]


def test_vectors_beside_arrays(tmp_path):
    np.savez(tmp_path / "a.npz", X1=RNA, X2=PROTEIN, batch=CODES, days=np.arange(N) + 0.5)
    dataset = load_dataset(tmp_path)
    assert (dataset.labels, list(dataset.covariates)) == (None, ["batch", "days"])


# Side files and parts


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("documentation.txt", 'These data were made for a "test, and mean nothing.\nSee above\n'),
        (
            "meta_rna.txt",
            "study: made_up\nstable_id: rna\nabout: Low, middle and high, for a test\n",
        ),
        ("key.tsv", "name\trole\n" + "".join(f"g{j}\t{GROUPS[j]}\n" for j in range(6))),
        ("genes.csv", "gene,length,gc\n" + "".join(f"g{j},90{j},0.4{j}\n" for j in range(6))),
        ("gene_metadata.csv", "id,site\n" + "".join(f"g{j},{GROUPS[j]}\n" for j in range(6))),
        ("peak_info.csv", "id,mz,adducts\n" + "".join(f"m{j},90.{j},{j}\n" for j in range(5))),
        ("sources.csv", "file,doi\nrna.csv,10.1000/xyz\nprotein.tsv,10.1000/xyz\n"),
    ],
)
def test_a_side_file_is_left_out_with_a_note(study, name, text):
    (study / name).write_text(text)
    dataset = load_dataset(study)
    assert_views(dataset, [PROTEIN, RNA])
    assert name in " ".join(dataset.notes)
    assert not dataset.covariates


def test_prose_is_not_called_damaged(tmp_path):
    (tmp_path / "about.txt").write_text("We made it.\nIt has\nno table, nor any, of these\nkinds\n")
    assert "damaged" not in refusal(tmp_path / "about.txt")


@pytest.mark.parametrize("units", [",OD units,1,vol. pct,Brix", ",,-,-,-"])
def test_units_under_a_header_without_an_id(tmp_path, units):
    header, rest = frame("m", 4, corner="Wine").to_csv().split("\n", 1)
    (tmp_path / "a.csv").write_text(f"{header}\n{units}\n{rest}")
    assert_views(load_dataset(tmp_path), [frame("m", 4)])


@pytest.mark.parametrize(
    "form", ["{}_tr {}_te", "train-{} test-{}", "{}.training {}.val", "{}Train {}Test"]
)
@pytest.mark.parametrize("named", [True, False])
def test_training_and_test_tables_are_stacked(tmp_path, form, named):
    tables = {"a": RNA, "b": PROTEIN, "labels": pd.DataFrame({"y": CODES}, RNA.index)}
    for name, table in tables.items():
        for part, rows in zip(form.split(), (table[:15], table[15:]), strict=True):
            rows.to_csv(tmp_path / f"{part.format(name)}.csv", index=named, header=named)
    (tmp_path / "a_featname.csv").write_text("\n".join(RNA.columns))
    dataset = load_dataset(tmp_path)
    assert_views(dataset, [RNA, PROTEIN])
    assert (dataset.labels.tolist(), dataset.features["a"]) == (CODES.tolist(), tuple(RNA.columns))
    (tmp_path / f"{part.format('labels')}.csv").unlink()
    assert (load_dataset(tmp_path).classes == -1).sum() == N - 15


@pytest.mark.parametrize("form", ["{}_tr {}_te", "{}-train {}-val", "set_train_{} set_test_{}"])
def test_arrays_in_parts_are_named_as_tables_are(tmp_path, form):
    for name, table in {"a": RNA, "b": PROTEIN}.items():
        for part, rows in zip(form.split(), np.split(table.values, 2), strict=True):
            np.save(tmp_path / f"{part.format(name)}.npy", rows)
    assert_views(load_dataset(tmp_path), [RNA, PROTEIN])


def test_matrix_market_files_in_parts(tmp_path):
    for part, rows in (("train", slice(15)), ("test", slice(15, N))):
        mmwrite(tmp_path / f"words_{part}.mtx", sparse.coo_array(RNA.values[rows]))
        np.savetxt(tmp_path / f"labels_{part}.csv", CODES[rows])
    dataset = following(tmp_path)
    assert_views(dataset, [RNA])
    assert dataset.labels.tolist() == CODES.tolist()


# Orientation

WORDS = [
    f"{a}{b}" for a in ("Methyl", "Ethyl", "Acetyl", "Oxo") for b in ("ate", "ine", "ol", "al")
]
FEATURE_NAMES = {
    "words": WORDS,
    "lipids": [f"PC({30 + i}:{i % 4})" for i in range(16)],
    "fly genes": [f"FBgn{i:07}" for i in range(16)],
    "accessions": [f"A0A{i:03}B{i % 7}" for i in range(16)],
}
SAMPLE_NAMES = {
    "tissues": [f"{t}_{i}" for t in ("liver", "gut") for i in range(4)],
    "letters": [f"{t}{i}" for t in "AB" for i in range(4)],
    "short": [f"S{i}" for i in range(8)],
    "people": ["ann", "bob", "cy", "di", "ed", "flo", "gus", "hal"],
}


@pytest.mark.parametrize("corner", ["Name", "ID", ""])
@pytest.mark.parametrize("features", FEATURE_NAMES)
@pytest.mark.parametrize("samples", SAMPLE_NAMES)
@pytest.mark.parametrize("turned", [True, False])
def test_a_lone_table_is_read_right_or_asked_about(tmp_path, corner, features, samples, turned):
    rng = np.random.default_rng(1)
    values = (rng.normal(size=(8, 16)) + rng.normal(15, 2, 16)).round(2)
    table = pd.DataFrame(values, SAMPLE_NAMES[samples], FEATURE_NAMES[features])
    (table.T if turned else table).to_csv(tmp_path / "a.csv", index_label=corner)
    try:
        dataset = load_dataset(tmp_path)
    except InputError:
        assert turned or samples == "people" or features != "words"
        dataset = following(tmp_path, turned)
    assert set(dataset.ids) == set(table.index)


def test_peaks_without_names(tmp_path):
    peaks = frame("wt-0", 4).join(frame("ko-0", 5)) * 1000
    described = pd.DataFrame({"m/z": np.arange(N) + 80.5, "minutes": np.arange(N) / 7}, peaks.index)
    described.join(peaks).to_csv(tmp_path / "a.csv", index=False)
    assert load_dataset(tmp_path).Xs[0].shape == (9, N)
    names = ["precursor", "elution", *(f"{age}_{i}" for age in ("old", "new") for i in range(4))]
    described.join(peaks).iloc[:, :10].to_csv(tmp_path / "a.csv", index=False, header=names)
    assert following(tmp_path, 1).Xs[0].shape == (8, N)


@pytest.mark.parametrize("side", [1, -1])
def test_peaks_are_known_by_their_levels(tmp_path, side):
    peaks = frame("urine", 9).mul(np.arange(1, N + 1) ** 2 * 1000, axis=0)
    peaks.assign(ppm=np.arange(N) / 7).iloc[:, ::side].to_csv(tmp_path / "a.csv", index=False)
    assert_views(following(tmp_path, 1), [peaks.T])


def test_numbered_rows_do_not_outweigh_groups_of_columns(tmp_path):
    table = frame("soil_", 4, corner="").join(frame("sea_", 5, corner=""))
    table.to_csv(tmp_path / "a.csv")
    assert following(tmp_path, 1).n_samples == 9


@pytest.mark.parametrize(
    ("forms", "factor"),
    [
        (("LFQ intensity {}", "Peptides {}"), 2),
        (("{}_counts", "{}_TPM"), 2),
        (("{} LFQ Intensity", "{} Intensity"), 2),
        (("Fläche {}", "Höhe {}"), 8),
    ],
)
def test_one_quantity_is_picked_by_pattern(tmp_path, forms, factor):
    samples = ["ctl1", "ctl2", "drug1", "drug2"]
    first, second = (frame("x", 4, WORDS, "Protein IDs") * scale for scale in (1, factor))
    first.columns, second.columns = ([form.format(s) for s in samples] for form in forms)
    first.join(second).assign(Score=1.5).to_csv(tmp_path / "a.tsv", sep="\t")
    dataset = following(tmp_path)
    assert dataset.ids.tolist() == samples
    assert_views(dataset, [first.T])
    (tmp_path / "dataset.toml").unlink()
    assert_views(following(tmp_path, 1), [second.T])


@pytest.mark.parametrize("forms", [("{}_tumour", "{}_normal"), ("Area wt_{}", "Area ko_{}")])
def test_groups_of_samples_are_no_quantities(tmp_path, forms):
    names = [form.format(name) for form in forms for name in "abc"]
    frame("x", 6, WORDS, "gene").set_axis(names, axis=1).to_csv(tmp_path / "a.csv")
    assert load_dataset(tmp_path).n_samples == 6


def test_quantities_that_are_features_raise_no_question(tmp_path):
    names = [f"{q} {part}" for q in ("Area", "Intensity") for part in ("cell", "nucleus", "rim")]
    RNA.set_axis(names, axis=1).to_csv(tmp_path / "a.csv")
    assert_views(load_dataset(tmp_path), [RNA])


# Ids


@pytest.mark.parametrize(
    "forms",
    [
        ("TCGA-ZZ-{}-01A-11R-Z0-07", "TCGA.ZZ.{}.01A.21D.Z1.05"),
        ("rna_{}", "ms_{}"),
        ("{}", "{}_b"),
        ("{}_S1.bam", "2021_{}.raw"),
    ],
)
def test_ids_are_cut_by_pattern(tmp_path, forms):
    for name, table, form in zip("ab", (RNA, PROTEIN[2:]), forms, strict=True):
        table.rename(index=form.format).to_csv(tmp_path / f"{name}.csv")
    assert_views(following(tmp_path), [RNA, PROTEIN[2:].reindex(IDS)])


@pytest.mark.parametrize("spelling", ["p 003", "P003_rerun"])
def test_one_id_that_is_spelt_almost_alike_is_asked_about(study, spelling):
    PROTEIN.rename({"P003": spelling}).to_csv(study / "protein.tsv", sep="\t")
    assert following(study).mask.all()


def test_ids_in_another_case_are_joined_unless_a_table_has_both(study):
    PROTEIN.rename({"P003": "p003"}).to_csv(study / "protein.tsv", sep="\t")
    assert_views(load_dataset(study), [PROTEIN, RNA])
    PROTEIN.rename({"P003": "p004"}).to_csv(study / "protein.tsv", sep="\t")
    assert load_dataset(study).n_samples == N + 1


# Values that stand for nothing


@pytest.mark.parametrize(
    ("labels", "n_classes"),
    [([-1, 0, 1, 2], 3), ([-1, 1, 2], 2), ([-1, 1], 2), ([-2, -1, 0, 1], 4), (["-1", "a", "b"], 2)],
)
def test_minus_one(tmp_path, labels, n_classes):
    np.savez(tmp_path / "a.npz", X1=RNA, X2=PROTEIN, y=np.resize(labels, N))
    assert load_dataset(tmp_path).n_classes == n_classes
    assert load_dataset(describe(tmp_path, "unlabelled = []")).n_classes == len(labels)


def test_another_lone_negative_label_is_asked_about(tmp_path):
    np.savez(tmp_path / "a.npz", X1=RNA, X2=PROTEIN, y=np.resize([-999, 1, 2], N))
    assert following(tmp_path).n_classes == 2


def test_rows_of_zeros_in_a_small_study(tmp_path):
    np.savez(tmp_path / "a.npz", X1=frame("g", 9)[:10].mul(np.arange(10) > 2, axis=0), X2=RNA[:10])
    assert (~load_dataset(tmp_path).mask).sum() == 3


@pytest.mark.parametrize(("rate", "width", "n_absent"), [(0.1, 20, 0), (1, 60, None), (30, 9, 3)])
def test_rows_of_zeros_among_counts(tmp_path, rate, width, n_absent):
    counts = np.random.default_rng(0).poisson(rate, (N, width)) * (np.arange(N) > 2)[:, None]
    np.savez(tmp_path / "a.npz", X1=counts, X2=RNA)
    dataset = following(tmp_path) if n_absent is None else load_dataset(tmp_path)
    assert (~dataset.mask).sum() == (3 if n_absent is None else n_absent)


def test_rows_of_zeros_where_others_fade_to_zero_are_asked_about(tmp_path):
    np.savez(tmp_path / "a.npz", X1=RNA.mul(np.arange(N), axis=0), X2=PROTEIN)
    assert following(tmp_path, 1).mask.all()


# Masks in other files

MASKS = [np.column_stack([np.arange(N) % 4 != fold, np.arange(N) % 4 != 3]) * 1 for fold in (0, 1)]


def test_one_of_several_masks_is_named(tmp_path):
    savemat(tmp_path / "data.mat", {"X": cell(RNA.values, PROTEIN.values), "Y": CODES})
    savemat(tmp_path / "del_0.3.mat", {"folds": cell(*MASKS)})
    assert (following(tmp_path, 1).mask == MASKS[1]).all()
    assert load_dataset(describe(tmp_path, "mask = false")).mask.all()
    lines = 'path = "data.mat"', 'mask = "del_0.3.mat:folds{1}"'
    assert (load_dataset(describe(tmp_path, *lines)).mask == MASKS[0]).all()


@pytest.mark.parametrize("name", ["mask.npy", "mask.csv", "which.npy", "which.csv"])
def test_a_lone_mask_beside_arrays(tmp_path, name):
    np.savez(tmp_path / "data.npz", X1=RNA, X2=PROTEIN)
    if name.endswith("npy"):
        np.save(tmp_path / name, MASKS[0])
    else:
        np.savetxt(tmp_path / name, MASKS[0], "%d", ",")
    describe(tmp_path, f'mask = "{name}"' if name.startswith("which") else "")
    assert (load_dataset(tmp_path).mask == MASKS[0]).all()


@pytest.mark.parametrize("name", ["mask", "which"])
def test_a_mask_among_tables(study, name):
    pd.DataFrame(MASKS[0], RNA.index, ["rna", "protein"])[::-1].to_csv(study / f"{name}.csv")
    dataset = load_dataset(describe(study, 'mask = "which.csv"' if name == "which" else ""))
    assert (dataset.select(["rna", "protein"]).mask == MASKS[0]).all()
    assert len(dataset.views) == 2


@pytest.mark.parametrize(
    ("name", "headings", "kind"),
    [
        ("availability", ["has_rna", "has_protein"], int),
        ("vorhanden", ["rna", "protein"], int),
        ("mask", ["rna", "protein"], bool),
    ],
)
def test_a_mask_names_its_views_in_any_order(study, name, headings, kind):
    pd.DataFrame(MASKS[0].astype(kind), RNA.index, headings).to_csv(study / f"{name}.csv")
    dataset = load_dataset(study)
    assert (list(dataset.views), dataset.covariates) == (["protein", "rna"], {})
    assert (dataset.mask == MASKS[0][:, ::-1]).all()


def test_a_mask_with_other_names_is_not_matched_by_position(study):
    pd.DataFrame(MASKS[0], RNA.index, ["seq", "ms"]).to_csv(study / "mask.csv")
    assert "names of the views: protein, rna" in refusal(study)


def test_a_mask_in_a_folder_of_arrays(tmp_path):
    np.save(tmp_path / "a.npy", RNA)
    np.save(tmp_path / "b.npy", PROTEIN)
    pd.DataFrame(MASKS[0], columns=["b", "a"]).to_excel(tmp_path / "mask.xlsx", index=False)
    assert (load_dataset(tmp_path).mask == MASKS[0][:, ::-1]).all()
    (tmp_path / "mask.xlsx").unlink()
    np.save(tmp_path / "which.npy", MASKS[1])
    assert (load_dataset(describe(tmp_path, 'mask = "which.npy"')).mask == MASKS[1]).all()
