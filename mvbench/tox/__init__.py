"""Experiment files as matrices of tox environments.

tox imports this before anything is installed, so it needs only what tox itself brings.
"""

from mvbench.tox.hooks import matrix_hooks

__all__ = ["matrix_hooks"]
