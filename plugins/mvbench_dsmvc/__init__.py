"""DSMVC."""
