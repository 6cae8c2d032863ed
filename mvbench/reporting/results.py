"""One row for each run."""

from typing import Any

from mvbench.analysis.rows import distinct_arms, identifying_fields
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import MetricEntry
from mvbench.records import MethodRecord, Results, Run


def result_rows(results: Results) -> list[dict[str, Any]]:
    """Every row has the same fields, with None for a score that a run lacks."""
    metrics = [e.name for e in catalog().entries(MetricEntry) if e.default and e.needs_labels]
    metrics += [name for series in results.series for name in series.metrics]
    scored = sorted(
        {name for series in results.series for run in series.runs for name in run.scores}
    )
    scores = dict.fromkeys([*metrics, "cpu_seconds", "peak_mb", *scored])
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
            **_tuning_fields(series.method, run),
        }
        for series, variant in distinct_arms(results)
        for repeat, run in enumerate(series.arms[variant].runs)
        if run is not None
    ]


def _tuning_fields(method: MethodRecord, run: Run) -> dict[str, Any]:
    return {
        "tune": method.tuning.trials if method.tuning else 0,
        "tune_by": method.tuning.criterion if method.tuning else None,
        "chosen": run.chosen or None,
    }
