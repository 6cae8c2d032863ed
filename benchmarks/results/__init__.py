"""The generated parts of the README and the manual, from the shipped results and the code."""
