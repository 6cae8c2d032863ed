"""The figures on the page that `cluster` leaves."""

import numpy as np

from mvbench.clustering.structure import Structure
from mvbench.reporting.document import Drawing
from mvbench.reporting.style import BLUE, GREY, ORANGE, look, new_figure, styled

MOST_POINTS = 5000
MOST_IN_LEGEND = 15


@styled()
def structure_curves(structure: Structure) -> Drawing:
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
def sample_map(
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
