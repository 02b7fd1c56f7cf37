"""What differs between classifying nodes and classifying graphs: the model and its batches."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from edgewise.data import Dataset, GraphLoader
from edgewise.models import LAYERS, GraphModel, NodeModel
from edgewise.tasks.recipes import Recipe

_CLUSTER_SHARE, _MOST_CLUSTERS = 0.1, 256


class NodeProblem:
    """The whole graph is one batch."""

    def __init__(self, data: Dataset, layer: str, recipe: Recipe, device: torch.device) -> None:
        self.model = NodeModel(layer, data.x.shape[1], out_dim=len(data.classes), **recipe.model)
        self._run = self.model.to(device).bound_to(data.graph.to(device), data.x.to(device))
        self._train = data.split["train"].to(device)
        self._truth = data.labels.to(device)[self._train]

    def losses(self) -> Iterator[Tensor]:
        """One for each step of an epoch."""
        yield cross_entropy(self._run()[self._train], self._truth)

    def logits(self, members: Tensor) -> Tensor:
        return self._run()[members]


class GraphProblem:
    def __init__(self, data: Dataset, layer: str, recipe: Recipe, device: torch.device) -> None:
        train, edge_x = data.split["train"], data.edge_x if reads_edges(layer) else None
        options: dict[str, Any] = {} if edge_x is None else {"edge_dim": edge_x.shape[1]}
        if layer == "diffpool":
            options["clusters"] = _clusters(data)
        options |= recipe.model
        self.model = GraphModel(layer, data.x.shape[1], out_dim=len(data.classes), **options)
        self.model.to(device)
        self._device, size = device, recipe.batch_size
        # Batch norm cannot train on a lone node, which a last batch of one graph might be.
        drop_last = len(train) > size and len(train) % size == 1
        self._loader = GraphLoader(
            data.graph,
            data.x,
            data.labels,
            edge_x=edge_x,
            batch_size=size,
            members=train,
            drop_last=drop_last,
        )

    def losses(self) -> Iterator[Tensor]:
        for batch in self._loader:
            graph, x, edge_x, truth, _ = batch.to(self._device)
            logits, side_loss = self.model.with_side_loss(graph, x, edge_x)
            yield cross_entropy(logits, truth) + side_loss

    def logits(self, members: Tensor) -> Tensor:
        batches = map(self._loader.select, members.split(self._loader.batch_size))
        return torch.cat([self.model(*batch.to(self._device)[:3]) for batch in batches])


def reads_edges(layer: str) -> bool:
    return layer in LAYERS and "edge_dim" in LAYERS[layer].takes


def _clusters(data: Dataset) -> int:
    """A share of the nodes of a large training graph."""
    sizes = data.graph.graph_index.bincount(minlength=data.graph.num_graphs)[data.split["train"]]
    return min(max(2, math.ceil(_CLUSTER_SHARE * sizes.double().quantile(0.9))), _MOST_CLUSTERS)
