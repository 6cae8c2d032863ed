"""What `mvbench leaderboard` says: its tiers, the means by dataset and rate, and the gaps."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from mvbench.analysis.ranking import Board, Entrant, Ranking, shipped_board
from mvbench.analysis.safeness import VERDICTS
from mvbench.analysis.scores import Score
from mvbench.records import Results
from mvbench.reporting import wording
from mvbench.reporting.document import BLANK, Document, Drawing, Emphasis, Item, Table, in_legend
from mvbench.reporting.sources import citations
from mvbench.reporting.wording import counted, listed

_COUNTED = VERDICTS[:4]  # in a table
_PAGE_DATASETS = 7  # that a table of means holds


def leaderboard(metric: str | None, rate: float | None, own: Sequence[Results] = ()) -> Document:
    """With a user's own experiments, only the tiers of their rows are shown."""
    board = shipped_board(metric, rate, own)
    tiers = board.tiers()
    in_tiers = {id(s.series) for tier in tiers for each in tier.entrants for s in each.scores}
    shown = [each for each in board.series if id(each) in in_tiers]
    caveat = " ".join(board.description.partition("\n")[2].split())  # all but its first line
    remarks = (f"{each.method.title}: {text}." for each in shown for text in each.warnings)
    document = Document(
        title="The mvbench leaderboard",
        label="leaderboard",
        stem="leaderboard",
        warnings=[*filter(None, [caveat]), *dict.fromkeys(remarks)],
        protocol=wording.protocol_paragraph(
            shown, {board.metric: board.metric}, "its 95% interval"
        ),
        draw=lambda: _drawings(tiers),
    )
    document.citations, document.bibtex = citations(Results("", shown))
    for number, tier in enumerate(tiers, 1):
        verdicts = {each.method.title: board.verdicts(each) for each in tier.entrants}
        document.rows += [
            _row(board, number, tier, e, verdicts[e.method.title]) for e in tier.entrants
        ]
        document.tables.append(_tier_table(board, tier, verdicts))
    if not board.own:
        document.tables += [*_by_dataset(board), *_by_rate(board)]
    document.tables += _not_run(board)
    return document


def _row(
    board: Board, number: int, tier: Ranking, entrant: Entrant, verdicts: Counter[str]
) -> dict[str, Any]:
    method, metric = entrant.method, board.metric
    return {
        "tier": number,
        "method": method.name,
        "label": method.title,
        "revision": method.revision,
        "oracle": method.oracle,
        "rate": entrant.scores[0].setting.rate,
        "n_datasets": len(tier.datasets),
        "n_repeats": tier.n_repeats,
        "mean_rank": entrant.mean_rank,
        **dict(zip(("rank_low", "rank_high"), entrant.rank_interval, strict=True)),
        f"{metric}_mean": entrant.mean,
        **dict(zip((f"{metric}_low", f"{metric}_high"), entrant.interval, strict=True)),
        "cpu_seconds_mean": entrant.cpu_seconds,
        **{f"n_{verdict.replace(' ', '_')}": verdicts[verdict] for verdict in VERDICTS},
        "datasets": tier.datasets,
        "not_run": [name for name in board.datasets if name not in board.finished(method.title)],
    }


def _title(tier: Ranking) -> str:
    return listed(tier.datasets) if len(tier.datasets) < 4 else f"{len(tier.datasets)} datasets"


def _mean_text(entrant: Entrant) -> str:
    """With half of its interval."""
    top = entrant.interval[1]
    return entrant.unit.mean_and_std(entrant.mean, None if top is None else top - entrant.mean)


def _tier_table(board: Board, tier: Ranking, verdicts: dict[str, Counter[str]]) -> Table:
    setting, unit = tier.entrants[0].scores[0].setting, tier.entrants[0].unit
    table = Table(
        f"{counted(len(tier.entrants), 'method')} on {_title(tier)}, "
        f"{setting.protocol_title} {setting.rate:g}",
        ["method", "mean rank", unit.axis(board.metric), "CPU s", " / ".join(_COUNTED)],
        1,
        blocks=[[]],
        name=f"rank-{len(tier.datasets)}",
    )
    usual = wording.usual_machine(run for each in tier.entrants for run in each.runs)
    for each in tier.entrants:
        title, (low, high) = each.method.title, each.rank_interval
        rank = wording.rounded(each.mean_rank, 2)
        rank += "" if low is None else f" ({low:.1f} to {high:.1f})"
        is_best = each.mean_rank is not None and each.mean_rank == tier.ranked[0].mean_rank
        why = each.degenerate_on and f"not ranked: degenerate on {listed(each.degenerate_on)}"
        elsewhere = wording.other_machines(each.runs, usual)
        counts = " / ".join(str(verdicts[title][verdict]) for verdict in _COUNTED)
        table.blocks[0].append(
            [
                Item(title, mark=table.footnote("your own runs" if title in board.own else "")),
                Item(rank, "best" if is_best else "", table.footnote(why or "")),
                Item(_mean_text(each), "aside" if each.mean_rank is None else ""),
                Item(wording.seconds_text(each.cpu_seconds), mark=table.footnote(elsewhere)),
                Item(counts if verdicts[title] else BLANK),
            ]
        )
    table.legend = in_legend(
        f"Means over {counted(len(tier.datasets), 'dataset')} and the same "
        f"{counted(tier.n_repeats, 'mask')} of each, with 95% intervals over the masks. Rank 1 is "
        "best; an oracle chooses with the labels and is not ranked. CPU s: one fit, on one thread "
        f"of {usual}. The last column counts the datasets that have a complete-only run, by "
        "whether the incomplete samples do the method no harm."
    )
    return table


def _by_dataset(board: Board) -> Iterator[Table]:
    def merit(score: Score) -> float:
        return score.sign * (score.mean or 0)

    def item(title: str, dataset: str) -> Item:
        if dataset not in board.finished(title):
            return Item(BLANK)
        score = board.scores[title][dataset]
        rivals = (s for each in board.scores.values() if (s := each.get(dataset)) and s.rankable)
        is_best = all(merit(score) >= merit(rival) for rival in rivals)
        return Item(score.unit.figure(score.mean), _emphasis(score.rankable, is_best))

    for start in range(0, len(board.datasets), _PAGE_DATASETS):
        names = board.datasets[start : start + _PAGE_DATASETS]
        if titles := [title for title in board.scores if set(names) & set(board.finished(title))]:
            yield Table(
                f"Mean {board.metric} on each dataset" + (", continued" if start else ""),
                ["method", *names],
                1,
                blocks=[[[Item(t), *(item(t, name) for name in names)] for t in titles]],
                legend="Over all of a method's repeats. {best}: the best.",
                name=f"datasets-{start}",
            )


def _by_rate(board: Board) -> Iterator[Table]:
    """Over all of the board's datasets. Nothing, unless some method has them at a second rate."""
    tiers = {f"{rate:g}": tier for rate, tier in board.by_rate().items()}
    if len(tiers) < 2:
        return
    cells: dict[str, dict[str, Item]] = defaultdict(dict)
    for rate, tier in sorted(tiers.items(), key=lambda pair: -len(pair[1].entrants)):
        best = max(tier.ranked, key=lambda each: each.merits.mean(), default=None)
        for each in tier.entrants:
            emphasis = _emphasis(each.mean_rank is not None, each is best)
            cells[each.method.title][rate] = Item(_mean_text(each), emphasis)
    rows = [
        [Item(title), *(items.get(rate, Item(BLANK)) for rate in tiers)]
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


def _emphasis(is_ranked: bool, is_best: bool) -> Emphasis:
    return ("best" if is_best else "") if is_ranked else "aside"


def _not_run(board: Board) -> list[Table]:
    methods = defaultdict(list)
    for name in () if board.own else board.planned:
        if not any(series.method.name == name for series in board.series):
            methods["all"].append(name)
    for title in board.own or board.scores:
        scores, finished = board.scores[title], board.finished(title)
        if never := [name for name in board.datasets if name not in scores]:
            is_most = len(never) > len(scores)
            methods[f"all but {listed(scores)}" if is_most else listed(never)].append(title)
        for name in scores.keys() - finished:
            why = "; ".join(
                wording.shortfalls(scores[name].arm) or wording.score_notes(scores[name])
            )
            methods[f"{name}: {why}"].append(title)
    rows = [
        [Item(name), Item(lacked)] for lacked, names in sorted(methods.items()) for name in names
    ]
    legend = "A method is in no ranking that has a dataset which it lacks."
    return (
        [Table("Not run", ["method", "datasets"], 2, blocks=[rows], legend=legend)] if rows else []
    )


def _drawings(tiers: list[Ranking]) -> Iterator[Drawing]:
    from mvbench.reporting.figures import critical_difference, tier_against_cost

    for tier in tiers:
        yield tier_against_cost(tier, _title(tier))
        if len(tier.datasets) > 1 and len(tier.ranked) > 1:
            yield critical_difference(tier, f"ranks-{len(tier.datasets)}")
