"""SiMVC: a learned weighted mean of the views' encodings, clustered by the divergence loss."""

from collections.abc import Iterator, Sequence

from torch import Tensor, nn

from mvbench._toolkit.common import WIDEST_OR_REDUCED
from mvbench._toolkit.deep.fusion import (
    Branch,
    FusionMethod,
    Head,
    Shape,
    divergence,
    keep_best,
    mean_terms,
    named_weights,
    shared_width,
    until_settled,
    warmup,
)
from mvbench._toolkit.deep.training import Losses, Record, adam, shuffled_batches, train_epoch
from mvbench.toolkit import Seed, check_between, check_integers

CHECKPOINT_EPOCHS = 4
STOPPING_EPOCHS = 20


class SimpleNetwork(nn.Module):
    def __init__(self, shapes: Sequence[Shape], widths: Sequence[int], n_clusters: int) -> None:
        super().__init__()
        width = shared_width(shapes, widths)
        self.branch = Branch(shapes, widths, width)
        self.head = Head(width, n_clusters)

    def forward(self, views: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        return self.head(self.branch(views))


class SiMVC(FusionMethod[SimpleNetwork]):
    """Simple multi-view clustering (Trosten, Løkse, Jenssen and Kampffmeyer, CVPR 2021).

    n_init: independent starts. Checkpoints and starts are chosen by the loss's first term.
    epochs, batch_size, learning_rate: Adam's longest schedule.
    warmup_steps: the rate rises linearly over so many steps, or 10 epochs; the paper has 0.
    tol: after every 20 epochs, stop if a share of labels below this has changed in the last 10;
        0 runs every epoch, as the paper does.
    max_grad_norm: the gradient is clipped to this norm; None, as in the release, turns that off.
    widths: the layers of a vector view's encoder.
    precision: of the encoders' products in training: "float32", "bfloat16", or "auto" for
        bfloat16 on a CPU that has instructions for it.
    device: a torch device, or "auto" for a CUDA GPU if there is one.
    scaling: of each view; see `mvbench.Method`.
    """

    revision = 2
    search_space = {"learning_rate": (1e-4, 3e-4, 1e-3, 3e-3), "scaling": WIDEST_OR_REDUCED}

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        n_init: int = 1,
        epochs: int = 100,
        batch_size: int = 100,
        learning_rate: float = 1e-3,
        warmup_steps: int = 150,
        tol: float = 0.0,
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
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.warmup_steps = warmup_steps
        self.tol = tol
        self.max_grad_norm = max_grad_norm
        self.widths = widths
        self.precision = precision
        self.device = device
        self.scaling = scaling

    def check_params(self) -> None:
        super().check_params()
        check_integers(self, warmup_steps=0)
        check_between(self, "tol", 0, 1)

    def _build(self, shapes: list[Shape]) -> SimpleNetwork:
        return SimpleNetwork(shapes, self.widths, self.n_clusters)

    def _loss(self, network: SimpleNetwork, batch: list[Tensor]) -> Tensor:
        return divergence(*network(batch)).total

    def _criterion(self, network: SimpleNetwork, views: list[Tensor]) -> float:
        return float(mean_terms(network, views, self.batch_size).separation)

    def _train(self, network: SimpleNetwork, views: list[Tensor]) -> Iterator[Record]:
        def score() -> float:
            return float(mean_terms(network, views, self.batch_size, passes=1).separation)

        epochs = until_settled(
            network,
            views,
            self._epochs(network, views),
            self.tol,
            period=STOPPING_EPOCHS,
            since=STOPPING_EPOCHS // 2,
            steps_per_period=STOPPING_EPOCHS * max(len(views[0]) // self.batch_size, 1),
        )
        return keep_best(network, epochs, score, CHECKPOINT_EPOCHS)

    def _epochs(self, network: SimpleNetwork, views: list[Tensor]) -> Iterator[Record]:
        optimiser = adam(network, self.learning_rate)

        def losses(epoch: int) -> Iterator[Losses]:
            batches = shuffled_batches(len(views[0]), self.batch_size).to(views[0].device)
            network.train()
            for step, rows in enumerate(batches, start=epoch * len(batches) + 1):
                share = warmup(step, self.warmup_steps, len(batches))
                optimiser.param_groups[0]["lr"] = self.learning_rate * share
                yield {"loss": self._loss(network, [X.index_select(0, rows) for X in views])}

        for epoch in range(self.epochs):
            record = train_epoch(optimiser, losses(epoch), self.max_grad_norm)
            yield record | named_weights(network.branch.fusion.weights)
