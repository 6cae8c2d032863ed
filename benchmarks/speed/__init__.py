"""Benchmarks of the time and memory that mvbench takes."""
