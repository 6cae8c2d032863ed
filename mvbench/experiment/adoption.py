"""Runs from version 1 of the store, which recorded nothing of what they loaded.

They serve again on the terms of a shipped row: the method declares the revision that they were
given, and the parameters are the same. So must the numerical libraries be.
"""

from collections.abc import Sequence
from dataclasses import replace

from mvbench.data.draws import DrawDigest, method_seed
from mvbench.experiment.plan import cell_key
from mvbench.fitting.runner import NUMERICAL_LIBRARIES, environment
from mvbench.methods.resolving import ResolvedMethod
from mvbench.records import EARLIER_METHOD, Run, Series

_SAME = ("name", "citation", "revision", "oracle")


def adopted(
    stored: Sequence[Series], methods: Sequence[ResolvedMethod]
) -> tuple[list[Series], list[Run]]:
    """All the series, those of these methods with today's identity; and their runs with keys."""
    all_series, runs = [], {}
    for series in stored:
        method = next((each for each in methods if _is_of(series, each)), None)
        if method is not None and method.imports is not None:
            identity = method.record.model_dump(include={"origin", "code", "identity"})
            series, dependencies = series.with_method(**identity), method.imports.dependencies
            for run, key in _keyed_runs(series):
                runs[run.cell] = replace(run, cache_key=key, dependencies=dependencies)
        all_series.append(series)
    return all_series, list(runs.values())


def _is_of(series: Series, method: ResolvedMethod) -> bool:
    then, now = series.method, method.record
    if then.code or then.pick or now.tuning or EARLIER_METHOD in series.outdated:
        return False
    versions = [f"version.{name}" for name in NUMERICAL_LIBRARIES]
    return (
        method.is_pinned_by_revision
        and all(getattr(then, name) == getattr(now, name) for name in _SAME)
        and then.params == {name: now.params.get(name) for name in [*then.params, *now.changed]}
        and all(r.environment.get(v) == environment().get(v) for r in series.runs for v in versions)
    )


def _keyed_runs(series: Series) -> list[tuple[Run, str]]:
    found = []
    for name, arm in series.arms.items():
        for repeat, run in enumerate(arm.runs):
            if run is not None and run.settled:
                drawn = DrawDigest(run.data_id, run.mask_id, run.scores["missing_cells"] > 0)
                seed = method_seed(series.setting.seed, repeat)
                found.append(
                    (run, cell_key(series.method, drawn, name, series.setting.n_clusters, seed))
                )
    return found
