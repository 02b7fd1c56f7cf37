"""Numbers that describe each graph's adjacency matrix as a whole."""

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.structure import Edges, Side, wide_dtype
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
        # Not a decorator, which would import the compiler with this package.
        find = _top_eigenvectors
        find = torch.compiler.disable(find) if torch.compiler.is_compiling() else find
        vector = find(graph, weight).to(graph.device, wide_dtype(dtype))
        return pool(graph, vector * (vector - propagate(graph, vector, weight, self_loops=False)))

    if weight is None:
        return graph._edges.target.cached(f"lambda max {dtype}", solve)
    if weight.requires_grad and torch.is_grad_enabled():
        weight = weight.view_as(weight)
        weight.register_hook(_refuse_second_derivative)
    return solve()


def _refuse_second_derivative(_: Tensor) -> None:
    if torch.is_grad_enabled():
        raise RuntimeError("a solved lambda_max has no second derivative by the edge weights")


@torch.no_grad()
def _top_eigenvectors(graph: Graph, weight: Tensor | None) -> Tensor:
    """Of every graph at once, each over its own nodes."""
    from scipy.sparse import coo_array, eye_array
    from scipy.sparse.linalg import eigsh

    scale = degree_scale(graph, weight, torch.float64)
    entries = scale[graph.source] * scale[graph.target] * (1 if weight is None else weight)
    if not entries.isfinite().all():
        return torch.full((graph.num_nodes,), torch.nan)
    order = graph.graph_index.cpu().argsort(stable=True)
    ends = [order.argsort()[end.cpu()].numpy() for end in (graph.target, graph.source)]
    matrix = coo_array((entries.cpu().numpy(), ends), shape=(graph.num_nodes,) * 2)
    laplacian = (eye_array(graph.num_nodes) - (matrix + matrix.T) / 2).tocsr()

    sizes = graph._members.counts().cpu().numpy()
    starts, vector = sizes.cumsum() - sizes, np.empty(graph.num_nodes)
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
    return torch.from_numpy(vector)[order.argsort()]


def squared_norm(graph: Graph, weight: Tensor | None, dtype: torch.dtype) -> Tensor:
    """‖A‖² of each graph, where repeated edges add up to one entry."""

    def merge() -> tuple[Side, Side]:
        pairs, entry = (graph.target * graph.num_nodes + graph.source).unique(return_inverse=True)
        owners = graph._members.index[pairs // max(graph.num_nodes, 1)]
        return Side(entry.int(), len(pairs)), Side(owners, graph.num_graphs)

    entries, owners = graph._edges.target.cached("entries", merge)
    if weight is None:
        values = entries.counts().to(dtype)
    else:
        check_weight(graph, weight)
        values = reduce_over(Edges(None, entries), weight.to(dtype), None, "sum")
    return reduce_over(Edges(None, owners), values.square(), None, "sum")
