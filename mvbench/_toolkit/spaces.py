"""Axes that several built-in search spaces have."""

# Neither depends on the unit of a dense view's column, and on such a view "auto" is "minmax".
SEARCHED_SCALINGS = ("auto", "standard")
REDUCED_SCALINGS = ("reduced", "reduced-standard")
WIDEST_OR_REDUCED = ("reduced-widest", *REDUCED_SCALINGS)
# The authors of the late-fusion methods search 2^-15 to 2^15, and find their best near 1.
PRIOR_WEIGHTS = tuple(2.0**power for power in (-15, -6, -3, -2, -1, 0, 1, 2, 3, 6, 15))
