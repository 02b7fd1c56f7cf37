"""Batches of many graphs."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from edgewise.graph import Graph
from edgewise.graph.indices import Indices, checked_indices
from edgewise.graph.packed import PackedGraphs, joined_graphs, joined_rows
from edgewise.graph.transfer import send, sent
from edgewise.ops.checks import check_at_least, check_count

Rows = Tensor | Iterable[Tensor] | None


class Batch(NamedTuple):
    graph: Graph
    x: Any  # each of these three is None if the loader has none
    edge_x: Any
    y: Any
    members: Tensor  # each graph's place in the loader's list

    def to(self, device: torch.device | str) -> "Batch":
        return Batch._make(send(part, device) for part in self)


class GraphLoader:
    """Batches of graphs with their features, newly shuffled for each pass.

    The graphs are packed once, so a batch costs a few array operations and needs no sorting.

    Args:
        graphs: a list of graphs, or one batch of them all.
        x, edge_x: a tensor for each graph, or one with the rows of all. Sparse ones are made dense.
        y: a row for each graph.
        members: the graphs to give, such as a training set; all by default.
        drop_last: leave out a last batch that is short.
        seed: for the order. By default it follows `torch.manual_seed`.
    """

    def __init__(
        self,
        graphs: Graph | Iterable[Graph],
        x: Rows = None,
        y: Any = None,
        *,
        edge_x: Rows = None,
        batch_size: int = 32,
        shuffle: bool = True,
        members: Indices | None = None,
        drop_last: bool = False,
        seed: int | None = None,
    ) -> None:
        check_at_least(1, batch_size=batch_size)
        graph = joined_graphs(graphs)
        self._packed = PackedGraphs(graph)
        self._x = None if x is None else joined_rows(graph, "x", x, "node")
        self._edge_x = None if edge_x is None else joined_rows(graph, "edge_x", edge_x, "edge")
        if y is not None and not isinstance(y, Tensor):
            y = torch.stack(y) if len(y) and isinstance(y[0], Tensor) else torch.as_tensor(y)
        if y is not None:
            check_count(graph, "y", y.shape, "graph")
        self._y = y
        members = range(graph.num_graphs) if members is None else members
        self._members = checked_indices("members", members, graph.num_graphs, "graphs").long().cpu()
        self.batch_size, self.shuffle, self.drop_last = batch_size, shuffle, drop_last
        self._generator = None if seed is None else torch.Generator().manual_seed(seed)

    def __len__(self) -> int:
        full, rest = divmod(len(self._members), self.batch_size)
        return full + bool(rest and not self.drop_last)

    def __iter__(self) -> Iterator[Batch]:
        members = self._members
        if self.shuffle:
            members = members[torch.randperm(len(members), generator=self._generator)]
        return map(self.select, members.split(self.batch_size)[: len(self)])

    def select(self, members: Indices) -> Batch:
        """The batch of these graphs, in this order."""
        graph, members = self._packed.select(members), torch.as_tensor(members, dtype=torch.int64)
        x, edge_x = _rows(self._x, graph.parent_nodes), _rows(self._edge_x, graph.parent_edges)
        return Batch(graph, x, edge_x, _rows(self._y, members), members)


def _rows(table: Tensor | None, index: Any) -> Tensor | None:
    return None if table is None else table.index_select(0, sent(index, table.device))
