"""What a worker's first cell costs beside its later ones, which find every library loaded."""

import tempfile
from pathlib import Path
from statistics import median
from typing import Any, Self

import numpy as np

import mvbench
from benchmarks.speed.measuring import RATE, SEED, Options, Rows, finished


class SmallAutoencoder:
    """A method that imports its libraries in `fit`, where they import further modules."""

    def __init__(self, n_clusters: int, random_state: int) -> None:
        self.n_clusters, self.random_state = n_clusters, random_state

    def fit(self, Xs: list[Any]) -> Self:
        import torch
        from sklearn.cluster import KMeans

        X = torch.from_numpy(np.nan_to_num(np.hstack(Xs)))
        encoder, decoder = torch.nn.Linear(X.shape[1], 16), torch.nn.Linear(16, X.shape[1])
        optimiser = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()])
        for _ in range(300):
            optimiser.zero_grad()
            batch = X[torch.randint(len(X), (128,))]
            (decoder(encoder(batch).relu()) - batch).square().mean().backward()
            optimiser.step()
        kmeans = KMeans(self.n_clusters, n_init=1, random_state=self.random_state)
        self.labels_ = kmeans.fit_predict(encoder(X).detach())
        return self


def first_cell(options: Options) -> Rows:
    with tempfile.TemporaryDirectory() as folder:
        for worker in range(1, 4):
            runs = mvbench.run(
                name=f"worker {worker}",
                tracking_uri=Path(folder, "mlflow.db"),
                datasets="digit",
                methods=f"{__file__}:SmallAutoencoder",
                rates=RATE,
                repeats=6,
                seed=SEED,
                jobs=1,
                progress=False,
            )
            first, *later = finished(runs).cpu_seconds
            yield {
                "Worker": str(worker),
                "First cell, CPU s": f"{first:.2f}",
                "Median of five later": f"{median(later):.2f}",
                "Ratio": f"{first / median(later):.2f}",
            }
