"""Where results are kept: the MLflow store, exported files and shipped files.

The name `mvbench.results` belongs to a public function, which a package of that name would hide.
"""
