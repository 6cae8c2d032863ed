"""The harness's helpers for the `Xs` convention, as the built-in methods may use them."""

from mvbench.data.views import Views, check_views, fill_absent, flatten, observed_means, presence

__all__ = ["Views", "check_views", "fill_absent", "flatten", "observed_means", "presence"]

ALL_CONSTANT = "Every view is constant, so there is nothing to cluster by."
