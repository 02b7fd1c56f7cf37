"""The training loop for node classification."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from edgewise.data import NodeDataset
from edgewise.models import NodeModel
from edgewise.tasks.recipes import Recipe


class Score(NamedTuple):
    loss: float
    accuracy: float


@dataclass(frozen=True)
class Outcome:
    """Of the model as it was at `best_epoch`."""

    probabilities: Tensor
    scores: dict[str, Score]
    best_epoch: int
    epochs: int


def train_nodes(
    data: NodeDataset,
    layer: str,
    recipe: Recipe,
    seed: int,
    device: torch.device,
    on_epoch: Callable[[int, Score], None] = lambda epoch, validation: None,
) -> Outcome:
    """Train until the validation loss has not fallen for `recipe.patience` epochs."""
    torch.manual_seed(seed % 2**64)
    model = NodeModel(layer, data.x.shape[1], out_dim=len(data.classes), **recipe.model).to(device)
    optimizer = _optimizer(model, recipe)
    graph, x, labels = data.graph.to(device), data.x.to(device), data.labels.to(device)
    split = {part: nodes.to(device) for part, nodes in data.split.items()}

    def score(logits: Tensor, part: str) -> Score:
        logits, truth = logits[split[part]], labels[split[part]]
        right = int((logits.argmax(1) == truth).sum())
        return Score(cross_entropy(logits, truth).item(), right / len(truth))

    best_loss, best_epoch, best_logits = math.inf, 0, None
    for epoch in range(1, recipe.epochs + 1):
        optimizer.zero_grad()
        cross_entropy(model.train()(graph, x)[split["train"]], labels[split["train"]]).backward()
        optimizer.step()
        with torch.no_grad():
            logits = model.eval()(graph, x)
        validation = score(logits, "validation")
        on_epoch(epoch, validation)
        if validation.loss < best_loss:
            best_loss, best_epoch, best_logits = validation.loss, epoch, logits
        elif epoch - best_epoch >= recipe.patience:
            break
    if best_logits is None:
        raise ValueError("training failed: the validation loss was never finite")
    scores = {part: score(best_logits, part) for part in split}
    return Outcome(best_logits.softmax(1).cpu(), scores, best_epoch, epoch)


def _optimizer(model: NodeModel, recipe: Recipe) -> torch.optim.Optimizer:
    decayed = list((model.layers[0] if recipe.decay_first_layer_only else model).parameters())
    others = [p for p in model.parameters() if all(p is not q for q in decayed)]
    groups: list[dict[str, Any]] = [{"params": decayed}, {"params": others, "weight_decay": 0.0}]
    return torch.optim.Adam(
        groups, recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True
    )
