"""Paired statistics and the safeness verdicts built on them."""
