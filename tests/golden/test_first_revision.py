"""Where a revision was raised, the documented parameters still give the released labels.

first_revision.json holds what commit d941ce3 gives on `mixed_views` under the small settings.
"""

from pathlib import Path

import numpy as np
import pytest

from benchmarks.baselines import REVISION_1
from golden.outputs import TOLERANCE, fitted_labels, read, share_moved, views

RELEASED = read(Path(__file__).with_name("first_revision.json"))


def mixed_views(complete):
    """The golden views, with the last one made sparse: a row keeps its three largest entries."""
    *dense, last = views(complete)
    return [*dense, last * (last >= np.sort(last, axis=1)[:, [-3]])]


@pytest.mark.parametrize("name", RELEASED)
def test_the_old_parameters_give_the_released_labels(name, tmp_path):
    labels = fitted_labels(name, tmp_path, mixed_views, **REVISION_1[name])["labels_"]
    assert share_moved(RELEASED[name], labels) <= TOLERANCE
