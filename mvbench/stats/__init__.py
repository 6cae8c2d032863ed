"""Paired statistics, ranks over datasets, and the safeness verdicts."""
