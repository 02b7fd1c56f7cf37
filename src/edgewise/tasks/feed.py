"""A model's inputs, with the further ones that derive from the graph."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from edgewise import _scratch, ops
from edgewise.data import Data, GraphLoader
from edgewise.data.inputs import Inputs
from edgewise.data.neighbor_loader import rows_of
from edgewise.graph import Graph

_SIGNATURE_WIDTH, _SIGNATURE_HOPS = 128, (1, 2, 4)
LABEL_HOPS = 1, 2, 4, 8


class FedGraph(NamedTuple):
    graph: Graph
    edge_x: Tensor | None
    weight: Tensor | None

    def to(self, device: torch.device) -> "FedGraph":
        return FedGraph._make(None if part is None else part.to(device) for part in self)


# From a row for each node of a graph or block, to one for each node that receives.
Step = Callable[[FedGraph, Tensor], Tensor]


class Feed:
    """The whole graph on one device. A search's models share it, so each input is made once.

    Args:
        share: of the whole graph's edges, how many these are. Degrees are scaled up to match.
    """

    def __init__(self, inputs: Inputs, device: torch.device, share: float = 1.0) -> None:
        self.inputs, self.data, self.device, self.share = inputs, inputs.data, device, share
        self.home = device  # where the tensors with a row for each node lie
        self._made: dict[Any, Any] = {}

    def once(self, key: Any, make: Callable[[], Any]) -> Any:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def on(self, data: Data, share: float) -> "Feed":
        """The same nodes with a share of the edges."""
        other = Feed(self.inputs.on(data), self.device, self.share * share)
        other.x = self.x
        return other

    @cached_property
    def x(self) -> Tensor:
        return self.inputs.x.to(self.device)

    @cached_property
    def row_length(self) -> float:
        """Of x, as a root mean square, and rounded so that it is the same on any machine."""
        head = self.inputs.head
        values = head.values() if head.is_sparse_csr else head
        return float(f"{values.norm() / len(head) ** 0.5:.2g}")

    def edge_dim(self, both_ways: bool) -> int:
        edge_x = self.inputs.edge_x
        return (0 if edge_x is None else edge_x.shape[1]) + (both_ways and self.data.directed)

    def edges(self, both_ways: bool) -> FedGraph:
        """`both_ways`, a directed edge is heard at its source too."""
        is_doubled = both_ways and self.data.directed

        def make() -> FedGraph:
            graph, ids = self.data.graph, torch.from_numpy(self.data.edge_rows).long()
            if is_doubled:
                source, target, ids = graph.source, graph.target, torch.arange(2 * len(ids))
                batch: Any = {"graph_index": graph.graph_index, "num_graphs": graph.num_graphs}
                graph = Graph(
                    torch.cat([source, target]),
                    torch.cat([target, source]),
                    graph.num_nodes,
                    **batch,
                )
            return self.with_columns(graph, ids, is_doubled).to(self.device)

        return self.once(("edges", is_doubled), make)

    def with_columns(self, graph: Graph, ids: Any, is_doubled: bool) -> FedGraph:
        """For edges with the ids of `Data.adjacency`. Doubled ones get their sense as a feature."""
        rows = ids % max(1, len(self.data.pairs)) if is_doubled else ids
        edge_x, weight = (
            None if t is None else t[rows] for t in (self.inputs.edge_x, self.inputs.weight)
        )
        if is_doubled:
            sense = torch.where(ids == rows, 1.0, -1.0)[:, None]
            edge_x = sense if edge_x is None else torch.cat([edge_x, sense], dim=1)
        return FedGraph(graph, edge_x, weight)

    def loader(self, graph: Graph) -> GraphLoader:
        return self.once(id(graph), lambda: GraphLoader(graph))

    def across(self, step: Step, values: Tensor) -> Tensor:
        """One step over all edges, in both directions."""
        return step(self.edges(True), values)

    def by_rows(self, function: Callable[..., Tensor], *tables: Any) -> Tensor:
        """A function that treats each node apart."""
        return function(*tables)

    def degrees(self) -> Tensor:
        """[nodes, 2]: of edges in and out."""
        graph = self.edges(False).graph
        return torch.stack([graph.in_degree(), graph.out_degree()], 1)

    def extra_dim(self, names: Sequence[str]) -> int:
        return ("degrees" in names) * (2 + self.edge_dim(True)) + (
            "signatures" in names
        ) * _SIGNATURE_WIDTH

    def extra(self, names: Sequence[str]) -> Tensor | None:
        """The columns of "degrees" and "signatures", for those of the two that are named."""
        makers = {"degrees": self._degree_columns, "signatures": self._signatures}
        parts = [self.once(name, make) for name, make in makers.items() if name in names]
        if len(parts) < 2:
            return next(iter(parts), None)
        return self.once("all extras", lambda: self.by_rows(side_by_side, *parts))

    def _degree_columns(self) -> Tensor:
        """Log degrees, and the mean of the features of each node's edges."""
        logs = (self.degrees() / self.share).log1p_() / 2 - 1
        if not self.edge_dim(True):
            return logs
        means = self.across(lambda edges, _: ops.collect(edges.graph, edges.edge_x, "mean"), logs)  # type: ignore[arg-type]
        return self.by_rows(side_by_side, logs, means)

    def _signatures(self) -> Tensor:
        """Where a node lies in the graph: random signs, smoothed over its edges (Chen et al. 2019).

        The signs follow from the node's id, so that they do not depend on the order of rows.
        """

        def signs(hashes: np.ndarray) -> Tensor:
            keys = hashes.view(np.uint64)
            words = np.stack(
                [keys, keys * np.uint64(0x9E3779B97F4A7C15) ^ (keys >> np.uint64(29))], 1
            )
            return torch.from_numpy(np.unpackbits(words.view(np.uint8), axis=1)) * 2.0 - 1

        spread = self._hops(self.by_rows(signs, self.inputs.keys).to(self.home), _SIGNATURE_HOPS)
        return self.by_rows(lambda *each: 2 * torch.stack([*map(normalize, each)]).sum(0), *spread)

    def _hops(self, values: Tensor, wanted: Sequence[int]) -> list[Tensor]:
        """SᵏX for each k, where S is as in GCN."""
        found = []
        for hop in range(1, max(wanted) + 1):
            values = self.across(
                lambda edges, x: ops.propagate(edges.graph, x, edges.weight), values
            )
            found += [values] if hop in wanted else []
        return found

    def with_labels(self, extra: Tensor, labels: Tensor, share: float = 1.0) -> Tensor:
        """Adds, at several distances, the mean of the labels around a node and how many are known.

        Args:
            labels: [nodes, width + 1], zero where unknown, and with a last column of 1 where known.
            share: of the known labels, how many are shown.
        """

        def columns(first: Tensor, *spreads: Tensor) -> Tensor:
            parts = [first]
            for spread in spreads:
                mass = spread[:, -1:]
                parts += [2 * spread[:, :-1] / mass.clamp(min=1e-12), (mass / share).sqrt()]
            return side_by_side(*parts)

        return self.by_rows(columns, extra, *self._hops(labels, LABEL_HOPS))


def side_by_side(*tables: Tensor) -> Tensor:
    return torch.cat(tables, dim=1)


def in_stretches(function: Callable[..., Tensor], *tables: Any) -> Tensor:
    """A function of rows, in bounded memory. The result is on the CPU, and perhaps on disk."""
    rows, width = len(tables[0]), sum(int(np.prod(table.shape[1:])) for table in tables)
    parts = (
        function(*(_stretch(t, part) for t in tables)).cpu().numpy()
        for part in _scratch.steps(rows, max(width, 128))
    )
    return torch.from_numpy(_scratch.joined(parts, rows))


def _stretch(table: Any, part: slice) -> Any:
    is_sparse = getattr(table, "is_sparse_csr", False)
    return rows_of(table, torch.arange(part.start, part.stop)) if is_sparse else table[part]
