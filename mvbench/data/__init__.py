"""Datasets: reading them, and drawing what each repeat sees of them."""
