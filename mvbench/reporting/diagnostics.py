"""Figures of what goes on inside a method: its response to its parameters, and its training."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from mvbench.analysis.scores import Score, unit_of
from mvbench.data.digests import digest
from mvbench.fitting.diagnosis import FILE, FINAL, Diagnosis
from mvbench.plugins.parameters import as_text
from mvbench.records import Results, Series, Setting
from mvbench.reporting.document import Drawing, slug
from mvbench.reporting.figures import BARS, label_scores, plot_scores
from mvbench.reporting.style import (
    AS_THEY_ARE,
    COLUMN_WIDTH,
    GREY,
    PAGE_WIDTH,
    PALETTE,
    Naming,
    literal,
    look,
    new_figure,
    styled,
)
from mvbench.reporting.wording import at_rate, counted
from mvbench.storage.store import Store

_LEAST_RANGE = 0.05  # of scores; on a narrower scale, a flat response would look sensitive
_LOGARITHMIC_FROM = 20  # the ratio of the largest value to the smallest
_MOST_TICKS = 8
_MAPS_ACROSS = 4
# Ten classes are common, and at this size a marker's shape hardly tells them apart.
_CLASS_COLOURS = (*PALETTE, "#F0E442", "#882255", "#BBBBBB")


def diagnostic_figures(
    store: Store, results: Results, naming: Naming = AS_THEY_ARE
) -> dict[str, Figure]:
    """By a name that is safe for a file, without a suffix. Empty if there is nothing to draw."""
    figures: dict[str, Figure] = {}
    for kind, method, setting, figure in _figures(store, results, naming):
        rate = "" if setting.rate is None else f"{100 * setting.rate:g}"
        figures[slug(f"{kind} {method[-40:]} {setting.dataset[-40:]} {rate}", figures)] = figure
    return figures


def _figures(
    store: Store, results: Results, naming: Naming
) -> Iterator[tuple[str, str, Setting, Figure]]:
    mapped: dict[str, list[tuple[Series, Diagnosis]]] = defaultdict(list)
    for series in sorted(results.series, key=lambda series: naming.place(series.method.title)):
        run = results.runs.get(series.diagnostics or "")
        if run and run.status == "finished" and (text := store.artifact(run, FILE)):
            diagnosis = Diagnosis.model_validate_json(text)
            title = f"{series.method.title}: {_where(series.setting)}"
            for kind, figure in training_figures(diagnosis, title, naming).items():
                yield kind, series.method.name, series.setting, figure
            mapped[series.setting.key] += [(series, diagnosis)] if diagnosis.maps else []
    for rows in (rows for rows in mapped.values() if len(rows) > 1):
        yield "tsne", "", rows[0][0].setting, maps_side_by_side(rows, naming)
    for grid in grids_of(results, 2):
        first = grid.points[0]
        yield "sensitivity", first.method.name, first.setting, sensitivity_map(grid, naming)


def _where(setting: Setting) -> str:
    views = counted(len(setting.view_names), "view")
    return f"{setting.dataset_title}, {views}{at_rate(setting)}"


@dataclass(frozen=True)
class ParameterGrid:
    """One method in one setting. `axes` gives the values of the parameters that vary, as text."""

    points: list[Series]
    axes: dict[str, list[str]]

    @property
    def title(self) -> str:
        first = self.points[0]
        update = {
            "changed": [name for name in first.method.changed if name not in self.axes],
            "grid": {k: v for k, v in first.method.grid.items() if k not in self.axes},
            "shown_as": "",
        }
        return f"{first.with_method(**update).method.title}: {_where(first.setting)}"


def grids_of(results: Results, n_varied: int) -> list[ParameterGrid]:
    """The grids in which so many parameters vary, and of which a cell has finished."""
    families: dict[str, list[Series]] = defaultdict(list)
    for series in results.series:
        method = series.method
        if method.grid and not method.pick:
            rest = {name: v for name, v in method.params.items() if name not in method.grid}
            family = digest(series.setting.key, method.name, method.fill, method.oracle, rest)
            families[family + digest(sorted(method.grid))].append(series)
    grids = []
    for members in families.values():
        points = [series.method.grid for series in members]
        axes = {name: _in_order([point[name] for point in points]) for name in points[0]}
        axes = {name: ticks for name, ticks in axes.items() if len(ticks) > 1}
        if len(axes) == n_varied and any(series.full.finished for series in members):
            grids.append(ParameterGrid(members, axes))
    return grids


def _in_order(values: list[Any]) -> list[str]:
    """Numbers in rising order, anything else in the order of the grid."""
    numbers = all(isinstance(value, int | float) for value in values)
    return list(dict.fromkeys(map(as_text, sorted(values) if numbers else values)))


@styled()
def parameter_curve(grid: ParameterGrid, metric: str, naming: Naming) -> Drawing:
    """A score against the one parameter that a grid varies."""
    ((name, ticks),) = grid.axes.items()
    points = sorted(grid.points, key=lambda series: ticks.index(as_text(series.method.grid[name])))
    first, (figure, (axes,)) = points[0], new_figure()
    default = next((series for series in points if not series.method.is_grid_point), first)
    xs = _places(axes, [series.method.grid[name] for series in points])
    scores = [Score(series, metric, 1) for series in points]
    if any(score.values for score in scores):
        plot_scores(axes, list(zip(xs, scores, strict=True)), look(default.method.number))
    low, high = axes.get_ylim()
    margin = max(scores[0].unit.factor * _LEAST_RANGE - (high - low), 0) / 2
    axes.set_ylim(low - margin, high + margin)
    axes.set(title=literal(grid.title, 44), xlabel=literal(name))
    label_scores(axes, scores, naming)
    caption = f"{naming.metric(metric)} against {name} for {grid.title}. {BARS}"
    if not all(score.whole for score in scores):
        caption += " A hollow marker lacks repeats, and a gap has none."
    return Drawing(
        f"{metric}-by-{name}-{first.method.name}-{first.setting.dataset}", caption, figure
    )


def _places(axes: Axes, values: list[Any]) -> list[float]:
    """Numbers stand on a scale, and anything else evenly spaced."""
    if not all(type(value) in (int, float) for value in values):
        axes.set_xticks(range(len(values)), [literal(as_text(value), 12) for value in values])
        return list(range(len(values)))
    if min(values) > 0 and max(values) >= _LOGARITHMIC_FROM * min(values):
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
    if len(values) <= _MOST_TICKS:
        axes.set_xticks(values, [f"{value:g}" for value in values])
    return values


@styled()
def sensitivity_map(grid: ParameterGrid, naming: Naming = AS_THEY_ARE) -> Figure:
    """The first metric's score over a grid of two parameters: Figure 4c of the DSIMVC paper."""
    (down, rows), (across, columns) = grid.axes.items()
    series = grid.points[0]
    metric = next(iter(naming.metrics or series.metrics))
    unit = unit_of(series, metric)
    width = max(COLUMN_WIDTH, 1.2 + 0.4 * len(columns))
    figure, (panel,) = new_figure(width=width, height=max(2.5, 1.1 + 0.22 * len(rows)))
    means = np.full((len(rows), len(columns)), np.nan)
    short = np.zeros(means.shape, bool)
    for each in grid.points:
        point, arm = each.method.grid, each.full
        place = rows.index(as_text(point[down])), columns.index(as_text(point[across]))
        if values := arm.values(metric):
            means[place], short[place] = unit.factor * fmean(values), len(values) < len(arm.runs)

    scored = means[np.isfinite(means)].tolist() or [0.0]
    high = max(scored)
    low = min(*scored, high - _LEAST_RANGE * unit.factor)
    image = panel.imshow(means, origin="lower", aspect="auto", vmin=low, vmax=high)
    for (row, column), mean in np.ndenumerate(means):
        text = f"{mean:.{1 if unit.share else 3}f}{'*' if short[row, column] else ''}"
        text = "none" if np.isnan(mean) else text
        colour = "white" if mean < (low + high) / 2 else "black"
        panel.text(column, row, text, ha="center", va="center", color=colour, fontsize=7)
    panel.set_yticks(range(len(rows)), [literal(tick, 14) for tick in rows])
    panel.set_xticks(range(len(columns)), [literal(tick, 10) for tick in columns])
    panel.set(ylabel=literal(down), xlabel=literal(across))
    panel.spines[:].set_visible(False)
    figure.colorbar(image, label=literal(unit.axis(f"mean {naming.metric(metric)}")))
    figure.suptitle(literal(grid.title, int(16 * width)))
    if short.any():
        figure.supxlabel("* mean of fewer repeats than planned", fontsize=7)
    return figure


@styled()
def training_figures(
    diagnosis: Diagnosis, title: str, naming: Naming = AS_THEY_ARE
) -> dict[str, Figure]:
    """Figures 2, 3 and 4a of the DSIMVC paper, and the weights: those that it has the data for."""
    shown = [name for name in naming.metrics or diagnosis.scores if name in diagnosis.scores]
    scores = {naming.metric(name): diagnosis.scores[name] for name in shown}
    unscaled = list(map(naming.metric, diagnosis.unscaled))
    diagnosis = diagnosis.model_copy(update={"scores": scores, "unscaled": unscaled})
    figures = {}
    for kind, data, draw in (
        ("convergence", diagnosis.objectives or diagnosis.scores, _convergence),
        ("consistency", diagnosis.consistency, _consistency),
        ("weights", diagnosis.weights, _weights),
        ("tsne", diagnosis.maps, _maps),
    ):
        if data:
            figures[kind] = figure = draw(diagnosis)
            figure.suptitle(naming.label(f"{title}, repeat 0", int(16 * figure.get_figwidth())))
    return figures


def _convergence(diagnosis: Diagnosis) -> Figure:
    shares = {n: t for n, t in diagnosis.scores.items() if n not in diagnosis.unscaled}
    unscaled = {n: t for n, t in diagnosis.scores.items() if n not in shares}
    n_panels = bool(diagnosis.objectives) + bool(shares) + bool(unscaled)
    figure, panels = new_figure(1, n_panels, width=n_panels * COLUMN_WIDTH)
    for number, (name, curve) in enumerate(diagnosis.objectives.items()):
        dashes = ("-", "--", ":", "-.")[number % 4]
        panels[0].plot(range(1, len(curve) + 1), curve, dashes, label=literal(name))
        panels[0].set_ylabel("objective")
    for number, (name, trace) in enumerate(shares.items()):
        panel = panels[bool(diagnosis.objectives)]
        _plot_percent(panel, trace, number, literal(name))
        panel.set_ylabel("score (%)")
    for number, (name, trace) in enumerate(unscaled.items()):
        label = literal(name)
        panels[-1].plot(list(trace), list(trace.values()), label=label, **look(number))
        panels[-1].set_ylabel("score")
    for panel in panels:
        _by_iteration(panel)
        panel.legend(ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1), borderaxespad=0)
    return figure


def _consistency(diagnosis: Diagnosis) -> Figure:
    figure, (panel,) = new_figure()
    _plot_percent(panel, diagnosis.consistency, 0)
    panel.set_ylabel("same-class neighbours (%)")
    _by_iteration(panel)
    return figure


def _weights(diagnosis: Diagnosis) -> Figure:
    """If the weighting works, samples imputed from other classes lie to the left."""
    figure, (panel,) = new_figure()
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
    titles = ("" if step == FINAL else f"iteration {step}" for step in diagnosis.maps)
    maps = zip(titles, diagnosis.maps.values(), strict=True)
    return _map_panels([(title, places, diagnosis.map_classes) for title, places in maps])


@styled()
def maps_side_by_side(rows: list[tuple[Series, Diagnosis]], naming: Naming) -> Figure:
    """The last map of each method in one setting."""
    figure = _map_panels(
        [
            (naming.label(series.method.title, 26), found.maps[max(found.maps)], found.map_classes)
            for series, found in rows
        ]
    )
    figure.suptitle(literal(f"{_where(rows[0][0].setting)}, repeat 0", 100))
    return figure


def _map_panels(maps: list[tuple[str, list[tuple[float, float]], list[int]]]) -> Figure:
    """Each map has its title, its points and their classes."""
    n_rows = math.ceil(len(maps) / _MAPS_ACROSS)
    n_columns = math.ceil(len(maps) / n_rows)
    width = PAGE_WIDTH if len(maps) > 1 else COLUMN_WIDTH
    height = 0.35 + n_rows * (min(width / n_columns, 3) + 0.1)
    figure, panels = new_figure(n_rows, n_columns, width=width, height=height)
    for panel, (title, places, labels) in zip(panels, maps, strict=False):
        points, classes = np.array(places), np.array(labels)
        for label in np.unique(classes).tolist():
            colour = _CLASS_COLOURS[label % len(_CLASS_COLOURS)] if label >= 0 else GREY
            x, y = points[classes == label].T
            panel.scatter(x, y, s=4, linewidths=0, color=colour, marker=look(label)["marker"])
        panel.set(title=title, xticks=[], yticks=[], box_aspect=1)
        panel.spines[:].set(visible=True, color=GREY)
    for panel in panels[len(maps) :]:
        panel.set_visible(False)
    if (classes >= 0).any():
        note = f"t-SNE of {len(classes):,} samples; colour and shape give the true class"
        figure.supxlabel(literal(note, int(16 * width)))
    return figure


def _plot_percent(panel: Axes, trace: dict[int, float], number: int, label: str = "") -> None:
    panel.plot(list(trace), [100 * v for v in trace.values()], label=label, **look(number))


def _by_iteration(panel: Axes) -> None:
    panel.set_xlabel("iteration")
    panel.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    panel.grid(axis="y")
