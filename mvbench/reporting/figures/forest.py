"""The differences behind the safeness verdicts, with their intervals and the margin."""

import math
from collections import defaultdict
from collections.abc import Iterator

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from mvbench.analysis.comparison import PairedComparison
from mvbench.analysis.safeness import Claims, SafenessTest
from mvbench.records import NEW_VIEW, PREVIOUS_VIEWS
from mvbench.reporting.document import Drawing
from mvbench.reporting.figures import style
from mvbench.reporting.figures.colours import BLACK, BLUE, GREY, VERMILION
from mvbench.reporting.sweeps import conditions
from mvbench.reporting.verdicts import also_unsafe
from mvbench.stats.paired import ALPHA, mean_interval

Row = tuple[SafenessTest, PairedComparison]

_MOST_ROWS = 50
_LOOKS = {
    "safe": (BLUE, "o"),
    "unsafe": (VERMILION, "X"),
    "inconclusive": (GREY, "D"),
    "undefined": (BLACK, "s"),
}
_AGAINST = {PREVIOUS_VIEWS: " vs previous", NEW_VIEW: " vs new alone"}
_CLAIMS = {"incomplete": "incomplete samples", "views": "a new view"}


def forests(claims: Claims) -> Iterator[Drawing]:
    """One for each claim and dataset, or several where the rows would not fit on a page."""
    groups: dict[tuple[str, str, str, float], list[Row]] = defaultdict(list)
    harmed = {id(tested) for tested, others in claims if also_unsafe(others)}
    for tested, _ in claims:
        setting = tested.series.setting
        key = (tested.claim, setting.dataset_title, conditions(setting, "rate"), tested.margin)
        if compared := [each for each in tested.comparisons if each.differences]:
            groups[key].append((tested, _deciding(tested, compared)))
    for rows in groups.values():
        order = {t: i for i, t in enumerate(dict.fromkeys(f.series.method.title for f, _ in rows))}
        rows.sort(key=lambda row: order[row[0].series.method.title])
        labels = _labels(rows)
        for start in range(0, len(rows), _MOST_ROWS):
            page = slice(start, start + _MOST_ROWS)
            yield _forest(rows[page], labels[page], [id(t) in harmed for t, _ in rows[page]])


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


def _labels(rows: list[Row]) -> list[str]:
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
        labels.append(style.literal(", ".join(parts) + _AGAINST.get(comparison.against, ""), 36))
    return labels


@style.styled()
def _forest(rows: list[Row], labels: list[str], harmed: list[bool]) -> Drawing:
    first = rows[0][0]
    setting, margin = first.series.setting, first.unit.factor * first.margin
    title = style.literal(f"{setting.dataset_title}: gain from {_CLAIMS[first.claim]}", 50)
    ys, n_lines = [], 0
    for label in labels:
        ys.append(n_lines + label.count("\n") / 2)
        n_lines += label.count("\n") + 1
    figure, (axes,) = style.new_figure(height=1 + 0.135 * (n_lines + title.count("\n")))
    handles = [
        _plot(axes, verdict, placed)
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
    axes.set_xlabel(style.literal(first.unit.axis(f"change in {first.metric}", "points")))
    figure.suptitle(title)
    spacing = {"columnspacing": 0.8, "handletextpad": 0.3, "handlelength": 1.4}
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), **spacing)
    caption = (
        f"The effect of {_CLAIMS[first.claim]} on {first.metric} on the complete samples of "
        f"{setting.dataset_title}; {conditions(setting, 'rate')}. Thin bars are 95% intervals. "
        f"Thick ones are 90%: a safe verdict needs them to the right of the margin, {-margin:g}. "
        "On the right are the means of the run and of its comparison."
    )
    if any(harmed):
        caption += " With !, another metric or set of samples is unsafe."
    if first.claim == "views":
        caption += " Of its two comparisons, a row shows the one that decides."
    if outdated := dict.fromkeys(t.series.method.title for t, _ in rows if t.series.warnings):
        caption += f" With outdated runs: {', '.join(outdated)}."
    return Drawing(f"safeness-{first.claim}-{setting.dataset_title}", caption, figure)


def _plot(axes: Axes, verdict: str, placed: list[tuple[float, PairedComparison]]) -> Line2D:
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
