"""Reading version 1 of the store and of the export, and what version 2 once held as sentences."""

from collections.abc import Sequence
from typing import Any

from mvbench.cache.freshness import FIRST_REVISION, Latest
from mvbench.data.digests import digest
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import DatasetEntry, MetricEntry
from mvbench.records import FULL, Scale, Series

# What earlier releases stored in place of codes. These sentences are data, and must never change.
_OUTDATED = {
    "from an earlier version of the method; run it again": "earlier-method",
    "from an earlier version of the data; run it again": "earlier-data",
    "from other parameters than this name last had on this dataset; run it again": "earlier-params",
}
_UNTUNED = {
    "it has a grid": "grid",
    "it is an oracle": "oracle",
    "its whole search space is fixed": "fixed-space",
    "it has no search space": "no-space",
}
_UNCREDITED = (  # of registered datasets, which now name their authors
    "Distributed with the code of COMPLETER, CVPR 2021; authors not stated",
    "Distributed in UeharaSetsuYu/Multi-view-Datasets; authors not stated",
)
_LIMITS = (
    "If you have the memory, raise --max-memory or MVBENCH_MAX_MEMORY.",
    "The next run repeats the search.",
)


def with_codes(fields: dict[str, Any]) -> dict[str, Any]:
    """Of a plan, or of a line of an export."""
    method = {**fields["method"]}
    if why := method.get("untuned"):
        method["untuned"] = _UNTUNED.get(why, why)
    outdated = [_OUTDATED.get(why, why) for why in fields.get("outdated", [])]
    setting = {**fields["setting"]}
    if setting.get("citation") in _UNCREDITED:
        entry = catalog().find(DatasetEntry, setting.get("dataset", ""))
        setting["citation"] = entry.citation if entry else setting["citation"]
    return fields | {"setting": setting, "method": method, "outdated": outdated}


def met_limit(reason: str) -> bool:
    """For a run that was stored without that tag."""
    return any(sentence in reason for sentence in _LIMITS)


def upgraded_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """Of a plan, or of a line of an export. Revisions began at 1, with the labels of that time."""
    method = fields["method"]
    origin = "" if method["labelled"] else method["name"]
    outdated = fields.get("outdated") or fields.get("outdated_at_export")
    return fields | {
        "method": {"origin": origin, "revision": FIRST_REVISION} | method,
        "outdated": ["earlier-method"] if outdated else [],
        "scales": {name: _scale(name) for name in fields["metrics"]},
        "same_draw_as": _same_draw_as(fields),
        "from_version_1": True,
    }


def _scale(metric: str) -> Scale:
    entry = catalog().find(MetricEntry, metric)
    return Scale(share=entry.share, chance=entry.chance) if entry else Scale()


def _same_draw_as(fields: dict[str, Any]) -> list[int]:
    """It was not recorded. Without a rate, a hold-out or an added view, take the draws as alike."""
    setting, full = fields["setting"], fields["arms"].get(FULL, {})
    own_views = (fields.get("data") or {}).get("view_shapes", setting["view_names"])
    is_fixed = not (
        setting["rate"] or setting["holdout"] or {*setting["view_names"]} - {*own_views}
    )
    return [0] * len(full.get("cells") or full.get("repeats") or ()) if is_fixed else []


def upgraded_plans(plans: Sequence[Series], versions: Sequence[int]) -> list[Series]:
    """A store's plans, the oldest first. Version 1 worked out when reading what is now stored."""
    if 1 not in versions:
        return list(plans)
    by_title = {digest(series.setting.key, series.method.title): series for series in plans}
    own = [series for series in plans if not series.method.imported and not series.outdated]
    newest = {(s.method.title, s.setting.dataset_title): n for n, s in enumerate(own)}
    latest = Latest(own[number] for number in sorted(newest.values()))
    return [
        latest.reassessed(_with_choices(series, by_title)) if version == 1 else series
        for series, version in zip(plans, versions, strict=True)
    ]


def _with_choices(pick: Series, by_title: dict[str, Series]) -> Series:
    """A pick named its candidates by their titles, and did not say what varied among them."""
    candidates = [by_title[key] for key in pick.candidates if key in by_title]
    if not candidates:
        return pick
    first = candidates[0].method.grid
    varied = [n for n in first if any(c.method.grid.get(n) != first[n] for c in candidates)]
    pick = pick.with_method(choices={name: pick.method.params[name] for name in varied})
    return pick.model_copy(update={"candidates": [series.key for series in candidates]})
