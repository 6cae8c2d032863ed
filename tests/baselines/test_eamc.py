"""EAMC beside what Trosten et al.'s code gave, from the same weights and on the same batches."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from mvbench import InputError, load_dataset
from mvbench._toolkit.deep.training import seeded
from mvbench_baselines import eamc
from toy_data import accuracy

RECORD = json.loads((Path(__file__).parent / "reference" / "eamc.json").read_text())
SETTINGS, (ORIGINAL,) = RECORD["parameters"], RECORD["cases"]


class FromTheOriginalsStart(eamc.EAMC):
    def _build(self, shapes):
        """The same distribution as ours, but all layers are made before any is drawn again."""
        network = super()._build(shapes)
        parts = network.encoders, network.attention, network.discriminators, network.head
        layers = [each for part in parts for each in part.modules() if isinstance(each, nn.Linear)]
        with seeded(0):
            for layer in layers:
                layer.reset_parameters()
            for layer in layers:
                nn.init.kaiming_normal_(layer.weight)
        return network


@pytest.fixture(scope="module")
def digit():
    return load_dataset("digit")


@pytest.fixture
def retrace(digit, monkeypatch):
    def fit(epochs, **changed):
        rng = np.random.RandomState(0)

        def batches(n_samples, size):
            return torch.from_numpy(rng.permutation(n_samples)).view(-1, size)

        monkeypatch.setattr(eamc, "shuffled_batches", batches)
        monkeypatch.setattr(eamc, "CHECKPOINT_EPOCHS", epochs)  # the record is of the last epoch
        params = SETTINGS | {"epochs": epochs, "clip_all": True} | changed
        params["learning_rate"] = params.pop("encoder_rate")
        assert params.pop("adversarial_weight") == eamc.ADVERSARIAL_WEIGHT
        views, given = dict(zip(digit.views, digit.Xs, strict=True)), ORIGINAL["input"]
        model = FromTheOriginalsStart(**params, precision="float32", scaling="minmax")
        return model.fit([views[name][given["rows"]] for name in given["views"]])

    return fit


def gaps(model):
    """Each epoch's relative distance from the original, in the loss that is the further off."""
    ours = np.array([model.curves_["loss"], model.curves_["discriminator_loss"]])
    theirs = np.array([ORIGINAL["clustering_loss"], ORIGINAL["discriminator_loss"]])
    return np.abs(ours / theirs[:, : model.epochs] - 1).max(axis=0)


def test_eamc_takes_the_originals_steps(retrace, digit):
    model = retrace(10)
    # The record has five digits, and training amplifies rounding, to about 1% by epoch 40.
    assert gaps(model)[:3].max() < 2e-4
    assert gaps(model).max() < 2e-3
    theirs = ORIGINAL["accuracy_every_10_epochs"][0]
    assert 100 * accuracy(digit.classes, model.labels_) == pytest.approx(theirs, abs=0.5)


@pytest.mark.parametrize("name", ["head_rate", "clip_all"])
def test_either_of_our_departures_leaves_the_originals_path(retrace, name):
    model = retrace(4, **{name: getattr(eamc.EAMC(), name)})
    assert gaps(model).max() > 2e-3


def test_our_start_has_the_originals_distribution():
    shapes = [(240,), (76,), (216,)]
    with seeded(1000):
        ours, theirs = (each(10)._build(shapes) for each in (eamc.EAMC, FromTheOriginalsStart))
    for a, b in zip(ours.parameters(), theirs.parameters(), strict=True):
        # About four standard errors of the ratio.
        assert a.norm().item() == pytest.approx(b.norm().item(), rel=4 / a.numel() ** 0.5)


@pytest.mark.parametrize(("name", "value"), [("head_rate", 0), ("clip_all", "yes")])
def test_a_bad_departure_is_named(name, value):
    with pytest.raises(InputError, match=name):
        eamc.EAMC(**{name: value}).check_params()
