"""The class of every registered method passes the checks, at small settings."""

import pytest

from mvbench import MethodEntry
from mvbench.plugins.catalog import catalog
from mvbench.testing import check_method
from small_settings import SMALL, one_name_per_class, small_settings


@pytest.mark.parametrize("name", one_name_per_class())
def test_a_registered_method_passes_every_check(name, tmp_path):
    check_method(name, **small_settings(name, tmp_path))


def test_small_settings_name_registered_methods():
    assert set(SMALL) <= {entry.name for entry in catalog().entries(MethodEntry)}
