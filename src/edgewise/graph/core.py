"""One type for a graph, a batch of graphs and a sampled block."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

import torch
from torch import Tensor

from edgewise._kernels.structure import Edges, Side
from edgewise.graph import convert, selection
from edgewise.graph.indices import (
    Indices,
    check_distinct,
    check_ends,
    checked_count,
    checked_indices,
)
from edgewise.graph.transfer import sent

if TYPE_CHECKING:
    import networkx
    import scipy.sparse


_Make = TypeVar("_Make", bound=Callable[..., Any])


class _Parent(NamedTuple):
    """What a block knows of its nodes in the graph that it was cut from."""

    degree: Tensor
    lacks_loop: Tensor
    weighted_degree: Tensor | None

    def with_loops(self) -> _Parent:
        weighted = None if self.weighted_degree is None else self.weighted_degree + self.lacks_loop
        return _Parent(self.degree + self.lacks_loop, torch.zeros_like(self.lacks_loop), weighted)


def _trainable(make: _Make) -> _Make:
    """Graphs are made outside inference mode, so that one made in it can be trained on."""

    @functools.wraps(make)
    def outside(*arguments: Any, **options: Any) -> Any:
        if torch.compiler.is_compiling() or not torch.is_inference_mode_enabled():
            return make(*arguments, **options)
        with torch.inference_mode(False):
            return make(*arguments, **options)

    return cast(_Make, outside)


class Graph:
    """Directed edges from `source[e]` to `target[e]`, among nodes 0 to `num_nodes - 1`.

    A graph holds structure only. It copies its inputs and never changes, and whatever derives
    from it is built once, on first use. Nothing is symmetrised, and repeated edges each count.

    Args:
        graph_index: for a batch, the graph that each node belongs to.
        num_graphs: for a batch, needed only if its last graphs are empty.
    """

    _edges: Edges
    _batch: Side | None = None
    _parent: _Parent | None = None
    _parent_nodes: Tensor | None = None
    _parent_edges: Tensor | None = None

    @_trainable
    def __init__(
        self,
        source: Indices,
        target: Indices,
        num_nodes: int,
        *,
        graph_index: Indices | None = None,
        num_graphs: int | None = None,
    ) -> None:
        num_nodes = checked_count("num_nodes", num_nodes)
        source = checked_indices("source", source, num_nodes)
        target = checked_indices("target", target, num_nodes)
        check_ends(source, target)
        self._connect(source, target, num_nodes, num_nodes)
        if graph_index is not None or num_graphs is not None:
            self._batch = selection.checked_members(
                graph_index, num_graphs, source, target, num_nodes
            )

    def _connect(self, source: Tensor, target: Tensor, num_nodes: int, num_targets: int) -> Graph:
        """Take these indices unchecked. Caches hang on them, so no other graph may have them."""
        self._source = Side.shared(source.int(), num_nodes)
        self._edges = Edges(self._source, Side.shared(target.int(), num_targets))
        return self

    @property
    def source(self) -> Tensor:
        """Each edge's sender, as a fresh int64 tensor."""
        return self._source.index.long()

    @property
    def target(self) -> Tensor:
        """Each edge's receiver, as a fresh int64 tensor."""
        return self._edges.target.index.long()

    @property
    def num_nodes(self) -> int:
        return self._source.size

    @property
    def num_targets(self) -> int:
        """How many of the first nodes receive: all of them, except in a block."""
        return self._edges.target.size

    @property
    def num_edges(self) -> int:
        return self._edges.num_edges

    @property
    def num_graphs(self) -> int:
        return 1 if self._batch is None else self._batch.size

    @property
    def graph_index(self) -> Tensor:
        """The graph that each node belongs to."""
        return self._members.index.long()

    @property
    def device(self) -> torch.device:
        return self._source.index.device

    @property
    def parent_nodes(self) -> Tensor | None:
        """After `subgraph`, `block` or a loader, each node's number in the graph it came from."""
        return self._parent_nodes

    @property
    def parent_edges(self) -> Tensor | None:
        """After `subgraph`, `block` or `to_undirected`, the edge that each edge came from."""
        return self._parent_edges

    def in_degree(self) -> Tensor:
        return self._edges.target.counts().clone()

    def out_degree(self) -> Tensor:
        return self._source.counts().clone()

    def __repr__(self) -> str:
        sizes = f"num_nodes={self.num_nodes}, num_edges={self.num_edges}"
        if self._batch is not None:
            sizes += f", num_graphs={self.num_graphs}"
        if self._parent is not None:
            sizes += f", num_targets={self.num_targets}"
        return f"Graph({sizes}, device='{self.device}')"

    @property
    def _members(self) -> Side:
        return self._batch or self._source.cached(
            "members", lambda: Side(self._source.index.new_zeros(self.num_nodes), 1)
        )

    def _lacks_loop(self) -> Tensor:
        """For each target, whether it has no edge to itself."""

        def find() -> Tensor:
            target = self._edges.target.index
            return self._edges.target.total((self._source.index == target).int()) == 0

        return self._edges.target.cached("lacks loop", find)

    def _whole_degree(self) -> Tensor:
        return self._edges.target.counts() if self._parent is None else self._parent.degree

    def _whole_lacks_loop(self) -> Tensor:
        return self._lacks_loop() if self._parent is None else self._parent.lacks_loop

    def _refuse_block(self, action: str) -> None:
        if self._parent is not None:
            raise ValueError(f"{action} needs a whole graph, and this is a block")

    @_trainable
    def to(self, device: torch.device | str | int, non_blocking: bool = False) -> Graph:
        """With `non_blocking`, a copy to a GPU runs beside the work that is queued there."""

        def move(tensor: Any) -> Any:
            if tensor is None:
                return None
            return sent(tensor, device) if non_blocking else tensor.to(device)

        source = move(self._source.index)
        if source is self._source.index:
            return self
        target = move(self._edges.target.index)
        moved = copy.copy(self)._connect(source, target, self.num_nodes, self.num_targets)
        moved._batch = self._batch and Side.shared(move(self._batch.index), self.num_graphs)
        moved._parent = self._parent and _Parent(*map(move, self._parent))
        moved._parent_nodes, moved._parent_edges = (
            move(self._parent_nodes),
            move(self._parent_edges),
        )
        return moved

    @staticmethod
    @_trainable
    def batch(graphs: Iterable[Graph]) -> Graph:
        """These graphs side by side, with nodes and edges in order. A batch adds its members."""
        graphs = list(graphs)
        if not graphs:
            return Graph([], [], 0, graph_index=[], num_graphs=0)
        for graph in graphs:
            if not isinstance(graph, Graph):
                raise TypeError(f"Graph.batch takes graphs, not {type(graph).__name__}")
            graph._refuse_block("Graph.batch")
        sources = [graph._source.index for graph in graphs]
        if len(devices := {index.device for index in sources}) > 1:
            raise ValueError(f"graphs are on devices {' and '.join(sorted(map(str, devices)))}")
        *node_starts, num_nodes = accumulate((graph.num_nodes for graph in graphs), initial=0)
        *graph_starts, num_graphs = accumulate((graph.num_graphs for graph in graphs), initial=0)
        checked_count("the number of nodes", num_nodes)

        source = selection.join(sources, node_starts)
        target = selection.join([graph._edges.target.index for graph in graphs], node_starts)
        if any(graph._batch for graph in graphs):
            members = selection.join([graph._members.index for graph in graphs], graph_starts)
        else:
            sizes = source.new_tensor([*node_starts, num_nodes]).diff()
            members = torch.repeat_interleave(sizes, output_size=num_nodes)
        batch = Graph.__new__(Graph)._connect(source, target, num_nodes, num_nodes)
        batch._batch = Side.shared(members, num_graphs)
        return batch

    @staticmethod
    @_trainable
    def complete(size: int, count: int = 1, *, loops: bool = False, device: Any = None) -> Graph:
        """A batch of `count` graphs with all edges among `size` nodes, target by target."""
        size, count = checked_count("size", size), checked_count("count", count)
        num_nodes = checked_count("the number of nodes", count * size)
        nodes = torch.arange(num_nodes, dtype=torch.int32, device=device)[:, None]
        own, others = nodes % max(size, 1), torch.arange(max(size - (not loops), 0), device=device)
        source = nodes - own + (others if loops else others + (others >= own))
        ends = source.flatten(), nodes.expand_as(source).flatten().clone()
        batch = Graph.__new__(Graph)._connect(*ends, num_nodes, num_nodes)
        batch._batch = Side.shared(nodes[:, 0] // max(size, 1), count)
        return batch

    def with_self_loops(self) -> Graph:
        """With a loop for each node that has none, after the present edges and in node order."""
        return self._edges.target.cached("with loops", self._add_loops)

    def _add_loops(self) -> Graph:
        (nodes,) = self._lacks_loop().nonzero(as_tuple=True)
        ends = torch.cat([self.source, nodes]), torch.cat([self.target, nodes])
        looped = Graph.__new__(Graph)._connect(*ends, self.num_nodes, self.num_targets)
        looped._batch, looped._parent_nodes = self._batch, self._parent_nodes
        if self._parent is not None:
            looped._parent = self._parent.with_loops()
        return looped

    @_trainable
    def to_undirected(self) -> Graph:
        """With the reverse of each edge that lacks one. `weight[result.parent_edges]` fits it."""
        self._refuse_block("to_undirected")
        source, target = self.source, self.target
        unmatched = selection.without_reverse(source, target, self.num_nodes)
        ends = torch.cat([source, target[unmatched]]), torch.cat([target, source[unmatched]])
        both = Graph.__new__(Graph)._connect(*ends, self.num_nodes, self.num_nodes)
        both._batch = self._batch
        both._parent_edges = torch.cat(
            [torch.arange(self.num_edges, device=self.device), unmatched]
        )
        return both

    @_trainable
    def subgraph(self, nodes: Indices) -> Graph:
        """These nodes, numbered in the order given, and the edges among them."""
        self._refuse_block("subgraph")
        nodes = self._distinct_nodes("nodes", nodes)
        numbers = selection.numbering(nodes, self.num_nodes)
        (edges,) = ((numbers[self.source] >= 0) & (numbers[self.target] >= 0)).nonzero(
            as_tuple=True
        )
        return self._cut(nodes, edges, len(nodes))

    @_trainable
    def block(
        self, targets: Indices, edges: Indices | None = None, weight: Tensor | None = None
    ) -> Graph:
        """What one layer needs to compute `targets`: they come first, then their other senders.

        A layer takes `x[block.parent_nodes]`, and returns a row for each target.

        Args:
            edges: a sample of the edges into `targets`; all of them by default.
            weight: this graph's edge weights, if a layer is to normalise by weighted degrees.
        """
        self._refuse_block("block")
        targets = self._distinct_nodes("targets", targets)
        nodes, edges = selection.senders_of(
            targets, edges, self.source, self.target, self.num_nodes
        )
        block = self._cut(nodes, edges, len(targets))
        weighted = (
            None if weight is None else selection.weighted_degree(weight, self._edges.target)[nodes]
        )
        block._parent = _Parent(self._whole_degree()[nodes], self._lacks_loop()[nodes], weighted)
        return block

    def _distinct_nodes(self, name: str, nodes: Indices) -> Tensor:
        nodes = checked_indices(name, nodes, self.num_nodes).to(self.device, torch.int64)
        check_distinct(name, nodes)
        return nodes

    def _cut(self, nodes: Tensor, edges: Tensor, num_targets: int) -> Graph:
        numbers = selection.numbering(nodes, self.num_nodes)
        source, target = (
            numbers[self._source.index[edges]],
            numbers[self._edges.target.index[edges]],
        )
        cut = Graph.__new__(Graph)._connect(source, target, len(nodes), num_targets)
        cut._batch = self._batch and Side.shared(self._batch.index[nodes], self.num_graphs)
        cut._parent_nodes, cut._parent_edges = nodes, edges
        return cut

    @staticmethod
    def from_scipy(matrix: Any) -> Graph:
        """An edge from row to column for each stored entry, in the order of `tocoo().data`."""
        return Graph(*convert.read_scipy(matrix))

    @staticmethod
    def from_networkx(graph: networkx.Graph) -> Graph:
        """Nodes are numbered in the order of `graph.nodes`, and edges follow `graph.edges`.

        An undirected graph's edges are then repeated in reverse, loops apart, and
        `parent_edges` gives each edge's place in `graph.edges`.
        """
        source, target, places = convert.read_networkx(graph)
        result = Graph(source, target, len(graph))
        result._parent_edges = places
        return result

    @staticmethod
    def from_pyg(data: Any) -> Graph:
        """The structure of a PyG `Data` or `Batch`, in the order of its `edge_index`."""
        return Graph(**convert.read_pyg(data))

    def to_scipy(self, weight: Tensor | None = None) -> scipy.sparse.coo_array:
        """Entry [source, target] for each edge, in edge order. Repeated edges stay apart."""
        return convert.write_scipy(self.source, self.target, self.num_nodes, weight)

    def to_networkx(self, weight: Tensor | None = None) -> networkx.MultiDiGraph:
        return convert.write_networkx(self.source, self.target, self.num_nodes, weight)

    def to_pyg(self, **attributes: Any) -> Any:
        """A PyG `Data` with these attributes, such as `x`. A batch also gets `batch`."""
        if self._batch is not None:
            attributes |= {"batch": self.graph_index, "num_graphs": self.num_graphs}
        return convert.write_pyg(self.source, self.target, self.num_nodes, attributes)
