"""Figures for a paper: colour-blind safe, and legible at the width of a column."""
