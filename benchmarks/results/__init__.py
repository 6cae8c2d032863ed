"""The tables and the figure of docs/results.md and the README, from the shipped results."""
