"""A model's inputs where the graph is never whole in memory."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from edgewise import _scratch
from edgewise.data import Data
from edgewise.data.inputs import Inputs
from edgewise.data.neighbor_loader import one_ahead
from edgewise.graph.sampler import NeighborSampler
from edgewise.graph.transfer import send
from edgewise.tasks import workers
from edgewise.tasks.feed import FedGraph, Feed, Step, in_stretches
from edgewise.tasks.workers import Rows

_EDGES_AT_ONCE, _SPARSE_SHARE = 1 << 17, 0.05


class Request(NamedTuple):
    nodes: Tensor
    tables: list[Rows]  # whose rows the first layer needs
    draw: int = 0


class SampledFeed(Feed):
    """Tensors of all nodes stay on the CPU, or on disk. Only blocks go to the device.

    Args:
        shard: keep only this worker's rows of x, and fetch the others from theirs.
    """

    def __init__(
        self, inputs: Inputs, device: torch.device, share: float = 1.0, shard: bool = False
    ) -> None:
        super().__init__(inputs, device, share)
        self.home, self.count = torch.device("cpu"), self.data.nodes.rows
        head = inputs.head
        # A batch's sparse rows must be sorted anew, which pays only where they are nearly empty.
        self._is_dense = not head.is_sparse_csr or head._nnz() > _SPARSE_SHARE * head.numel()
        self.is_sharded = shard and workers.count() > 1 and self._is_dense

    @cached_property
    def rows(self) -> Rows:
        """Of x."""
        nodes = workers.own_rows(self.count) if self.is_sharded else range(self.count)
        return Rows(self.inputs.features(nodes, self._is_dense), self.count, self.is_sharded)

    def on(self, data: Data, share: float) -> "SampledFeed":
        other = SampledFeed(self.inputs.on(data), self.device, self.share * share)
        other.rows = self.rows
        return other

    def sampler(self, both_ways: bool, fanouts: Iterable[int]) -> NeighborSampler:
        def make() -> NeighborSampler:
            weight = self.inputs.weight
            weight = weight.repeat(2) if weight is not None and is_doubled else weight
            return NeighborSampler(self.data.adjacency(is_doubled), [-1], weight=weight)

        is_doubled = both_ways and self.data.directed
        return self.once(("sampler", is_doubled), make).with_fanouts(list(fanouts))

    def batches(
        self, both_ways: bool, fanouts: Iterable[int], requests: Iterable[Request]
    ) -> Iterator[tuple[list[FedGraph], list[Tensor]]]:
        """Each layer's edges and each table's rows, made while the last batch is in use."""
        sampler, is_doubled = self.sampler(both_ways, fanouts), both_ways and self.data.directed
        self.edge_dim(both_ways)  # so that the edges' features are made in this thread

        def prepare(request: Request) -> tuple[list[FedGraph], list[Callable[[], Tensor]]]:
            nodes, blocks = sampler.sample(request.nodes, draw=request.draw)
            layers = [self.with_columns(block, block.parent_edges, is_doubled) for block in blocks]
            return layers, [table.start_fetching(nodes) for table in request.tables]

        for layers, fetches in one_ahead(prepare, requests):
            yield (
                [FedGraph._make(send(part, self.device) for part in edges) for edges in layers],
                [send(fetch(), self.device) for fetch in fetches],
            )

    @torch.no_grad()
    def exactly(self, both_ways: bool, step: Step, table: Rows) -> Rows:
        """One step for all nodes with all their edges. Each worker computes its own rows."""
        own, offsets = workers.own_rows(self.count), self.data.adjacency(both_ways).offsets
        costs = np.diff(offsets[own.start : own.stop + 1]) + 1
        spans = [own[part] for part in _scratch.stretches(costs, _EDGES_AT_ONCE)]
        # A worker that is done goes on answering the others.
        idle = [range(0)] * (workers.most(max(1, len(spans))) - len(spans))
        requests = (Request(torch.arange(span.start, span.stop), [table]) for span in spans + idle)
        results = (
            step(edges, x).cpu().numpy()
            for (edges,), (x,) in self.batches(both_ways, [-1], requests)
        )
        held = _scratch.joined(results, len(own))
        return Rows(torch.from_numpy(held), self.count, True)

    def across(self, step: Step, values: Tensor) -> Tensor:
        return self.exactly(True, step, Rows(values, self.count)).whole()

    def by_rows(self, function: Callable[..., Tensor], *tables: Any) -> Tensor:
        return in_stretches(function, *tables)

    def degrees(self) -> Tensor:
        inward, both = (
            np.diff(self.data.adjacency(both_ways).offsets) for both_ways in (False, True)
        )
        return torch.from_numpy(
            np.stack([inward, both - inward if self.data.directed else both], 1)
        )
