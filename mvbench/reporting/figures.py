"""The figures of scores, ranks and verdicts. Those of a method's insides are in `diagnostics`."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from mvbench.analysis.comparison import PairedComparison
from mvbench.analysis.ranking import Ranking
from mvbench.analysis.safeness import Claims, SafenessTest
from mvbench.analysis.scores import Score, SettingScores, same_draws
from mvbench.records import NEW_VIEW, PREVIOUS_VIEWS
from mvbench.reporting.document import Drawing
from mvbench.reporting.style import (
    AS_THEY_ARE,
    BLACK,
    BLUE,
    GREY,
    SKY,
    VERMILION,
    Naming,
    literal,
    look,
    new_figure,
    styled,
)
from mvbench.reporting.tables import Conditions, Sweep, natural_axis, sweeps
from mvbench.reporting.verdicts import also_unsafe
from mvbench.reporting.wording import (
    at_rate,
    disclosure,
    incomplete_in_words,
    ranking_in_words,
    rate_in_words,
)
from mvbench.stats.paired import ALPHA, mean_interval
from mvbench.stats.ranks import indistinct_spans

_LINE_INCHES = 0.135  # of a line of names

# A score against the rate, the number of views and the CPU time

BARS = "Points are means, and bars are ± one standard deviation over the repeats, as in the tables."
_LEGEND_CHARACTERS = 54  # in a row
_SHORTEST_SECONDS = 1e-3  # for the logarithmic axis

Looks = dict[str, dict[str, Any]]


def score_figures(fields: Sequence[SettingScores], naming: Naming) -> Iterator[Drawing]:
    """Of one metric. A method has the same colour and marker in all of them."""
    # By their numbers in the experiment, as in MLflow, whichever rows are shown.
    looks = {s.method.title: look(s.method.number) for scores in fields for s in scores}
    for sweep in (*sweeps(fields, "rate"), *sweeps(fields, "views")):
        if len(_scored(sweep)) > 1:
            yield _curves(sweep, looks, naming)
    for sweep in sweeps(fields, natural_axis(fields)):
        if scored := _scored(sweep):
            middle = scored[len(scored) // 2 if sweep.axis == "rate" else -1]
            yield _cost(sweep, middle, looks, naming)


def _scored(sweep: Sweep) -> list[SettingScores]:
    return [scores for scores in sweep.fields.values() if any(s.by_repeat for s in scores)]


@styled()
def _curves(sweep: Sweep, looks: Looks, naming: Naming) -> Drawing:
    in_order = sorted(sweep.by_method().items(), key=lambda pair: naming.place(pair[0]))
    rows = {title: row for title, row in in_order if any(s.values for s in row.values())}
    scores = [score for _, row in in_order for score in row.values()]
    figure, axes = _canvas(sweep.dataset, scores, looks, naming, lines=True)
    xs = [x or 0 for x in sweep.fields]
    # Side by side, so that no interval hides another.
    step = min(0.012, 0.08 / len(rows)) * (xs[-1] - xs[0])
    for number, (title, row) in enumerate(rows.items()):
        shift = (number - (len(rows) - 1) / 2) * step
        points = [(x + shift, row.get(key)) for x, key in zip(xs, sweep.fields, strict=True)]
        plot_scores(axes, points, looks[title])
    if len(xs) <= 10:
        axes.set_xticks(xs, [f"{x:g}" for x in xs])
    x_label = rate_in_words(scores[0].setting) if sweep.axis == "rate" else "number of views"
    axes.set_xlabel(literal(x_label))
    metric = scores[0].metric
    label_scores(axes, scores, naming)
    caption = f"{naming.metric(metric)} against the {x_label} on {sweep.title}. {BARS}"
    name = f"{metric}-by-{sweep.axis}-{sweep.dataset}"
    return Drawing(name, caption + _caveats(list(sweep.fields.values())), figure)


@styled()
def _cost(sweep: Sweep, scores: SettingScores, looks: Looks, naming: Naming) -> Drawing:
    setting, metric = scores[0].setting, scores[0].metric
    scores = sorted(scores, key=lambda score: naming.place(score.method.title))
    views = f", {len(setting.view_names)} views" if sweep.axis == "views" else ""
    title = sweep.dataset + views + at_rate(setting)
    figure, axes = _canvas(title, scores, looks, naming, lines=False)
    for score in scores:
        if score.values and (seconds := score.arm.values("cpu_seconds")):
            point = max(fmean(seconds), _SHORTEST_SECONDS), score
            plot_scores(axes, [point], looks[score.method.title] | {"markersize": 5})
    _logarithmic_x(axes)
    axes.set_xlabel("CPU seconds a run")
    label_scores(axes, scores, naming)
    caption = f"{naming.metric(metric)} against CPU time on {setting.title}, seed {setting.seed}."
    caption += f" {BARS}"
    return Drawing(f"{metric}-by-cpu-{sweep.dataset}", caption + _caveats([scores]), figure)


def _canvas(
    title: str, scores: Sequence[Score], looks: Looks, naming: Naming, lines: bool
) -> tuple[Figure, Axes]:
    """Empty axes above their legend; the figure grows with the legend, and the axes keep theirs."""
    methods = {score.method.title: score for score in scores if score.values}
    handles = {
        name: Line2D([], [], linestyle=_dashes(score) if lines else "", **looks[name])
        for name, score in methods.items()
    }
    if any(score.values and not score.whole for score in scores):
        hollow = Line2D([], [], linestyle="", marker="o", color=GREY, markerfacecolor="white")
        handles["lacks repeats or samples"] = hollow
    labels = [naming.label(name, _LEGEND_CHARACTERS - 10) for name in handles]
    columns = max(1, min(4, _LEGEND_CHARACTERS // (max(map(len, handles)) + 5)))
    columns = math.ceil(len(labels) / math.ceil(len(labels) / columns))  # evenly filled
    heading = literal(title, 44)
    n_lines = math.ceil(sum(label.count("\n") + 1 for label in labels) / columns)
    below = 0.05 + _LINE_INCHES * n_lines
    height = 2.15 + _LINE_INCHES * heading.count("\n") + below
    figure, (axes,) = new_figure(height=height)
    # Room is set aside for the legend, as the layout would measure it over and over.
    figure.set_layout_engine("constrained", rect=(0, below / height, 1, 1 - below / height))
    spacing = {"columnspacing": 1, "handletextpad": 0.4, "labelspacing": 0.3, "borderpad": 0}
    figure.legend(handles.values(), labels, loc="lower center", ncols=columns, **spacing)
    axes.set_title(heading)
    return figure, axes


def label_scores(axes: Axes, scores: Sequence[Score], naming: Naming) -> None:
    """Once they are plotted. A bar is cut where a share can go no further."""
    first = scores[0]
    bars = ", mean ± s.d." if any(score.std is not None for score in scores) else ""
    axes.set_ylabel(literal(first.unit.axis(naming.metric(first.metric)) + bars, 36))
    axes.grid(axis="y")
    if first.unit.share:
        values = [100 * value for score in scores for value in score.values]
        low, high = axes.get_ylim()
        room = 0.02 * (high - low)  # for a marker
        floor = -math.inf if min(values, default=0) < 0 else -room
        axes.set_ylim(max(low, floor), min(high, max([100, *values]) + room))


def plot_scores(
    axes: Axes, points: Sequence[tuple[float, Score | None]], style: dict[str, Any]
) -> None:
    """A setting without a mean leaves a gap in the line."""
    known = [(x, score) for x, score in points if score and score.values]
    factor = known[0][1].unit.factor
    means = [math.nan if s is None or s.mean is None else factor * s.mean for _, s in points]
    dashes = (
        "-" if len({s.method.title for _, s in known}) > 1 else _dashes(known[0][1])
    )  # a grid's
    axes.plot([x for x, _ in points], means, linestyle=dashes, **style)
    bar_xs, bar_ys = [], []
    for x, score in known:
        if score.mean is not None and (std := score.std) is not None:
            bar_xs += [x, x, math.nan]
            bar_ys += [factor * (score.mean - std), factor * (score.mean + std), math.nan]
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
    return f"{text} {disclosure(score.series for score in scores if score.values)}"


def _logarithmic_x(axes: Axes) -> None:
    """For seconds, once they are plotted."""
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    axes.set_xlim(low / 1.5, high * 1.5)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_locator(NullLocator())


# Rankings

_SPAN_LINES = 0.55  # between two bars
_LINES = 24  # of names, that the height of the axes holds


@styled()
def critical_difference(ranking: Ranking, name: str, naming: Naming = AS_THEY_ARE) -> Drawing:
    """All names stand on one side, which leaves the axis room at the width of a column."""
    ranks = list(zip(ranking.ranked, ranking.test.mean_ranks, strict=True))
    distance = ranking.test.critical_difference
    spans = indistinct_spans(ranking.test)
    labels = [naming.label(f"{each.method.title}  {rank:.2f}", 30) for each, rank in ranks]
    ys, bottom = [], _SPAN_LINES * len(spans) + 1
    for label in labels:
        ys.append(bottom + label.count("\n") / 2)
        bottom += label.count("\n") + 1
    figure, (axes,) = new_figure(height=0.55 + _LINE_INCHES * (bottom + 1.6))
    left, right = 0.8, max(len(ranks), 1 + distance) + 0.2
    for (each, rank), y in zip(ranks, ys, strict=True):
        dashes = "--" if each.method.oracle else "-"
        axes.plot([rank, rank, left], [0, y, y], color=GREY, linewidth=0.7, linestyle=dashes)
    for number, span in enumerate(spans, 1):
        axes.plot(span, [_SPAN_LINES * number] * 2, color=BLUE, linewidth=2.2)
    axes.plot([1, 1 + distance], [bottom + 0.2] * 2, "|-", color="black", linewidth=0.9)
    axes.text(1, bottom + 0.7, f"critical difference {distance:.2f}", va="top", fontsize=7)
    axes.set(xlim=(left, right), ylim=(bottom + 1.6, 0))
    axes.set_yticks(ys, labels)
    axes.tick_params(axis="y", length=0)
    ticks = MaxNLocator(8, integer=True).tick_values(1, len(ranks))
    axes.set_xticks(sorted({1, *(math.floor(t) for t in ticks if 2 <= t <= len(ranks))}))
    axes.xaxis.tick_top()
    axes.xaxis.set_label_position("top")
    axes.set_xlabel(literal(f"mean rank by {naming.metric(ranking.metric)}"))
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    caption = "Mean ranks; a thick bar joins methods that are not shown to differ."
    return Drawing(f"{name}-{ranking.metric}", f"{caption} {ranking_in_words(ranking)}", figure)


@styled()
def tier_against_cost(tier: Ranking, title: str) -> Drawing:
    """The names stand in a column at the side, where none can hide another."""
    entrants, metric = sorted(tier.entrants, key=lambda each: each.mean), tier.metric
    unit, lines = entrants[0].unit, max(_LINES, len(entrants) + 2)
    figure, (axes,) = new_figure(width=4.4, height=0.5 + 0.115 * lines)
    for each in entrants:
        error = None if each.interval[1] is None else unit.factor * (each.interval[1] - each.mean)
        face = "white" if each.mean_rank is None else BLUE
        x, y = each.cpu_seconds, unit.factor * each.mean
        axes.errorbar(x, y, error, fmt="o", color=BLUE, mfc=face, linewidth=0.7)
    low, high = axes.get_ylim()
    heights = _apart(
        [(unit.factor * each.mean - low) / (high - low) for each in entrants], 1 / lines
    )
    for each, height in zip(entrants, heights, strict=True):
        axes.annotate(
            literal(each.method.title[:30]),
            (each.cpu_seconds, unit.factor * each.mean),
            (1.06, height),
            textcoords="axes fraction",
            va="center",
            fontsize=7,
            arrowprops={"arrowstyle": "-", "color": GREY, "linewidth": 0.3, "relpos": (0, 0.5)},
        )
    _logarithmic_x(axes)
    bars = ", with 95% intervals" if tier.n_repeats > 1 else ""
    axes.set(xlabel="CPU seconds a fit", ylabel=literal(unit.axis(f"mean {metric}") + bars))
    caption = f"{metric} against cost on {title}{bars}. Open marks are unranked."
    return Drawing(f"{metric}-by-cpu-{len(tier.datasets)}", caption, figure)


def _apart(heights: list[float], gap: float) -> list[float]:
    """Ascending heights from 0 to 1, moved until they are `gap` apart."""
    steps = gap * np.arange(len(heights))
    raised = np.maximum.accumulate(np.array(heights) - steps)
    lowered = np.minimum.accumulate((np.array(heights) - steps)[::-1])[::-1]
    return (np.clip((raised + lowered) / 2, 0, 1 - steps[-1]) + steps).tolist()


# The differences behind the safeness verdicts, with their intervals and the margin

Row = tuple[SafenessTest, PairedComparison]

_MOST_ROWS = 50
_LOOKS = {
    "safe": (BLUE, "o"),
    "likely safe": (SKY, "^"),
    "unsafe": (VERMILION, "X"),
    "inconclusive": (GREY, "D"),
    "undefined": (BLACK, "s"),
}
_AGAINST = {PREVIOUS_VIEWS: " vs previous", NEW_VIEW: " vs new alone"}
_CLAIMS = {"incomplete": "incomplete samples", "views": "a new view"}


def forests(claims: Claims, naming: Naming) -> Iterator[Drawing]:
    """One for each claim and dataset, or several where the rows would not fit on a page."""
    groups: dict[tuple[str, str, Conditions, float], list[Row]] = defaultdict(list)
    harmed = {id(tested) for tested, others in claims if also_unsafe(others)}
    for tested, _ in claims:
        setting = tested.series.setting
        key = (tested.claim, setting.dataset_title, Conditions.of(setting), tested.margin)
        if compared := [each for each in tested.comparisons if each.differences]:
            groups[key].append((tested, _deciding(tested, compared)))
    for rows in groups.values():
        rows.sort(key=lambda row: naming.place(row[0].series.method.title))
        labels = _labels(rows, naming)
        for start in range(0, len(rows), _MOST_ROWS):
            page = slice(start, start + _MOST_ROWS)
            harms = [id(tested) in harmed for tested, _ in rows[page]]
            yield _forest(rows[page], labels[page], harms, naming.metric(rows[0][0].metric))


def _deciding(tested: SafenessTest, compared: list[PairedComparison]) -> PairedComparison:
    """The one whose 90% interval ends lowest: its top shows harm, and its bottom leaves doubt."""

    def end(comparison: PairedComparison) -> float:
        d = comparison.differences
        low, high = _interval(comparison, 1 - 2 * ALPHA) or (d[0], d[0])
        return high if tested.verdict == "unsafe" else low

    return min(compared, key=end)


def _interval(comparison: PairedComparison, level: float) -> tuple[float, float] | None:
    d = comparison.differences
    return mean_interval(d, level, comparison.n_distinct, comparison.sequential)


def _labels(rows: list[Row], naming: Naming) -> list[str]:
    selections = {tested.series.setting.view_names for tested, _ in rows}
    counts_differ = len({len(views) for views in selections}) == len(selections)
    labels = []
    for tested, comparison in rows:
        setting = tested.series.setting
        parts = [tested.series.method.title]
        if setting.rate:
            parts.append(f"{setting.rate:g}")
        if not counts_differ:
            parts.append("+".join(setting.view_names))
        elif len(selections) > 1 or tested.claim == "views":
            parts.append(f"{len(setting.view_names)} views")
        labels.append(naming.label(", ".join(parts) + _AGAINST.get(comparison.against, ""), 36))
    return labels


@styled()
def _forest(rows: list[Row], labels: list[str], harmed: list[bool], metric: str) -> Drawing:
    first = rows[0][0]
    setting, margin = first.series.setting, first.unit.factor * first.margin
    title = literal(f"{setting.dataset_title}: gain from {_CLAIMS[first.claim]}", 50)
    ys, n_lines = [], 0
    for label in labels:
        ys.append(n_lines + label.count("\n") / 2)
        n_lines += label.count("\n") + 1
    figure, (axes,) = new_figure(height=1.13 + _LINE_INCHES * (n_lines + title.count("\n")))
    handles = [
        _plot_differences(axes, verdict, placed)
        for verdict in _LOOKS
        if (placed := [(y, c) for y, (f, c) in zip(ys, rows, strict=True) if f.verdict == verdict])
    ]
    axes.axvline(0, color=GREY, linewidth=0.6, zorder=1)
    handles.append(axes.axvline(-margin, color="black", ls="--", lw=0.7, label="margin", zorder=1))
    axes.set_yticks([])  # as tick labels, the names would take twice as long to draw
    beside = axes.get_yaxis_transform()
    for y, label, (_, comparison), harm in zip(ys, labels, rows, harmed, strict=True):
        axes.text(-0.02, y, label, transform=beside, ha="right", va="center", fontsize=7)
        means = " : ".join(map(first.unit.figure, comparison.means)) + (" !" if harm else "")
        axes.text(1.02, y, means, transform=beside, va="center", fontsize=6)
    axes.set_ylim(n_lines - 0.3, -0.7)
    change = literal(first.unit.axis(f"change in {metric}", "points"))
    axes.set_xlabel(f"{change}\n90% and 95% intervals")
    figure.suptitle(title)
    spacing = {"columnspacing": 0.8, "handletextpad": 0.3, "handlelength": 1.4}
    n_columns = min(len(handles), 4)  # that the figure's width holds
    figure.legend(handles=handles, loc="outside lower center", ncols=n_columns, **spacing)
    caption = (
        f"The effect of {_CLAIMS[first.claim]} on {metric} on the complete samples of "
        f"{setting.dataset_title}; {Conditions.of(setting)}. Thin bars are 95% intervals. "
        f"Thick ones are 90%: the mean passes if they lie to the right of the margin, {-margin:g}. "
        "On the right are the means of the run and of its comparison."
    )
    if any(harmed):
        caption += " With !, another metric or set of samples is unsafe."
    if first.claim == "views":
        caption += " Of its two comparisons, a row shows the one that decides."
    if outdated := dict.fromkeys(t.series.method.title for t, _ in rows if t.series.warnings):
        caption += f" With outdated runs: {', '.join(outdated)}."
    return Drawing(f"safeness-{first.claim}-{setting.dataset_title}", caption, figure)


def _plot_differences(
    axes: Axes, verdict: str, placed: list[tuple[float, PairedComparison]]
) -> Line2D:
    (colour, marker), factor = _LOOKS[verdict], placed[0][1].ours.unit.factor
    for level, width in ((1 - ALPHA, 0.6), (1 - 2 * ALPHA, 1.6)):
        xs, ys = [], []
        for y, comparison in placed:
            if interval := _interval(comparison, level):
                xs += [factor * interval[0], factor * interval[1], math.nan]
                ys += [y, y, math.nan]
        axes.plot(xs, ys, color=colour, linewidth=width, solid_capstyle="butt")
    means = [factor * (comparison.test.mean_diff or 0) for _, comparison in placed]
    heights = [y for y, _ in placed]
    return axes.plot(means, heights, marker, color=colour, markersize=4, label=verdict)[0]
