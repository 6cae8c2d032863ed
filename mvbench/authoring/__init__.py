"""For plugin authors: a package to start from, and the checks that a method should pass."""
