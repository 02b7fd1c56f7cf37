"""The training loop."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from edgewise.data import Dataset
from edgewise.tasks.problems import GraphProblem, NodeProblem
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


def train(
    data: Dataset,
    layer: str,
    recipe: Recipe,
    seed: int,
    device: torch.device,
    on_epoch: Callable[[int, Score], None] = lambda epoch, validation: None,
) -> Outcome:
    """Train until the validation loss has not fallen for `recipe.patience` epochs."""
    torch.manual_seed(seed % 2**64)
    problem = (NodeProblem if data.per == "node" else GraphProblem)(data, layer, recipe, device)
    model, held_out = problem.model, data.split["validation"]
    optimizer, state = _optimizer(model, recipe), list(model.state_dict().values())

    @torch.no_grad()
    def predict(members: Tensor) -> Tensor:
        model.eval()
        return problem.logits(members).cpu()

    best_loss, best_epoch, best_state = math.inf, 0, None
    for epoch in range(1, recipe.epochs + 1):
        model.train()
        for loss in problem.losses():
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        validation = _score(predict(held_out), data.labels[held_out])
        on_epoch(epoch, validation)
        if validation.loss < best_loss:
            best_loss, best_epoch, best_state = validation.loss, epoch, [t.clone() for t in state]
        elif epoch - best_epoch >= recipe.patience:
            break
    if best_state is None:
        raise ValueError("training failed: the validation loss was never finite")
    for tensor, best in zip(state, best_state, strict=True):
        tensor.copy_(best)
    logits = predict(torch.arange(len(data.labels)))
    scores = {part: _score(logits[rows], data.labels[rows]) for part, rows in data.split.items()}
    return Outcome(logits.softmax(1), scores, best_epoch, epoch)


def _score(logits: Tensor, truth: Tensor) -> Score:
    right = int((logits.argmax(1) == truth).sum())
    return Score(cross_entropy(logits, truth).item(), right / len(truth))


def _optimizer(model: Any, recipe: Recipe) -> torch.optim.Optimizer:
    decayed = list((model.layers[0] if recipe.decay_first_layer_only else model).parameters())
    others = [p for p in model.parameters() if all(p is not q for q in decayed)]
    groups: list[dict[str, Any]] = [{"params": decayed}, {"params": others, "weight_decay": 0.0}]
    return torch.optim.Adam(
        groups, recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True
    )
