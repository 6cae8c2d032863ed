"""The changelog's upgrade step gives the deep rivals their earlier labels.

earlier_rivals.json holds what commit 6b6f59c gives on `views` under the small settings.
"""

from pathlib import Path

import pytest

from benchmarks.rivals import EARLIER
from golden.outputs import ADJUSTED, TOLERANCE, fitted_labels, read, share_moved
from small_settings import SMALL

RIVALS = read(Path(__file__).with_name("earlier_rivals.json"))


@pytest.mark.parametrize("name", EARLIER)
def test_the_upgrade_step_gives_a_rivals_earlier_labels(name, tmp_path):
    small = SMALL[name] | ADJUSTED.get(name, {})
    labels = fitted_labels(name, tmp_path, **EARLIER[name] | small)["labels_"]
    assert share_moved(RIVALS[name], labels) <= TOLERANCE
