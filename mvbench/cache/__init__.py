"""Whether a stored run belongs to the code, data and parameters at hand."""
