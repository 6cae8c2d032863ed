"""Algorithm 1: the bi-level training loop, in the paper's order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.func import functional_call

from mvbench._toolkit.deep.training import adam, check_finite, seeded
from mvbench.toolkit import draw_seeds
from mvbench_dsimvc.imputation import Imputer
from mvbench_dsimvc.losses import sample_losses
from mvbench_dsimvc.network import Learner, Weighting
from mvbench_dsimvc.schedule import batches

Batch = Sequence[Tensor]


@dataclass(frozen=True, kw_only=True)
class Training:
    """The loop's settings. See DSIMVC for the meanings."""

    iterations: int
    batch_size: int
    learning_rate: float
    weighted: bool
    weighting_rate: float
    lookahead_rate: float
    n_neighbours: int
    gamma: float
    refresh: str


class Trainer:
    """Trains a learner in place. Without incomplete samples it only descends the complete loss."""

    def __init__(
        self, learner: Learner, views: Batch, mask: Tensor, settings: Training, seed: int
    ) -> None:
        self.learner = learner
        self.views = views
        self.settings = settings
        self.curves: dict[str, list[Tensor]] = {}
        rows, is_complete = torch.arange(len(mask)), mask.all(dim=1)
        self.complete, self.incomplete = rows[is_complete], rows[~is_complete]

        # Separate streams: the complete batches are the same with and without incomplete samples.
        complete_seed, incomplete_seed, weighting_seed = draw_seeds(seed, 3)
        self.complete_batches = batches(self.complete, settings.batch_size, complete_seed)
        self.incomplete_batches = batches(self.incomplete, settings.batch_size, incomplete_seed)
        with seeded(weighting_seed):
            self.weighting = Weighting(learner.n_clusters).to(views[0])
        self.optimiser = adam(learner, settings.learning_rate)
        self.weighting_optimiser = adam(self.weighting, settings.weighting_rate)
        self.imputer = None
        if len(self.incomplete):
            self.imputer = Imputer(learner, views, mask, settings.n_neighbours, settings.gamma)

    def run(self) -> Iterator[int]:
        """Train, yielding the number of finished iterations: 0 first, and then after each."""
        yield 0
        for step in range(1, self.settings.iterations + 1):
            rows = next(self.complete_batches)
            complete = [X[rows] for X in self.views]
            complete_loss = sample_losses(*self.learner(complete)).mean()
            self.optimiser.zero_grad()
            complete_loss.backward()
            self._record("complete_loss", complete_loss)

            if self.imputer:
                imputed = self.imputer.impute(next(self.incomplete_batches))  # Eq. 2
                z, q = self.learner(imputed)
                losses = sample_losses(z, q)
                if self.settings.weighted:  # Eq. 5
                    self.weighting_optimiser.zero_grad()
                    lookahead_objective(
                        self.learner,
                        complete,
                        imputed,
                        losses,
                        self.weighting(q),
                        self.settings.lookahead_rate,
                    ).backward()
                    self.weighting_optimiser.step()
                weights = self._weigh(q)
                (weights * losses).mean().backward()  # adds to the complete loss's gradient
                self._record("imputed_loss", losses.mean())
                self._record("mean_weight", weights.mean())

            self.optimiser.step()  # Eq. 6
            if self.imputer and self._refresh_is_due(step):
                self.imputer.refresh()  # Eq. 1
            yield step
        self.optimiser.zero_grad()

    @torch.no_grad()
    def sample_weights(self) -> Tensor:
        """g for every sample as it would be imputed now; NaN for the complete ones."""
        weights = self.views[0].new_full((len(self.views[0]),), torch.nan)
        if self.imputer:
            for rows in self.incomplete.split(self.settings.batch_size):
                weights[rows] = self._weigh(self.learner(self.imputer.impute(rows))[1])
        return weights

    def neighbours(self) -> Tensor:
        """(sample, donor) row numbers of every imputation as it would be made now."""
        if self.imputer:
            return self.imputer.pairs(self.incomplete)
        return torch.empty(0, 2, dtype=torch.long)

    @torch.no_grad()
    def _weigh(self, q: Tensor) -> Tensor:
        return self.weighting(q) if self.settings.weighted else q.new_ones(q.shape[1])

    def _refresh_is_due(self, step: int) -> bool:
        if self.settings.refresh == "epoch":
            return step % max(len(self.complete) // self.settings.batch_size, 1) == 0
        return self.settings.refresh == "iteration"

    def _record(self, name: str, value: Tensor) -> None:
        self.curves.setdefault(name, []).append(value.detach())
        if value.is_cpu:  # on a GPU a check would stall the loop, so the curves are checked after
            check_finite(value, "training")


def lookahead_objective(
    learner: Learner, complete: Batch, imputed: Batch, losses: Tensor, weights: Tensor, rate: float
) -> Tensor:
    """A scalar whose gradient in g's parameters is that of the complete loss after a look-ahead.

    `losses` are the imputed batch's c_i, `weights` its g_i, and the learner's `.grad` must hold
    the gradient of the complete loss L_c. With w' = w - rate grad(L_c + mean_i g_i c_i) and v the
    gradient of L_c at w', the chain rule gives dL_c(w')/dg_i = -rate (D_v c_i) / B. One
    forward-mode pass yields every D_v c_i, so no graph of a gradient is built.
    """

    def losses_at(parameters: dict[str, Tensor], batch: Batch) -> Tensor:
        return sample_losses(*functional_call(learner, parameters, (batch,)))

    now = dict(learner.named_parameters())
    weighted_loss = (weights.detach() * losses).mean()
    gradients = torch.autograd.grad(weighted_loss, list(now.values()), retain_graph=True)
    ahead = {}
    for (name, w), gradient in zip(now.items(), gradients, strict=True):
        assert w.grad is not None
        ahead[name] = w.detach().add(gradient.add_(w.grad), alpha=-rate).requires_grad_()
    direction = torch.autograd.grad(losses_at(ahead, complete).mean(), list(ahead.values()))
    with torch.no_grad(), forward_ad.dual_level():
        moving = {
            name: forward_ad.make_dual(w, v)
            for (name, w), v in zip(now.items(), direction, strict=True)
        }
        slopes = forward_ad.unpack_dual(losses_at(moving, imputed)).tangent
    return -rate * (weights * slopes).mean()
