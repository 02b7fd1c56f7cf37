"""Numbers that describe each graph's adjacency matrix as a whole."""

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.structure import Edges, Side, is_tracing, wide_dtype
from edgewise.graph import Graph
from edgewise.ops.checks import check_graph, check_weight
from edgewise.ops.per_graph import pool
from edgewise.ops.propagation import degree_scale, propagate
from edgewise.ops.reductions import reduce_over

_MOST_DENSE_NODES = 200  # from here Lanczos beats a dense solver


def largest_eigenvalue(graph: Graph, weight: Tensor | None, dtype: torch.dtype) -> Tensor:
    """λmax of each graph's L = I − D^-½ A D^-½. A directed graph's is that of (L + Lᵀ) / 2.

    It is taken as vᵀLv for the solved eigenvector v, and so has a gradient for `weight`.
    """
    check_graph(graph)
    graph._refuse_block("solving for lambda_max")

    def solve() -> Tensor:
        find = _solved_later if is_tracing() else _top_eigenvectors
        given = None if weight is None else weight.detach()
        scale = degree_scale(graph, given, torch.float64)
        source, target = graph.source, graph.target
        entries = scale[source] * scale[target] * (1 if given is None else given)
        vector = find(source, target, entries, graph.graph_index).to(wide_dtype(dtype))
        return pool(graph, vector * (vector - propagate(graph, vector, weight, self_loops=False)))

    if weight is None:
        return graph._edges.target.cached(f"lambda max {dtype}", solve)
    if weight.requires_grad and torch.is_grad_enabled() and not torch.compiler.is_compiling():
        weight = weight.view_as(weight)
        weight.register_hook(_refuse_second_derivative)
    return solve()


def _refuse_second_derivative(_: Tensor) -> None:
    if torch.is_grad_enabled():
        raise RuntimeError("a solved lambda_max has no second derivative by the edge weights")


def _top_eigenvectors(source: Tensor, target: Tensor, entries: Tensor, members: Tensor) -> Tensor:
    """Of every graph at once, each over its own nodes."""
    from scipy.sparse import coo_array, eye_array
    from scipy.sparse.linalg import eigsh

    count = len(members)
    if not entries.isfinite().all():
        return entries.new_full((count,), torch.nan)
    order = members.cpu().argsort(stable=True)
    ends = [order.argsort()[end.cpu()].numpy() for end in (target, source)]
    matrix = coo_array((entries.cpu().numpy(), ends), shape=(count, count))
    laplacian = (eye_array(count) - (matrix + matrix.T) / 2).tocsr()

    sizes = members.cpu().bincount().numpy()
    starts, vector = sizes.cumsum() - sizes, np.empty(count)
    for size in np.unique(sizes[sizes > 0]):
        nodes = starts[sizes == size, None] + np.arange(size)
        if size <= _MOST_DENSE_NODES:
            rows, blocks = laplacian[nodes.ravel()].tocoo(), np.zeros((nodes.size, size))
            blocks[rows.row, rows.col - nodes[rows.row // size, 0]] = rows.data
            vector[nodes] = np.linalg.eigh(blocks.reshape(-1, size, size))[1][..., -1]
            continue
        start = np.random.default_rng(0).normal(size=size)
        for own in nodes:
            # Shifted, as the tolerance is relative and λmax may be 0.
            block = laplacian[own][:, own] + eye_array(size)
            vector[own] = eigsh(block, 1, which="LA", v0=start, tol=1e-6)[1][:, 0]
    return torch.from_numpy(vector)[order.argsort()].to(entries.device)


_solved_later = torch.library.custom_op(
    "edgewise::top_eigenvectors", _top_eigenvectors, mutates_args=()
)
_solved_later.register_fake(
    lambda source, target, entries, members: entries.new_empty(members.shape)
)


def squared_norm(graph: Graph, weight: Tensor | None, dtype: torch.dtype) -> Tensor:
    """‖A‖² of each graph, where repeated edges add up to one entry."""

    def merge() -> tuple[Side, Side]:
        """There is room for an entry per edge, as the true count would cost a GPU a wait."""
        pairs, order = (graph.target * graph.num_nodes + graph.source).sort()
        places = (pairs != torch.cat([pairs[:1], pairs[:-1]])).cumsum(0)
        entry = torch.zeros_like(places).scatter(0, order, places)
        members = graph._members.index.index_select(0, graph.source)
        owners = torch.zeros_like(members).scatter(0, entry, members)
        return Side(entry.int(), graph.num_edges), Side(owners, graph.num_graphs)

    entries, owners = graph._edges.target.cached("entries", merge)
    if weight is None:
        values = entries.counts().to(dtype)
    else:
        check_weight(graph, weight)
        values = reduce_over(Edges(None, entries), weight.to(dtype), None, "sum")
    return reduce_over(Edges(None, owners), values.square(), None, "sum")
