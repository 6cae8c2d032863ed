"""The datasets' registrations."""

from mvbench import DatasetEntry

DATASETS = [
    DatasetEntry(
        "digit",
        "2,000 handwritten digits, 6 views, 10 classes; ships with the package",
        f"{__name__}.digit:load",
        citation="Duin, Multiple Features, UCI Machine Learning Repository, 1998, "
        "doi:10.24432/C5HC70",
        terms="CC BY 4.0",
    ),
]
