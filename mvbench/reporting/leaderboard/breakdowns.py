"""The methods' means on each dataset, and at each rate."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from mvbench.analysis.ranking import Board
from mvbench.records import Series
from mvbench.reporting.document import Emphasis, Item, Table
from mvbench.reporting.wording import counted, listed

_DATASETS_ACROSS = 7


def by_dataset(board: Board) -> Iterator[Table]:
    for start in range(0, len(board.datasets), _DATASETS_ACROSS):
        names = board.datasets[start : start + _DATASETS_ACROSS]
        best = {
            name: max(
                (
                    s.sign * (s.mean or 0)
                    for each in board.scores.values()
                    if (s := each.get(name)) and s.rankable
                ),
                default=None,
            )
            for name in names
        }
        rows = []
        for title, scores in board.scores.items():
            items = [Item("-")] * len(names)
            for at, name in enumerate(names):
                if (score := scores.get(name)) and score.whole:
                    is_best = score.sign * (score.mean or 0) == best[name]
                    emphasis: Emphasis = ("best" if is_best else "") if score.rankable else "aside"
                    items[at] = Item(score.unit.figure(score.mean), emphasis)
            if any(item.text != "-" for item in items):
                rows.append([Item(title), *items])
        title = f"Mean {board.metric} on each dataset" + (", continued" if start else "")
        legend = "Over all of a method's repeats. {best}: the best."
        if rows:
            name = f"datasets-{start}"
            yield Table(title, ["method", *names], 1, blocks=[rows], legend=legend, name=name)


def by_rate(board: Board, other_rates: Sequence[Series]) -> Iterator[Table]:
    """Over all of the board's datasets. Nothing, unless some method has them at a second rate."""
    at_rate = defaultdict(list)
    for series in [*board.series, *other_rates]:
        at_rate[series.setting.rate or 0].append(series)
    widest = {r: Board(at_rate[r], board.metric).tier(board.datasets) for r in sorted(at_rate)}
    tiers = {f"{rate:g}": tier for rate, tier in widest.items() if tier.standings}
    if len(tiers) < 2:
        return
    cells: dict[str, dict[str, Item]] = defaultdict(dict)
    for rate, tier in sorted(tiers.items(), key=lambda pair: -len(pair[1].standings)):
        best = max(tier.ranked, key=lambda each: each.scores[0].sign * each.mean, default=None)
        for each in tier.standings:
            emphasis: Emphasis = ("best" if each is best else "") if each.rankable else "aside"
            cells[each.title][rate] = Item(each.mean_text, emphasis)
    rows = [
        [Item(title), *(items.get(rate, Item("-")) for rate in tiers)]
        for title, items in cells.items()
    ]
    masks = listed(f"{tier.n_repeats} at {rate}" for rate, tier in tiers.items())
    yield Table(
        f"Mean {board.metric} at each rate",
        ["method", *tiers],
        1,
        blocks=[rows],
        legend=f"Over {counted(len(board.datasets), 'dataset')}, with 95% intervals over the masks "
        f"of each: {masks}. {{best}}: the best.",
        name="rates",
    )
