"""The part of an experiment that a report shows: its rows and settings, their order and names."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

from mvbench.errors import InputError, unknown
from mvbench.records import Results, Series
from mvbench.reporting.scores import chosen_metrics

Names = str | Sequence[str] | Mapping[str, str]  # each as NAME, or as NAME=TEXT to show
Across = Literal["rates", "datasets"]
TableKind = Literal["scores", "ranks", "costs"]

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
        return not self.tables or table in self.tables


@dataclass(frozen=True)
class Selected:
    results: Results
    in_every_setting: Results  # the same rows; a verdict's correction covers all their settings
    n_hidden: int  # the rows of these settings that were left out
    formulas: set[str] = field(default_factory=set)  # the rows' titles that hold mathematics


def select(results: Results, selection: Selection) -> Selected:
    titles = _titles_by_name(results.series)
    rows = _named(selection.rows, "row", titles)
    datasets = _named(selection.datasets, "dataset", _datasets_by_name(results.series))
    rates = sorted({series.setting.rate for series in results.series} - {None}, key=str)
    if absent := [rate for rate in selection.rates if rate not in rates]:
        raise unknown("rate in this experiment:", str(absent[0]), list(map(str, rates)))

    def is_wanted(series: Series) -> bool:
        setting = series.setting
        at_rate = not selection.rates or setting.rate in selection.rates
        return at_rate and (not datasets or setting.dataset_title in datasets)

    chosen = _in_order(results.series, rows, lambda series: series.method.title)
    chosen = _in_order(chosen, datasets, lambda series: series.setting.dataset_title, keep=True)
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
        _formulas(shown) if selection.math else set(),
    )


def named_metrics(results: Results, given: Names) -> dict[str, str]:
    """Those that were asked for, with the text to show for each."""
    if not isinstance(given, Mapping):
        parts = (text.partition("=") for text in ([given] if isinstance(given, str) else given))
        given = {name.strip(): text.strip() for name, _, text in parts}
    return (
        {name: given[name] or name for name in chosen_metrics(results, list(given))}
        if given
        else {}
    )


def split_formulas(text: str) -> list[str]:
    """Text and mathematics in turn."""
    return _FORMULA.split(text)


def _titles_by_name(all_series: Sequence[Series]) -> dict[str, list[str]]:
    """A title stands for its row, and a bare name that is no title for all rows of that method."""
    by_name: dict[str, list[str]] = {}
    for method in (series.method for series in all_series):
        by_name.setdefault(method.name, []).append(method.title)
    return by_name | {series.method.title: [series.method.title] for series in all_series}


def _datasets_by_name(all_series: Sequence[Series]) -> dict[str, list[str]]:
    by_name: dict[str, list[str]] = {}
    for setting in (series.setting for series in all_series):
        by_name.setdefault(setting.dataset, []).append(setting.dataset_title)
    return by_name | {s.setting.dataset_title: [s.setting.dataset_title] for s in all_series}


def _named(given: Names, what: str, known: Mapping[str, list[str]]) -> dict[str, str]:
    """By title, the text to show in its place, if any."""
    if isinstance(given, Mapping):
        pairs = [(str(name), str(text)) for name, text in given.items()]
    else:
        pairs = [_split(text, known) for text in ([given] if isinstance(given, str) else given)]
    found: dict[str, str] = {}
    for name, text in pairs:
        if name not in known:
            raise unknown(f"{what} in this experiment:", name, known)
        found |= dict.fromkeys(known[name], text)
    return found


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
    title = series.method.title
    place = list(rows).index(title) if rows else series.method.number
    shown = series.with_method(shown_as=rows.get(title, ""), place=place)
    return shown.model_copy(update={"setting": setting})


def _check_distinct(before: Sequence[Series], after: Sequence[Series]) -> None:
    """A method's rows of several revisions may share a name, as a footnote tells them apart."""
    originals: dict[tuple[str, str], str] = {}
    for old, new in zip(before, after, strict=True):
        for kind, name, shown in (
            ("row", old.with_method(differs_in="").method.title, new.method.title),
            ("dataset", old.setting.dataset_title, new.setting.dataset_title),
        ):
            if (first := originals.setdefault((kind, shown), name)) != name:
                raise InputError(
                    f"'{first}' and '{name}' would both be shown as '{shown}'. "
                    "Give each its own name."
                )


def _formulas(all_series: Sequence[Series]) -> set[str]:
    """Only in the names that the user gave; a file's may be anyone's."""
    methods = [series.method for series in all_series]
    own = {m.title for m in methods if m.shown_as or (m.labelled and not m.imported)}
    for title in own:
        parts = split_formulas(title)
        if any("$" in text for text in parts[::2]):
            raise InputError(f"With --math, each $ needs a second one, and '{title}' lacks it.")
    return {title for title in own if "$" in title}
