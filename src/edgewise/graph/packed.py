"""Many graphs in a few arrays, from which any batch is cut without a loop or a sort."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.structure import Csr, Side, group_by_sorting
from edgewise.graph.core import Graph
from edgewise.graph.indices import Indices, checked_count, checked_indices
from edgewise.graph.transfer import sent


def joined_graphs(graphs: Graph | Iterable[Graph]) -> Graph:
    return graphs if isinstance(graphs, Graph) else Graph.batch(graphs)


def _owners(graph: Graph, per: str) -> Tensor:
    members = graph._members.index
    return members if per == "node" else members[graph._source.index]


def joined_rows(graph: Graph, name: str, rows: Tensor | Iterable[Any], per: str) -> Tensor:
    """One tensor with a row per "node" or "edge" of a batch, from that or from one per graph."""
    owners = _owners(graph, per)
    if isinstance(rows, Tensor | np.ndarray):
        rows = torch.as_tensor(rows).to_dense()
        if rows.shape[:1] != owners.shape:
            raise ValueError(
                f"{name} must have one row per {per}, {len(owners)} in all, "
                f"but has shape {tuple(rows.shape)}"
            )
        return rows
    parts = [torch.as_tensor(part).to_dense() for part in rows]
    if len(parts) != graph.num_graphs:
        raise ValueError(f"{name} has {len(parts)} tensors for {graph.num_graphs} graphs")
    counts = owners.bincount(minlength=graph.num_graphs).tolist()
    for number, (part, count) in enumerate(zip(parts, counts, strict=True)):
        if part.shape[:1] != (count,):
            raise ValueError(
                f"{name}[{number}] has shape {tuple(part.shape)}, "
                f"but graph {number} has {count} {per}s"
            )
    # An empty tensor's dtype and width are often accidents.
    joined = torch.cat([part for part in parts if len(part)] or parts[:1] or [torch.empty(0)])
    is_grouped = (owners.diff() >= 0).all()
    return joined if is_grouped else joined[owners.argsort(stable=True).argsort().to(joined.device)]


class PackedGraphs:
    """The members of a batch, each with its edges already sorted in both directions."""

    def __init__(self, graph: Graph) -> None:
        graph._refuse_block("packing")
        node_owners, nodes = _owners(graph, "node").sort(stable=True)
        edge_owners, edges = _owners(graph, "edge").sort(stable=True)
        self.num_graphs = graph.num_graphs
        counts = torch.stack([o.bincount(minlength=len(self)) for o in (node_owners, edge_owners)])
        starts = counts.cumsum(1) - counts
        self._spans = torch.stack([counts, starts]).cpu().numpy()

        numbers = nodes.argsort()
        source, target = numbers[graph.source[edges]], numbers[graph.target[edges]]
        (out_starts, out_ids), (in_starts, in_ids) = (
            group_by_sorting(Side(end, len(nodes))) for end in (source, target)
        )
        # Everything is counted from its own graph's first node or edge.
        first_node, first_edge = starts[:, edge_owners]
        ends = torch.stack([source, target, target[out_ids], source[in_ids]]) - first_node
        self._ends, self._ids = ends.int(), (torch.stack([out_ids, in_ids]) - first_edge).int()
        self._offsets = torch.stack([out_starts, in_starts])[:, :-1] - starts[1, node_owners]
        self._nodes, self._edges = nodes, edges

    def __len__(self) -> int:
        return self.num_graphs

    @torch.inference_mode(False)
    def select(self, members: Indices) -> Graph:
        """These graphs as a batch, whose `parent_nodes` and `parent_edges` pick its features."""
        members = checked_indices("members", members, len(self), "graphs").cpu()
        counts, old_starts = self._spans[:, :, members.numpy()]
        new_starts = counts.cumsum(1) - counts
        num_nodes, num_edges = (checked_count("a batch's size", n) for n in counts.sum(1).tolist())

        def spread(kind: int, values: np.ndarray, dtype: type = np.int64) -> Tensor:
            """Each graph's value, for each of its nodes (0) or edges (1)."""
            repeated: np.ndarray = values.astype(dtype).repeat(counts[kind])
            return sent(torch.from_numpy(repeated), self._nodes.device)

        nodes, edges = (
            spread(kind, old_starts[kind] - new_starts[kind])
            + torch.arange(total, device=self._nodes.device)
            for kind, total in enumerate((num_nodes, num_edges))
        )
        first_node, first_edge = (spread(1, starts, np.int32) for starts in new_starts)
        source, target, receivers, senders = (
            row.index_select(0, edges) + first_node for row in self._ends
        )
        batch = Graph.__new__(Graph)._connect(source, target, num_nodes, num_nodes)
        batch._batch = Side.shared(spread(0, np.arange(len(members)), np.int32), len(members))
        batch._parent_nodes = self._nodes.index_select(0, nodes)
        batch._parent_edges = self._edges.index_select(0, edges)

        shifts, last = spread(0, new_starts[1]), nodes.new_full((1,), num_edges)
        directions = (batch._edges.reversed(), receivers), (batch._edges, senders)
        for (direction, columns), offsets, ids in zip(
            directions, self._offsets, self._ids, strict=True
        ):
            offsets = torch.cat([offsets.index_select(0, nodes) + shifts, last])
            direction.adopt(Csr(offsets, columns, ids.index_select(0, edges) + first_edge))
        return batch
