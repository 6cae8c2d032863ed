"""Paths as users type them, for the built-in protocols."""

from mvbench.data.files import user_path

__all__ = ["user_path"]
