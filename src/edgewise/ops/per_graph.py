"""Operations between the graphs of a batch and their nodes or edges."""

import torch
from torch import Tensor

from edgewise._kernels.structure import Edges, Side
from edgewise.graph import Graph
from edgewise.ops.checks import check_rows, check_same_precision, check_shape
from edgewise.ops.per_edge import dot_over, softmax_over
from edgewise.ops.reductions import reduce_over


def pool(graph: Graph, x: Tensor, reduce: str = "sum", *, weight: Tensor | None = None) -> Tensor:
    """Reduce the nodes of each graph in a batch: [nodes, ...] to [graphs, ...].

    `weight`, one number for each node, multiplies its row.
    """
    check_rows(graph, "x", x, "node")
    if weight is None:
        return reduce_over(Edges(None, graph._members), x, None, reduce)
    check_rows(graph, "weight", weight, "node")
    check_shape("weight", weight, (graph.num_nodes,))
    check_same_precision("weight", weight, "x", x)
    return reduce_over(_memberships(graph), x, weight, reduce)


def _memberships(graph: Graph) -> Edges:
    """An edge from each node to its graph."""
    members, size = graph._members, graph.num_nodes

    def nodes() -> Side:
        return Side.shared(torch.arange(size, dtype=torch.int32, device=graph.device), size)

    return Edges(members.cached("nodes", nodes), members)


def node_dot(graph: Graph, x: Tensor, graph_x: Tensor) -> Tensor:
    """Each node's dot product with its graph's row, over the last dimension."""
    check_rows(graph, "x", x, "node")
    check_rows(graph, "graph_x", graph_x, "graph")
    check_same_precision("graph_x", graph_x, "x", x)
    check_shape("graph_x", graph_x, (graph.num_graphs, *x.shape[1:]))
    return dot_over(_memberships(graph), x, graph_x)


def pool_edges(graph: Graph, edge_x: Tensor, reduce: str = "sum") -> Tensor:
    """Reduce the edges of each graph in a batch: [edges, ...] to [graphs, ...]."""
    check_rows(graph, "edge_x", edge_x, "edge")
    members, target = graph._members, graph._edges.target
    owners = target.cached(
        "graphs", lambda: Side(members.index.index_select(0, target.index), members.size)
    )
    return reduce_over(Edges(None, owners), edge_x, None, reduce)


def unpool(graph: Graph, graph_x: Tensor, *, plus: Tensor | None = None) -> Tensor:
    """Each node's row of `graph_x`: [graphs, ...] to [nodes, ...]. `plus` is as in `aggregate`."""
    check_rows(graph, "graph_x", graph_x, "graph")
    return reduce_over(_memberships(graph).reversed(), graph_x, None, "sum", plus)


def node_softmax(graph: Graph, scores: Tensor) -> Tensor:
    """Softmax of `scores`, [nodes, ...], over the nodes of each graph."""
    check_rows(graph, "scores", scores, "node")
    return softmax_over(graph._members, scores)


def pool_outer(graph: Graph, left: Tensor, right: Tensor) -> Tensor:
    """`left.T @ right` over each graph's nodes: [nodes, a] and [nodes, b] give [graphs, a, b]."""
    for name, x in ("left", left), ("right", right):
        check_rows(graph, name, x, "node")
        if x.ndim != 2:
            raise ValueError(f"{name} must have shape [nodes, width], not {list(x.shape)}")
    if torch.compiler.is_exporting():  # ONNX can neither search nor sort stably
        return pool(graph, left[:, :, None] * right[:, None])
    length, places, owners = graph._members.cached("strips", lambda: _strips(graph._members))

    def in_strips(x: Tensor) -> Tensor:
        shape = owners.index.shape[0], length, x.shape[1]
        return x.new_zeros(shape[0] * length, shape[2]).index_copy(0, places, x).view(shape)

    return reduce_over(Edges(None, owners), in_strips(left).mT @ in_strips(right), None, "sum")


def _strips(members: Side) -> tuple[int, Tensor, Side]:
    """Cut the graphs into strips of one length, for one batched product.

    A strip is as long as the mean graph, so padding at most doubles the rows, however large the
    largest is. Gives the length, each node's place, and each strip's graph.
    """
    nodes, graphs, counts = members.index.shape[0], members.size, members.counts()
    length = torch.sym_max(1, (nodes + graphs - 1) // torch.sym_max(graphs, 1))
    strips = (counts + (length - 1)) // length
    ends = strips.cumsum(0)
    owner, order = members.index.sort(stable=True)
    shifts = (ends - strips) * length - (counts.cumsum(0) - counts)
    places = torch.arange(nodes, device=order.device) + shifts[owner]
    # A bound, as the true count would cost a GPU a wait for the host.
    every = torch.arange((nodes + graphs * (length - 1)) // length, device=order.device)
    owners = torch.searchsorted(ends, every, right=True).clamp(max=graphs - 1).int()
    return length, torch.empty_like(places).index_copy(0, order, places), Side(owners, graphs)
