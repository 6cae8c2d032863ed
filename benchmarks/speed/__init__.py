"""What mvbench costs, against its targets. See docs/speed.md."""
