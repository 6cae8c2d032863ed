"""Paths as users type them, for the built-in protocols."""

from mvbench.data.paths import user_path

__all__ = ["user_path"]
