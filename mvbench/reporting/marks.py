"""Stored results as every table shows them: with their picks made, and their doubts marked."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from mvbench.cache.freshness import InstalledMethod, difference, installed_method
from mvbench.records import EARLIER_DATA, Results, Scale, Series
from mvbench.reporting.picks import with_picks

OTHER_DATA = "from other data than other rows with this dataset's name"
LEAKED_FILL = "from a mean fill that was computed before masking; run it again"


def as_shown(stored: Results) -> Results:
    series = with_revision_marks(with_picks(_without_stale_tuning_notes(stored.series)))
    series = _with_units(_with_data_marks(_with_distinct_titles(series)))
    return replace(stored, series=[_with_fill_mark(each) for each in _numbered(series)])


def with_revision_marks(all_series: Sequence[Series]) -> list[Series]:
    """A row is set against the registered method, or else against the own runs of its method.

    A file that a row names is never loaded for this: it may not be the reader's.
    """
    own = {
        series.method.origin: InstalledMethod(series.method.revision, None)
        for series in all_series
        if not series.method.imported and not series.outdated
    }
    origins = {series.method.origin for series in all_series} - {""}
    installed = {origin: installed_method(origin) or own.get(origin) for origin in origins}
    marked = []
    for series in all_series:
        method = installed.get(series.method.origin)
        word, note = difference(series.method, method) if method else ("", "")
        if word:
            series = series.with_method(differs_in=word).model_copy(update={"remarks": [note]})
        marked.append(series)
    return marked


def _without_stale_tuning_notes(all_series: list[Series]) -> list[Series]:
    """For a method that a later command gave a search space."""
    tuned = {series.method.name for series in all_series if series.method.tuning}
    return [s.with_method(untuned="") if s.method.name in tuned else s for s in all_series]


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


def _with_data_marks(all_series: list[Series]) -> list[Series]:
    """For imported rows. Own rows are marked when a command meets the other data."""
    current = [s for s in all_series if EARLIER_DATA not in s.outdated]
    ids = {
        series.setting.dataset_title: series.data.id
        for series in sorted(current, key=lambda series: not series.method.imported)
        if series.data
    }
    return [
        _remarked(series, OTHER_DATA)
        if series.method.imported
        and series.data
        and series.data.id != ids.get(series.setting.dataset_title, series.data.id)
        else series
        for series in all_series
    ]


def _with_fill_mark(series: Series) -> Series:
    setting = series.setting
    leaked = setting.dataset_params == {"fill": "mean"} and (setting.rate or setting.holdout)
    return _remarked(series, LEAKED_FILL) if series.from_version_1 and leaked else series


def _remarked(series: Series, remark: str) -> Series:
    return series.model_copy(update={"remarks": [*series.remarks, remark]})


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
