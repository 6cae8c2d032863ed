"""One cell: scale, fit and score, in a worker process."""
