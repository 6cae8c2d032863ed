"""Semantic neighbours, and the views imputed from them (Eqs. 1 and 2)."""

from collections.abc import Iterator, Sequence
from itertools import permutations

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from mvbench._toolkit.graphs import block_size, nearest
from mvbench_dsimvc.network import Learner


class Imputer:
    """Keeps moving-average features of every observed view, and imputes batches from them.

    The views and features stay on their device. The mask and row numbers stay on the CPU, so
    that choosing rows never waits for a GPU. The views are never written to.
    """

    def __init__(
        self,
        learner: Learner,
        views: Sequence[Tensor],
        mask: Tensor,
        n_neighbours: int,
        gamma: float,
    ) -> None:
        self.learner = learner
        self.views = views
        self.mask = mask
        self.n_neighbours = n_neighbours
        self.gamma = gamma
        self.features = views[0].new_zeros(len(views), len(mask), learner.feature_dim)
        self._blend(1.0)

    def refresh(self) -> None:
        """Move the features towards the learner's present ones."""
        self._blend(self.gamma)

    def impute(self, rows: Tensor) -> list[Tensor]:
        """These samples' views, each absent one being the mean of its donors."""
        batch = [X[rows].nan_to_num_(0.0) for X in self.views]
        n_observed = self.mask[rows].sum(dim=1, keepdim=True).to(batch[0])
        for absent, places, donors in self._donors(rows):
            means = embedding_bag(donors, self.views[absent], mode="mean")
            batch[absent][places] += means / n_observed[places]
        return batch

    def pairs(self, rows: Tensor) -> Tensor:
        """(sample, donor) row numbers, one pair for each time that a donor is used."""
        found = [
            torch.stack(torch.broadcast_tensors(rows[places, None], donors.cpu()), dim=-1)
            for _, places, donors in self._donors(rows)
        ]
        return torch.cat([pairs.reshape(-1, 2) for pairs in found])

    def _blend(self, gamma: float) -> None:
        for view, X in enumerate(self.views):
            rows = _where(self.mask[:, view])
            present = self.learner.view_features(view, X, rows)
            self.features[view, rows] = normalize(self.features[view, rows].lerp(present, gamma))

    def _donors(self, rows: Tensor) -> Iterator[tuple[int, Tensor, Tensor]]:
        """Per absent and observed view: the absent view, places in `rows`, and their donors."""
        has = self.mask[rows]
        for absent, observed in permutations(range(len(self.views)), 2):
            places = _where(has[:, observed] & ~has[:, absent])
            if len(places):
                candidates = _where(self.mask[:, observed] & self.mask[:, absent])
                features = self.features[observed]
                found = nearest_tensor(
                    features[rows[places]], features[candidates], self.n_neighbours
                )
                yield absent, places, candidates.to(found.device)[found]


def nearest_tensor(queries: Tensor, candidates: Tensor, k: int) -> Tensor:
    """`nearest` for tensors. Those on a GPU never leave it."""
    if queries.device.type == "cpu":
        return torch.from_numpy(nearest(queries.detach().numpy(), candidates.detach().numpy(), k))
    return _by_topk(queries, candidates, min(k, len(candidates)))


def _by_topk(queries: Tensor, candidates: Tensor, k: int) -> Tensor:
    blocks = queries.split(block_size(len(candidates)))
    return torch.cat([(block @ candidates.T).topk(k).indices for block in blocks])


def _where(flags: Tensor) -> Tensor:
    return flags.nonzero().squeeze(1)
