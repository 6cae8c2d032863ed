"""The folder for what mvbench keeps between commands, outside any store."""

import os
from pathlib import Path

from platformdirs import user_cache_dir

from mvbench.data.paths import user_path


def cache_folder() -> Path:
    return user_path(os.environ.get("MVBENCH_CACHE") or user_cache_dir("mvbench"))
