"""The rows of an experiment as every table shows them.

`as_shown` makes the picks of grids, and gives each row a distinct title, its marks and its units.
`select` chooses, orders and renames rows for a report. `result_rows` lists their runs.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, Literal, get_args

from mvbench.analysis.scores import chosen_metrics
from mvbench.cache.freshness import with_remarks
from mvbench.errors import InputError, unknown
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import MetricEntry
from mvbench.records import FULL, Arm, Results, Scale, Series, assignments


def as_shown(stored: Results) -> Results:
    series = with_remarks(with_picks(_without_stale_tuning_notes(stored.series)))
    series = _with_units(_with_distinct_titles(with_varying_labels(series)))
    return replace(stored, series=_numbered(series))


def _without_stale_tuning_notes(all_series: list[Series]) -> list[Series]:
    """For a method that a later command gave a search space."""
    tuned = {series.method.name for series in all_series if series.method.tuning}
    return [s.with_method(untuned="") if s.method.name in tuned else s for s in all_series]


def with_varying_labels(all_series: Sequence[Series]) -> list[Series]:
    """Separate commands can give a label other parameters, or another method, on each dataset."""
    meanings: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for series in (each for each in all_series if each.method.labelled):
        method = series.method
        meanings[method.key][series.setting.dataset_title].add(
            f"{method.origin} {assignments(method.changes)}"
        )
    varying = {key for key, on in meanings.items() if len(set(map(frozenset, on.values()))) > 1}
    return [
        s.with_method(label_varies=s.method.key in varying) if s.method.labelled else s
        for s in all_series
    ]


def _numbered(all_series: list[Series]) -> list[Series]:
    numbers: dict[str, int] = {}
    return [
        series.with_method(number=numbers.setdefault(series.method.title, len(numbers)))
        for series in all_series
    ]


def _with_distinct_titles(all_series: list[Series]) -> list[Series]:
    keys: dict[str, set[str]] = defaultdict(set)
    for series in all_series:
        keys[series.method.title].add(series.method.key)
    return [
        series.with_method(shows_choices=True) if len(keys[series.method.title]) > 1 else series
        for series in all_series
    ]


def _with_units(all_series: list[Series]) -> list[Series]:
    """A metric has one unit in an experiment."""
    shares: dict[str, bool] = {}
    for series in all_series:
        for metric in series.metrics:
            values = (run.scores.get(metric, 0) for run in series.runs)
            share = series.scales.get(metric, Scale()).is_share(values)
            shares[metric] = shares.get(metric, True) and share

    def scales(series: Series) -> dict[str, Scale]:
        chances = {name: scale.chance for name, scale in series.scales.items()}
        return {m: Scale(share=shares[m], chance=chances.get(m)) for m in series.metrics}

    return [series.model_copy(update={"scales": scales(series)}) for series in all_series]


def with_picks(planned: Sequence[Series]) -> list[Series]:
    """The series, each pick among them with the runs and parameters of its best candidate."""
    by_key = {series.key: series for series in planned}
    return [
        _picked(series, candidates)
        if (candidates := [by_key[key] for key in series.candidates if key in by_key])
        else series
        for series in planned
    ]


def _picked(pick: Series, candidates: list[Series]) -> Series:
    """One setting serves all repeats. A repeat counts once every candidate has run it."""
    metric = pick.method.pick or ""
    sign = 1 if pick.metrics[metric] else -1
    awaited = [
        next((s.full.cells[repeat] for s in candidates if s.full.runs[repeat] is None), None)
        for repeat in range(min(series.repeats for series in candidates))
    ]

    def counted(arm: Arm) -> Arm:
        repeats = list(zip(arm.cells, arm.runs, awaited, strict=False))
        return Arm(
            view_names=arm.view_names,
            cells=[waits_for or cell for cell, _, waits_for in repeats],
            runs=[None if waits_for else run for _, run, waits_for in repeats],
        )

    def merit(series: Series) -> tuple[int, float]:
        """A setting does not win by failing on the hard repeats. A tie goes to the first."""
        values = counted(series.full).values(metric)
        return len(values), sign * fmean(values) if values else -math.inf

    best = max(candidates, key=merit)
    if merit(best)[0]:
        chosen = best.method.model_dump(include={"params", "grid", "revision", "identity"})
        pick = pick.with_method(**chosen)
    update = {
        "method": pick.method,
        "arms": {name: counted(arm) for name, arm in best.arms.items()},
        "candidates": pick.candidates,
        "diagnostics": None,
        "outdated": sorted({reason for series in candidates for reason in series.outdated}),
    }
    return best.model_copy(update=update)


Names = str | Sequence[str] | Mapping[str, str]  # each as NAME, or as NAME=TEXT to show
Across = Literal["rates", "datasets"]
TableKind = Literal["main", "scores", "ranks", "costs", "verdicts"]

_TELLING = ("label", "dataset", "views", "protocol", "rate", "seed")  # they tell most runs apart
_FORMULA = re.compile(r"\$([^$]+)\$")


@dataclass(frozen=True)
class Selection:
    """Empty means all, in the experiment's order."""

    rows: Names = ()
    datasets: Names = ()
    rates: Sequence[float] = ()
    tables: Sequence[str] = ()
    across: str = "rates"
    math: bool = False

    def __post_init__(self) -> None:
        for what, given, known in (
            ("table", self.tables, get_args(TableKind)),
            ("value of --across:", [self.across], get_args(Across)),
        ):
            if strange := [name for name in given if name not in known]:
                raise unknown(what, str(strange[0]), known)

    def wants(self, table: TableKind) -> bool:
        """The main table has the figures of `scores` again, so it comes only on request."""
        return table in self.tables if self.tables else table != "main"


@dataclass(frozen=True)
class Selected:
    results: Results
    in_every_setting: Results  # the same rows; a verdict's correction covers all their settings
    n_hidden: int  # the rows of these settings that were left out
    order: list[str]  # the titles of the rows, as they are shown
    formulas: dict[str, list[str]]  # for the titles that hold mathematics: text and formula in turn
    methods: dict[str, str] | None  # if rows were chosen: their methods, with any text to show


def select(results: Results, selection: Selection, published: Collection[str] = ()) -> Selected:
    """`published` has the methods of papers' figures, which may be chosen as rows too."""
    row_titles = _row_titles(results.series)
    row_titles |= {name: [] for name in published if name not in row_titles}
    named = _named(selection.rows, "row", row_titles)
    rows = {title: text for name, text in named.items() for title in row_titles[name]}
    if named and not rows:
        raise InputError("Published rows stand beside the experiment's. Choose one of those too.")
    dataset_titles = _titles([(s.setting.dataset, s.setting.dataset_title) for s in results.series])
    datasets = {
        title: text
        for name, text in _named(selection.datasets, "dataset", dataset_titles).items()
        for title in dataset_titles[name]
    }
    rates = sorted({series.setting.rate for series in results.series} - {None}, key=str)
    if absent := [rate for rate in selection.rates if rate not in rates]:
        raise unknown("rate in this experiment:", str(absent[0]), list(map(str, rates)))

    def is_wanted(series: Series) -> bool:
        setting = series.setting
        at_rate = not selection.rates or setting.rate in selection.rates
        return at_rate and (not datasets or setting.dataset_title in datasets)

    in_order = _in_order(results.series, rows, lambda series: series.method.title)
    chosen = _in_order(in_order, datasets, lambda series: series.setting.dataset_title, keep=True)
    renamed = [_renamed(series, rows, datasets) for series in chosen]
    _check_distinct(chosen, renamed)
    shown = [new for old, new in zip(chosen, renamed, strict=True) if is_wanted(old)]
    if results.series and not shown:
        raise InputError("None of those rows was run on those datasets and rates.")
    there = {series.method.title for series in results.series if is_wanted(series)}
    return Selected(
        replace(results, series=shown),
        replace(results, series=renamed),
        len(there - rows.keys()) if rows else 0,
        list(dict.fromkeys(_renamed(series, rows, {}).method.title for series in in_order)),
        _formulas(shown) if selection.math else {},
        {series.method.name: "" for series in in_order} | named if named else None,
    )


def named_metrics(results: Results, given: Names) -> dict[str, str]:
    """Those that were asked for, with the text to show for each."""
    if not isinstance(given, Mapping):
        parts = (text.partition("=") for text in ([given] if isinstance(given, str) else given))
        given = {name.strip(): text.strip() for name, _, text in parts}
    chosen = chosen_metrics(results, list(given)) if given else []
    texts = {name: given[name] or name for name in chosen}
    _require_distinct(texts.items())
    return texts


def _titles(named: Sequence[tuple[str, str]]) -> dict[str, list[str]]:
    """A title stands for itself, and a name that is no title for all the titles that have it."""
    known: dict[str, list[str]] = {}
    for name, title in named:
        known.setdefault(name, []).append(title)
    return known | {title: [title] for _, title in named}


def _row_titles(all_series: Sequence[Series]) -> dict[str, list[str]]:
    """A name needs no marks. It means the plainest row: untuned, at the defaults, and one's own."""
    methods = [series.method for series in all_series]
    own = {method.detailed_name for method in methods if not method.imported}
    named = [(m.detailed_name, m.title) for m in methods if m.imported != (m.detailed_name in own)]
    plain = {name for name, _ in named}
    named += [(method.name, method.title) for method in methods if method.name not in plain]
    return _titles(named) | {method.title: [method.title] for method in methods}


def _named(given: Names, what: str, known: Mapping[str, list[str]]) -> dict[str, str]:
    """By name, the text to show in its place, if any."""
    if isinstance(given, Mapping):
        pairs = [(str(name), str(text)) for name, text in given.items()]
    else:
        pairs = [_split(text, known) for text in ([given] if isinstance(given, str) else given)]
    for name, _ in pairs:
        if name not in known:
            raise unknown(f"{what} in this experiment:", name, known)
    return dict(pairs)


def _split(text: str, known: Mapping[str, list[str]]) -> tuple[str, str]:
    """A title may hold = itself, so the longest known one counts."""
    places = [len(text), *(match.start() for match in reversed(list(re.finditer("=", text))))]
    outside_brackets = (at for at in places[::-1] if text[:at].count("[") <= text[:at].count("]"))
    end = next((at for at in places if text[:at].strip() in known), None)
    end = next(outside_brackets, len(text)) if end is None else end
    return text[:end].strip(), text[end + 1 :].strip()


def _in_order(
    all_series: Sequence[Series],
    titles: Mapping[str, str],
    of: Callable[[Series], str],
    keep: bool = False,
) -> list[Series]:
    """With `keep`, the others follow."""
    order = {title: number for number, title in enumerate(titles)}
    kept = [series for series in all_series if keep or not order or of(series) in order]
    return sorted(kept, key=lambda series: order.get(of(series), len(order)))


def _renamed(series: Series, rows: Mapping[str, str], datasets: Mapping[str, str]) -> Series:
    setting = series.setting.model_copy(
        update={"shown_as": datasets.get(series.setting.dataset_title, "")}
    )
    shown = series.with_method(shown_as=rows.get(series.method.title, ""))
    return shown.model_copy(update={"setting": setting})


def _check_distinct(before: Sequence[Series], after: Sequence[Series]) -> None:
    """A method's rows of several revisions may share a name, as a footnote tells them apart."""
    pairs = list(zip(before, after, strict=True))
    _require_distinct((a.with_method(differs_in="").method.title, b.method.title) for a, b in pairs)
    _require_distinct((a.setting.dataset_title, b.setting.dataset_title) for a, b in pairs)


def _require_distinct(renamed: Iterable[tuple[str, str]]) -> None:
    originals: dict[str, str] = {}
    for name, shown in renamed:
        if (first := originals.setdefault(shown, name)) != name:
            raise InputError(
                f"'{first}' and '{name}' would both be shown as '{shown}'. Give each its own name."
            )


def _formulas(all_series: Sequence[Series]) -> dict[str, list[str]]:
    """Only in the names that the user gave; a file's may be anyone's."""
    methods = [series.method for series in all_series]
    own = {m.title for m in methods if m.shown_as or (m.labelled and not m.imported)}
    for title in own:
        if "$" in _FORMULA.sub("", title):
            raise InputError(f"With --math, each $ needs a second one, and '{title}' lacks it.")
    return {title: _FORMULA.split(title) for title in own if "$" in title}


def titles_of(results: Results, method: str, as_rival: bool = False) -> list[str]:
    """The titles under which the method appears: several, where only some settings need a fill."""
    named = [series for series in results.series if series.method.name == method]
    if as_rival:  # as in a report, a rival at its defaults comes before a variant of one's own
        named = [series for series in named if series.method.detailed_name == method] or named
    named = [series for series in named if not series.method.imported] or named
    named = [s for s in named if not (s.method.tuning and s.method.oracle)] or named
    one_each = len({series.setting.key for series in named}) == len(named)
    kinds = [
        (m.per_dataset, m.shared if m.differs_by_dataset else m.changes, m.tuning and m.tuning.key)
        for m in (series.method for series in named)
    ]
    if named and one_each and all(kind == kinds[0] for kind in kinds):
        return list(dict.fromkeys(series.method.title for series in named))
    titles = dict.fromkeys(series.method.title for series in results.series)
    if method in titles:
        return [method]
    for unmarked in ({"differs_in": ""}, {"imported": False}):
        if same := [s for s in results.series if s.with_method(**unmarked).method.title == method]:
            return list(dict.fromkeys(series.method.title for series in same))
    choices = ", ".join(dict.fromkeys(f"'{s.method.title}'" for s in named or results.series))
    problem = "has several settings of" if named else "has no method"
    flag = "--against" if as_rival else "--method"
    raise InputError(f"The experiment {problem} '{method}'. Give {flag} one of: {choices}.")


def distinct_arms(results: Results) -> list[tuple[Series, str]]:
    """A comparison that is another setting's own run, as 2 views are for 3, is not repeated."""
    seen = {(series.method.name, cell) for series in results.series for cell in series.full.cells}
    arms = []
    for series in results.series:
        for variant, arm in series.arms.items():
            cells = {(series.method.name, cell) for cell in arm.cells}
            if variant == FULL or not cells <= seen:
                arms.append((series, variant))
            seen |= cells
    return arms


def identifying_fields(series: Series, arm: str = FULL) -> dict[str, Any]:
    """The fields that say, in every kind of row, what was run."""
    setting, method, views = series.setting, series.method, series.arms[arm].view_names
    return {
        "dataset": setting.dataset,
        "dataset_params": setting.dataset_params,
        "views": len(views),
        "view_names": list(views),
        "protocol": setting.protocol,
        "protocol_params": setting.protocol_params,
        "rate": setting.rate,
        "holdout": setting.holdout,
        "n_clusters": method.params.get("n_clusters", setting.n_clusters),
        "method": method.name,
        "label": method.title,
        "params": method.shown_params,
        "revision": method.revision,
        "fill": method.fill,
        "oracle": method.oracle,
        "imported": method.imported,
        "outdated": "; ".join(series.warnings) or None,
        "seed": setting.seed,
    }


def result_rows(results: Results) -> list[dict[str, Any]]:
    scores = _score_names(results)
    return [row for each in distinct_arms(results) for row in _run_rows(*each, scores)]


def _score_names(results: Results) -> list[str]:
    metrics = [e.name for e in catalog().entries(MetricEntry) if e.default and e.needs_labels]
    metrics += [name for series in results.series for name in series.metrics]
    scored = sorted(
        {name for series in results.series for run in series.runs for name in run.scores}
    )
    return list(dict.fromkeys([*metrics, "cpu_seconds", "peak_mb", *scored]))


def _run_rows(series: Series, variant: str, scores: Sequence[str]) -> list[dict[str, Any]]:
    """Every row has the same fields, with None for a score that a run lacks."""
    tuning = series.method.tuning
    return [
        {
            **identifying_fields(series, variant),
            "params": series.method.shown_params | run.chosen,
            "variant": variant,
            "repeat": repeat,
            "status": run.status,
            "reason": run.reason or None,
            **{name: run.scores.get(name) for name in scores},
            "oracle_choice": run.oracle_choice or None,
            "mask_id": run.mask_id,
            "data_id": run.data_id,
            "hardware": run.environment.get("hardware"),
            "run_id": run.run_id,
            "tune": tuning.trials if tuning else 0,
            "tune_by": tuning.criterion if tuning else None,
            "chosen": run.chosen or None,
        }
        for repeat, run in enumerate(series.arms[variant].runs)
        if run is not None
    ]


def find_run(results: Results, wanted: Mapping[str, Any]) -> tuple[Series, str, int]:
    """The series, arm and repeat of the one run whose fields in `result_rows` are as wanted.

    Unless they say otherwise, it is the first repeat of the run itself, and of the plainest row.
    """
    scores = _score_names(results)
    found = [
        (fields, series)
        for series in results.series
        for variant in series.arms
        for fields in _run_rows(series, variant, scores)
    ]
    if not found:
        raise InputError(f"The experiment '{results.name}' has no run yet.")
    for name, value in wanted.items():
        if name not in found[0][0]:
            raise unknown("field", name, found[0][0])
        if not (matching := [each for each in found if each[0][name] == value]):
            there = ", ".join(dict.fromkeys(repr(fields[name]) for fields, _ in found[:1000]))
            raise InputError(f"No such run has {name}={value!r}. There is {there[:500]}.")
        found = matching
    for name, value in {"imported": False, "variant": FULL, "repeat": 0}.items():
        found = [each for each in found if each[0][name] == value] or found
    if len({series.method.name for _, series in found}) == 1:
        found = [(f, s) for f, s in found if s.method.detailed_name == s.method.name] or found
    if len({fields["run_id"] for fields, _ in found}) > 1:
        values = {
            name: list(dict.fromkeys(repr(fields[name]) for fields, _ in found))
            for name in found[0][0]
        }
        varied = [name for name in values if len(values[name]) > 1]
        varied = [name for name in varied if name in _TELLING] or varied
        choices = "; ".join(f"{name}={' or '.join(values[name][:8])}" for name in varied)
        raise InputError(f"{len(found)} runs match. Say which: {choices}.")
    fields, series = found[0]
    return series, fields["variant"], fields["repeat"]
