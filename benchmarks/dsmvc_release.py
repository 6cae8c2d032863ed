"""DSMVC trained as its authors' release trains it, to tell our departures from chance.

mvbench run --dataset digit --views 2 --seed 1000 --method benchmarks/dsmvc_release.py:AsReleased
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from mvbench._toolkit.descent import descend
from mvbench._toolkit.divergence import divergence
from mvbench._toolkit.fusion import encoder_precision
from mvbench._toolkit.fusion_method import Record
from mvbench._toolkit.training import shuffled_batches
from mvbench_dsmvc.estimator import DSMVC, cached_branches, live_branches
from mvbench_dsmvc.network import SafeNetwork


class AsReleased(DSMVC):
    """Every epoch in float32, each with a new Adam. No warm-up, decay or clipping."""

    def _train(self, network: SafeNetwork, views: list[Tensor]) -> Iterator[Record]:
        weights = [*network.branches.parameters(), *network.head.parameters()]
        with encoder_precision(network, "float32"):
            for epoch in range(self.epochs):
                block, within = divmod(epoch, self.block_epochs)
                if within == 0:
                    encode = (cached_branches if block % 2 else live_branches)(network, views)
                trained = network.safe.parameters() if block % 2 else weights
                adam = torch.optim.Adam(trained, self.learning_rate, fused=True)
                network.train()
                for rows in shuffled_batches(len(views[0]), self.batch_size, views[0].device):
                    loss = divergence(*network.cluster(encode(rows))).total
                    descend(adam, loss, None)
                yield {"loss": float(loss.detach())}
