"""In no chain of protocols does what a method sees depend on a value that it does not see."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from mvbench import Dataset
from mvbench.data.draws import DrawSpec, Step, draw
from mvbench.plugins.catalog import catalog
from mvbench.plugins.entries import ProtocolEntry

MASKS = ["samples", "one-view", "per-view", "cells", "by-class"]
STRESS = ["noisy", "misalign", "noise-view"]
CHAINS = [
    ("noisy",),
    ("noisy", "noisy", "samples"),
    *(pair for mask in MASKS for stress in STRESS for pair in permutations([mask, stress])),
    *permutations(["noisy", "misalign", "samples"]),
    *permutations(["noisy", "noise-view", "cells"]),
]
RNG = np.random.RandomState(1000)
DATA = Dataset({name: RNG.normal(size=(24, 3)) for name in "ab"}, np.arange(24) % 2)


def spec_of(chain, holdout=0.0):
    steps = tuple(Step(catalog().get(ProtocolEntry, name), 0.25, {}) for name in chain)
    return DrawSpec(("a", "b"), steps, holdout, 1000, 0)


def seen(data, spec):
    drawn = draw(data, spec)
    return np.nan_to_num(np.hstack(drawn.dataset.Xs)[~drawn.held_out])


def with_rows_changed(data, rows):
    return replace(data, views={**data.views, "b": data.views["b"] + 50 * rows[:, None]})


@pytest.mark.parametrize("holdout", [0, 0.25])
@pytest.mark.parametrize("chain", CHAINS, ids="+".join)
def test_rows_that_are_not_seen_change_nothing(chain, holdout):
    # Without noise, it shows which rows reach the method, wherever they were moved.
    plain = draw(DATA, spec_of([name for name in chain if name != "noisy"], holdout))
    unseen = ~np.isin(DATA.views["b"][:, 0], plain.dataset.views["b"][~plain.held_out, 0])
    spec = spec_of(chain, holdout)
    assert draw(DATA, spec).mask_id == plain.mask_id
    assert np.array_equal(seen(with_rows_changed(DATA, unseen), spec), seen(DATA, spec))
    assert not np.array_equal(seen(with_rows_changed(DATA, ~unseen), spec), seen(DATA, spec))


def test_nor_through_cells_that_were_filled_with_means():
    cells = np.zeros((24, 3), bool)
    cells[::3, 0] = True
    data, spec = replace(DATA, mean_filled={"b": cells}), spec_of(["noisy", "samples"], 0.25)
    drawn = draw(data, spec)
    unseen = (~drawn.dataset.mask[:, 1] | drawn.held_out)[drawn.rows.argsort()]
    assert np.array_equal(seen(with_rows_changed(data, unseen), spec), seen(data, spec))


def test_a_mask_that_goes_by_noisy_values_is_that_of_a_single_pass():
    spec, data = spec_of(["noisy", "by-value"]), DATA
    for step in spec.steps:
        data = step.entry.resolve()(data, step.rate, spec.rng(step.entry.name, step.rate, 0))
    drawn = draw(DATA, spec)
    assert np.array_equal(drawn.dataset.mask, data.mask[drawn.rows])
