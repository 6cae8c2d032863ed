"""What `mvbench leaderboard` says of each suite: its tiers, its means, and its gaps."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from mvbench.analysis.comparison import decide_standings
from mvbench.analysis.leaderboard import Board, Leaderboard, Submission, side_by_side
from mvbench.analysis.ranking import Entrant, Ranking
from mvbench.analysis.safeness import VERDICTS
from mvbench.records import Results
from mvbench.reporting import wording
from mvbench.reporting.document import BLANK, Document, Drawing, Emphasis, Item, Table, in_legend
from mvbench.reporting.sources import citations
from mvbench.reporting.wording import counted, listed

_COUNTED = VERDICTS[:4]  # in a table
_PAGE_DATASETS = 7  # that a table of means holds


def leaderboard(
    metric: str | None, rate: float | None, submissions: Sequence[Submission] = ()
) -> Document:
    """With submissions, it has every tier, but further tables only where they concern those."""
    found = Leaderboard(metric, rate)
    for submission in submissions:
        found.add(submission)
    tiers = [(board, board.tiers()) for board in found.boards]
    entrants = [each for _, its in tiers for tier in its for each in tier.entrants]
    shown = list({id(s.series): s.series for each in entrants for s in each.scores}.values())
    remarks = (f"{each.method.title}: {text}." for each in shown for text in each.warnings)
    reruns = (
        f"The runs of {name} in '{source}' are left out, as it is a shipped method."
        for name, source in found.reruns.items()
    )
    metric = found.boards[0].metric
    document = Document(
        title="The mvbench leaderboard",
        label="leaderboard",
        stem="leaderboard",
        warnings=[*found.problems, *reruns, *dict.fromkeys(remarks)],
        protocol=wording.protocol_paragraph(shown, {metric: metric}, "its 95% interval"),
        draw=lambda: (each for board, its in tiers for each in _drawings(board, its)),
    )
    document.citations, document.bibtex = citations(Results("", shown))
    for board, its in tiers:
        tables = []
        for number, tier in enumerate(its, 1):
            verdicts = {each.method.title: board.verdicts(each) for each in tier.entrants}
            document.rows += [
                _row(board, number, tier, e, verdicts[e.method.title]) for e in tier.entrants
            ]
            tables.append(_tier_table(board, tier, verdicts))
        placed = {each.method.title for tier in its for each in tier.entrants}
        document.warnings += [
            f"{title} is in no ranking of the {board.suite.name} suite: it finished no dataset on "
            "which results are shipped."
            for title in board.sources
            if title not in placed
        ]
        if board.added or not submissions:
            tables += _by_dataset(board)
        tables += [] if submissions else _by_rate(board)
        tables += _not_run(board, only_added=bool(submissions))
        for table in tables:
            table.title = f"{_heading(board)}: {table.title}"
            table.name = f"{board.suite.name}-{table.name}"
        document.tables += tables
    (first, first_tiers), *others = tiers
    for board, its in others:
        document.tables += [
            _both_suites(first, board, left, right)
            for left, right in side_by_side(first_tiers, its)
            if not submissions or any(e.method.title in first.sources for e in left.ranked)
        ]
    return document


def _heading(board: Board) -> str:
    return f"{board.suite.name.capitalize()} suite"


def _row(
    board: Board, number: int, tier: Ranking, entrant: Entrant, verdicts: Counter[str]
) -> dict[str, Any]:
    method, metric = entrant.method, board.metric
    return {
        "suite": board.suite.name,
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
        "groups": tier.groups.get(method.title, ""),
        f"{metric}_mean": entrant.mean,
        **dict(zip((f"{metric}_low", f"{metric}_high"), entrant.interval, strict=True)),
        "cpu_seconds_mean": entrant.cpu_seconds,
        **{f"n_{verdict.replace(' ', '_')}": verdicts[verdict] for verdict in VERDICTS},
        "datasets": tier.datasets,
        "not_run": [name for name in board.suite.datasets if name not in board.masks(method.title)],
        "provisional": tier.provisional,
        "submitted": method.title in board.sources,
        "per_dataset": method.differs_by_dataset,
        "note": "; ".join(filter(None, [_remarks(board, entrant), _why_unranked(entrant)])),
    }


def _remarks(board: Board, entrant: Entrant) -> str:
    """A table that is pasted into a paper takes these along, as it does not the warnings."""
    warnings = dict.fromkeys(text for score in entrant.scores for text in score.series.warnings)
    return "; ".join(filter(None, [_origin(board, entrant), *warnings]))


def _origin(board: Board, entrant: Entrant) -> str:
    """Empty for a shipped method."""
    if (title := entrant.method.title) not in board.sources:
        return ""
    source = f"from {board.sources[title]}" if entrant.method.submitted else "your own runs"
    return f"{source}; it lacks {_lacks(board, title)}" if board.is_short(title) else source


def _lacks(board: Board, title: str) -> str:
    masks, suite = board.masks(title), board.suite
    n_datasets, fewest = len(suite.datasets), min(masks.values(), default=suite.repeats)
    parts = {
        f"{n_datasets - len(masks)} of the {n_datasets} datasets": len(masks) < n_datasets,
        f"{suite.repeats - fewest} of the {suite.repeats} masks": fewest < suite.repeats,
    }
    return listed(text for text, holds in parts.items() if holds)


def _why_unranked(entrant: Entrant) -> str:
    if entrant.degenerate_on:
        return f"not ranked: degenerate on {listed(entrant.degenerate_on)}"
    if entrant.method.differs_by_dataset:
        return "not ranked: the others have one setting for all datasets"
    return wording.GRID_POINT if entrant.method.is_grid_point else ""


def _title(tier: Ranking) -> str:
    return listed(tier.datasets) if len(tier.datasets) < 4 else f"{len(tier.datasets)} datasets"


def _mean_text(entrant: Entrant) -> str:
    """With half of its interval."""
    top = entrant.interval[1]
    return entrant.unit.mean_and_std(entrant.mean, None if top is None else top - entrant.mean)


def _tier_table(board: Board, tier: Ranking, verdicts: dict[str, Counter[str]]) -> Table:
    setting, unit = tier.entrants[0].scores[0].setting, tier.entrants[0].unit
    rate = "" if setting.rate is None else f" {setting.rate:g}"
    group = ["group"] if tier.groups else []
    table = Table(
        f"{'provisional, ' if tier.provisional else ''}{counted(len(tier.entrants), 'method')} on "
        f"{_title(tier)}, {counted(tier.n_repeats, 'mask')}, {setting.protocol_title}{rate}",
        ["method", "mean rank", *group, unit.axis(board.metric), "CPU s", " / ".join(_COUNTED)],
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
        elsewhere = wording.other_machines(each.runs, usual)
        counts = " / ".join(str(verdicts[title][verdict]) for verdict in _COUNTED)
        table.blocks[0].append(
            [
                Item(title, mark=table.footnote(_remarks(board, each))),
                Item(rank, "best" if is_best else "", table.footnote(_why_unranked(each))),
                *(Item(tier.groups.get(title, BLANK)) for _ in group),
                Item(_mean_text(each), "aside" if each.mean_rank is None else ""),
                Item(wording.seconds_text(each.cpu_seconds), mark=table.footnote(elsewhere)),
                Item(counts if verdicts[title] else BLANK),
            ]
        )
    table.legend = in_legend(" ".join(filter(None, _tier_legend(board, tier, usual))))
    table.disclosure = wording.disclosure(s.series for e in tier.entrants for s in e.scores)
    return table


def _tier_legend(board: Board, tier: Ranking, machine: str) -> Iterator[str]:
    if tier.provisional:
        yield "Not the leaderboard's ranking: it is cut down to what an added method has run."
    masks = counted(tier.n_repeats, "mask") if tier.n_repeats > 1 else "mask"
    yield f"Means over {counted(len(tier.datasets), 'dataset')} and the same {masks} of each."
    yield "Rank 1 is best."
    if tier.n_repeats == 1:
        yield "One mask gives no interval, and another mask may change the order."
    else:
        yield "The 95% intervals say what other masks of these same datasets could give."
    if tier.groups:
        yield (
            "The groups speak of other datasets: methods that share a letter are not shown to "
            "differ. To show a difference takes a significant Friedman test, and mean ranks "
            f"{tier.test.critical_difference:.1f} apart (Nemenyi)."
        )
    if any(each.method.oracle for each in tier.entrants):
        yield "An oracle chooses with the labels and is not ranked."
    yield (
        f"CPU s: one fit, on one thread of {machine}. The last column counts the datasets by "
        "their verdict: whether the method is no worse with the incomplete samples than without. "
        "A verdict uses all of the method's masks."
    )
    yield " ".join(board.suite.description.partition("\n")[2].split())  # all but its first line


def _both_suites(one: Board, other: Board, left: Ranking, right: Ranking) -> Table:
    unit, names = left.ranked[0].unit, (one.suite.name, other.suite.name)
    extents = (
        f"{name.capitalize()}: {_title(tier)}, {counted(tier.n_repeats, 'mask')}."
        for name, tier in zip(names, (left, right), strict=True)
    )
    table = Table(
        f"Both suites: the {len(left.ranked)} methods that share {len(left.datasets)} "
        f"{names[0]} and {counted(len(right.datasets), f'{names[1]} dataset')}",
        ["method", *(f"{n} {c}" for n in names for c in ("rank", one.metric)), "change of lead"],
        1,
        blocks=[[]],
        legend=in_legend(
            f"{' '.join(extents)} The mean ranks are among these methods alone. A method's lead is "
            "how far its mean is ahead of the others' mean. A negative change says that it does "
            f"worse against the others on the {names[0]} suite than on the {names[1]} suite."
        ),
        name=f"both-{names[1]}-{len(left.ranked)}",
    )
    for title in (each.method.title for each in left.ranked):
        row = [Item(title, mark=table.footnote(_remarks(one, left.entrant(title))))]
        for tier in (left, right):
            own = tier.entrant(title)
            emphasis = _emphasis(True, own.mean_rank == tier.ranked[0].mean_rank)
            row += [Item(wording.rounded(own.mean_rank, 2), emphasis), Item(unit.figure(own.mean))]
        table.blocks[0].append([*row, Item(unit.change(left.lead(title) - right.lead(title)))])
    return table


def _by_dataset(board: Board) -> Iterator[Table]:
    finished = {title: board.masks(title) for title in board.scores}
    datasets = [n for n in board.suite.datasets if any(n in masks for masks in finished.values())]
    for name in datasets:
        decide_standings([board.scores[t][name] for t in finished if name in finished[t]])

    def item(table: Table, title: str, dataset: str) -> Item:
        if dataset not in finished[title]:
            return Item(BLANK)
        score = board.scores[title][dataset]
        emphasis = _emphasis(score.rankable, score.standing == "best")
        notes = filter(None, [wording.why_not_best(score), *score.series.warnings])
        mark = table.footnote("; ".join(notes))
        return Item(score.unit.figure(score.mean), emphasis, mark)

    for start in range(0, len(datasets), _PAGE_DATASETS):
        names = datasets[start : start + _PAGE_DATASETS]
        table = Table(
            f"mean {board.metric} on each dataset" + (", continued" if start else ""),
            ["method", *names],
            1,
            legend="Over all of a method's masks. {best}: the best, also on the masks that it "
            "shares with each other method.",
            name=f"datasets-{start}",
        )
        titles = [title for title, masks in finished.items() if masks.keys() & names]
        table.blocks = [[[Item(t), *(item(table, t, name) for name in names)] for t in titles]]
        yield table


def _by_rate(board: Board) -> Iterator[Table]:
    """Nothing, unless some method has the first tier's datasets at a second rate."""
    tiers = {f"{rate:g}": tier for rate, tier in board.by_rate().items()}
    if len(tiers) < 2:
        return
    cells: dict[str, dict[str, Item]] = defaultdict(dict)
    for rate, tier in sorted(tiers.items(), key=lambda pair: -len(pair[1].entrants)):
        fair = (each for each in tier.entrants if each.scores[0].fair)
        best = max(fair, key=lambda each: each.merits.mean(), default=None)
        for each in tier.entrants:
            emphasis = _emphasis(each.mean_rank is not None, each is best)
            cells[each.method.title][rate] = Item(_mean_text(each), emphasis)
    rows = [
        [Item(title), *(items.get(rate, Item(BLANK)) for rate in tiers)]
        for title, items in cells.items()
    ]
    masks = listed(f"{tier.n_repeats} at {rate}" for rate, tier in tiers.items())
    yield Table(
        f"mean {board.metric} at each rate",
        ["method", *tiers],
        1,
        blocks=[rows],
        legend=f"Over {counted(len(tier.datasets), 'dataset')}, with 95% intervals over the masks "
        f"of each: {masks}. {{best}}: the best.",
        name="rates",
    )


def _emphasis(is_ranked: bool, is_best: bool) -> Emphasis:
    return ("best" if is_best else "") if is_ranked else "aside"


def _not_run(board: Board, only_added: bool) -> list[Table]:
    methods = defaultdict(list)
    for name in () if only_added else board.suite.planned:
        if not any(series.method.name == name for series in board.shipped):
            methods["all"].append(name)
    for title in board.sources if only_added else board.scores:
        scores, finished = board.scores[title], board.masks(title)
        if never := [name for name in board.suite.datasets if name not in scores]:
            is_most = len(never) > len(scores)
            methods[f"all but {listed(scores)}" if is_most else listed(never)].append(title)
        for name in (name for name in scores if name not in finished):
            notes = wording.shortfalls(scores[name].arm) or wording.score_notes(scores[name])
            methods[f"{name}: {'; '.join(notes)}"].append(title)
    rows = [
        [Item(name), Item(lacked)] for lacked, names in sorted(methods.items()) for name in names
    ]
    legend = "A ranking includes only the methods that ran on all of its datasets."
    table = Table("not run", ["method", "datasets"], 2, [], [rows], legend, name="not-run")
    return [table] if rows else []


def _drawings(board: Board, tiers: list[Ranking]) -> Iterator[Drawing]:
    from mvbench.reporting.figures import critical_difference, tier_against_cost

    for tier in tiers:
        drawings = [tier_against_cost(tier, _title(tier))]
        if tier.groups:
            drawings.append(critical_difference(tier, f"ranks-{len(tier.datasets)}"))
        where = _heading(board) + (", provisional" if tier.provisional else "")
        where += f", {counted(tier.n_repeats, 'mask')}"
        for each in drawings:
            name = f"{board.suite.name}-{each.name}"
            yield replace(each, name=name, caption=f"{where}: {each.caption}")
