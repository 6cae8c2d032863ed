"""What mvbench costs. docs/results.md has the figures."""
