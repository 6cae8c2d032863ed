"""Who stands where on the leaderboard, which has a `Board` for each suite.

The shipped rows decide a board's tiers. A `Submission` joins them only if it ran the whole suite.
"""

import tomllib
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self
from unicodedata import normalize

import numpy as np

from mvbench.analysis.ranking import Entrant, Ranking, with_ranks
from mvbench.analysis.rows import as_shown, with_varying_labels
from mvbench.analysis.safeness import safeness_tests
from mvbench.analysis.scores import (
    Score,
    chosen_metrics,
    same_draws,
    scores_of,
)
from mvbench.errors import InputError, abbreviate
from mvbench.plugins.catalog import BUILT_IN, catalog
from mvbench.plugins.entries import ExperimentEntry, MethodEntry
from mvbench.records import COMPLETE_ONLY, MethodRecord, Results, Series, Setting
from mvbench.storage.exports import read_export, require_possible_scores

UNSEEN = "unseen"  # the suite that comes first


@dataclass(frozen=True)
class Suite:
    name: str
    experiment: str  # which runs all of it
    description: str
    datasets: list[str]  # with those on which nothing is shipped yet
    repeats: int
    rate: float | None  # unless another is asked for
    planned: list[str]  # the methods that it is to have
    shipped: list[Series]  # at every rate

    @classmethod
    def read(cls, entries: Sequence[ExperimentEntry]) -> Self:
        """The first has the results and defines it. Its package's others plan further methods."""
        first, package = entries[0], _package(entries[0])
        try:
            own = (Path(each.path) for each in entries if _package(each) == package)
            files = [tomllib.loads(path.read_text("utf-8-sig")) for path in own]
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read the suite '{first.suite}': {error}") from None
        rows = as_shown(_results(first)).series
        shipped = [series.with_method(imported=False, shipped=True) for series in rows]
        if not shipped:
            raise InputError(f"The suite '{first.suite}' has no results.")
        titles = {series.setting.dataset: series.setting.dataset_title for series in shipped}
        datasets = dict.fromkeys([*titles, *files[0].get("datasets", ())])
        return cls(
            first.suite,
            first.name,
            files[0].get("description", ""),
            [titles.get(name, name) for name in datasets],
            files[0].get("repeats") or max(series.repeats for series in shipped),
            files[0].get("rates", [shipped[0].setting.rate])[0],
            [m for file in files for m in file.get("methods", ()) if isinstance(m, str)],
            shipped,
        )


def _package(entry: ExperimentEntry | MethodEntry) -> str:
    return catalog().owner(type(entry), entry.name).package


def _results(entry: ExperimentEntry) -> Results:
    return read_export(Path(entry.results or ""))


class Submission(NamedTuple):
    source: str  # a file, an experiment or a plugin
    results: Results  # as shown


class Coverage(NamedTuple):
    datasets: tuple[str, ...]
    n_masks: int  # the first so many of each


@dataclass(frozen=True)
class Board:
    """One suite at one rate."""

    suite: Suite
    rate: float | None
    metric: str
    added: Sequence[Series] = ()
    sources: Mapping[str, str] = field(default_factory=dict)  # of the added rows, by title

    @cached_property
    def shipped(self) -> list[Series]:
        return [series for series in self.suite.shipped if series.setting.rate == self.rate]

    @cached_property
    def scores(self) -> dict[str, dict[str, Score]]:
        """By the method's title and then the dataset's, finished or not."""
        found: dict[str, dict[str, Score]] = defaultdict(dict)
        for series in [*self.shipped, *self.added]:
            for score in scores_of([series], self.metric):
                found[series.method.title][series.setting.dataset_title] = score
        return dict(found)

    def masks(self, title: str) -> dict[str, int]:
        """How many it met, for each dataset that it finished."""
        scores = self.scores[title]
        finished = (name for name in self.suite.datasets if name in scores and scores[name].whole)
        return {name: len(scores[name].by_repeat) for name in finished}

    def covers(self, title: str, coverage: Coverage) -> bool:
        masks = self.masks(title)
        return all(masks.get(name, 0) >= coverage.n_masks for name in coverage.datasets)

    def is_short(self, title: str) -> bool:
        """Whether it was added, and lacks some of the suite's datasets or masks."""
        whole = Coverage(tuple(self.suite.datasets), self.suite.repeats)
        return title in self.sources and not self.covers(title, whole)

    @cached_property
    def _coverages(self) -> list[Coverage]:
        """What each shipped method ran, the most first. None is alone in a tier if it need not.

        Masks beyond the suite's own were added to settle a verdict, and make no tier.
        """
        titles = [title for title in self.scores if title not in self.sources]
        masks = filter(None, map(self.masks, titles))
        ran = (Coverage(tuple(m), min(self.suite.repeats, *m.values())) for m in masks)
        members = {each: [t for t in titles if self.covers(t, each)] for each in ran}
        in_company = {title for found in members.values() if len(found) > 1 for title in found}
        kept = (c for c, found in members.items() if len(found) > 1 or found[0] not in in_company)
        return sorted(kept, key=lambda each: (-len(each.datasets), -each.n_masks))

    def tiers(self) -> list[Ranking]:
        """A submission that falls short is in none of these, but in copies cut down to its runs."""
        cut: dict[Coverage, list[str]] = defaultdict(list)
        for title in filter(self.is_short, self.scores):
            masks = self.masks(title)
            for datasets, n_masks in self._coverages:
                if shared := tuple(name for name in datasets if name in masks):
                    cut[Coverage(shared, min(n_masks, *map(masks.__getitem__, shared)))] += [title]
        return [*map(self._tier, self._coverages), *(self._tier(*each) for each in cut.items())]

    def _tier(self, coverage: Coverage, guests: Collection[str] = ()) -> Ranking:
        fair: list[Entrant] = []
        others: list[Entrant] = []
        for title, by_dataset in self.scores.items():
            if title in guests or (self.covers(title, coverage) and not self.is_short(title)):
                scores = [by_dataset[name] for name in coverage.datasets]
                entrant = Entrant(scores, np.array([s.values[: coverage.n_masks] for s in scores]))
                competes = all(s.rankable and not s.method.differs_by_dataset for s in scores)
                (fair if competes else others).append(entrant)
        fair.sort(key=lambda each: -each.merits.mean())  # which orders equal ranks
        datasets = list(coverage.datasets)
        return Ranking(self.metric, datasets, with_ranks(fair), others, provisional=bool(guests))

    def by_rate(self) -> dict[float, Ranking]:
        """The shipped rows' first tier, at each rate at which it has the datasets of this one's."""
        rates = sorted({s.setting.rate for s in self.suite.shipped if s.setting.rate is not None})
        boards = (Board(self.suite, rate, self.metric) for rate in rates)
        return {
            rate: board._tier(first)
            for rate, board in zip(rates, boards, strict=True)
            for first in board._coverages[:1]
            if self._coverages and first.datasets == self._coverages[0].datasets
        }

    def verdicts(self, entrant: Entrant) -> Counter[str]:
        """The headline verdicts on incomplete samples, where there is a complete-only arm."""
        compared = [
            series.model_copy(update={"metrics": dict([*series.metrics.items()][:1])})
            for series in (score.series for score in entrant.scores)
            if COMPLETE_ONLY in series.arms
        ]
        tests = safeness_tests(Results("", compared))
        return Counter(t.verdict for t in tests if t.headline and t.claim == "incomplete")


def side_by_side(one: Sequence[Ranking], other: Sequence[Ranking]) -> list[tuple[Ranking, Ranking]]:
    """Two suites' first tiers, and then their most crowded ones if these add a method.

    A rank depends on the rivals, so each pair is ranked again among the methods that both hold.
    """
    pairs, most = [], 1
    tiers = [[tier for tier in suite if not tier.provisional] for suite in (one, other)]
    if not all(tiers):
        return []
    first = [suite[0] for suite in tiers]
    crowded = [max(suite, key=lambda tier: len(tier.ranked)) for suite in tiers]
    for left, right in (first, crowded):
        shared = {e.method.title for e in left.ranked} & {e.method.title for e in right.ranked}
        if len(shared) > most:
            pairs.append((left.among(shared), right.among(shared)))
            most = len(shared)
    return pairs


class Leaderboard:
    """Every suite that has results at the rate, with the installed plugins' results in it."""

    def __init__(self, metric: str | None, rate: float | None) -> None:
        self.problems: list[str] = []  # why a plugin's suite or results are left out
        self.reruns: dict[str, str] = {}  # added rows of shipped methods, left out: their sources
        entries = catalog().entries(ExperimentEntry)
        with_results = [entry for entry in entries if entry.results]
        suites = []
        for name in dict.fromkeys(entry.suite for entry in with_results if entry.suite):
            try:
                parts = [entry for entry in entries if entry.suite == name]
                suites.append(Suite.read(sorted(parts, key=lambda entry: not entry.results)))
            except InputError as error:
                self.problems.append(str(error))
        suites.sort(key=lambda suite: suite.name != UNSEEN)
        self.boards = _empty_boards(suites, metric, rate)
        self._built_in = [e for e in with_results if _package(e) == BUILT_IN]
        self._names = {_folded(name) for suite in suites for name in suite.planned}
        self._names |= {_folded(s.method.title) for suite in suites for s in suite.shipped}
        methods = catalog().entries(MethodEntry)
        self._names |= {_folded(entry.name) for entry in methods if _package(entry) == BUILT_IN}
        defining = {suite.experiment for suite in suites}
        for entry in (e for e in with_results if e not in self._built_in):
            owner = catalog().owner(ExperimentEntry, entry.name)
            plugin = f"{owner.package} {owner.version}"
            try:
                if entry.name not in defining:
                    self._admit(Submission(plugin, as_shown(_results(entry))))
            except InputError as error:
                self.problems.append(f"The results of the plugin {plugin} are left out. {error}")

    def add(self, submission: Submission) -> None:
        """All of it that is in the suites' settings, or else nothing and an InputError."""
        if not any(_in_settings(board, submission.results.series) for board in self.boards):
            board = self.boards[0]
            rate = "" if board.rate is None else f" {board.rate:g}"
            commands = " or ".join(f"`mvbench run {b.suite.experiment}`" for b in self.boards)
            raise InputError(
                f"'{submission.source}' has no run in a setting of the leaderboard at rate{rate}. "
                f"Choose another with --rate, or make some: give --method YOURS to {commands}."
            )
        if not self._admit(submission):
            names = abbreviate(dict.fromkeys(s.method.name for s in submission.results.series))
            raise InputError(
                f"'{submission.source}' holds only shipped methods ({names}), and their rows "
                "cannot be replaced. If the method is yours, give it a label of its own."
            )

    def _admit(self, submission: Submission) -> bool:
        """Whether it has any row to add."""
        source, boards, reruns, has_rows = submission.source, [], {}, False
        for board in self.boards:
            rows = _in_settings(board, submission.results.series)
            rows = [s for s in rows if tuple(s.full.cells) not in self._copies]
            _require_comparable(board, rows, source)
            shipped = {(series.method.origin, series.setting.key) for series in board.shipped}
            # A user's own runs of a shipped method count where it has not been run yet.
            further = {
                series.method.title
                for series in rows
                if not series.method.imported
                and (series.method.origin, series.setting.key) not in shipped
            }
            new = []
            for series in rows:
                is_shipped = self._is_shipped(series.method, source)
                if is_shipped and series.method.title not in further:
                    reruns[series.method.name] = source
                else:
                    submitted = series.method.imported or is_shipped
                    new.append(series.with_method(imported=False, submitted=submitted))
            has_rows |= bool(new)
            boards.append(_joined(board, new, source) if new else board)
        self.boards = boards
        self.reruns |= reruns
        return has_rows

    @cached_property
    def _copies(self) -> set[tuple[str, ...]]:
        """The cells of the other built-in results, which `run --shipped` adds to an experiment."""
        shipped = [series for board in self.boards for series in board.shipped]
        keys = {series.setting.key for series in shipped}
        for entry in (each for each in self._built_in if not each.suite):
            shipped += read_export(Path(entry.results or ""), keys).series
        return {tuple(series.full.cells) for series in shipped}

    def _is_shipped(self, method: MethodRecord, source: str) -> bool:
        """Whether it is a shipped method at its defaults. No other may take such a name."""
        if _folded(method.name) not in self._names:
            return False
        if _folded(method.origin) != _folded(method.name) or (method.labelled and method.changes):
            raise InputError(
                f"'{source}' calls a method '{method.name}', which is a shipped method's name. "
                "Give it a label of its own."
            )
        marks = (method.changes, method.grid, method.pick, method.tuning, method.per_dataset)
        return not any(marks) and not method.fill


def _folded(name: str) -> str:
    """Equal for names that a reader would take for the same."""
    letters = normalize("NFKC", name).casefold()
    return "".join(each for each in letters if each.isprintable() and each not in " -_")


def _empty_boards(suites: Sequence[Suite], metric: str | None, rate: float | None) -> list[Board]:
    every = [series for suite in suites for series in suite.shipped]
    (metric,) = chosen_metrics(Results("", every), [metric] if metric else [])[:1]
    boards = [Board(suite, suite.rate if rate is None else rate, metric) for suite in suites]
    if not any(board.shipped for board in boards):
        rates = ", ".join(sorted({f"{s.setting.rate:g}" for s in every if s.setting.rate}))
        raise InputError(f"No results are shipped at rate {rate}. Choose from: {rates}.")
    boards = [b for b in boards if any(metric in run.scores for s in b.shipped for run in s.runs)]
    if not boards:
        raise InputError(f"The shipped runs have no score '{metric}'.")
    return boards


def _in_settings(board: Board, all_series: Sequence[Series]) -> list[Series]:
    """On a dataset without shipped rows, the suite's conditions are all that can be checked."""

    def conditions(setting: Setting) -> str:
        return setting.model_dump_json(exclude={"dataset", "citation", "view_names", "n_clusters"})

    keys = {series.setting.key for series in board.shipped}
    unshipped = set(board.suite.datasets) - {s.setting.dataset_title for s in board.shipped}
    usual = conditions(board.shipped[0].setting)
    return [
        series
        for series in all_series
        if any(series.full.runs)
        if series.setting.key in keys
        or (series.setting.dataset_title in unshipped and conditions(series.setting) == usual)
    ]


def _require_comparable(board: Board, rows: Sequence[Series], source: str) -> None:
    longest = {s.setting.key: s for s in sorted(board.shipped, key=lambda s: len(s.full.finished))}
    for series in rows:
        require_possible_scores(series, f"'{source}'")
        if not same_draws([series, longest.get(series.setting.key, series)]):
            raise InputError(
                f"In '{source}', {series.method.name} met other data or masks on "
                f"{series.setting.dataset_title} than the shipped runs, so they cannot be ranked "
                "together. Check the dataset's file, and run it again."
            )


def _joined(board: Board, new: Sequence[Series], source: str) -> Board:
    """The suite, and not the submission, gives the metrics' directions, units and margin."""

    def place(series: Series) -> tuple[str, str]:
        return series.with_method(label_varies=False).method.title, series.setting.dataset_title

    usual, rows = board.shipped[0], {place(series): series for series in board.added}
    sources = {place(series)[0]: board.sources[series.method.title] for series in board.added}
    for series in new:
        update = {"metrics": usual.metrics, "scales": usual.scales, "margin": usual.margin}
        title, dataset = place(series)
        earlier = rows.setdefault((title, dataset), series.model_copy(update=update))
        sources.setdefault(title, source)
        if earlier.full.values(board.metric) != series.full.values(board.metric):
            raise InputError(
                f"'{source}' has other scores for {series.method.name} on {dataset} than "
                f"{sources[title]} has. Add only one of them, or give each its own label."
            )
    added = with_varying_labels(list(rows.values()))
    return replace(
        board, added=added, sources={s.method.title: sources[place(s)[0]] for s in added}
    )
