"""The baselines, one module each. This module only registers them."""

from mvbench import MethodEntry, hookimpl


@hookimpl
def mvbench_methods() -> list[MethodEntry]:
    return [
        MethodEntry(
            "bsv",
            "Best single view: mean fill, k-means on each view, the most accurate one (oracle)",
            "mvbench_baselines.bsv:BSV",
            citation="Zhao, Liu, Fu, Incomplete multi-modal visual data grouping, IJCAI 2016",
        ),
        MethodEntry(
            "kmeans",
            "Mean fill, then k-means on the concatenated views",
            "mvbench_baselines.kmeans:ConcatKMeans",
            citation="Lloyd, Least squares quantization in PCM, IEEE Trans. Inf. Theory 1982",
        ),
    ]
