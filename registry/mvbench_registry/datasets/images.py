"""Two-view datasets that are built from the images of MNIST and Fashion-MNIST."""

import gzip
from types import SimpleNamespace

import numpy as np
from scipy.ndimage import maximum_filter, rotate

from mvbench import Dataset, fetch
from mvbench.toolkit import check_between, check_integers
from mvbench_registry.datasets import FASHION_CREDIT, MNIST_CREDIT, NOISY_MNIST_CREDIT
from mvbench_registry.datasets.sources import File, github

# The second checksums are of the official archives.
_MNIST = github("kelas/mnist", "283b387221ab46655e600cfcc25d843bb14292b9", "")
MNIST_IMAGES = File(
    "mnist/train-images-idx3-ubyte.gz",
    f"{_MNIST}train-images-idx3-ubyte.gz",
    (
        "sha256:ec6fadb99b131adb86aa2e5a47c9668ccbdbaebf8ca26bb07683624e2aee071b",
        "sha256:440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
    ),
)
MNIST_LABELS = File(
    "mnist/train-labels-idx1-ubyte.gz",
    f"{_MNIST}train-labels-idx1-ubyte.gz",
    (
        "sha256:ec02e7948609e5754d47881c09b8afdd8dfa60600b9e5388c8c54a67069ec772",
        "sha256:3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
    ),
)

# The second checksums are of the copies in Debian's dataset-fashion-mnist, compressed differently.
_FASHION = github(
    "zalandoresearch/fashion-mnist", "b2617bb6d3ffa2e429640350f613e3291e10b141", "data/fashion/"
)
FASHION_IMAGES = File(
    "fashion_mnist/t10k-images-idx3-ubyte.gz",
    f"{_FASHION}t10k-images-idx3-ubyte.gz",
    (
        "git-blob:667844f10bb92ae415eddb04e718f3e702547007",
        "sha256:cc1d090a38ace84dfa1aa66e3ada7c336ef481a96936906477e6dd344da56eaa",
    ),
)
FASHION_LABELS = File(
    "fashion_mnist/t10k-labels-idx1-ubyte.gz",
    f"{_FASHION}t10k-labels-idx1-ubyte.gz",
    (
        "git-blob:abdddb89d6563f90ab89baf2970f67a1ffb9ad10",
        "sha256:8d3605d196f4be44669e46906da9733c8131fef761fdbfec72c424d5222f1a05",
    ),
)

N_MNIST = 60_000
N_FASHION = 10_000


def multi_mnist(n_samples: int = N_MNIST) -> Dataset:
    """MNIST's training images and their edges (Trosten et al., 2021), from -1 to 1.

    n_samples: take the first so many images. MNIST is not sorted by class.
    """
    _check_mnist_subset(n_samples)
    images = _read_idx(MNIST_IMAGES, N_MNIST, 28, 28)[:n_samples, None]
    labels = _read_idx(MNIST_LABELS, N_MNIST)[:n_samples].astype(np.int64)
    edges = maximum_filter(images, size=(1, 1, 3, 3), mode="constant") - images
    levels = np.linspace(-1, 1, 256).astype(np.float32)
    return Dataset({"image": levels[images], "edge": levels[edges]}, labels, credit=MNIST_CREDIT)


def noisy_mnist(n_samples: int = 20_000) -> Dataset:
    """MNIST's training images, turned, each with a noisy other of its class, from 0 to 1.

    n_samples: take the first so many pairs. A pair is the same whatever their number.
    """
    _check_mnist_subset(n_samples)
    images = _read_idx(MNIST_IMAGES, N_MNIST, 28, 28)
    labels = _read_idx(MNIST_LABELS, N_MNIST).astype(np.int64)
    rng = np.random.RandomState(0)
    partners = _partners(labels, rng)
    rotated, noisy = np.empty((2, n_samples, 1, 28, 28), np.float32)
    for i in range(n_samples):
        # Turned as bytes, so that a platform's rounding errors do not reach the data's digest.
        rotated[i] = rotate(images[i], rng.uniform(-45, 45), reshape=False, order=1) / 255
        noisy[i] = np.minimum(images[partners[i]] / 255 + rng.random_sample((28, 28)), 1)
    views = {"rotated": rotated, "noisy": noisy}
    return Dataset(views, labels[:n_samples], credit=NOISY_MNIST_CREDIT)


def multi_fashion() -> Dataset:
    """Fashion-MNIST's test images, each with another of its class, from 0 to 1."""
    images = _read_idx(FASHION_IMAGES, N_FASHION, 28, 28)[:, None] / np.float32(255)
    labels = _read_idx(FASHION_LABELS, N_FASHION).astype(np.int64)
    partners = _partners(labels, np.random.RandomState(0))
    return Dataset({"image": images, "partner": images[partners]}, labels, credit=FASHION_CREDIT)


def _check_mnist_subset(n_samples: int) -> None:
    given = SimpleNamespace(n_samples=n_samples)
    check_integers(given, n_samples=1)
    check_between(given, "n_samples", 1, N_MNIST)


def _partners(labels: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    """For each sample a random other of its class, so that each is a partner once."""
    partners = np.empty_like(labels)
    for label in np.unique(labels):
        rows = rng.permutation(np.flatnonzero(labels == label))
        partners[rows] = np.roll(rows, 1)
    return partners


def _read_idx(file: File, *shape: int) -> np.ndarray:
    """An IDX file of bytes, whose header has four bytes for the type and for each dimension."""
    content = gzip.decompress(fetch(*file).read_bytes())
    return np.frombuffer(content, np.uint8, offset=4 * (1 + len(shape))).reshape(shape)
