"""The base of every method that trains a torch network."""

from collections.abc import Callable, Iterable, Iterator, Sequence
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
from mvbench._toolkit.deep.layers import evaluating
from mvbench._toolkit.deep.loop import Record, check_finite, curves_of, seeded
from mvbench._toolkit.deep.samples import Samples
from mvbench._toolkit.kmeans import continue_kmeans, fit_kmeans
from mvbench._toolkit.memory import check_memory
from mvbench._toolkit.params import check_between, check_choice, check_scaling
from mvbench._toolkit.seeds import Seed, draw_seeds
from mvbench._toolkit.views import Views, presence

Network = TypeVar("Network", bound=nn.Module)

_EPOCHS_BETWEEN_LOOKS = 10
_QUIET_LOOKS = 2  # in a row, since labels can rest for a while before a network starts to learn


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

    tol: a stage of training ends once less than this share of the labels changes in ten epochs,
        twice in a row. With 0, every stage runs for all its epochs.
    """

    tol: float
    network_: Network
    _first_look = _EPOCHS_BETWEEN_LOOKS

    def check_params(self) -> None:
        check_between(self, "tol", 0, 1)
        super().check_params()

    def _build(self, dims: list[int]) -> Network:
        raise NotImplementedError

    def _train(self, network: Network, samples: Samples) -> Iterable[Record]:
        """Train in place, and yield a record after each epoch."""
        raise NotImplementedError

    def _embed(self, network: Network, samples: Samples) -> Tensor:
        """A row for each sample, whichever others come with it."""
        raise NotImplementedError

    def _fit_embedding(self, samples: Samples) -> np.ndarray:
        """Fit what `_embed` needs beside the network, and return the embedding."""
        return self._embedding(samples)

    def _fit_read_out(self, embedding: np.ndarray, seed: int) -> None:
        """Fit what `_label` needs."""
        self.kmeans_ = fit_kmeans(embedding, self.n_clusters, seed)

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
        embedding = self._look(samples)
        self._fit_read_out(embedding, read_out_seed)
        self.labels_ = self._label(embedding)
        return self

    def transform(self, Xs: Sequence[Any]) -> np.ndarray:
        """The embedding that is clustered, a row for each sample."""
        views = self.prepare(Xs, reset=False)
        return self._embedding(Samples.of(views, next(self.network_.parameters()).device))

    def predict(self, Xs: Sequence[Any]) -> np.ndarray:
        return self._label(self.transform(Xs))

    def _until_settled(
        self,
        epochs: Iterable[Record],
        samples: Samples,
        label: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> Iterator[Record]:
        """Pass on one stage's records until the labels have settled; see `tol`.

        Without `label`, k-means goes on from its last clusters. Started afresh, it would change
        labels on an embedding that has not moved.
        """
        labels, n_quiet = None, 0
        for number, record in enumerate(epochs, start=1):
            yield record
            if not self.tol or number < self._first_look or number % _EPOCHS_BETWEEN_LOOKS:
                continue
            embedding, before = self._look(samples), labels
            if label:
                labels = label(embedding)
            elif before is None:
                labels = fit_kmeans(embedding, self.n_clusters, 0, n_init=3).labels_
            else:
                labels = continue_kmeans(embedding, before)
            quiet = before is not None and np.mean(labels != before) < self.tol
            n_quiet = n_quiet + 1 if quiet else 0
            if n_quiet == _QUIET_LOOKS:
                return

    def _look(self, samples: Samples) -> np.ndarray:
        """The embedding as the network now stands. Training can go on as if nobody had looked."""
        with evaluating(self.network_):
            return self._fit_embedding(samples)

    def _embedding(self, samples: Samples) -> np.ndarray:
        with evaluating(self.network_):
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
