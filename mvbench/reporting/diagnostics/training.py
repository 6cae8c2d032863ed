"""One fit, step by step: Figures 2, 3 and 4a of the DSIMVC paper, and the sample weights."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mvbench.fitting.diagnosis import FINAL, Diagnosis
from mvbench.reporting.figures import style
from mvbench.reporting.figures.colours import GREY, PALETTE

# Ten classes are common, and at this size a marker's shape hardly tells them apart.
_CLASS_COLOURS = (*PALETTE, "#F0E442", "#882255", "#BBBBBB")


@style.styled()
def training_figures(diagnosis: Diagnosis, title: str) -> dict[str, Figure]:
    """Those for which the method gave the data."""
    figures = {}
    for kind, data, draw in (
        ("convergence", diagnosis.objectives or diagnosis.scores, _convergence),
        ("consistency", diagnosis.consistency, _consistency),
        ("weights", diagnosis.weights, _weights),
        ("tsne", diagnosis.maps, _maps),
    ):
        if data:
            figures[kind] = figure = draw(diagnosis)
            figure.suptitle(style.literal(f"{title}, repeat 0", int(16 * figure.get_figwidth())))
    return figures


def _convergence(diagnosis: Diagnosis) -> Figure:
    shares = {n: t for n, t in diagnosis.scores.items() if n not in diagnosis.unscaled}
    unscaled = {n: t for n, t in diagnosis.scores.items() if n not in shares}
    n_panels = bool(diagnosis.objectives) + bool(shares) + bool(unscaled)
    figure, panels = style.new_figure(1, n_panels, width=n_panels * style.COLUMN_WIDTH)
    for number, (name, curve) in enumerate(diagnosis.objectives.items()):
        dashes = ("-", "--", ":", "-.")[number % 4]
        panels[0].plot(range(1, len(curve) + 1), curve, dashes, label=style.literal(name))
        panels[0].set_ylabel("objective")
    for number, (name, trace) in enumerate(shares.items()):
        panel = panels[bool(diagnosis.objectives)]
        _plot_percent(panel, trace, number, style.literal(name))
        panel.set_ylabel("score (%)")
    for number, (name, trace) in enumerate(unscaled.items()):
        label = style.literal(name)
        panels[-1].plot(list(trace), list(trace.values()), label=label, **style.look(number))
        panels[-1].set_ylabel("score")
    for panel in panels:
        _by_iteration(panel)
        panel.legend(ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1), borderaxespad=0)
    return figure


def _consistency(diagnosis: Diagnosis) -> Figure:
    figure, (panel,) = style.new_figure()
    _plot_percent(panel, diagnosis.consistency, 0)
    panel.set_ylabel("same-class neighbours (%)")
    _by_iteration(panel)
    return figure


def _weights(diagnosis: Diagnosis) -> Figure:
    """If the weighting works, samples imputed from other classes lie to the left."""
    figure, (panel,) = style.new_figure()
    weights = np.array(diagnosis.weights)
    shares = np.array(diagnosis.weights_consistency, float)
    groups = {
        "most neighbours of its class": shares > 0.5,
        "half or fewer": shares <= 0.5,
        "neighbours' classes unknown": np.isnan(shares),
    }
    bins = np.histogram_bin_edges(weights, 30)
    for number, (name, rows) in enumerate(groups.items()):
        if rows.any():
            share = 100 * np.histogram(weights[rows], bins)[0] / rows.sum()
            label = f"{name}: {rows.sum()} samples, mean {weights[rows].mean():.3f}"
            dashes = ("-", "--", ":")[number]
            panel.stairs(share, bins, label=label, color=PALETTE[number], linestyle=dashes)
    panel.set(xlabel="final weight g", ylabel="share of the group (%)")
    panel.ticklabel_format(useOffset=False)
    panel.xaxis.set_major_locator(MaxNLocator(5))
    figure.legend(loc="outside lower center")
    return figure


def _maps(diagnosis: Diagnosis) -> Figure:
    size = (style.PAGE_WIDTH, 2.1) if len(diagnosis.maps) > 1 else (style.COLUMN_WIDTH, 3.3)
    figure, panels = style.new_figure(1, len(diagnosis.maps), width=size[0], height=size[1])
    classes = np.array(diagnosis.map_classes)
    for panel, (step, places) in zip(panels, diagnosis.maps.items(), strict=True):
        points = np.array(places)
        for label in np.unique(classes).tolist():
            colour = _CLASS_COLOURS[label % len(_CLASS_COLOURS)] if label >= 0 else GREY
            x, y = points[classes == label].T
            panel.scatter(x, y, s=4, linewidths=0, color=colour, marker=style.look(label)["marker"])
        title = "" if step == FINAL else f"iteration {step}"
        panel.set(title=title, xticks=[], yticks=[], box_aspect=1)
        panel.spines[:].set(visible=True, color=GREY)
    if (classes >= 0).any():
        note = f"t-SNE of {len(classes):,} samples; colour and shape give the true class"
        figure.supxlabel(style.literal(note, int(16 * size[0])))
    return figure


def _plot_percent(panel: Axes, trace: dict[int, float], number: int, label: str = "") -> None:
    panel.plot(list(trace), [100 * v for v in trace.values()], label=label, **style.look(number))


def _by_iteration(panel: Axes) -> None:
    panel.set_xlabel("iteration")
    panel.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    panel.grid(axis="y")
