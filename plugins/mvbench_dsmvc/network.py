"""DSMVC's three branches, its safe module and its head."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mvbench._toolkit.deep.fusion import Branch, Fusion, Head, Shape, shared_width

# The views that each branch reads. The last view is the new one.
BRANCH_VIEWS = {"old": slice(None, -1), "all": slice(None), "new": slice(-1, None)}


class SafeNetwork(nn.Module):
    def __init__(
        self,
        shapes: Sequence[Shape],
        widths: Sequence[int],
        n_clusters: int,
        branches: Sequence[str] = tuple(BRANCH_VIEWS),
    ) -> None:
        super().__init__()
        width = shared_width(shapes, widths)
        names = branches if len(shapes) > 1 else ["new"]
        self.branches = nn.ModuleDict(
            {name: Branch(shapes[BRANCH_VIEWS[name]], widths, width) for name in names}
        )
        self.safe = Fusion(len(names))
        self.head = Head(width, n_clusters)

    def encode(self, views: Sequence[Tensor]) -> Tensor:
        """Each branch's output, (branches, batch, width)."""
        return torch.stack(
            [branch(views[BRANCH_VIEWS[name]]) for name, branch in self.branches.items()]
        )

    def cluster(self, encodings: Tensor) -> tuple[Tensor, Tensor]:
        return self.head(self.safe(encodings))

    def forward(self, views: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        return self.cluster(self.encode(views))

    def lambdas(self) -> dict[str, float]:
        """The safe module's weight for each branch; zero for one that does not exist."""
        learned = dict(zip(self.branches, self.safe.weights.tolist(), strict=True))
        return {name: learned.get(name, 0.0) for name in BRANCH_VIEWS}
