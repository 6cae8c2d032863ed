"""Where a revision was raised, the documented parameters still give the released labels.

first_revision.json holds what commit d941ce3 gives on `mixed_views` under the small settings, and
earlier_rivals.json what commit 6b6f59c gives on `views`.
"""

from pathlib import Path

import numpy as np
import pytest

from benchmarks.baselines import REVISION_1
from benchmarks.rivals import EARLIER
from golden.outputs import ADJUSTED, TOLERANCE, fitted_labels, read, share_moved, views
from small_settings import SMALL

RELEASED = read(Path(__file__).with_name("first_revision.json"))
RIVALS = read(Path(__file__).with_name("earlier_rivals.json"))
FIRST = REVISION_1 | {"completer": {"scaling": "none"}, "cdimc-net": {"graph_scaling": "none"}}


def mixed_views(complete):
    """The golden views, with the last one made sparse: a row keeps its three largest entries."""
    *dense, last = views(complete)
    return [*dense, last * (last >= np.sort(last, axis=1)[:, [-3]])]


@pytest.mark.parametrize("name", RELEASED)
def test_the_old_parameters_give_the_released_labels(name, tmp_path):
    labels = fitted_labels(name, tmp_path, mixed_views, **FIRST[name])["labels_"]
    assert share_moved(RELEASED[name], labels) <= TOLERANCE


@pytest.mark.parametrize("name", EARLIER)
def test_the_upgrade_step_gives_a_rivals_earlier_labels(name, tmp_path):
    small = SMALL[name] | ADJUSTED.get(name, {})
    labels = fitted_labels(name, tmp_path, **EARLIER[name] | small)["labels_"]
    assert share_moved(RIVALS[name], labels) <= TOLERANCE
