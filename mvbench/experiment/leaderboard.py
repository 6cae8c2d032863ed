"""The rows of the leaderboard: the shipped ones, and a user's own on the same masks."""

import tomllib
from collections.abc import Sequence

from mvbench.analysis.rows import as_shown
from mvbench.analysis.scores import chosen_metrics, same_draws
from mvbench.errors import InputError
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import ExperimentEntry
from mvbench.records import Results, Series
from mvbench.reporting.document import Document
from mvbench.reporting.leaderboard.document import leaderboard_document
from mvbench.storage.exports import locate, read_export

NAME = "leaderboard"


def leaderboard(metric: str | None, rate: float | None, own: Sequence[Results] = ()) -> Document:
    """At the experiment's first rate, unless another is given."""
    entries = [e for e in catalog().entries(ExperimentEntry) if e.name.partition("-")[0] == NAME]
    definitions = {entry.name: tomllib.loads(entry.path.read_text("utf-8")) for entry in entries}
    definition = definitions[NAME]
    planned = [name for each in definitions.values() for name in each["methods"]]
    rate = definition["rates"][0] if rate is None else rate
    every_rate = [s.with_method(imported=False) for s in as_shown(read_export(locate(NAME))).series]
    shipped = [series for series in every_rate if series.setting.rate == rate]
    if not shipped:
        rates = ", ".join(sorted({f"{series.setting.rate:g}" for series in every_rate}))
        raise InputError(f"No results are shipped at rate {rate:g}. Choose from: {rates}.")
    (metric,) = chosen_metrics(Results(NAME, every_rate), [metric] if metric else [])[:1]
    if not any(metric in run.scores for series in shipped for run in series.runs):
        raise InputError(f"The shipped runs have no score '{metric}'.")
    new = _to_add(own, shipped, rate)
    titles = dict.fromkeys(series.method.title for series in new)
    caveat = " ".join(definition["description"].partition("\n")[2].split())
    other_rates = [series for series in every_rate if series.setting.rate != rate]
    return leaderboard_document([*shipped, *new], other_rates, metric, caveat, planned, titles)


def _to_add(own: Sequence[Results], shipped: Sequence[Series], rate: float) -> list[Series]:
    by_setting = {series.setting.key: series for series in shipped}
    added = {}
    for results in own:
        matching = [s for s in results.own.series if s.setting.key in by_setting and s.runs]
        if not matching:
            raise InputError(
                f"'{results.name}' has no run in a setting of the leaderboard at rate {rate:g}. "
                "Choose another with --rate, or make some with: "
                f"mvbench run {NAME} --rate {rate:g} --method YOURS"
            )
        for series in matching:
            if not same_draws([series, by_setting[series.setting.key]]):
                raise InputError(
                    f"{series.title} met other data or masks than the shipped runs, so they cannot "
                    "be ranked together. Check the dataset's file, and run it again."
                )
            added[series.key] = series
    # A user's run of a method that is shipped adds nothing.
    known = {(series.method.title, series.setting.key) for series in shipped}
    return [s for s in added.values() if (s.method.title, s.setting.key) not in known]
