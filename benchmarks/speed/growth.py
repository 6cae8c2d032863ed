"""Which stages of `graph` and `kmeans` grow faster than the samples."""

import cProfile
import time
from collections.abc import Callable
from unittest.mock import patch

from sklearn.cluster import _kmeans

from benchmarks.speed.measuring import Options, Rows, first_repeat
from benchmarks.speed.scale import DATASET, LARGE, SMALL
from mvbench import Method
from mvbench.toolkit import Components
from mvbench_baselines import graph
from mvbench_baselines.kmeans import ConcatKMeans

_compiled_iteration = _kmeans.lloyd_iter_chunked_dense


def _iteration(*arguments: object, **keywords: object) -> None:
    """Wrap the compiled function, which the profiler cannot see."""
    _compiled_iteration(*arguments, **keywords)


Stages = dict[str, Callable[..., object]]
STAGES: dict[str, tuple[Callable[..., Method], Stages]] = {
    "graph": (
        graph.FusedGraph,
        {
            "checks and scaling": Method.prepare,
            "principal components": Components.fit,
            "neighbour search": graph.search,
            "eigenvectors": graph.spectral_embedding,
            "k-means": graph.cluster_embedding,
        },
    ),
    "kmeans": (
        ConcatKMeans,
        {"choosing the starts": _kmeans._kmeans_plusplus, "iterations": _iteration},
    ),
}


def growth(options: Options) -> Rows:
    for method, (_, stages) in STAGES.items():
        small, large = (profiled(method, n_samples) for n_samples in (SMALL, LARGE))
        for stage in stages:
            (few, short), (many, long) = small[stage], large[stage]
            yield {
                "Stage": f"{method}: {stage}",
                f"{SMALL:,}, CPU s": f"{short:.2f}",
                f"{LARGE:,}, CPU s": f"{long:.2f}",
                "Times": f"{long / short:.1f}",
                "Calls": f"{few} and {many}",
            }


def profiled(method: str, n_samples: int) -> dict[str, tuple[int, float]]:
    """Each stage's calls and CPU seconds in the first repeat."""
    (cell,), drawn = first_repeat(DATASET, method, set={DATASET: {"n_samples": n_samples}})
    build, stages = STAGES[method]
    with (
        patch.object(_kmeans, "lloyd_iter_chunked_dense", _iteration),
        cProfile.Profile(time.process_time) as profile,
    ):
        build(cell.n_clusters, cell.random_state).fit(drawn.dataset.Xs)
    by_code = {entry.code: (entry.callcount, entry.totaltime) for entry in profile.getstats()}
    return {stage: by_code[function.__code__] for stage, function in stages.items()}
