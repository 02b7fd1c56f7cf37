"""Battaglia et al. 2018, "Relational inductive biases, deep learning, and graph networks"."""

from typing import Any, NamedTuple

from torch import Tensor, nn

from edgewise import ops
from edgewise.graph import Graph
from edgewise.nn.steps import Module
from edgewise.nn.user_modules import call, call_on_edges
from edgewise.ops.checks import check_graph, check_reduce, check_row_count


class GraphState(NamedTuple):
    """Features per node, edge and graph. `block(graph, *state)` carries on from it."""

    x: Any
    edge_x: Any
    graph_x: Any


class GraphNetwork(nn.Module):
    """e' = ψ(x_u, x_v, e, g), then x' = φ(x_u, ⊕ e', g), then g' = ρ(⊕ x', ⊕ e', g).

    Every input is optional, and is then left out of the arguments. So is every update, whose
    features then pass through. Modules are called as in `MessagePassing`.

    Args:
        edge_update, node_update, graph_update: ψ, φ and ρ.
        reduce, graph_reduce: ⊕ at a node, and over a graph (by default the same).
        residual: add each input to its update, once all three are done.
    """

    def __init__(
        self,
        edge_update: Module | None = None,
        node_update: Module | None = None,
        graph_update: Module | None = None,
        reduce: str = "sum",
        *,
        graph_reduce: str | None = None,
        residual: bool = False,
        chunk_size: int | None = None,
    ) -> None:
        super().__init__()
        self.edge_update, self.node_update, self.graph_update = (
            edge_update,
            node_update,
            graph_update,
        )
        self.reduce, self.graph_reduce = reduce, graph_reduce or reduce
        self.residual, self.chunk_size = residual, chunk_size
        check_reduce(self.reduce)
        check_reduce(self.graph_reduce)

    def forward(
        self,
        graph: Graph,
        x: ops.Features | None = None,
        edge_x: Tensor | None = None,
        graph_x: Tensor | None = None,
    ) -> GraphState:
        check_graph(graph)
        if x is None and edge_x is None and graph_x is None:
            raise ValueError("a Graph Network needs at least one of x, edge_x and graph_x")
        if edge_x is not None:
            check_row_count(graph, "edge_x", edge_x, "edge")
        own = None if x is None else ops.targets_of(graph, x)
        shared = None if graph_x is None else ops.targets_of(graph, ops.unpool(graph, graph_x))
        nodes, edges, graphs = before = GraphState(own, edge_x, graph_x)

        if self.edge_update is not None:
            inputs = ("target", own), ("source", x), ("edge", edge_x), ("target", shared)
            edges = call_on_edges(graph, self.edge_update, inputs, chunk_size=self.chunk_size)
        if self.node_update is not None:
            received = None if edges is None else ops.collect(graph, edges, self.reduce)
            nodes = call(self.node_update, own, received, shared)
        if self.graph_update is not None:
            graph._refuse_block("a graph update")
            of_nodes = (
                None if nodes is None else ops.pool(graph, ops.dense(nodes), self.graph_reduce)
            )
            of_edges = None if edges is None else ops.pool_edges(graph, edges, self.graph_reduce)
            graphs = call(self.graph_update, of_nodes, of_edges, graph_x)

        after = GraphState(nodes, edges, graphs)
        return (
            GraphState(*map(_with_skip, after._fields, before, after)) if self.residual else after
        )


def _with_skip(name: str, old: Any, new: Any) -> Any:
    if old is None or new is old:
        return new
    if old.shape != new.shape:
        raise ValueError(
            f"residual=True needs {name} to keep its shape, "
            f"but {tuple(old.shape)} became {tuple(new.shape)}"
        )
    return new + ops.dense(old)
