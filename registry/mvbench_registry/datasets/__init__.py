"""The datasets' registrations."""

from mvbench import DatasetEntry
from mvbench_registry.datasets.field import FIELD
from mvbench_registry.datasets.papers import PAPERS
from mvbench_registry.datasets.sources import NO_TERMS
from mvbench_registry.datasets.unseen import UNSEEN

MNIST_CREDIT = (
    "LeCun, Bottou, Bengio and Haffner, Gradient-based learning applied to document recognition, "
    "Proceedings of the IEEE 86(11), 1998"
)
NOISY_MNIST_CREDIT = f"Wang, Arora, Livescu and Bilmes, ICML 2015; images by {MNIST_CREDIT}"
FASHION_CREDIT = "Xiao, Rasul and Vollgraf, Fashion-MNIST, arXiv:1708.07747, 2017"

DATASETS = [
    DatasetEntry(
        "digit",
        "2,000 handwritten digits, 6 views, 10 classes; ships with the package",
        f"{__name__}.digit:load",
        citation="Duin, Multiple Features, UCI Machine Learning Repository, 1998, "
        "doi:10.24432/C5HC70",
        terms="CC BY 4.0",
    ),
    DatasetEntry(
        "synthetic",
        "Gaussian clusters of any size; by default 300 samples, 3 views, 3 classes",
        f"{__name__}.synthetic:generate",
    ),
    DatasetEntry(
        "multi-mnist",
        "60,000 handwritten digits and their edges, 2 image views, 10 classes",
        f"{__name__}.images:multi_mnist",
        citation=MNIST_CREDIT,
        terms=NO_TERMS,
    ),
    DatasetEntry(
        "noisy-mnist",
        "20,000 pairs of a turned and a noisy handwritten digit, 2 image views, 10 classes",
        f"{__name__}.images:noisy_mnist",
        citation=NOISY_MNIST_CREDIT,
        terms=NO_TERMS,
        caveat="rebuilt from MNIST: the pairs, angles and noise are not its authors'",
    ),
    DatasetEntry(
        "multi-fashion",
        "10,000 pairs of garments, 2 image views, 10 classes",
        f"{__name__}.images:multi_fashion",
        citation=FASHION_CREDIT,
        terms="MIT, (c) 2017 Zalando SE",
        caveat="rebuilt from the DSIMVC paper's description: the pairs are not its authors'",
    ),
    *(dataset.entry() for dataset in (*PAPERS, *FIELD, *UNSEEN)),
]
