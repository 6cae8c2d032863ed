"""Pre-training that the trials of a search share."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

import torch

from mvbench._toolkit.deep.estimator import Network
from mvbench._toolkit.deep.loop import Record
from mvbench._toolkit.deep.samples import Samples
from mvbench.methods.trial_cache import is_searching, once


def shared_pretraining(
    method: Any,
    later: Collection[str],
    pretrain: Callable[[Network, Samples], Iterable[Record]],
    network: Network,
    samples: Samples,
) -> Iterable[Record]:
    """Train the network in place, until its labels have settled.

    `later` names the method's parameters that play no part yet.
    """

    def epochs() -> Iterable[Record]:
        return method._until_settled(pretrain(network, samples), samples)

    if not is_searching():
        return epochs()
    params = {name: value for name, value in method.get_params().items() if name not in later}
    data = [X.cpu().numpy() for X in (*samples.views, samples.mask, torch.get_rng_state())]
    records, weights, generator = once(
        (type(method).__qualname__, params, data),
        lambda: (list(epochs()), network.state_dict(), torch.get_rng_state()),
    )
    network.load_state_dict(weights)
    torch.set_rng_state(generator)
    return records
