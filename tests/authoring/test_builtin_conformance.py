"""Every registered method passes the checks. A slow one gets small settings."""

from importlib.util import find_spec

import pytest

from mvbench import MethodEntry
from mvbench.plugins.catalog import catalog
from mvbench.testing import check_method
from small_settings import SMALL, small_settings

NAMES = [entry.name for entry in catalog().entries(MethodEntry)]


@pytest.mark.parametrize("name", NAMES)
def test_a_registered_method_passes_every_check(name, tmp_path):
    if name == "imml" and not find_spec("imml"):
        pytest.skip("needs the imml extra")
    check_method(name, **small_settings(name, tmp_path))


def test_small_settings_name_registered_methods():
    assert set(SMALL) <= set(NAMES)
