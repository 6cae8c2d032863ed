"""The limit on a fit's memory, as the built-in methods may use it."""

from mvbench.methods.needs import check_memory

__all__ = ["check_memory"]
