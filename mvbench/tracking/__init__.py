"""Records of cells, and the MLflow store that keeps them."""
