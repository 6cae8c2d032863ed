"""The page that `cluster` leaves: one HTML file for the owner of the data."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from mvbench.clustering.analysis import Analysis, Clusters
from mvbench.clustering.figures import sample_map, structure_curves
from mvbench.clustering.geometry import Geometry
from mvbench.clustering.profile import ViewProfile, margins, view_profiles
from mvbench.reporting.document import Document, Item, Part, Table, in_legend
from mvbench.reporting.writers import html

TITLE = "Clusters of "
N_UNCERTAIN = 15
MOST_ROWS = 100
STABILITY = "Stability: agreement (ARI) with the clusters of random 80% subsets; 1 is perfect."
SUGGESTED = "Suggested: the best score among stabilities of 0.8 or more, or else the most stable."


def cluster_page(
    name: str, analysis: Analysis, comparison: pd.DataFrame | None, clusters: Clusters | None
) -> str:
    """Without `clusters`, no count could be suggested."""
    geometry = Geometry.of(analysis.views, analysis.typical_rows)
    points = geometry.points()
    labels = None if clusters is None else clusters.table["cluster"].to_numpy()
    drawing = sample_map(points, labels, geometry.mask, analysis.typical_rows)
    sections: dict[str, list[Part]] = {
        "Summary": _summary(analysis, clusters),
        "Number of clusters": _evidence(analysis, comparison),
        "Map": [drawing],
    }
    if clusters is not None and clusters.table["cluster"].nunique() > 1:
        names, members = np.unique(clusters.table["cluster"], return_inverse=True)
        profiles = list(view_profiles(analysis.dataset, members, geometry))
        sections["Views"] = [_views(profiles)]
        sections["Markers"] = [_markers(profiles, names)]
        margin, runner_up = margins(points, members)
        sections["Least certain samples"] = [_uncertain(clusters.table, margin, names[runner_up])]
    if clusters is not None and clusters.assigned is not None:
        sections["New samples"] = [_assigned(clusters.assigned)]
    sections["How the files were read"] = [list(analysis.dataset.notes)]
    warnings = analysis.data_cautions if clusters is None else clusters.cautions
    return html(Document(TITLE + name, warnings=list(warnings), sections=sections))


def comparison_cells(comparison: pd.DataFrame) -> tuple[list[str], list[list[str]]]:
    """The header and the rows, for the page and the terminal."""
    shown = comparison.drop(columns="suggested")
    if (shown["found"] == shown["clusters"]).all():
        shown = shown.drop(columns="found")
    rows = [
        [
            *(f"{v:.3f}" if isinstance(v, float) else str(v) for v in row.values()),
            "suggested" if chosen else "",
        ]
        for row, chosen in zip(shown.to_dict("records"), comparison["suggested"], strict=True)
    ]
    return [*shown.columns, ""], rows


def _summary(analysis: Analysis, clusters: Clusters | None) -> list[Part]:
    dataset = analysis.dataset
    n_incomplete = (~dataset.mask.all(axis=1)).sum()
    views = ", ".join(f"{name} ({X[0].size:,} features)" for name, X in dataset.views.items())
    text = f"{dataset.n_samples:,} samples, {n_incomplete:,} of which lack a view. Views: {views}."
    if clusters is None:
        return [f"{text} No number of clusters is suggested."]
    groups = clusters.table.groupby("cluster")
    has = [f"has_{name}" for name in dataset.views] if n_incomplete else []
    rows = ([label, len(g), *(f"{g[view].mean():.0%}" for view in has)] for label, g in groups)
    header = ["Cluster", "Samples", *(view.replace("has_", "Have ", 1) for view in has)]
    text += f" {analysis.method.record.name}, at seed {analysis.seed}, made {len(groups)} clusters."
    parts: list[Part] = [text, _table("Sizes", header, rows)]
    if dataset.labels is not None and 1 < (dataset.n_classes or 0) <= 20:
        known = dataset.classes >= 0
        labels, classes = clusters.table["cluster"].to_numpy()[known], dataset.labels[known]
        crossed = pd.crosstab(labels, classes)
        ari = adjusted_rand_score(dataset.classes[known], labels)
        legend = f"The method did not see the labels. Adjusted Rand index: {ari:.2f}."
        header = ["Cluster", *map(str, crossed.columns)]
        parts.append(_table("Against your labels", header, crossed.itertuples(), legend))
    return parts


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
        parts = [finding, structure_curves(structure)]
    if comparison is None:
        advice = "You gave the number of clusters. A range, as in --clusters 2-8, compares several."
        return [*parts, advice]
    legend = f"{STABILITY} Silhouette: from -1 to 1. Smallest: that cluster's size. {SUGGESTED}"
    title = f"{analysis.method.record.name} at each count"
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


def _uncertain(table: pd.DataFrame, margin: np.ndarray, runner_up: np.ndarray) -> Table:
    table = table.assign(margin=margin, runner_up=runner_up)
    scores = [name for name in ("confidence", "margin") if name in table]
    rows = (
        [
            row["id"],
            _views_of(row),
            row["cluster"],
            row["runner_up"],
            *(f"{row[s]:.2f}" for s in scores),
        ]
        for row in table.sort_values(scores, kind="stable")[:N_UNCERTAIN].to_dict("records")
    )
    legend = (
        "Margin: from -1 to 1, how much nearer a sample is to the centre of its cluster than to "
        "that of the next. Below 0, the next is nearer."
    )
    if "confidence" in scores:
        legend = f"Confidence: the method's own, from 0 to 1. {legend}"
    header = ["Sample", "Has", "Cluster", "Next", *map(str.capitalize, scores)]
    return _table(f"By {scores[0]}", header, rows, legend, 2)


def _assigned(table: pd.DataFrame) -> Table:
    scores = ["confidence"] if "confidence" in table else []
    rows = (
        [row["id"], _views_of(row), row["cluster"], *(f"{row[s]:.2f}" for s in scores)]
        for row in table[:MOST_ROWS].to_dict("records")
    )
    legend = f"The first {MOST_ROWS} of {len(table):,}." if len(table) > MOST_ROWS else ""
    header = ["Sample", "Has", "Cluster", *map(str.capitalize, scores)]
    return _table("They did not change the clusters", header, rows, legend, 2)


def _views_of(row: dict[str, object]) -> str:
    return ", ".join(name[4:] for name, has in row.items() if name.startswith("has_") and has)


def _table(
    title: str,
    header: list[str],
    rows: Iterable[Iterable[object]],
    legend: str = "",
    n_labels: int = 1,
) -> Table:
    block = [[Item(str(cell)) for cell in row] for row in rows]
    return Table(title, header, n_labels, blocks=[block], legend=in_legend(legend))
