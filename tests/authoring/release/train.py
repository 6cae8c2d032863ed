import argparse

import numpy as np
import torch
from sklearn.cluster import KMeans
from utils import evaluate, get_logger, history

parser = argparse.ArgumentParser()
parser.add_argument("--epochs", type=int, default=60)
args = parser.parse_args()


def train(X, mask, Y):
    logger = get_logger()
    X = [torch.from_numpy(x).cuda() for x in X]
    mask = torch.tensor(mask, device="cuda:0").float()
    encoders = torch.nn.ModuleList(torch.nn.Linear(x.shape[1], 16) for x in X).cuda()
    decoders = torch.nn.ModuleList(torch.nn.Linear(16, x.shape[1]) for x in X).to("cuda")
    optimizer = torch.optim.Adam([*encoders.parameters(), *decoders.parameters()], 0.02)
    for epoch in range(1, args.epochs + 1):
        z = sum(encoders[v](x) * mask[:, [v]] for v, x in enumerate(X)) / mask.sum(1, True)
        loss = sum(((decoders[v](z) - x) ** 2 * mask[:, [v]]).mean() for v, x in enumerate(X))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if epoch % 30 == 0:
            kmeans = KMeans(len(np.unique(Y)), n_init=10)
            best = evaluate(Y, kmeans.fit_predict(z.detach().cpu().numpy()))
            logger.info("evaluation %d: loss %.3f", len(history), loss.item())
    return best
