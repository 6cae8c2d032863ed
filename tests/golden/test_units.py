"""Every method takes `scaling`, and at its default the unit of a dense column does not matter."""

import numpy as np
import pytest

from golden.outputs import NAMES, TOLERANCE, fitted_labels, read, share_moved, views
from mvbench import InputError, MethodEntry
from mvbench.plugins.catalog import catalog
from small_settings import one_name_per_class, small_settings

RECORDS = read()
# `command` hands a program the data as it is.
SCALED = [name for name in one_name_per_class() if name != "command"]


def in_other_units(complete):
    """Powers of two, from a thousandth to a thousand, as they add no rounding."""
    rng = np.random.RandomState(0)
    return [X * 2.0 ** rng.randint(-10, 11, X.shape[1]) for X in views(complete)]


@pytest.mark.parametrize("name", SCALED)
def test_other_units_give_the_golden_labels(name, tmp_path):
    labels = fitted_labels(name, tmp_path, in_other_units)["labels_"]
    assert share_moved(RECORDS[name]["labels"]["labels_"], labels) <= TOLERANCE


@pytest.mark.parametrize("name", NAMES)
def test_a_bad_scaling_is_named_before_any_work(name, tmp_path):
    method = catalog().get(MethodEntry, name).resolve()
    with pytest.raises(InputError, match=r"scaling must be one of .*'auto'"):
        method(scaling="log", **small_settings(name, tmp_path)).check_params()
