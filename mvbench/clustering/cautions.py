"""Reasons not to trust a clustering, as sentences for its owner."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import chi2

from mvbench.clustering.counts import SEVERALFOLD, count_totals, fold_range
from mvbench.clustering.structure import Structure
from mvbench.data.dataset import Dataset
from mvbench.data.views import Views, presence
from mvbench.errors import abbreviate

EXTREME = 8  # times the median distance from the centre
MOST = 0.8
FOLLOWS = 0.5  # Cramér's V between the clusters and having a view
CHANCE = 1e-3

FINDINGS = {
    "noise": "There is no evidence of clusters: the samples group no better than they do once "
    "each feature is shuffled. Any clusters are arbitrary.",
    "continuum": "The features are related, but the samples group no better than one Gaussian "
    "cloud does. Take the clusters as parts of a continuum, not as separate groups.",
}


def extreme_samples(views: Views, judged: Views) -> np.ndarray:
    """(samples, views) booleans: which of `judged` are far beyond four in five of `views`."""
    extreme = np.zeros((len(judged[0]), len(judged)), bool)
    for number, (X, rows) in enumerate(zip(views, presence(views).T, strict=True)):
        some = X[np.flatnonzero(rows)[:: rows.sum() // 1000 + 1]]
        centre = np.median(some, axis=0)
        spread = np.quantile(abs(some - centre), MOST, axis=0, method="lower")
        varies = spread > 0
        own, theirs = (
            np.linalg.norm((each - centre)[:, varies] / spread[varies].astype(float), axis=1)
            for each in (some, judged[number])
        )
        usual, far = np.quantile(own, [0.5, MOST], method="lower")
        extreme[:, number] = (theirs > max(EXTREME * usual, EXTREME / 2 * far)) & (len(some) > 5)
    return extreme


def of_new_samples(new: Dataset, extreme: np.ndarray) -> Iterator[str]:
    if extreme.any():
        yield (
            "Some new samples lie far from all the earlier ones, perhaps in other units, so their "
            f"labels and confidence mean little: {_named(new, extreme)}."
        )


def _named(dataset: Dataset, extreme: np.ndarray) -> str:
    rows = np.flatnonzero(extreme.any(axis=1))
    return abbreviate(rows if dataset.ids is None else dataset.ids[rows], 10)


def of_data(dataset: Dataset, extreme: np.ndarray, structure: Structure | None) -> Iterator[str]:
    for name, totals in count_totals(dataset).items():
        if (fold := fold_range(totals)) > SEVERALFOLD:
            yield (
                f"{name} looks like raw counts, and the samples' totals differ "
                f"{fold:.0f}-fold. The clusters may follow those totals, such as sequencing "
                "depth. --normalise scales each sample to one total and takes logarithms."
            )
    if extreme.any():
        views = np.array(list(dataset.views))[extreme.any(axis=0)]
        yield (
            f"Extreme values in {abbreviate(views)} can distort all clusters. Check these samples "
            f"({extreme.any(axis=1).sum()}), and correct them or leave them out: "
            f"{_named(dataset, extreme)}."
        )
    if structure is None:
        yield "The samples are too few to tell whether they have any clusters."
    elif structure.finding in FINDINGS:
        yield FINDINGS[structure.finding]


def of_clusters(dataset: Dataset, labels: np.ndarray, asked: int, method: str) -> Iterator[str]:
    _, members, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(sizes) != asked:
        yield (
            f"{method} ignored the count, or did not reach it: asked for {asked} clusters, it "
            f"gave {len(sizes)}."
        )
    followed = []
    for name, has in zip(dataset.views, dataset.mask.T, strict=True):
        if has.all() or len(sizes) < 2:
            continue
        shares = np.bincount(members, has) / sizes
        explained = np.average((shares - has.mean()) ** 2, weights=sizes) / has.var()
        if explained > FOLLOWS**2 and chi2.sf(len(has) * explained, len(sizes) - 1) < CHANCE:
            followed.append(f"{name} ({shares.min():.0%} to {shares.max():.0%})")
    if followed:
        yield (
            "The clusters follow which views were measured, and may describe that rather than the "
            f"samples. The share of a cluster that has the view: {abbreviate(followed)}."
        )
