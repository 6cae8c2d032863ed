"""What `mvbench leaderboard` says."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from mvbench.analysis.ranking import Board, Standing, Tier
from mvbench.analysis.scores import shortfalls
from mvbench.records import Results, Series
from mvbench.reporting.captions import protocol_paragraph
from mvbench.reporting.citations import citations
from mvbench.reporting.cost_tables import other_machines, seconds_text, usual_machine
from mvbench.reporting.document import Document, Drawing, Item, Table, in_legend
from mvbench.reporting.leaderboard.breakdowns import by_dataset, by_rate
from mvbench.reporting.wording import counted, listed

VERDICTS = ("safe", "inconclusive", "unsafe", "undefined")


def leaderboard_document(
    series: Sequence[Series],
    other_rates: Sequence[Series],
    metric: str,
    caveat: str,
    planned: Sequence[str],
    own: Collection[str],
) -> Document:
    """`series` share one protocol and rate. With `own` titles, only their tiers are shown.

    `planned` names the methods that the leaderboard is to have.
    """
    board = Board(series, metric)
    tiers = board.tiers(own or board.scores)
    in_tiers = {id(s.series) for tier in tiers for each in tier.standings for s in each.scores}
    shown = [each for each in series if id(each) in in_tiers]
    sources, bibtex = citations(Results("", shown))
    tables = [_ranking(board, tier, own) for tier in tiers]
    if not own:
        tables += [*by_dataset(board), *by_rate(board, other_rates)]
    if (lacking := _not_run(board, own or board.scores, () if own else planned)).blocks[0]:
        tables.append(lacking)
    remarks = (f"{each.method.title}: {text}." for each in shown for text in each.warnings)
    return Document(
        title="The mvbench leaderboard",
        label="leaderboard",
        stem="leaderboard",
        rows=[
            _row(board, number, tier, each)
            for number, tier in enumerate(tiers, 1)
            for each in tier.standings
        ],
        warnings=[*filter(None, [caveat]), *dict.fromkeys(remarks)],
        tables=tables,
        citations=sources,
        bibtex=bibtex,
        protocol=protocol_paragraph(shown, {metric: metric}, "its 95% interval"),
        draw=lambda: _drawings(tiers, metric),
    )


def _row(board: Board, number: int, tier: Tier, standing: Standing) -> dict[str, Any]:
    method, metric = standing.scores[0].method, board.metric
    verdicts = board.verdicts(standing)
    return {
        "tier": number,
        "method": method.name,
        "label": standing.title,
        "revision": method.revision,
        "oracle": method.oracle,
        "rate": standing.scores[0].setting.rate,
        "n_datasets": len(tier.datasets),
        "n_repeats": tier.n_repeats,
        "mean_rank": standing.mean_rank,
        **dict(zip(("rank_low", "rank_high"), standing.rank_interval, strict=True)),
        f"{metric}_mean": standing.mean,
        **dict(zip((f"{metric}_low", f"{metric}_high"), standing.interval, strict=True)),
        "cpu_seconds_mean": standing.cpu_seconds,
        **{f"n_{verdict}": verdicts[verdict] for verdict in VERDICTS},
        "datasets": tier.datasets,
        "not_run": [name for name in board.datasets if name not in board.finished(standing.title)],
    }


def _ranking(board: Board, tier: Tier, own: Collection[str]) -> Table:
    setting, unit = tier.standings[0].scores[0].setting, tier.standings[0].scores[0].unit
    table = Table(
        f"{counted(len(tier.standings), 'method')} on {tier.title}, "
        f"{setting.protocol_title} {setting.rate:g}",
        ["method", "mean rank", unit.axis(board.metric), "CPU s", "safe / inconclusive / unsafe"],
        1,
        name=f"rank-{len(tier.datasets)}",
    )
    usual = usual_machine(run for each in tier.standings for run in each.runs)
    best = min((each.mean_rank or 0 for each in tier.ranked), default=None)
    rows = []
    for each in tier.standings:
        low, high = each.rank_interval
        rank = "-" if each.mean_rank is None else f"{each.mean_rank:.2f}"
        rank += "" if low is None else f" ({low:.1f} to {high:.1f})"
        is_best = each.mean_rank is not None and each.mean_rank == best
        why = each.degenerate_on and f"not ranked: degenerate on {listed(each.degenerate_on)}"
        verdicts = board.verdicts(each)
        rows.append(
            [
                Item(each.title, mark=table.footnote("your own runs" if each.title in own else "")),
                Item(rank, "best" if is_best else "", table.footnote(why or "")),
                Item(each.mean_text, "aside" if each.mean_rank is None else ""),
                Item(
                    seconds_text(each.cpu_seconds),
                    mark=table.footnote(other_machines(each.runs, usual)),
                ),
                Item(" / ".join(str(verdicts[v]) for v in VERDICTS[:3]) if verdicts else "-"),
            ]
        )
    table.blocks = [rows]
    table.legend = in_legend(
        f"Means over {counted(len(tier.datasets), 'dataset')} and the same "
        f"{counted(tier.n_repeats, 'mask')} of each, with 95% intervals over the masks. Rank 1 is "
        "best; an oracle chooses with the labels and is not ranked. CPU s: one fit, on one thread "
        f"of {usual}. The last column counts the datasets that have a complete-only run, by "
        "whether the incomplete samples do the method no harm."
    )
    return table


def _not_run(board: Board, titles: Collection[str], planned: Sequence[str]) -> Table:
    methods = defaultdict(list)
    for name in planned:
        if not any(series.method.name == name for series in board.series):
            methods["all"].append(name)
    for title in titles:
        scores, finished = board.scores[title], board.finished(title)
        if never := [name for name in board.datasets if name not in scores]:
            is_most = len(never) > len(scores)
            methods[f"all but {listed(scores)}" if is_most else listed(never)].append(title)
        for name in scores.keys() - finished:
            why = "; ".join(shortfalls(scores[name].arm) or scores[name].notes)
            methods[f"{name}: {why}"].append(title)
    rows = [
        [Item(name), Item(lacked)] for lacked, names in sorted(methods.items()) for name in names
    ]
    legend = "A method is in no ranking that has a dataset which it lacks."
    return Table("Not run", ["method", "datasets"], 2, blocks=[rows], legend=legend)


def _drawings(tiers: list[Tier], metric: str) -> Iterator[Drawing]:
    from mvbench.reporting.leaderboard.figures import rank_diagram, score_against_cost

    for tier in tiers:
        yield score_against_cost(tier, metric)
        if len(tier.datasets) > 1 and len(tier.ranked) > 1:
            yield rank_diagram(tier, metric)
