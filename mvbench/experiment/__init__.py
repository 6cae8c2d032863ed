"""From an experiment's description to the cells that it runs."""
