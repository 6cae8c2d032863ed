"""The page that `cluster` leaves: one HTML file for the owner of the data."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from mvbench.clustering import Analysis, Clusters
from mvbench.clustering.counts import LEGEND, comparison_cells
from mvbench.clustering.evidence import Geometry, Relation, Structure
from mvbench.data.dataset import Dataset
from mvbench.data.views import flatten, n_features
from mvbench.reporting.document import Document, Drawing, Item, Part, Table, in_legend
from mvbench.reporting.style import BLUE, GREY, ORANGE, look, new_figure, styled
from mvbench.reporting.writers import html

# What sets the clusters apart: views, features, and the samples between them

N_MARKERS = 4
FEATURES_AT_ONCE = 2000


class Marker(NamedTuple):
    feature: str
    effect: float  # the cluster's mean less the others', in standard deviations of the feature


class ViewProfile(NamedTuple):
    name: str
    n_samples: int
    explained: float  # the mean share of a feature's variance that lies between clusters
    agreement: float  # the share of samples that this view alone puts nearest to their cluster
    markers: list[list[Marker]]  # for each cluster


def view_profiles(
    dataset: Dataset, members: np.ndarray, geometry: Geometry
) -> Iterator[ViewProfile]:
    """`members` numbers the clusters from 0."""
    for number, (name, X) in enumerate(zip(dataset.views, flatten(dataset.Xs), strict=True)):
        rows = geometry.mask[:, number]
        own = _memberships(members)[:, rows]
        means = _standard_means(X if rows.all() else X[rows], own)
        shares = own.mean(axis=1, keepdims=True)
        effects = np.divide(means, 1 - shares, out=np.zeros_like(means), where=shares < 1)
        names = dataset.features.get(name) or [f"feature {at + 1}" for at in range(X.shape[1])]
        markers = [
            [
                Marker(names[at], float(each[at]))
                for at in np.argsort(-abs(each))[:N_MARKERS]
                if each[at]
            ]
            for each in effects
        ]
        distances = _to_centres(geometry.scores[np.ix_(rows, geometry.view_of == number)], own)
        agreement = float((distances.argmin(axis=1) == members[rows]).mean())
        explained = float((shares * means**2).sum(axis=0).mean())
        yield ViewProfile(name, int(rows.sum()), explained, agreement, markers)


def _margins(points: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From -1 to 1, how much nearer each sample is to its cluster's centre than to the next.

    And which cluster that next one is.
    """
    distances = _to_centres(points, _memberships(members))
    rows = np.arange(len(points))
    own = distances[rows, members]
    distances[rows, members] = np.inf
    other = distances.min(axis=1)
    return (other - own) / np.maximum(np.maximum(own, other), 1e-300), distances.argmin(axis=1)


def _memberships(members: np.ndarray) -> np.ndarray:
    """(clusters, samples), of 0 and 1."""
    return np.asarray(members == np.arange(members.max() + 1)[:, None], float)


def _standard_means(X: Any, own: np.ndarray) -> np.ndarray:
    """Each cluster's means, in standard deviations from the means of all."""
    weights, found = own / np.maximum(own.sum(axis=1, keepdims=True), 1), []
    step = X.shape[1] if sparse.issparse(X) else FEATURES_AT_ONCE
    for start in range(0, X.shape[1], step):
        part = X[:, start : start + step]
        if not sparse.issparse(X):  # or a large mean would take all the digits of a variance
            part = part - part.mean(axis=0, dtype=np.float64)
        mean = part.mean(axis=0)
        spread = np.sqrt(np.maximum((part * part).mean(axis=0) - mean**2, 0))
        found.append((weights.astype(part.dtype) @ part - mean) / np.where(spread, spread, np.inf))
    return np.hstack(found)


def _to_centres(points: np.ndarray, own: np.ndarray) -> np.ndarray:
    sizes = own.sum(axis=1)
    distances = cdist(points, own @ points / np.maximum(sizes, 1)[:, None])
    return np.where(sizes > 0, distances, np.inf)


# The sections

N_UNCERTAIN = 15
N_COVARIATES = 6  # that get a table of their own
MOST_ROWS = 100
MOST_COLUMNS = 20


def cluster_page(
    name: str, analysis: Analysis, comparison: pd.DataFrame | None, clusters: Clusters | None
) -> str:
    """Without `clusters`, no count could be suggested."""
    geometry = Geometry.of(analysis.views, analysis.typical_rows)
    is_telling = np.isin(geometry.view_of, analysis.telling)
    points = geometry.points()[:, is_telling]
    labels = None if clusters is None else clusters.table["cluster"].to_numpy()
    drawing = _sample_map(points, labels, geometry.mask, analysis.typical_rows)
    sections: dict[str, list[Part]] = {
        "Summary": _summary(analysis, clusters),
        "Covariates": [] if clusters is None else _covariates(analysis.dataset, clusters),
        "Preparation": [analysis.steps or "None, beyond what was done as the files were read."],
        "Number of clusters": _evidence(analysis, comparison),
        "Map": [drawing],
    }
    if clusters is not None and clusters.table["cluster"].nunique() > 1:
        names, members = np.unique(clusters.table["cluster"], return_inverse=True)
        profiles = list(view_profiles(analysis.dataset, members, geometry))
        sections["Views"] = [_views(profiles)]
        sections["Markers"] = [_markers(profiles, names)]
        margin, runner_up = _margins(points, members)
        uncertain = _uncertain(analysis.dataset, clusters.table, margin, names[runner_up])
        sections["Least certain samples"] = [uncertain]
    if clusters is not None and analysis.new is not None:
        sections["New samples"] = [_assigned(analysis.new, clusters.rows)]
    sections["How the files were read"] = [list(analysis.dataset.notes)]
    warnings = analysis.data_cautions if clusters is None else clusters.cautions
    document = Document(f"Clusters of {name}", warnings=list(warnings), sections=sections)
    return html(document)


def _summary(analysis: Analysis, clusters: Clusters | None) -> list[Part]:
    dataset = analysis.dataset
    n_incomplete = (~dataset.mask.all(axis=1)).sum()
    views = ", ".join(f"{name} ({n_features(X):,} features)" for name, X in dataset.views.items())
    text = f"{dataset.n_samples:,} samples, {n_incomplete:,} of which lack a view. Views: {views}."
    if clusters is None:
        return [f"{text} No number of clusters is suggested."]
    groups = clusters.table.groupby("cluster")
    lacked = list(dataset.views) if n_incomplete else []
    rows = (
        [label, len(g), *(f"{g[f'has_{name}'].mean():.0%}" for name in lacked)]
        for label, g in groups
    )
    header = ["Cluster", "Samples", *(f"Have {name}" for name in lacked)]
    text += f" {analysis.method.record.name}, at seed {analysis.seed}, made {len(groups)} clusters."
    parts: list[Part] = [text, _table("Sizes", header, rows)]
    if dataset.labels is not None and 1 < (dataset.n_classes or 0) <= MOST_COLUMNS:
        known = dataset.classes >= 0
        labels, classes = clusters.table["cluster"].to_numpy()[known], dataset.labels[known]
        crossed = pd.crosstab(labels, classes)
        ari = adjusted_rand_score(dataset.classes[known], labels)
        legend = f"The method did not see the labels. Adjusted Rand index: {ari:.2f}."
        header = ["Cluster", *map(str, crossed.columns)]
        parts.append(_table("Against your labels", header, crossed.itertuples(), legend))
    return parts


def _covariates(dataset: Dataset, clusters: Clusters) -> list[Part]:
    if not clusters.relations:
        return []
    legend = (
        "The method saw none of these. Strength: from 0 for unrelated to 1; Cramér's V for "
        "categories, and the correlation ratio of the ranks for numbers. p: the chance of so "
        "strong a relation between unrelated things, not corrected for the number of covariates. "
        "A survival time is taken as a plain number, without censoring."
    )
    rows = (
        [name, f"{r.strength:.2f}", f"{r.p:.2g}", "followed" if r.is_followed else ""]
        for name, r in clusters.relations.items()
    )
    overview = _table("Against each covariate", ["Covariate", "Strength", "p", ""], rows, legend)
    labels = clusters.table["cluster"].to_numpy()
    details = (
        _by_cluster(name, labels, dataset.covariates[name], relation)
        for name, relation in list(clusters.relations.items())[:N_COVARIATES]
    )
    return [overview, *filter(None, details)]


def _by_cluster(
    name: str, labels: np.ndarray, values: np.ndarray, relation: Relation
) -> Table | None:
    if relation.is_categorical:
        table = pd.crosstab(labels, values)
        header = [f"{level:g}" if isinstance(level, float) else str(level) for level in table]
    else:
        table = pd.Series(values).groupby(labels).quantile([0.25, 0.5, 0.75]).unstack()
        table, header = table.map("{:.4g}".format), ["Lower quartile", "Median", "Upper quartile"]
    is_shown = 0 < len(header) <= MOST_COLUMNS
    return _table(name, ["Cluster", *header], table.itertuples()) if is_shown else None


def _evidence(analysis: Analysis, comparison: pd.DataFrame | None) -> list[Part]:
    structure = analysis.structure
    parts: list[Part]
    if structure is None:
        parts = ["The samples are too few to test whether there are clusters."]
    else:
        finding = {
            "clusters": "The samples group more tightly than data without clusters does.",
            "continuum": "The samples group more tightly than shuffled features, but no more "
            "tightly than one cloud.",
            "noise": "The samples group no more tightly than shuffled features.",
        }[structure.finding]
        parts = [finding, _structure_curves(structure)]
    if comparison is None:
        advice = "You gave the number of clusters. Without --clusters, several are compared."
        return [*parts, advice]
    legend = f"{' '.join(LEGEND)} Silhouette: from -1 to 1. Smallest: that cluster's size."
    title = f"{analysis.method.record.name} at each count, on {len(analysis.search_rows):,} samples"
    return [*parts, _table(title, *comparison_cells(comparison), legend)]


def _views(profiles: list[ViewProfile]) -> Table:
    rows = ([p.name, p.n_samples, f"{p.explained:.1%}", f"{p.agreement:.0%}"] for p in profiles)
    legend = (
        "Variance explained: the share of a feature's variance that lies between the clusters, "
        "averaged over the view. Agreement: the share of samples that are nearest to their own "
        "cluster's centre in this view alone."
    )
    header = ["View", "Samples", "Variance explained", "Agreement"]
    return _table("What each view contributes", header, rows, legend)


def _markers(profiles: list[ViewProfile], names: np.ndarray) -> Table:
    legend = (
        "In brackets: the cluster's mean less that of the other samples, in standard deviations. "
        "The clusters were made from these features, so the differences describe them and "
        "test nothing."
    )
    rows = (
        [
            name,
            *(", ".join(f"{m.feature} ({m.effect:+.1f})" for m in p.markers[at]) for p in profiles),
        ]
        for at, name in enumerate(names[:MOST_ROWS])
    )
    header = ["Cluster", *(profile.name for profile in profiles)]
    return _table("The features that differ most", header, rows, legend, len(header))


def _uncertain(
    dataset: Dataset, table: pd.DataFrame, margin: np.ndarray, runner_up: np.ndarray
) -> Table:
    table = table.assign(margin=margin, runner_up=runner_up)
    scores = [name for name in ("confidence", "margin") if name in table]
    # Either score can single a sample out. A confidence that rounds to 1 says nothing.
    doubts = table[scores].where(table[scores] < 0.995).rank(method="first").min(axis=1)
    least_certain = table.loc[doubts.sort_values(kind="stable").index[:N_UNCERTAIN]]
    rows = (
        [
            row["id"],
            _views_of(row, dataset),
            row["cluster"],
            row["runner_up"],
            *(f"{row[s]:.2f}" for s in scores),
        ]
        for row in least_certain.sort_values("margin").to_dict("records")
    )
    legend = (
        "Margin: from -1 to 1, how much nearer a sample is to the centre of its cluster than to "
        "that of the next. Below 0, the next is nearer."
    )
    if "confidence" in scores:
        legend = f"Confidence: the method's own, from 0 to 1. {legend}"
    header = ["Sample", "Has", "Cluster", "Next", *map(str.capitalize, scores)]
    return _table(f"The lowest in {' or '.join(scores)}", header, rows, legend, 2)


def _assigned(new: Dataset, table: pd.DataFrame) -> Table:
    scores = ["confidence"] if "confidence" in table else []
    rows = (
        [row["id"], _views_of(row, new), row["cluster"], *(f"{row[s]:.2f}" for s in scores)]
        for row in table[:MOST_ROWS].to_dict("records")
    )
    legend = f"The first {MOST_ROWS} of {len(table):,}." if len(table) > MOST_ROWS else ""
    header = ["Sample", "Has", "Cluster", *map(str.capitalize, scores)]
    return _table("They did not change the clusters", header, rows, legend, 2)


def _views_of(row: dict[str, object], dataset: Dataset) -> str:
    return ", ".join(name for name in dataset.views if row[f"has_{name}"])


def _table(
    title: str,
    header: list[str],
    rows: Iterable[Iterable[object]],
    legend: str = "",
    n_labels: int = 1,
) -> Table:
    block = [[Item(str(cell)) for cell in row] for row in rows]
    return Table(title, header, n_labels, blocks=[block], legend=in_legend(legend))


# The figures

MOST_POINTS = 5000
MOST_IN_LEGEND = 15


@styled()
def _structure_curves(structure: Structure) -> Drawing:
    figure, (axes,) = new_figure(width=4.6, height=2.6)
    at = range(len(structure.counts))
    for name, shares, colour in (
        ("Shuffled features", structure.shuffled, GREY),
        ("One cloud", structure.cloud, ORANGE),
    ):
        low, high = 100 * (1 - shares.max(axis=0)), 100 * (1 - shares.min(axis=0))
        axes.fill_between(at, low, high, color=colour, alpha=0.45, linewidth=0.8, label=name)
    axes.plot(at, 100 * (1 - structure.observed), color=BLUE, marker="o", label="Your data")
    axes.set_xticks(at, list(map(str, structure.counts)))
    axes.set(xlabel="Clusters", ylabel="Variance explained (%)", ylim=(0, None))
    figure.legend(loc="outside right upper", reverse=True)
    caption = (
        "k-means on each view's principal components, whatever method you chose. The bands span "
        f"{len(structure.cloud)} datasets without clusters. Where your data stops gaining on them, "
        "further clusters add nothing."
    )
    return Drawing("structure", caption, figure)


@styled()
def _sample_map(
    points: np.ndarray, labels: np.ndarray | None, mask: np.ndarray, typical: np.ndarray
) -> Drawing:
    is_complete = np.asarray(mask.all(axis=1))
    centre = points[typical].mean(axis=0)
    directions = np.linalg.svd(points[typical] - centre, full_matrices=False)[2][:3]
    shown = np.random.RandomState(0).permutation(len(points))[:MOST_POINTS]
    xyz = np.pad((points[shown] - centre) @ directions.T, ((0, 0), (0, 3 - len(directions))))
    groups = np.zeros(len(shown), int) if labels is None else labels[shown]
    figure, panels = new_figure(1, 2, width=7.2, height=3.2)
    size = float(np.clip(3000 / len(shown), 3, 16))
    for second, axes in enumerate(panels, 1):
        for number, label in enumerate(np.unique(groups)):
            style, rows = look(number), groups == label
            axes.scatter([], [], size, label=f"Cluster {label}" if second == 1 else None, **style)
            faces = np.where(is_complete[shown][rows], style["color"], "none")
            axes.scatter(
                xyz[rows, 0],
                xyz[rows, second],
                size,
                marker=style["marker"],
                facecolors=faces,
                edgecolors=style["color"],
                linewidths=0.6,
            )
        axes.set(xlabel="Component 1", ylabel=f"Component {second + 1}", xticks=[], yticks=[])
    if labels is not None and len(set(groups)) <= MOST_IN_LEGEND:
        figure.legend(loc="outside right upper")
    caption = (
        "The principal components of all views together. "
        "Clusters that overlap here may be apart in later ones."
    )
    if not is_complete.all():
        caption += " Open marks lack a view, which is predicted from the others."
    if len(shown) < len(points):
        caption += f" A random {MOST_POINTS:,} samples."
    return Drawing("map", caption, figure)
