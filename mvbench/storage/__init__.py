"""Where results are kept: the MLflow store, exported files and shipped files."""
