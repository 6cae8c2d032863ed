"""The base of the deep baselines that embed incomplete samples and cluster the embedding."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from mvbench import Unsuitable
from mvbench._toolkit.common import check_memory, is_searching, once
from mvbench._toolkit.deep.layers import computing_in, flushed_denormals
from mvbench._toolkit.deep.training import (
    DeepMethod,
    Record,
    check_finite,
    curves_of,
    fixed_batches,
    to_tensors,
)
from mvbench.toolkit import Views, check_between, draw_seeds, fit_kmeans, presence

Network = TypeVar("Network", bound=nn.Module)

_EPOCHS_BETWEEN_LOOKS = 10
_QUIET_LOOKS = 2  # in a row, since labels can rest for a while before a network starts to learn

_CHUNK = 1024  # rows at once outside training


@dataclass(frozen=True)
class Samples:
    """Absent rows stay NaN, so a loss that read one would show it.

    The (samples, views) mask stays on the CPU, so that choosing rows never waits for a GPU.
    """

    views: list[Tensor]
    mask: Tensor

    @classmethod
    def of(cls, Xs: Views, device: torch.device) -> "Samples":
        return cls(to_tensors(Xs, device), torch.from_numpy(presence(Xs)))

    def __len__(self) -> int:
        return len(self.mask)

    def take(self, rows: Tensor | slice) -> "Samples":
        return Samples([X[rows] for X in self.views], self.mask[rows])

    def complete(self) -> "Samples":
        return self.take(self.mask.all(dim=1))

    def observed(self) -> list[Tensor]:
        """Each view at the samples that have it."""
        return [X[has] for X, has in zip(self.views, self.mask.T, strict=True)]

    def spread(self, observed: Sequence[Tensor]) -> Tensor:
        """From each view's output for its observed rows to (views, samples, ...), with zeros."""
        outputs = observed[0].new_zeros(len(observed), len(self), *observed[0].shape[1:])
        outputs[self.mask.T] = torch.cat(list(observed))
        return outputs

    def view_mean(self, observed: Sequence[Tensor]) -> Tensor:
        """Each sample's mean over its own views of their outputs; zero if it has none."""
        return self.spread(observed).sum(dim=0) / self.weights().sum(dim=0).clamp(min=1)

    def weights(self) -> Tensor:
        """(views, samples, 1), on the device: 1 where the view is observed, else 0."""
        return self.mask.T[:, :, None].to(self.views[0])

    def batches(self, size: int) -> Iterator["Samples"]:
        """One shuffled epoch. The last short batch is kept, unless it is one sample."""
        for rows in torch.randperm(len(self)).split(size):
            if len(rows) > 1:  # batch norm needs two
                yield self.take(rows)

    def chunks(self) -> Iterator["Samples"]:
        return map(self.take, fixed_batches(len(self), _CHUNK))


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


def shared_pretraining(
    method: Any,
    later: Collection[str],
    pretrain: Callable[[Network, Samples], Iterable[Record]],
    network: Network,
    samples: Samples,
) -> Iterable[Record]:
    """Train the network in place, until its labels have settled.

    `later` names the method's parameters that play no part yet.
    """

    def epochs() -> Iterable[Record]:
        return method._until_settled(pretrain(network, samples), samples)

    if not is_searching():
        return epochs()
    params = {name: value for name, value in method.get_params().items() if name not in later}
    data = [X.cpu().numpy() for X in (*samples.views, samples.mask, torch.get_rng_state())]
    records, weights, generator = once(
        (type(method).__qualname__, params, data),
        lambda: (list(epochs()), network.state_dict(), torch.get_rng_state()),
    )
    network.load_state_dict(weights)
    torch.set_rng_state(generator)
    return records


@contextmanager
def evaluating(network: nn.Module) -> Iterator[None]:
    """Within it, the network is in evaluation mode and float32, and records no gradient."""
    was_training, device = network.training, next(network.parameters()).device
    network.eval()
    with torch.no_grad(), flushed_denormals(), computing_in("float32", device):
        yield
    network.train(was_training)


def continue_kmeans(X: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Lloyd's steps from these clusters, numbered from 0, which keep their numbers."""
    used = np.unique(labels)
    centres = np.stack([X[labels == cluster].mean(axis=0) for cluster in used])
    return used[fit_kmeans(X, len(used), 0, n_init=1, init=centres).labels_]
