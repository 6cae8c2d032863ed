"""CoMVC: SiMVC with a contrastive loss that aligns the views' encodings."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from mvbench._toolkit.common import WIDEST_OR_REDUCED
from mvbench._toolkit.deep.fusion import divergence
from mvbench.toolkit import Seed, check_between, check_positive
from mvbench_baselines.simvc import SimpleNetwork, SiMVC

NEGATIVE_SHARE = 0.25  # of a batch's encodings, drawn for each term


class CoMVC(SiMVC):
    """Contrastive multi-view clustering (Trosten, Løkse, Jenssen and Kampffmeyer, CVPR 2021).

    contrastive_weight: the paper's delta; it is multiplied by the smallest view weight.
    temperature: the paper's tau, which divides the cosine similarities.
    n_init, epochs, batch_size, learning_rate, warmup_steps, tol, max_grad_norm, widths,
        precision, device, scaling: as for SiMVC.
    """

    revision = 2
    needs = replace(SiMVC.needs, min_views=2)
    search_space = {
        "contrastive_weight": (0.1, 1.0, 20.0),
        "temperature": (0.1, 0.5),
        "learning_rate": (3e-4, 1e-3),
        "scaling": WIDEST_OR_REDUCED,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        contrastive_weight: float = 0.1,
        temperature: float = 0.1,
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
        super().__init__(
            n_clusters,
            random_state,
            n_init=n_init,
            epochs=epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
            warmup_steps=warmup_steps,
            tol=tol,
            max_grad_norm=max_grad_norm,
            widths=widths,
            precision=precision,
            device=device,
            scaling=scaling,
        )
        self.contrastive_weight = contrastive_weight
        self.temperature = temperature

    def check_params(self) -> None:
        super().check_params()
        check_between(self, "contrastive_weight", 0)
        check_positive(self, "temperature")

    def _loss(self, network: SimpleNetwork, batch: list[Tensor]) -> Tensor:
        encodings = network.branch.encoders(batch)
        hidden, assignments = network.head(network.branch.fusion(encodings))
        loss = divergence(hidden, assignments).total
        clusters = assignments.argmax(1)
        if (clusters == clusters[0]).all():  # there is no negative to draw
            return loss
        negatives = draw_negatives(clusters, len(batch))
        weight = self.contrastive_weight * network.branch.fusion.weights.detach().min()
        return loss + weight * contrastive_loss(encodings, negatives, self.temperature)


def draw_negatives(clusters: Tensor, n_views: int) -> Tensor:
    """For each term, encodings of samples in other clusters, uniformly with replacement.

    The result is (views, batch, other views, draws); view t of sample j is `t * batch + j`.
    """
    owners = clusters.repeat(n_views)
    ordered, order = owners.sort(stable=True)
    first = torch.searchsorted(ordered, clusters)[:, None, None]
    size = torch.searchsorted(ordered, clusters, right=True)[:, None, None] - first
    shape = (n_views, len(clusters), n_views - 1, int(NEGATIVE_SHARE * len(owners)))
    # Draw a place in the sorted list as if the anchor's cluster were cut out, then step over it.
    places = (torch.rand(shape).to(clusters.device) * (len(owners) - size)).long()
    return order[places + size * (places >= first)]


def contrastive_loss(encodings: Tensor, negatives: Tensor, temperature: float) -> Tensor:
    """The mean term, for encodings (views, batch, width) and the result of `draw_negatives`."""
    n_views, size, _ = encodings.shape
    unit = functional.normalize(encodings, dim=2).flatten(0, 1)
    similarity = (unit @ unit.T / temperature).view(n_views, size, n_views * size)
    own_sample = similarity.view(n_views, size, n_views, size).diagonal(dim1=1, dim2=3)
    other_view = ~torch.eye(n_views, dtype=torch.bool, device=unit.device)
    positive = own_sample[other_view].view(n_views, n_views - 1, size).mT
    negative = similarity.gather(2, negatives.flatten(2)).view(negatives.shape).logsumexp(3)
    return functional.softplus(negative - positive).mean()  # -log(e^p / (e^p + sum of e^n))
