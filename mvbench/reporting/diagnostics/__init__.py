"""Figures of what goes on inside a method: its training, and its response to two parameters."""

from mvbench.reporting.diagnostics.collection import diagnostic_figures

__all__ = ["diagnostic_figures"]
