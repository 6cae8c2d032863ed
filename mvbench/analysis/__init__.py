"""What the results show: scores, verdicts, comparisons and ranks. Data in, data out."""
