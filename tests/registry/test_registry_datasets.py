"""The datasets, from stand-in files. Nothing here reaches for a download."""

import gzip
import hashlib
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.random import RandomState
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat
from sklearn.cluster import KMeans

from mvbench import InputError
from mvbench.data import download
from mvbench_registry.datasets import DATASETS, FIELD, PAPERS, UNSEEN, digit, images
from mvbench_registry.datasets.sources import File, FileDataset
from mvbench_registry.datasets.synthetic import generate
from toy_data import accuracy


@pytest.fixture(autouse=True)
def data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MVBENCH_DATA", str(tmp_path))
    monkeypatch.setattr(download, "_from_cache", lambda *args: pytest.fail("would download"))
    return tmp_path


def declare(path):
    return File(path.name, "", f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}")


def files_of(published):
    return [published.file] if isinstance(published, FileDataset) else published.files


def test_registering_imports_nothing_heavy():
    code = "import sys, mvbench_registry; print({'numpy', 'pooch', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_names_and_files_are_unique():
    assert len({entry.name for entry in DATASETS}) == len(DATASETS)
    files = [file for published in PAPERS + FIELD + UNSEEN for file in files_of(published)]
    for column in zip(*files, strict=True):
        assert len(set(column)) == len(column)


@pytest.mark.parametrize("published", PAPERS + FIELD + UNSEEN, ids=lambda published: published.name)
def test_every_entry_refuses_a_file_with_another_checksum(published, data_folder):
    (data_folder / files_of(published)[0].name.split("/")[-1]).write_bytes(b"other")
    with pytest.raises(InputError, match="wrong checksum"):
        published.entry().resolve()()


@pytest.fixture
def published(data_folder):
    arrays = {f"view_{v}": np.full((12, dim), v + 1.0) for v, dim in enumerate([5, 4, 5])}
    savemat(data_folder / "toy.mat", {**arrays, "labels": np.arange(12) % 3})
    return FileDataset(
        "toy",
        "things",
        declare(data_folder / "toy.mat"),
        n_samples=12,
        n_classes=3,
        views={"narrow": 4, "wide": 5, "other": 5},
        credit="Its makers",
        caveat="a stand-in",
    )


def test_views_are_named_by_their_size_and_then_their_order(published):
    dataset = published.load()
    values = [(name, X[0, 0]) for name, X in dataset.views.items()]
    assert values == [("narrow", 2), ("wide", 1), ("other", 3)]
    assert_array_equal(dataset.classes, np.arange(12) % 3)
    assert (dataset.credit, dataset.notes) == ("Its makers", ("Caveat: a stand-in.",))


@pytest.mark.parametrize(
    "claim",
    [{"n_samples": 13}, {"n_classes": 2}, {"n_incomplete": 1}, {"views": {"a": 4, "b": 5}}],
)
def test_a_file_of_another_shape_is_refused(published, claim):
    with pytest.raises(InputError, match=r"holds 12 samples .* but toy should have"):
        replace(published, **claim).load()


@pytest.fixture
def pixels_and_labels(data_folder, monkeypatch):
    arrays = RandomState(0).randint(256, size=(12, 28, 28)), np.arange(12) % 3
    for kind, array in zip(("IMAGES", "LABELS"), arrays, strict=True):
        header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
        path = data_folder / f"{kind}.gz"
        path.write_bytes(gzip.compress(header + array.astype(np.uint8).tobytes()))
        for source in ("MNIST", "FASHION"):
            monkeypatch.setattr(images, f"{source}_{kind}", declare(path))
            monkeypatch.setattr(images, f"N_{source}", 12)
    return arrays


def test_multi_mnist_is_the_first_images_and_their_dilation_less_themselves(pixels_and_labels):
    pixels, labels = (array[:5] for array in pixels_and_labels)
    edges = np.empty_like(pixels)
    for i, y, x in np.ndindex(pixels.shape):
        around = pixels[i, max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2]
        edges[i, y, x] = around.max() - pixels[i, y, x]
    dataset = images.multi_mnist(n_samples=5)
    for X, expected in zip(dataset.Xs, (pixels, edges), strict=True):
        assert_allclose(X, (expected[:, None] / 255 - 0.5) / 0.5, atol=1e-7)
    assert_array_equal(dataset.labels, labels)


@pytest.mark.parametrize("n_samples", [0, 60_001, 2.5, "all"])
@pytest.mark.parametrize("load", [images.multi_mnist, images.noisy_mnist])
def test_mnist_refuses_a_subset_that_it_cannot_give(load, n_samples):
    with pytest.raises(InputError, match="n_samples must be"):
        load(n_samples)


def test_noisy_mnist_adds_clipped_uniform_noise_to_another_of_the_class(pixels_and_labels):
    pixels, labels = pixels_and_labels
    dataset = images.noisy_mnist(12)
    noisy, clean = dataset.views["noisy"][:, 0], pixels / 255
    # Noise only brightens, and of random images only the partner is nowhere brighter.
    own, partners = np.nonzero((noisy[:, None] >= clean - 1e-6).all(axis=(2, 3)))
    assert_array_equal(own, np.arange(12))
    assert (partners != own).all()
    assert_array_equal(labels[partners], labels)
    assert_array_equal(dataset.labels, labels)
    assert noisy.max() == 1
    noise = (noisy - clean[partners])[clean[partners] < 0.1]
    assert_allclose(np.quantile(noise, [0.2, 0.5, 0.8]), [0.2, 0.5, 0.8], atol=0.05)


def test_noisy_mnist_turns_each_image_by_up_to_45_degrees(monkeypatch):
    bars = np.zeros((200, 28, 28), np.uint8)
    bars[:, 13:15, 4:24] = 255
    arrays = {images.MNIST_IMAGES: bars, images.MNIST_LABELS: np.arange(200) % 2}
    monkeypatch.setattr(images, "_read_idx", lambda file, *shape: arrays[file])
    turned = images.noisy_mnist(200).views["rotated"][:, 0]
    y, x = np.mgrid[:28, :28] - 13.5
    angles = np.angle((turned * (x + 1j * y) ** 2).sum(axis=(1, 2)), deg=True) / 2
    assert abs(angles).max() < 45.5
    assert_allclose(np.quantile(angles, [0, 0.25, 0.5, 0.75, 1]), np.linspace(-45, 45, 5), atol=6)
    assert (turned.min(), turned.max()) == (0, 1)


def test_fewer_noisy_pairs_are_the_first_of_more(pixels_and_labels):
    for few, more in zip(images.noisy_mnist(5).Xs, images.noisy_mnist(12).Xs, strict=True):
        assert_array_equal(few, more[:5])


def test_multi_fashion_pairs_each_image_with_a_fixed_other_of_its_class(pixels_and_labels):
    pixels, labels = pixels_and_labels
    first, second = images.multi_fashion().Xs
    assert_allclose(first[:, 0], pixels / 255, atol=1e-7)
    partners = np.array([(first == image).all(axis=(1, 2, 3)).argmax() for image in second])
    assert sorted(partners) == list(range(12))
    assert (partners != np.arange(12)).all()
    assert_array_equal(labels[partners], labels)
    assert_array_equal(images.multi_fashion().Xs[1], second)


def test_digit_ships_with_the_package():
    dataset = digit.load()
    assert [X.shape for X in dataset.Xs] == [(2000, d) for d in (240, 76, 216, 47, 64, 6)]
    assert_array_equal(np.bincount(dataset.labels), [200] * 10)


def test_every_view_of_the_default_synthetic_data_is_easy():
    dataset = generate()
    for X in dataset.Xs:
        assert accuracy(dataset.labels, KMeans(3, n_init=3, random_state=0).fit_predict(X)) == 1


def test_synthetic_data_follows_its_parameters():
    one, same, other = (generate(4000, 2, [3, 1], noise=2, seed=seed) for seed in (5, 5, 6))
    assert [X.shape for X in one.Xs] == [(4000, 3), (4000, 1)]
    assert_array_equal(np.bincount(one.labels), [2000, 2000])
    assert_allclose(one.Xs[0][one.labels == 0].std(axis=0), 2, rtol=0.05)
    assert_array_equal(one.Xs[1], same.Xs[1])
    assert (one.Xs[1] != other.Xs[1]).all()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_samples", 2),
        ("n_clusters", 0),
        ("dims", []),
        ("dims", 5),
        ("dims", [3, 0]),
        ("dims", "3,4"),
        ("noise", -1),
        ("seed", 2**32),
    ],
)
def test_synthetic_refuses_bad_parameters(name, value):
    with pytest.raises(InputError, match=f"{name} must"):
        generate(**{name: value})


def test_the_official_mnist_archives_are_accepted():
    assert images.MNIST_IMAGES.checksum[1].startswith("sha256:440fcabf73cc546f")
    assert images.MNIST_LABELS.checksum[1].startswith("sha256:3552534a0a558bbe")
