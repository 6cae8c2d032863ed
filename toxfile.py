"""A matrix of environments for each registered experiment, and each file in experiments/."""

from mvbench.tox import matrix_hooks

globals().update(
    matrix_hooks(__file__, "registry/mvbench_registry/experiments/*.toml", "experiments/*.toml")
)
