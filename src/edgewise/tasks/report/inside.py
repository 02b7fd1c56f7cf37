"""Looking inside a trained model: where it places the rows, and which neighbours it heeds."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from edgewise import ops
from edgewise.data import Data
from edgewise.data.splits import generator
from edgewise.data.targets import Target
from edgewise.nn import Attentional
from edgewise.nn.heads import AttentionLayer
from edgewise.tasks.outcome import Outcome
from edgewise.tasks.runners import OnWhole

_POINTS, _NODES, _NEIGHBOURS = 1000, 12, 3


def _inputs_of(module: nn.Module, run: Callable[[], Any]) -> list[tuple[Any, ...]]:
    calls: list[tuple[Any, ...]] = []
    with module.register_forward_pre_hook(lambda _, given: calls.append(given)):
        run()
    return calls


@torch.no_grad()
def embeddings(outcome: Outcome) -> tuple[np.ndarray, Target | None, np.ndarray]:
    """What the best model's last layer is given for a sample of rows, and how to colour them."""
    trial: Any = outcome.choice.chosen[0]
    prepared, model, rows = outcome.task.prepared, trial.model.eval(), _some_rows(outcome)
    places, runner = torch.from_numpy(rows).to(outcome.task.feed.home), trial.problem.runner
    if prepared.per == "edge":
        degrees = outcome.task.feed.degrees()[places].sum(1).cpu().numpy() / 2
        return model.vectors(runner.compute(places)).cpu().numpy(), None, np.log10(1 + degrees)
    if trial.recipe.family == "own" or not hasattr(model, "head"):
        vectors = runner.compute(places)
    else:
        calls = _inputs_of(model.head, lambda: runner.compute(places))
        vectors = torch.cat([given[0] for given in calls])[
            places if isinstance(runner, OnWhole) else ...
        ]
    return vectors.cpu().numpy(), prepared.targets[0], prepared.truth[rows, 0]


def _some_rows(outcome: Outcome) -> np.ndarray:
    prepared = outcome.task.prepared
    is_pairs = prepared.per == "edge"
    rows = (
        np.arange(outcome.data.nodes.rows)
        if is_pairs
        else np.flatnonzero(~np.isnan(prepared.truth[:, 0]))
    )
    return generator(0).choice(rows, min(len(rows), _POINTS), replace=False)


class Heeded(NamedTuple):
    node: str
    degree: int
    neighbours: list[tuple[str, float]]


@torch.no_grad()
def attention(outcome: Outcome) -> tuple[str, list[Heeded]] | None:
    """In the first layer of the best attention model, the nodes that choose most sharply."""
    trials = outcome.choice.trials
    ranked = sorted(
        trials, key=lambda t: (t not in outcome.choice.chosen, getattr(t.best(), "error", 0))
    )
    found = ((t, layer) for t in ranked for layer in t.model.modules() if _attends(layer))
    trial: Any
    layer: Any
    trial, layer = next(found, (None, None))
    if layer is None:
        return None
    rows = torch.from_numpy(_some_rows(outcome)).to(outcome.task.feed.home)
    calls = _inputs_of(layer, lambda: trial.problem.runner.compute(rows))
    if not calls:
        return None
    graph = calls[0][0]
    weights, source, target = layer.attention(*calls[0]).mean(1), graph.source, graph.target
    degrees = graph.in_degree()
    sharpness = ops.collect(graph, weights, "max") - 1 / (degrees + 1)
    nodes = sharpness.masked_fill(degrees < 2, -1).argsort(descending=True, stable=True)[:_NODES]

    def name(node: torch.Tensor) -> str:
        return _node_name(
            outcome.data, int(node if graph.parent_nodes is None else graph.parent_nodes[node])
        )

    def heeded(node: torch.Tensor) -> Heeded:
        (edges,) = (target == node).nonzero(as_tuple=True)
        edges = edges[weights[edges].argsort(descending=True, stable=True)[:_NEIGHBOURS]]
        return Heeded(
            name(node), int(degrees[node]), [(name(source[e]), float(weights[e])) for e in edges]
        )

    return trial.recipe.name, [heeded(node) for node in nodes if degrees[node] > 1]


def _attends(layer: nn.Module) -> bool:
    return isinstance(layer, AttentionLayer | Attentional)


def _node_name(data: Data, row: int) -> str:
    """Atoms, and other nodes without ids, are counted within their graph."""
    if data.members is None or data.node_ids is not None:
        return " / ".join(str(ids[row]) for ids in data.ids("node").values())
    owner, names = data.members[row], next(iter(data.ids("graph").values()))
    return f"{names[owner]} / {row - (data.members == owner).argmax()}"
