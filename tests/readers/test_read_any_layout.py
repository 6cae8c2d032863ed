"""One dataset in many layouts reads back equal, or is refused with advice that works."""

import random
import re

import numpy as np
import pytest

from mvbench import InputError, load_dataset
from readers.files import advised_lines, describe, write_rows

IDS = [
    lambda i: f"TCGA-AB-{i:04}-01",
    lambda i: f"s{i}",
    lambda i: f"G7{i:04}",
    lambda i: f"PT-{i:03}",
    lambda i: f"{i}-B",
    lambda i: f"F{i:02}",
    lambda i: f"A{i % 7}{chr(65 + i % 26)}{chr(65 + i // 3)}",
    lambda i: f"{chr(97 + i % 26)}{'aeiou'[i % 5]}né",
]
FEATURES = [
    lambda j: f"Z{chr(65 + j % 26)}{'QK'[: j % 3]}{j}",
    lambda j: f"ENSG{j:011}",
    lambda j: f"x{j}",
    lambda j: f"{chr(97 + j % 26)}{chr(97 + j // 26)}amine",
]
ANNOTATIONS = {
    "Entrez_Gene_Id": lambda j: 900_000 + 37 * j,
    "Cytoband": lambda j: f"{j}q{j % 3}",
    "chr": lambda j: j % 22 or "X",
    "Length": lambda j: 3 + j,
    "pathway": lambda j: "up" if j % 2 else "down",
    "size_kb": lambda j: 5000.5 + j,
}


def wide(rng, X, ids, names):
    if rng.random() < 0.5:
        corner = rng.choice(["", "id", "Sample", "patient", "sample_id"])
        rows = [[i, *x] for i, x in zip(ids, X.tolist(), strict=True)]
        units = [[rng.choice(["", "unit"]), *["mg/dL"] * len(names)]] * (rng.random() < 0.15)
        return [[corner, *names], *units, *rows]
    misleading = ["sample", "Name"] if re.search(r"\d", ids[0]) else []
    corner = rng.choice(["", "gene", "ID_REF", "Hugo_Symbol", *misleading])
    extra = rng.sample(list(ANNOTATIONS), rng.choice([0, 0, 1, 3]))
    rows = [
        [n, *(ANNOTATIONS[e](j) for e in extra), *X[:, j].tolist()] for j, n in enumerate(names)
    ]
    return [[corner, *extra, *ids], *rows]


def long(rng, X, ids, names):
    header = rng.choice([("sample", "feature", "value"), ("patient", "lipid", "ppm"), "abc"])
    rows = [[i, n, X[r, j]] for r, i in enumerate(ids) for j, n in enumerate(names)]
    order = rng.sample(range(3), 3)
    return [[row[at] for at in order] for row in (header, *rows)]


def write_layout(rng, path, X, ids, names):
    present = [row for row in rng.sample(range(len(X)), len(X)) if X[row, 0] == X[row, 0]]
    ids = [ids[row] for row in present]
    if rng.random() < 0.25:  # as R's make.names does
        ids = [re.sub(r"^(?=\d)", "X", re.sub(r"\W", ".", name)) for name in ids]
    rows = (long if rng.random() < 0.2 else wide)(rng, X[present], ids, names)
    if rows[0][0] == "" and len(rows[1][0]) > 0 and rows[1][0] != "unit" and rng.random() < 0.5:
        rows[0] = rows[0][1:]
    if rng.random() < 0.2:
        rows[1:] = [[*row, ""] for row in rows[1:]]
    mark = rng.choice("#!")
    if rng.random() < 0.3:
        rows[:0] = [
            [f"{mark} made by a tool, v2"],
            [f"{mark}type", *["STRING"] * (len(rows[0]) - 1)],
        ]
        rows.insert(rng.randint(4, len(rows)), [f"{mark} end of batch"])
    path = path.with_suffix(rng.choice([".csv", ".txt", ".tsv"]))
    encoding = rng.choice(["utf-8", "utf-8", "utf-16", "cp1252"])
    write_rows(path, rows, encoding, delimiter=rng.choice(",\t;"))


def write_study(folder, seed):
    """The views, each with a row for each of the ids."""
    rng = random.Random(seed)
    n_samples, name_of = rng.randint(6, 20), rng.choice(IDS)
    ids = [name_of(i) for i in range(1, n_samples + 1)]
    style, views = rng.choice(FEATURES), []
    for view in range(rng.randint(2, 3)):
        X = (
            np.random.default_rng([seed, view])
            .normal(5, 2, (n_samples, rng.randint(4, 25)))
            .round(2)
        )
        X[rng.sample(range(n_samples), rng.choice([0, 2]) if view else 0)] = np.nan
        start = rng.choice([1, 3, 30 * view + 1])
        names = [style(j) for j in range(start, start + X.shape[1])]
        write_layout(rng, folder / f"view{view}", X, ids, names)
        views.append(X)
    return views


def is_right(dataset, views):
    """Whatever the ids' spelling and order."""
    found, wanted = np.hstack(dataset.Xs), np.hstack(views).astype(np.float32)
    return len(dataset.Xs) == len(views) and sorted(map(bytes, found)) == sorted(map(bytes, wanted))


def advice_works(folder, views, message, followed=()):
    for line in advised_lines(message) if len(followed) < 6 else ():
        if any(line.partition(" = ")[0] == other.partition(" = ")[0] for other in followed):
            continue
        try:
            if is_right(load_dataset(describe(folder, *followed, line)), views):
                return True
        except InputError as error:
            if advice_works(folder, views, str(error), (*followed, line)):
                return True
    return False


@pytest.mark.parametrize("first_seed", [0, 100, 200])
def test_any_layout(tmp_path_factory, first_seed):
    n_refused = 0
    for seed in range(first_seed, first_seed + 100):
        folder = tmp_path_factory.mktemp(f"seed{seed}-")
        views = write_study(folder, seed)
        try:
            works = is_right(load_dataset(folder), views)
        except InputError as error:
            n_refused += 1
            works = advice_works(folder, views, str(error))
        assert works, folder
    assert n_refused < 30
