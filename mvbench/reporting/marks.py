"""Stored results as every table shows them: with their picks made, and their doubts marked."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from mvbench.methods.revisions import InstalledMethod, difference, installed_method
from mvbench.records import EARLIER_DATA, Results, Series
from mvbench.reporting.picks import with_picks

OTHER_DATA = "from other data than other rows with this dataset's name"


def as_shown(stored: Results) -> Results:
    series = with_revision_marks(with_picks(stored.series))
    return replace(stored, series=_with_data_marks(_with_distinct_titles(series)))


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
    current = [s for s in all_series if s.data and EARLIER_DATA not in s.outdated]
    data = {
        series.setting.dataset_title: series.data
        for series in sorted(current, key=lambda series: not series.method.imported)
    }
    return [
        series.model_copy(update={"remarks": [*series.remarks, OTHER_DATA]})
        if series.method.imported
        and series.data not in (None, data.get(series.setting.dataset_title, series.data))
        else series
        for series in all_series
    ]
