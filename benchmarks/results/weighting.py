"""Whether DSIMVC's weights buy anything: weighted, unweighted and complete-only, paired by mask."""

from collections import defaultdict

from benchmarks.results.shipped import difference, score, shipped
from mvbench.records import COMPLETE_ONLY, FULL, Arm, Series
from mvbench.reporting.text import grid
from mvbench.stats.paired import paired_test

WEIGHTING = "dsimvc-weighting"
SAMPLES = {
    "all": "acc",
    "complete": "acc_complete",
    "incomplete": "acc_incomplete",
    "held-out": "acc_held_out",
}


def accuracy() -> str:
    stored = shipped(WEIGHTING)
    by_protocol: dict[str, dict[bool, Series]] = defaultdict(dict)
    for series in stored.series:
        by_protocol[series.setting.protocol][series.method.params["weighted"]] = series
    rows = []
    for protocol, pair in by_protocol.items():
        arms = [(pair[True], FULL), (pair[False], FULL), (pair[True], COMPLETE_ONLY)]
        for samples, metric in SAMPLES.items():
            scores = (score(series, metric, variant) for series, variant in arms)
            gains = (_gain(pair[True].full, s.arms[variant], metric) for s, variant in arms[1:])
            rows.append([f"`{protocol}`", samples, *scores, *gains])
    header = ["Protocol", "Samples", "Weighted", "Unweighted", "Complete-only"]
    return grid([*header, "d to unweighted", "d to complete-only"], rows, 2)


def _gain(arm: Arm, other: Arm, metric: str) -> str:
    pairs = zip(arm.values(metric), other.values(metric), strict=True)
    return difference(paired_test([ours - theirs for ours, theirs in pairs], margin=0))
