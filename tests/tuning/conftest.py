import shutil
from pathlib import Path

import pytest


@pytest.fixture
def workdir(workdir):
    """With tests/tunable_methods.py as `tunable.py`."""
    shutil.copy(Path(__file__).parents[1] / "tunable_methods.py", workdir / "tunable.py")
    return workdir
