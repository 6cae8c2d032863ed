"""Consensus clustering of several views, and the label-free score by which it judges."""

from mvbench import MethodEntry, MetricEntry, hookimpl
from mvbench._toolkit import with_references


@hookimpl
def mvbench_methods() -> list[MethodEntry]:
    return with_references(
        [
            MethodEntry(
                "consensus",
                "Fuses the views in several ways, and keeps the clusters that they agree on",
                f"{__name__}.estimator:Consensus",
                default=True,
            )
        ]
    )


@hookimpl
def mvbench_metrics() -> list[MetricEntry]:
    return [
        MetricEntry(
            "agreement",
            "How far the views, each on its own, predict the same clusters; needs no labels",
            f"{__name__}.metric:agreement",
            needs_labels=False,
            share=False,
            tunes=True,
        )
    ]
