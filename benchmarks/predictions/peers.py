"""PyG's stock models and chemprop's defaults. Each gives its predictions for the test rows."""

import subprocess

import pandas as pd
import torch
from sklearn.metrics import accuracy_score, roc_auc_score


def node_score(labels, probabilities):
    if probabilities.shape[1] == 2:
        return roc_auc_score(labels, probabilities[:, 1])
    return accuracy_score(labels, probabilities.argmax(1))


def pyg(model_name, x, pairs, labels, split, seed):
    """Two layers of 128, dropout 0.5, 200 epochs of Adam at 0.01, and the best validation epoch."""
    from torch_geometric.nn import models
    from torch_geometric.utils import to_torch_csr_tensor, to_undirected

    torch.manual_seed(seed)
    is_words = (x == 0).mean() > 0.5 and x.shape[1] > 100
    x = torch.tensor(x if is_words else (x - x.mean(0)) / x.std(0)).float()
    edges = to_undirected(torch.tensor(pairs).long().T)
    if model_name != "GAT":
        edges = to_torch_csr_tensor(edges, size=(len(x), len(x)))
    options = {"GCN": {"cached": True}, "GraphSAGE": {}, "GAT": {"heads": 4}}[model_name]
    model = getattr(models, model_name)(x.shape[1], 128, 2, int(labels.max()) + 1, 0.5, **options)
    optimizer = torch.optim.Adam(model.parameters(), 0.01, weight_decay=5e-4 if is_words else 0)
    train, truth, best = split == "train", torch.tensor(labels).long(), (-1, None)
    for _ in range(200):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model.train()(x, edges)[train], truth[train]).backward()
        optimizer.step()
        with torch.no_grad():
            probabilities = model.eval()(x, edges).softmax(1).numpy()
        score = node_score(labels[split == "val"], probabilities[split == "val"])
        if score > best[0]:
            best = score, probabilities[split == "test"]
    return best[1]


def chemprop(program, folder, task, targets, seed):
    command = [program, "train", "-i", folder / "molecules.csv", "-o", folder / "chemprop"]
    command += ["-t", task, "--target-columns", *targets, "--splits-column", "split"]
    subprocess.run([*command, "--pytorch-seed", str(seed)], check=True, capture_output=True)
    return pd.read_csv(folder / "chemprop/model_0/test_predictions.csv")[targets].to_numpy()
