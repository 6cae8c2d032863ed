"""The DSMVC estimator and its alternating training."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from mvbench._toolkit.common import WIDEST_OR_REDUCED
from mvbench._toolkit.deep.fusion import (
    FusionMethod,
    Shape,
    chunks,
    divergence,
    is_image,
    until_settled,
    warmup,
)
from mvbench._toolkit.deep.training import Losses, Record, adam, shuffled_batches, train_epoch
from mvbench.toolkit import Seed, check_between, check_choice, check_integers
from mvbench_dsmvc.network import SafeNetwork

HALVING_EPOCHS = 50

Encode = Callable[[Tensor], Tensor]  # from row numbers to the branches' outputs


class DSMVC(FusionMethod[SafeNetwork]):
    """Deep safe multi-view clustering (Tang and Liu, CVPR 2022). The last view is the new one.

    n_init: independent starts; the one with the lowest `risk` is kept.
    epochs, batch_size: the longest schedule, counting blocks of both kinds.
    block_epochs: the length of the alternating blocks: first the network learns, then lambda.
    learning_rate: Adam's.
    reset_adam: every epoch starts a new Adam, as in the authors' release. False follows their
        paper: Adam keeps its state, and the rate halves every 50 epochs unless a view is an image.
    warmup_steps: the rate rises linearly over so many steps, or 10 epochs.
    tol: stop after a pair of blocks if a share of labels below this has changed since the middle
        of the first; 0 runs every epoch, as the paper does.
    max_grad_norm: the gradient is clipped to this norm; the paper has 5, and the release none.
    widths: the layers of a vector view's encoder.
    precision: of the encoders' products in training: "float32", "bfloat16", or "auto" for
        bfloat16 on a CPU that has instructions for it.
    device: a torch device, or "auto" for a CUDA GPU if there is one.
    scaling: of each view; see `mvbench.Method`.
    """

    revision = 2
    search_space = {
        "learning_rate": (3e-4, 1e-3, 3e-3),
        "batch_size": (64, 128, 256),
        "scaling": WIDEST_OR_REDUCED,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        n_init: int = 1,
        epochs: int = 120,
        block_epochs: int = 20,
        batch_size: int = 128,
        learning_rate: float = 1e-3,
        reset_adam: bool = True,
        warmup_steps: int = 0,
        tol: float = 0.05,
        max_grad_norm: float | None = None,
        widths: Sequence[int] = (512, 512, 256),
        precision: str = "auto",
        device: str = "cpu",
        scaling: str = "reduced-widest",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.n_init = n_init
        self.epochs = epochs
        self.block_epochs = block_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.reset_adam = reset_adam
        self.warmup_steps = warmup_steps
        self.tol = tol
        self.max_grad_norm = max_grad_norm
        self.widths = widths
        self.precision = precision
        self.device = device
        self.scaling = scaling

    def check_params(self) -> None:
        super().check_params()
        check_integers(self, block_epochs=1, warmup_steps=0)
        check_between(self, "tol", 0, 1)
        check_choice(self, "reset_adam", (True, False))

    def _build(self, shapes: list[Shape]) -> SafeNetwork:
        return SafeNetwork(shapes, self.widths, self.n_clusters)

    def _train(self, network: SafeNetwork, views: list[Tensor]) -> Iterator[Record]:
        return until_settled(
            network,
            views,
            self._epochs(network, views),
            self.tol,
            period=2 * self.block_epochs,
            since=max(self.block_epochs // 2, 1),
            steps_per_period=self.block_epochs * max(len(views[0]) // self.batch_size, 1),
        )

    def _epochs(self, network: SafeNetwork, views: list[Tensor]) -> Iterator[Record]:
        has_images = any(is_image(X.shape[1:]) for X in views)
        weights = [*network.branches.parameters(), *network.head.parameters()]
        network_adam = torch.optim.Adam(weights, fused=True)
        lambda_adam = adam(network.safe, self.learning_rate)

        def losses(epoch: int, optimiser: torch.optim.Adam, encode: Encode) -> Iterator[Losses]:
            halvings = 0 if has_images or self.reset_adam else epoch // HALVING_EPOCHS
            batches = shuffled_batches(len(views[0]), self.batch_size).to(views[0].device)
            network.train()
            for step, rows in enumerate(batches, start=epoch * len(batches) + 1):
                share = warmup(step, self.warmup_steps, len(batches)) * 0.5**halvings
                optimiser.param_groups[0]["lr"] = self.learning_rate * share
                yield {"loss": divergence(*network.cluster(encode(rows))).total}

        for block, first in enumerate(range(0, self.epochs, self.block_epochs)):
            if block % 2 == 0:
                optimiser, encode = network_adam, live_branches(network, views)
            else:
                # Batch norm makes an image's encoding depend on its batch, so it cannot be cached.
                frozen = frozen_branches if has_images else cached_branches
                optimiser, encode = lambda_adam, frozen(network, views)
            for epoch in range(first, min(first + self.block_epochs, self.epochs)):
                if self.reset_adam:
                    optimiser.state.clear()
                record = train_epoch(
                    optimiser, losses(epoch, optimiser, encode), self.max_grad_norm
                )
                yield record | {f"lambda_{name}": w for name, w in network.lambdas().items()}


def live_branches(network: SafeNetwork, views: list[Tensor]) -> Encode:
    return lambda rows: network.encode([X.index_select(0, rows) for X in views])


def frozen_branches(network: SafeNetwork, views: list[Tensor]) -> Encode:
    return torch.no_grad()(live_branches(network, views))


@torch.no_grad()
def cached_branches(network: SafeNetwork, views: list[Tensor]) -> Encode:
    encodings = torch.cat([network.encode(chunk) for chunk in chunks(views)], dim=1)
    return lambda rows: encodings.index_select(1, rows)
