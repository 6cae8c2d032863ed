"""Clustering one dataset for its own sake, without an experiment or labels."""
