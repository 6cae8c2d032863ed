"""Paired tests, and ranks over datasets, as pure functions of arrays."""
