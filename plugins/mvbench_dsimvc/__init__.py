"""DSIMVC."""
