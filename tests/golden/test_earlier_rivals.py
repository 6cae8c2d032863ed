"""The changelog's upgrade step gives the deep rivals their earlier labels.

earlier_rivals.json holds what commit 6b6f59c gives on `views` under the small settings.
"""

from pathlib import Path

import pytest

from golden.outputs import ADJUSTED, TOLERANCE, fitted_labels, read, share_moved
from small_settings import SMALL

SCHEDULE = {"tol": 0, "precision": "float32"}
EARLIER = {
    "proimp": SCHEDULE
    | {"scaling": "minmax", "first_activation": "sigmoid"}
    | {"epochs": 150, "warmup_epochs": 50},
    "divide": SCHEDULE | {"scaling": "standard"},
    "cpspan": SCHEDULE | {"scaling": "minmax"},
    "freecsl": SCHEDULE | {"scaling": "minmax"},
    "dvimc": SCHEDULE | {"scaling": "standard", "min_features": 1},
    "dcg": SCHEDULE | {"scaling": "minmax", "epochs": 201},
    "completer": SCHEDULE
    | {"scaling": "auto", "code_size": 128}
    | {"epochs": 500, "warmup_epochs": 100, "learning_rate": 1e-4},
    "cdimc-net": SCHEDULE | {"scaling": "standard", "min_width": 1, "max_grad_norm": None},
}
RIVALS = read(Path(__file__).with_name("earlier_rivals.json"))


@pytest.mark.parametrize("name", EARLIER)
def test_the_upgrade_step_gives_a_rivals_earlier_labels(name, tmp_path):
    small = SMALL[name] | ADJUSTED.get(name, {})
    labels = fitted_labels(name, tmp_path, **EARLIER[name] | small)["labels_"]
    assert share_moved(RIVALS[name], labels) <= TOLERANCE
