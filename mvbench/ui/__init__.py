"""What exists only for MLflow's web interface: summaries, saved views, and the server."""
