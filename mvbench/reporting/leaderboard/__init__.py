"""The ranking of methods over many datasets, from shipped results and a user's own."""
