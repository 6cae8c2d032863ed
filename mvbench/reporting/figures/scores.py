"""A score against the rate, the number of views and the CPU time."""

import math
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mvbench.analysis.partitions import incomplete_in_words
from mvbench.analysis.scores import Score, SettingScores, same_draws
from mvbench.records import MethodRecord
from mvbench.reporting.document import Drawing
from mvbench.reporting.figures.colours import GREY
from mvbench.reporting.figures.style import literal, logarithmic_x, look, new_figure, styled
from mvbench.reporting.sweeps import Sweep, natural_axis, sweeps
from mvbench.stats.paired import mean_interval

_X_LABELS = {"rate": "rate", "views": "number of views"}
_BARS = "Bars are 95% intervals of the mean."
_LEGEND_CHARACTERS = 54  # in a row
_SHORTEST_SECONDS = 1e-3  # for the logarithmic axis

Looks = dict[str, dict[str, Any]]


def score_figures(fields: Sequence[SettingScores]) -> Iterator[Drawing]:
    """Of one metric. A method has the same colour and marker in all of them."""
    looks = _looks(score.method for scores in fields for score in scores)
    for sweep in (*sweeps(fields, "rate"), *sweeps(fields, "views")):
        if len(_scored(sweep)) > 1:
            yield _curves(sweep, looks)
    for sweep in sweeps(fields, natural_axis(fields)):
        if scored := _scored(sweep):
            middle = scored[len(scored) // 2 if sweep.axis == "rate" else -1]
            yield _cost(sweep, middle, looks)


def _looks(methods: Iterable[MethodRecord]) -> Looks:
    """By their numbers in the experiment, as in MLflow, whichever rows are shown."""
    numbers = {method.title: method.number for method in methods}
    return {title: look(number) for title, number in numbers.items()}


def _scored(sweep: Sweep) -> list[SettingScores]:
    return [scores for scores in sweep.fields.values() if any(s.by_repeat for s in scores)]


@styled()
def _curves(sweep: Sweep, looks: Looks) -> Drawing:
    rows = {t: row for t, row in sweep.by_method().items() if any(s.values for s in row.values())}
    scores = [score for row in sweep.by_method().values() for score in row.values()]
    figure, axes = _canvas(sweep.dataset, scores, looks, lines=True)
    xs = [x or 0 for x in sweep.fields]
    # Side by side, so that no interval hides another.
    step = min(0.012, 0.08 / len(rows)) * (xs[-1] - xs[0])
    for number, (title, row) in enumerate(rows.items()):
        shift = (number - (len(rows) - 1) / 2) * step
        points = [(x + shift, row.get(key)) for x, key in zip(xs, sweep.fields, strict=True)]
        _plot(axes, points, looks[title])
    if len(xs) <= 10:
        axes.set_xticks(xs, [f"{x:g}" for x in xs])
    protocol = f" (protocol {scores[0].setting.protocol})" if sweep.axis == "rate" else ""
    axes.set_xlabel(literal(_X_LABELS[sweep.axis] + protocol))
    metric = scores[0].metric
    caption = f"{metric} against the {_X_LABELS[sweep.axis]} on {sweep.title}. {_BARS}"
    name = f"{metric}-by-{sweep.axis}-{sweep.dataset}"
    return Drawing(name, caption + _caveats(list(sweep.fields.values())), figure)


@styled()
def _cost(sweep: Sweep, scores: SettingScores, looks: Looks) -> Drawing:
    setting, metric = scores[0].setting, scores[0].metric
    figure, axes = _canvas(setting.title, scores, looks, lines=False)
    for score in scores:
        if score.values and (seconds := score.arm.values("cpu_seconds")):
            point = max(fmean(seconds), _SHORTEST_SECONDS), score
            _plot(axes, [point], looks[score.method.title] | {"markersize": 5})
    logarithmic_x(axes)
    axes.set_xlabel("CPU seconds a run")
    caption = f"{metric} against CPU time on {setting.title}, seed {setting.seed}. {_BARS}"
    return Drawing(f"{metric}-by-cpu-{sweep.dataset}", caption + _caveats([scores]), figure)


def _canvas(title: str, scores: Sequence[Score], looks: Looks, lines: bool) -> tuple[Figure, Axes]:
    """Empty axes above their legend; the figure grows with the legend, and the axes keep theirs."""
    methods = {score.method.title: score for score in scores if score.values}
    handles = {
        name: Line2D([], [], linestyle=_dashes(score) if lines else "", **looks[name])
        for name, score in methods.items()
    }
    if any(score.values and not score.whole for score in scores):
        hollow = Line2D([], [], linestyle="", marker="o", color=GREY, markerfacecolor="white")
        handles["lacks repeats or samples"] = hollow
    labels = [literal(name, _LEGEND_CHARACTERS - 10) for name in handles]
    columns = max(1, min(4, _LEGEND_CHARACTERS // (max(map(len, handles)) + 5)))
    columns = math.ceil(len(labels) / math.ceil(len(labels) / columns))  # evenly filled
    heading = literal(title, 44)
    n_lines = math.ceil(sum(label.count("\n") + 1 for label in labels) / columns)
    below = 0.05 + 0.135 * n_lines
    height = 2.15 + 0.135 * heading.count("\n") + below
    figure, (axes,) = new_figure(height=height)
    # Room is set aside for the legend, as the layout would measure it over and over.
    figure.set_layout_engine("constrained", rect=(0, below / height, 1, 1 - below / height))
    spacing = {"columnspacing": 1, "handletextpad": 0.4, "labelspacing": 0.3, "borderpad": 0}
    figure.legend(handles.values(), labels, loc="lower center", ncols=columns, **spacing)
    axes.set_title(heading)
    axes.set_ylabel(literal(scores[0].unit.axis(scores[0].metric)))
    axes.grid(axis="y")
    return figure, axes


def _plot(axes: Axes, points: Sequence[tuple[float, Score | None]], style: dict[str, Any]) -> None:
    """A setting without a mean leaves a gap in the line."""
    known = [(x, score) for x, score in points if score and score.values]
    factor = known[0][1].unit.factor
    means = [math.nan if s is None or s.mean is None else factor * s.mean for _, s in points]
    axes.plot([x for x, _ in points], means, linestyle=_dashes(known[0][1]), **style)
    bar_xs, bar_ys = [], []
    for x, score in known:
        if interval := mean_interval(score.values):
            bar_xs += [x, x, math.nan]
            bar_ys += [factor * interval[0], factor * interval[1], math.nan]
    axes.plot(bar_xs, bar_ys, color=style["color"], linewidth=0.7, zorder=1.9)
    if short := [(x, factor * fmean(score.values)) for x, score in known if not score.whole]:
        axes.plot(*zip(*short, strict=True), linestyle="", markerfacecolor="white", **style)


def _dashes(score: Score) -> Any:
    return "-" if score.fair else "--"


def _caveats(fields: Sequence[SettingScores]) -> str:
    scores = [score for field in fields for score in field]
    absent = dict.fromkeys(score.method.title for score in scores if not score.values)
    text = ""
    if any(score.method.oracle for score in scores):
        text += " An oracle chooses with the true labels."
    if shares := incomplete_in_words(score.series for score in scores):
        text += f" {shares}"
    if absent:
        text += f" Without a score in some setting: {', '.join(absent)}."
    if not all(same_draws(field) for field in fields):
        text += " The methods ran on different data or masks."
    return text
