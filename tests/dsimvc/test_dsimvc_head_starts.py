import torch

from mvbench_dsimvc import DSIMVC
from mvbench_dsimvc.losses import balance_loss, cluster_loss
from mvbench_dsimvc.pretraining import pretrain
from toy_data import blobs


def test_more_starts_keep_a_head_of_lower_loss_and_touch_nothing_else():
    Xs, _ = blobs(n_clusters=6)
    losses, encoders = [], []
    for starts in (0, 1, 8):
        model = DSIMVC(6, widths=[16], pretrain_steps=5, warmup_steps=5, head_starts=starts)
        settings, _ = model._settings(len(Xs[0]))
        state, _ = pretrain(Xs, settings, 0)
        learner = settings.new_learner(Xs, 0)
        learner.load_state_dict({name: torch.tensor(w) for name, w in state.items()})
        q = learner([torch.tensor(X) for X in Xs])[1]
        losses.append((cluster_loss(q) + balance_loss(q)).item())
        encoders.append(learner.encode([torch.tensor(X) for X in Xs]))
    assert losses[0] > losses[1] > losses[2]
    assert torch.equal(encoders[0], encoders[2])
