"""The base of every method that trains a torch network."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic, Self, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from mvbench import Method, Unsuitable
from mvbench._toolkit.deep.devices import (
    PRECISIONS,
    choose_device,
    computing_in,
    flushed_denormals,
)
from mvbench._toolkit.deep.loop import Record, check_finite, curves_of, seeded
from mvbench._toolkit.deep.samples import Samples
from mvbench._toolkit.kmeans import fit_kmeans
from mvbench._toolkit.memory import check_memory
from mvbench._toolkit.params import check_choice, check_scaling
from mvbench._toolkit.seeds import Seed, draw_seeds
from mvbench._toolkit.views import Views, presence

Network = TypeVar("Network", bound=nn.Module)


class DeepMethod(Method):
    """Gives `device` and `precision` their one meaning.

    device: a torch device, or "auto" for a CUDA GPU if one works.
    precision: of the layers' products in training: "float32", "bfloat16", or "auto" for bfloat16
        on a CPU that has instructions for it. Weights, losses and the read-out are float32.

    No method sets the number of threads. That is left to the process, and a cell has one.
    """

    random_state: Seed
    precision: str
    device: str

    def check_params(self) -> None:
        check_choice(self, "precision", PRECISIONS)
        choose_device(self.device)
        check_scaling(self)

    def fingerprint(self) -> str:
        """Keeps a run that "auto" put on a GPU apart from one on the CPU."""
        return "cuda" if self.device == "auto" and choose_device("auto").type == "cuda" else ""

    @contextmanager
    def _training(self, seed: int) -> Iterator[torch.device]:
        device = choose_device(self.device)
        with (
            seeded(seed),
            flushed_denormals(),
            torch.enable_grad(),
            computing_in(self.precision, device),
        ):
            yield device


class EmbeddingMethod(DeepMethod, Generic[Network]):
    """Trains one network on vector views, embeds every sample, and clusters the embedding.

    A subclass writes `_build`, `_train`, `_embed` and `_working_bytes`. One that labels without
    k-means also replaces `_fit_read_out` and `_label`.
    """

    network_: Network

    def _build(self, dims: list[int]) -> Network:
        raise NotImplementedError

    def _train(self, network: Network, samples: Samples) -> Iterable[Record]:
        """Train in place, and yield a record after each epoch."""
        raise NotImplementedError

    def _embed(self, network: Network, samples: Samples) -> Tensor:
        """A row for each sample, whichever others come with it."""
        raise NotImplementedError

    def _fit_read_out(self, samples: Samples, seed: int) -> np.ndarray:
        """Fit what labelling needs beside the trained network, and return the embedding."""
        embedding = self._embedding(samples)
        self.kmeans_ = fit_kmeans(embedding, self.n_clusters, seed)
        return embedding

    def _label(self, embedding: np.ndarray) -> np.ndarray:
        return self.kmeans_.predict(embedding)

    def fit(self, Xs: Sequence[Any], y: None = None) -> Self:
        views = self.prepare(Xs)
        self._check_data(views)
        network_seed, read_out_seed = draw_seeds(self.random_state, 2)
        with self._training(network_seed) as device:
            samples = Samples.of(views, device)
            self.network_ = self._build([X.shape[1] for X in views]).to(device)
            self.curves_ = curves_of(self._train(self.network_, samples))
        self.network_.eval().zero_grad()
        with torch.no_grad(), flushed_denormals():
            self.labels_ = self._label(self._fit_read_out(samples, read_out_seed))
        return self

    def transform(self, Xs: Sequence[Any]) -> np.ndarray:
        """The embedding that is clustered, a row for each sample."""
        views = self.prepare(Xs, reset=False)
        return self._embedding(Samples.of(views, next(self.network_.parameters()).device))

    def predict(self, Xs: Sequence[Any]) -> np.ndarray:
        return self._label(self.transform(Xs))

    @torch.no_grad()
    def _embedding(self, samples: Samples) -> np.ndarray:
        with flushed_denormals(), computing_in("float32", samples.views[0].device):
            rows = torch.cat([self._embed(self.network_, part).cpu() for part in samples.chunks()])
        check_finite(rows, "evaluation")
        return rows.numpy()

    def _check_data(self, views: Views) -> None:
        if not (seen := presence(views).any(axis=0)).all():
            raise Unsuitable(f"No sample has view {seen.argmin() + 1}. Leave it out.")
        with torch.device("meta"):
            network = self._build([X.shape[1] for X in views])
        n_weights = sum(weights.numel() for weights in network.parameters())
        # Four copies of each: weights, gradients and Adam's moments; the data and its subsets.
        n_bytes = 16 * (n_weights + sum(X.size for X in views)) + self._working_bytes(views)
        check_memory(n_bytes, "Use fewer samples or features, or narrower layers.")

    def _working_bytes(self, views: Views) -> int:
        """The memory beside weights and data, such as for every sample's codes."""
        raise NotImplementedError
