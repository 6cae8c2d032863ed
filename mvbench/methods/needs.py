"""What a method needs of its data."""

from dataclasses import dataclass

import numpy as np

from mvbench.errors import Unsuitable


@dataclass(frozen=True, kw_only=True)
class Needs:
    """A cell whose data does not meet these is `skipped`, with the reason.

    complete: every sample must have every view.
    min_complete: the fewest samples with every view that the method can learn from.
    max_samples, max_features: size limits; features are counted in the widest view.
    """

    min_views: int = 1
    max_views: int | None = None
    complete: bool = False
    min_complete: int = 0
    max_samples: int | None = None
    max_features: int | None = None

    def check(self, mask: np.ndarray, n_features: int, n_clusters: int) -> None:
        """Raise Unsuitable unless data with this (samples, views) mask meets the needs."""
        n_samples, n_views = mask.shape
        n_complete = int(mask.all(axis=1).sum())
        if self.complete and n_complete < n_samples:
            raise Unsuitable(
                f"The method needs complete data, and {n_samples - n_complete} samples lack a "
                "view. Name a fill (--fill mean) to run it."
            )
        for noun, count, least, most in (
            ("views", n_views, self.min_views, self.max_views),
            ("samples", n_samples, n_clusters, self.max_samples),
            ("complete samples", n_complete, self.min_complete, None),
            ("features in a view", n_features, 1, self.max_features),
        ):
            if count < least:
                raise Unsuitable(f"The method needs at least {least} {noun}, and has {count}.")
            if most is not None and count > most:
                raise Unsuitable(f"The method takes at most {most} {noun}, and has {count}.")


def needs_of(method: object) -> Needs:
    needs = getattr(method, "needs", None)
    return needs if isinstance(needs, Needs) else Needs()
