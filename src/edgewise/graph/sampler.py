"""Neighbour sampling, as in Hamilton, Ying and Leskovec 2017."""

import operator
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.cpu import sampling
from edgewise._kernels.cpu.threads import alone
from edgewise._kernels.structure import Csr, wide_dtype
from edgewise.graph.adjacency import Adjacency
from edgewise.graph.core import Graph, _Parent
from edgewise.graph.indices import Indices, check_distinct, checked_count, checked_indices

__all__ = ["NeighborSampler", "Sample", "alone"]
_spare = threading.local()


class Sample(NamedTuple):
    nodes: Tensor  # whose inputs are needed; those that were asked for come first
    blocks: list[Graph]  # the first layer's first

    def to(self, device: torch.device | str) -> "Sample":
        return Sample(self.nodes.to(device), [block.to(device) for block in self.blocks])


class NeighborSampler:
    """For each layer, some of the edges into the nodes that the next layer needs.

    A node's edges are drawn uniformly and without replacement, afresh for each layer and each
    call. One seed gives the same draws on any number of threads.

    Args:
        fanouts: how many edges a node keeps, from the targets outward. -1 keeps all.
        weight: the graph's edge weights, if a layer is to normalise by weighted degrees.
    """

    def __init__(
        self,
        graph: Graph | Adjacency,
        fanouts: Sequence[int],
        seed: int = 0,
        *,
        weight: Tensor | None = None,
    ) -> None:
        if not isinstance(graph, Graph | Adjacency):
            raise TypeError(f"NeighborSampler takes a Graph, not {type(graph).__name__}")
        self.fanouts, self.seed, self._calls = [*map(operator.index, fanouts)], seed, 0
        if not self.fanouts or min(self.fanouts) < -1:
            raise ValueError(f"fanouts needs a count for each layer, or -1 for all, not {fanouts}")
        self.adjacency = Adjacency.of_graph(graph) if isinstance(graph, Graph) else graph
        self._device = graph.device if isinstance(graph, Graph) else torch.device("cpu")
        self._weights: tuple[np.ndarray, np.ndarray] | None = None  # of edges, and of nodes
        if weight is not None:
            if isinstance(graph, Graph) and weight.shape != (graph.num_edges,):
                raise ValueError(
                    f"weight must have shape [{graph.num_edges}], not {list(weight.shape)}"
                )
            wide = weight.detach().to("cpu", wide_dtype(weight.dtype)).numpy()
            self._weights = wide, self.adjacency.weighted_degree(wide)

    def with_fanouts(self, fanouts: Sequence[int]) -> "NeighborSampler":
        """Another sampler on the same graph, which costs nothing to make."""
        other = NeighborSampler(self.adjacency, fanouts, self.seed)
        other._device, other._weights = self._device, self._weights
        return other

    def new_draw(self) -> int:
        """The number of a draw that has not been used."""
        self._calls += 1
        return self._calls

    @torch.inference_mode(False)
    def sample(self, nodes: Indices, *, hide: Any = None, draw: int | None = None) -> Sample:
        """The blocks that give these nodes' outputs, in this order.

        Args:
            hide: pairs of nodes, [pairs, 2]. The sample is that of the graph without the edges
                between them, in either direction. Use it for the links that are being predicted.
            draw: a number that repeats a draw. Within one, each node gets the same edges
                whichever others are asked for.
        """
        count = self.adjacency.num_nodes
        asked = checked_indices("nodes", nodes, count).cpu().long()
        if (np.diff(np.sort(asked.numpy())) == 0).any():  # which is quicker than torch's way
            check_distinct("nodes", asked)
        hidden = np.empty(0, np.int64) if hide is None else self._positions_between(hide)
        entropy = [self.seed % 2**64, (self.new_draw() if draw is None else draw) % 2**64]
        keys = np.random.SeedSequence(entropy).generate_state(len(self.fanouts), np.uint64) >> 1
        if len(getattr(_spare, "zeros", ())) < count:
            _spare.zeros = np.zeros(count, np.int32)

        blocks, targets = [], asked.numpy()
        starts, degrees, _ = self._spans(targets, hidden)
        for fanout, key in zip(self.fanouts, keys.tolist(), strict=True):
            counts = degrees if fanout < 0 else np.minimum(degrees, fanout)
            offsets = np.zeros(len(counts) + 1, np.int64)
            counts.cumsum(out=offsets[1:])
            checked_count("the number of sampled edges", int(offsets[-1]))
            positions, receivers = sampling.draw(targets, starts, degrees, offsets, key)
            if len(hidden):
                positions += np.searchsorted(hidden - np.arange(len(hidden)), positions, "right")
            senders, ids = sampling.look_up_edges(positions, *self.adjacency[1:3])
            targets = sampling.number(senders, targets, _spare.zeros[:count])
            starts, degrees, lacks_loop = self._spans(targets, hidden)
            weighted = self._weighted_degree(targets, degrees, hidden)
            parent = _Parent(torch.from_numpy(degrees), torch.from_numpy(lacks_loop), weighted)
            blocks.append(_block(senders, receivers, offsets, counts, parent))
            blocks[-1]._parent_nodes = torch.from_numpy(targets)
            blocks[-1]._parent_edges = None if ids is None else torch.from_numpy(ids)
        sample = Sample(torch.from_numpy(targets), blocks[::-1])
        return sample if self._device.type == "cpu" else sample.to(self._device)

    def _spans(self, nodes: np.ndarray, hidden: np.ndarray) -> list[np.ndarray]:
        """`look_up_nodes`, as if the hidden edges were cut out."""
        starts, degrees, lacks_loop = sampling.look_up_nodes(
            nodes, self.adjacency.offsets, self.adjacency.lacks_loop
        )
        if len(hidden):
            before, through = (np.searchsorted(hidden, each) for each in (starts, starts + degrees))
            starts, degrees = starts - before, degrees - (through - before)
        return [starts, degrees, lacks_loop]

    def _weighted_degree(
        self, nodes: np.ndarray, degrees: np.ndarray, hidden: np.ndarray
    ) -> Tensor | None:
        offsets, _, edge_ids, _ = self.adjacency
        if self._weights is None or edge_ids is None:
            return None
        weight, totals = self._weights[0], self._weights[1][nodes]
        if len(hidden):
            lost = np.append(0, weight[edge_ids[hidden]].cumsum(dtype=float))
            before, after = (lost[np.searchsorted(hidden, offsets[nodes + n])] for n in (0, 1))
            totals[:] = (totals - (after - before)).clip(0) * (degrees > 0)
        return torch.from_numpy(totals)

    def _positions_between(self, pairs: Any) -> np.ndarray:
        """In order. Loops are never hidden."""
        pairs, count = torch.as_tensor(pairs), self.adjacency.num_nodes
        if pairs.numel() and pairs.shape[1:] != (2,):
            raise ValueError(f"hide must have shape [pairs, 2], not {list(pairs.shape)}")
        ends = checked_indices("hide", pairs.flatten(), count).cpu().long().numpy().reshape(-1, 2)
        ends = ends[ends[:, 0] != ends[:, 1]]
        nodes = np.unique(ends)
        starts, degrees, _ = self._spans(nodes, nodes[:0])
        positions, rows = sampling.draw(nodes, starts, degrees, np.append(0, degrees.cumsum()), 0)
        keys = nodes[rows] * count + self.adjacency.columns[positions]
        return positions[np.isin(keys, np.append(ends @ [count, 1], ends @ [1, count]))]


def _block(
    senders: np.ndarray,
    receivers: np.ndarray,
    offsets: np.ndarray,
    counts: np.ndarray,
    parent: _Parent,
) -> Graph:
    """Its edges are in order of their targets, so they are their own CSR."""
    source = torch.from_numpy(senders)
    target = torch.from_numpy(receivers)
    block = Graph.__new__(Graph)._connect(source, target, len(parent.degree), len(counts))
    edge_ids = torch.from_numpy(np.arange(len(senders), dtype=np.int32))
    block._edges.adopt(Csr(torch.from_numpy(offsets), source, edge_ids), torch.from_numpy(counts))
    block._parent = parent
    return block
