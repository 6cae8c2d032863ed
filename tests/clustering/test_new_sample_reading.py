"""New samples are read as the data was, however few they are."""

import numpy as np
import pandas as pd
import pytest

import mvbench
from mvbench.clustering.prepare import aligned
from mvbench.readers import load_new_samples

SITES = ["east", "north", "south", "west"]


def table(columns="ab", n=40):
    values = np.random.default_rng(0).random((n, len(columns))).round(3)
    return pd.DataFrame(values, pd.Index([f"s{i}" for i in range(n)], name="id"), list(columns))


def describe(folder, *lines):
    (folder / "dataset.toml").write_text("\n".join(["version = 1", *lines]))


def read_both(old="old", new="new", fill=None):
    data = mvbench.load_dataset(old, fill=fill)
    return data, aligned(load_new_samples(new, data, fill, None), data)


@pytest.fixture
def folders(workdir):
    for name in ("old", "new"):
        (workdir / name).mkdir()
    return workdir / "old", workdir / "new"


@pytest.mark.parametrize("form", ["csv", "npz"])
@pytest.mark.parametrize("rows", [[0], [3, 4, 5]])
def test_features_without_names_keep_their_offsets(folders, form, rows):
    X = table().to_numpy()
    views = {"X1": X * 100 + [1.7e9, 0], "X2": X * 100 + [2.5e9, 0], "X3": X}
    for folder, some in zip(folders, (slice(None), rows * 2), strict=True):
        if form == "npz":
            np.savez(folder / "a.npz", **{name: V[some] for name, V in views.items()})
        for name, V in views.items() if form == "csv" else ():
            np.savetxt(folder / f"{name}.csv", V[some], "%.4f", ",")
    data, new = read_both()
    assert abs(data.Xs[0]).max() <= 100
    for old, found in zip(data.Xs, new.Xs, strict=True):
        np.testing.assert_array_equal(found, old[rows * 2])


def test_a_dataset_with_other_offsets_is_refused(workdir):
    X = table().to_numpy() * 100 + [1.7e9, 0]
    np.save("old.npy", X)
    with pytest.raises(mvbench.InputError, match="subtracted from a feature"):
        aligned(mvbench.Dataset({"old": X[:3]}), mvbench.load_dataset("old.npy"))


@pytest.mark.parametrize(
    ("lines", "name"),
    [
        ([], "other"),
        (["[table.u]"], "other"),
        (["views = {rna = 'u.csv', v = 'v'}", "[table.u]"], "rna"),
        (["views = ['u', 'v']", "[table.v]", "drop = ['d']", "[table.u]"], "u"),
    ],
)
def test_the_dataset_file_holds_for_new_samples(folders, lines, name):
    old, new = folders
    table("abx").to_csv(old / "u.csv")
    if len(lines) > 1:
        table("cde").to_csv(old / "v.csv")
    describe(old, "fill = 'mean'", *lines, "missing = ['-999']", "drop = ['x']")
    (new / f"{name}.csv").write_text("id,a,b\ns90,-999,0.5\n")
    assert read_both()[1].Xs[0][0] == pytest.approx([table("abx").a.mean(), 0.5])
    describe(new)
    assert read_both()[1].Xs[0][0].tolist() == [-999, 0.5]


def test_options_for_one_table_do_not_miss_it_under_another_name(folders):
    old, new = folders
    table().to_csv(old / "u.csv")
    table("cd").to_csv(old / "v.csv")
    describe(old, "[table.u]", "missing = ['-999']")
    (new / "later.csv").write_text("id,a,b\ns90,-999,0.5\n")
    with pytest.raises(mvbench.InputError, match="later is none of u, v"):
        read_both()


@pytest.mark.parametrize(("ids", "header"), [(True, True), (False, True), (False, False)])
@pytest.mark.parametrize("lines", [[], ["covariates = false"]])
def test_words_need_not_recur(folders, ids, header, lines):
    describe(folders[0], *lines)
    whole = table().assign(site=SITES * 10)[["a", "site", "b"]]
    for folder, rows in zip(folders, (whole, whole[1:4]), strict=True):
        rows.to_csv(folder / "u.csv", index=ids, header=header)
    data, new = read_both()
    np.testing.assert_array_equal(new.Xs[0], data.Xs[0][1:4])


@pytest.mark.parametrize("sites", [[None, None], [None, "east"]])
def test_an_unknown_category_is_filled_with_the_shares_of_all(folders, sites):
    describe(folders[0], "measurements = ['site']")
    table().assign(site=SITES * 10).to_csv("old/u.csv")
    table(n=2).assign(site=sites).to_csv("new/u.csv", na_rep="NA")
    assert read_both(fill="mean")[1].Xs[0][0, 2:].tolist() == [0.25] * 4


@pytest.mark.parametrize("named", [True, False])
def test_a_view_without_values_is_absent(folders, named):
    form = {"index": named, "header": named, "na_rep": "NA"}
    table().to_csv("old/u.csv", **form)
    table("cd").to_csv("old/v.csv", **form)
    table(n=3).to_csv("new/u.csv", **form)
    (table("cd", 3) * np.nan).to_csv("new/v.csv", **form)
    assert read_both()[1].mask.tolist() == [[True, False]] * 3


def test_python_assigns_without_a_named_method(folders):
    whole = table().add(np.arange(40) % 2 * 10, axis=0)
    whole.to_csv("old/u.csv")
    whole[:4].to_csv("new/u.csv")
    first, second, *rest = mvbench.cluster("old", 2, assign="new").cluster
    assert first != second
    assert rest == [first, second]


def test_a_heading_is_not_taken_for_an_offset_or_a_category(folders):
    names = ["a", "a - 5", "dose=1", "dose=2"]
    table(names).to_csv("old/u.csv")
    table(names, 3).assign(a=4.75).to_csv("new/u.csv")
    assert read_both()[1].Xs[0][:, 0].tolist() == [4.75] * 3
    table(names, 3).drop(columns=["a - 5", "dose=2"]).assign(a=4.75).to_csv("new/u.csv")
    with pytest.raises(mvbench.InputError, match=r"lack 2 of the features \(a - 5, dose=2\)\.$"):
        read_both()
