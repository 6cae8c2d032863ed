"""The limit on a dataset's size, as the built-in datasets may use it."""

from mvbench.readers.reading import check_given_limit

__all__ = ["check_given_limit"]
