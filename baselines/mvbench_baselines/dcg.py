"""DCG: Y. Zhang, Y. Lin, W. Yan, L. Yao, X. Wan, G. Li, C. Zhang, G. Ke and J. Xu, "Incomplete
Multi-view Clustering via Diffusion Contrastive Generation", AAAI 2025. Follows the authors' code.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, normalize

from mvbench import Needs, Unsuitable
from mvbench._toolkit.common import REDUCED_SCALINGS, check_widths
from mvbench._toolkit.deep.layers import Layers, mlp
from mvbench._toolkit.deep.training import Losses, Record, adam, train_epoch, with_total
from mvbench.toolkit import Seed, Views, check_choice, check_integers, check_positive
from mvbench_baselines.shared.embedding import EmbeddingMethod, Samples, evaluating
from mvbench_baselines.shared.networks import (
    FLOOR,
    blocks,
    fitting_batch_norm,
    imbalance,
    info_nce,
    information_loss,
    mean,
    normed_mlp,
    reconstruction_loss,
    total,
    view_pairs,
)

_FIRST_BETA, _LAST_BETA = 1e-4, 0.02
_N_FREQUENCIES = 64
_ENTROPY_WEIGHT = 9
_CLUSTER_TEMPERATURE = 0.5
_GATE_TEMPERATURE = 10


class DCG(EmbeddingMethod["Network"]):
    """Contrastive autoencoders with a denoiser for each view's codes, and a cluster head.

    An absent code is another view's after one denoising step. A label is the head's likeliest
    cluster for the gated mean of the codes.

    code_size, hidden_size: the widths of a view's code and of its autoencoder's other layers.
    widths: a denoiser's hidden layers.
    diffusion_steps: the levels of noise that the denoisers learn from.
    epochs, batch_size, learning_rate: of Adam. The release has 201 epochs.
    every_epoch: keep each epoch's labels in `alternatives_`. The release reports the best.
    tol: a stage ends early once less than this share of the labels changes in ten epochs, twice
        in a row. 0 runs every epoch.
    precision: of the layers' products in training: "float32", "bfloat16", or "auto" for
        bfloat16 on a CPU that has instructions for it.
    device: a torch device, or "auto" for a CUDA GPU if there is one.
    scaling: of each view; see `mvbench.Method`.
    """

    revision = 2
    needs = Needs(min_views=2, min_complete=2)
    search_space = {
        "diffusion_steps": (50, 100, 200),
        "learning_rate": (1e-4, 3e-4, 1e-3),
        "scaling": REDUCED_SCALINGS,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        random_state: Seed = None,
        *,
        code_size: int = 128,
        hidden_size: int = 1024,
        widths: Sequence[int] = (2000, 500, 500, 2000),
        diffusion_steps: int = 100,
        epochs: int = 100,
        batch_size: int = 256,
        learning_rate: float = 1e-4,
        every_epoch: bool = False,
        tol: float = 0.05,
        precision: str = "auto",
        device: str = "cpu",
        scaling: str = "reduced",
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.code_size = code_size
        self.hidden_size = hidden_size
        self.widths = widths
        self.diffusion_steps = diffusion_steps
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.every_epoch = every_epoch
        self.tol = tol
        self.precision = precision
        self.device = device
        self.scaling = scaling

    def check_params(self) -> None:
        check_widths(self.widths)
        check_integers(self, code_size=2, hidden_size=1, diffusion_steps=1, epochs=1, batch_size=2)
        check_positive(self, "learning_rate")
        check_choice(self, "every_epoch", (True, False))
        super().check_params()

    def _build(self, dims: list[int]) -> "Network":
        return Network(dims, self.hidden_size, self.code_size, self.widths, self.n_clusters)

    def _working_bytes(self, views: Views) -> int:
        n, n_views = len(views[0]), len(views)
        logits = n_views**2 * (2 * min(self.batch_size, n)) ** 2
        return 16 * n * (n_views + 2) * self.code_size + 4 * logits

    def _train(self, network: "Network", samples: Samples) -> Iterator[Record]:
        trained = False
        for record in self._until_settled(self._epochs(network, samples), samples, self._label):
            trained |= bool(record)
            yield record
        if not trained:
            raise Unsuitable("No batch had two complete samples. Raise batch_size.")

    def _epochs(self, network: "Network", samples: Samples) -> Iterator[Record]:
        optimiser = adam(network, self.learning_rate)
        self.alternatives_ = {}
        for epoch in range(1, self.epochs + 1):
            batches = (b for b in samples.batches(self.batch_size) if b.mask.all(dim=1).sum() > 1)
            record = train_epoch(optimiser, (self._losses(network, batch) for batch in batches))
            if self.every_epoch:
                self.alternatives_[f"epoch {epoch}"] = self._label(self._look(samples))
            yield record

    def _losses(self, network: "Network", batch: Samples) -> Losses:
        # Batch norm sees other rows in the two passes, so they cannot be shared.
        noised = enumerate(network.encode(batch.observed()))
        diffusion = total(network.diffusion_loss(v, Z, self.diffusion_steps) for v, Z in noised)
        Xs = batch.complete().views
        Z, pairs = network.encode(Xs), view_pairs(len(Xs))
        R = [network.generate(v, codes) for v, codes in enumerate(Z)]
        H = network.fuse(Z)
        *Y, fused = (network.assign(codes) for codes in (*Z, H))
        columns = [normalize(each.T) for each in Y]
        contrast = mean(info_nce(columns[u], columns[v], _CLUSTER_TEMPERATURE) for u, v in pairs)
        return with_total(
            {
                "reconstruction": reconstruction_loss(network.decoders, Z, Xs),
                "diffusion": diffusion,
                "generation": mean(
                    info_nce(R[u], Z[v], 1) + info_nce(R[v], Z[u], 1) for u, v in pairs
                ),
                "information": total(information_loss(H, each, _ENTROPY_WEIGHT) for each in Z),
                "cluster": contrast + total(map(imbalance, Y)),
                "confidence": confidence_loss(fused, Y),
            }
        )

    def _fit_embedding(self, samples: Samples) -> np.ndarray:
        """The release leaves the gate and the head in training mode, with all samples a batch."""
        network = self.network_
        codes = torch.cat([network.completed_codes(part) for part in samples.chunks()], dim=1)
        with fitting_batch_norm(network):
            H = network.fuse(list(codes))
            network.assign(H)
        return H.cpu().numpy()

    def _fit_read_out(self, embedding: np.ndarray, seed: int) -> None:
        """The head labels, and was fitted in training."""

    def _embed(self, network: "Network", samples: Samples) -> Tensor:
        """The gated mean of the views' codes."""
        return network.fuse(list(network.completed_codes(samples)))

    def _label(self, embedding: np.ndarray) -> np.ndarray:
        H = next(self.network_.parameters()).new_tensor(embedding)
        with evaluating(self.network_):
            return self.network_.assign(H).argmax(dim=1).cpu().numpy()


class Network(nn.Module):
    def __init__(
        self, dims: Sequence[int], hidden: int, code: int, widths: Sequence[int], n_clusters: int
    ) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(normed_mlp(d, hidden, hidden, hidden, code) for d in dims)
        self.decoders = nn.ModuleList(
            Layers(*blocks(code, hidden, hidden, hidden, d)) for d in dims
        )
        self.denoisers = nn.ModuleList(mlp(code + 2 * _N_FREQUENCIES, *widths, code) for _ in dims)
        self.gate = normed_mlp(len(dims) * code, 2 * code, 2 * code, len(dims))
        self.head = normed_mlp(code, code, n_clusters)

    def encode(self, Xs: Sequence[Tensor]) -> list[Tensor]:
        return [encode(X).softmax(dim=1) for encode, X in zip(self.encoders, Xs, strict=True)]

    def noise_in(self, v: int, Z: Tensor, steps: Tensor) -> Tensor:
        """The denoiser's estimate, for each row's number of steps."""
        angles = steps[:, None] * torch.logspace(0, -4, _N_FREQUENCIES)
        times = torch.cat([angles.sin(), angles.cos()], dim=1).to(Z)
        return self.denoisers[v](torch.cat([Z, times], dim=1))

    def diffusion_loss(self, v: int, Z: Tensor, n_steps: int) -> Tensor:
        steps, noise = torch.randint(n_steps, (len(Z),)), torch.randn(Z.shape).to(Z)
        kept = (1 - torch.linspace(_FIRST_BETA, _LAST_BETA, n_steps)).cumprod(0)[steps, None].to(Z)
        return mse_loss(self.noise_in(v, kept.sqrt() * Z + (1 - kept).sqrt() * noise, steps), noise)

    def generate(self, v: int, Z: Tensor) -> Tensor:
        """The last reverse step alone: the release runs all, but feeds none into the next."""
        with torch.no_grad():
            noise = self.noise_in(v, Z, torch.zeros(len(Z)))
        return (Z - math.sqrt(_FIRST_BETA) * noise) / math.sqrt(1 - _FIRST_BETA)

    def view_weights(self, Zs: list[Tensor]) -> Tensor:
        return (self.gate(torch.cat(Zs, dim=1)).sigmoid() / _GATE_TEMPERATURE).softmax(dim=1)

    def fuse(self, Zs: list[Tensor]) -> Tensor:
        return (self.view_weights(Zs).T[:, :, None] * torch.stack(Zs)).sum(dim=0)

    def assign(self, Z: Tensor) -> Tensor:
        return self.head(Z).softmax(dim=1)

    def completed_codes(self, samples: Samples) -> Tensor:
        """(views, samples, code); an absent one is the mean of those generated from the others."""
        own = self.encode(samples.observed())
        codes, means = samples.spread(own), []
        for v, has in enumerate(samples.mask.T):
            lacking = samples.take(~has)
            sources = [Z[rows] for Z, rows in zip(codes[:, ~has], lacking.mask.T, strict=True)]
            means.append(lacking.view_mean([self.generate(v, Z) for Z in sources]))
        codes[~samples.mask.T] = torch.cat(means)
        return codes


def confidence_loss(fused: Tensor, own: Sequence[Tensor]) -> Tensor:
    """The divergence of the fused assignments from the sharpened, most confident of all heads."""
    target = normalize(torch.stack([*own, fused]).detach().amax(dim=0).square(), p=1)
    return (target.xlogy(target) - target * fused.clamp(min=FLOOR).log()).sum(dim=1).mean()
