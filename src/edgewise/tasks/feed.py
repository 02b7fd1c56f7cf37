"""A model's inputs on its device, with the further ones that derive from the graph."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from edgewise import ops
from edgewise.data import GraphLoader
from edgewise.data.features import Inputs
from edgewise.graph import Graph

_SIGNATURE_WIDTH, _SIGNATURE_HOPS = 128, (1, 2, 4)
LABEL_HOPS = 1, 2, 4, 8


class Edges(NamedTuple):
    graph: Graph
    edge_x: Tensor | None
    weight: Tensor | None


class Feed:
    """Shared by all the models of a search, so that each derived input is made once.

    Args:
        share: of the whole graph's edges, how many these are. Degrees are scaled up to match.
    """

    def __init__(self, inputs: Inputs, device: torch.device, share: float = 1.0) -> None:
        self.share = share
        self.inputs, self.device, self.x = inputs, device, inputs.x.to(device)
        per_edge = (None if t is None else t.to(device) for t in (inputs.edge_x, inputs.weight))
        self.as_given = Edges(inputs.graph.to(device), *per_edge)
        self._extras: dict[tuple[str, ...], Tensor] = {}
        self._loaders: dict[int, GraphLoader] = {}

    @cached_property
    def both_ways(self) -> Edges:
        """A directed edge is heard at its source too, with a feature that tells the two apart."""
        graph, edge_x, weight = self.as_given
        if not self.inputs.data.directed:
            return self.as_given
        source, target = graph.source, graph.target
        batch: Any = {"graph_index": graph.graph_index, "num_graphs": graph.num_graphs}
        doubled = Graph(
            torch.cat([source, target]), torch.cat([target, source]), graph.num_nodes, **batch
        )
        sense = torch.tensor([[1.0], [-1.0]], device=self.device).repeat_interleave(
            graph.num_edges, 0
        )
        edge_x = sense if edge_x is None else torch.cat([edge_x.repeat(2, 1), sense], dim=1)
        return Edges(doubled, edge_x, None if weight is None else weight.repeat(2))

    @cached_property
    def row_length(self) -> float:
        """Of x, as a root mean square, and rounded so that it is the same on any machine."""
        values = self.x.values() if self.x.is_sparse_csr else self.x
        return float(f"{values.norm() / len(self.x) ** 0.5:.2g}")

    def loader(self, graph: Graph) -> GraphLoader:
        return self._loaders.get(id(graph)) or self._loaders.setdefault(
            id(graph), GraphLoader(graph)
        )

    def extra(self, names: Sequence[str]) -> Tensor | None:
        """The columns of "degrees" and "signatures", for those of the two that are named."""
        makers = {"degrees": self._degrees, "signatures": self._signatures}
        key = tuple(name for name in makers if name in names)
        if key and key not in self._extras:
            self._extras[key] = torch.cat([makers[name]() for name in key], dim=1)
        return self._extras.get(key)

    def _degrees(self) -> Tensor:
        """Log degrees, and the mean of the features of each node's edges."""
        graph, edge_x, _ = self.both_ways
        degrees = torch.stack(
            [self.as_given.graph.in_degree(), self.as_given.graph.out_degree()], 1
        )
        parts = [(degrees / self.share).log1p() / 2 - 1]
        return torch.cat(
            parts + ([] if edge_x is None else [ops.collect(graph, edge_x, "mean")]), 1
        )

    def _signatures(self) -> Tensor:
        """Where a node lies in the graph: random signs, smoothed over its edges (Chen et al. 2019).

        The signs follow from the node's id, so that they do not depend on the order of rows.
        """
        keys = self.inputs.keys.view(np.uint64)
        words = np.stack([keys, keys * np.uint64(0x9E3779B97F4A7C15) ^ (keys >> np.uint64(29))], 1)
        signs = (
            torch.from_numpy(np.unpackbits(words.view(np.uint8), axis=1)).to(self.device) * 2.0 - 1
        )
        spread = self.hops(signs, _SIGNATURE_HOPS)
        return sum(normalize(each, dim=1) for each in spread) * 2  # type: ignore[return-value]

    def hops(self, values: Tensor, wanted: Sequence[int]) -> list[Tensor]:
        """SᵏX for each k, where S is as in GCN."""
        graph, _, weight = self.both_ways
        found = []
        for hop in range(1, max(wanted) + 1):
            values = ops.propagate(graph, values, weight)
            found += [values] if hop in wanted else []
        return found

    def label_columns(self, labels: Tensor, share: float = 1.0) -> Tensor:
        """At several distances, the mean of the known labels around a node, and how much is known.

        Args:
            labels: [nodes, width + 1], zero where unknown, and with a last column of 1 where known.
            share: of the known labels, how many are shown.
        """
        parts = []
        for spread in self.hops(labels, LABEL_HOPS):
            mass = spread[:, -1:]
            parts += [2 * spread[:, :-1] / mass.clamp(min=1e-12), (mass / share).sqrt()]
        return torch.cat(parts, dim=1)
