"""The arms of an experiment as tables show them: each one once."""

from typing import Any

from mvbench.records import FULL, Results, Series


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
