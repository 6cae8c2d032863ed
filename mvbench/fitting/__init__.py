"""One cell: the fit or search, what it costs, and its scores."""
