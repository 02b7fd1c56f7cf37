"""Several weights per edge, and a matrix for each: the heart of MoNet and MPNN."""

from torch import Tensor

from edgewise.graph import Graph
from edgewise.ops import primitives
from edgewise.ops.backends import backend_for, readable_by, widened
from edgewise.ops.checks import check_floats, check_rows, check_same_precision


def mix(graph: Graph, x: Tensor, weight: Tensor, matrices: Tensor) -> Tensor:
    """Σ_v Σ_k weight[e, k] x_v @ matrices[k] at each target, with no matrix made per edge.

    x is [nodes, in_dim], weight is [edges, K] and matrices is [K, in_dim, out_dim].
    """
    check_rows(graph, "x", x, "node")
    check_rows(graph, "weight", weight, "edge")
    check_floats("matrices", matrices, graph.device)
    check_same_precision("weight", weight, "x", x)
    check_same_precision("matrices", matrices, "x", x)
    if x.ndim != 2 or weight.ndim != 2 or matrices.shape[:-1] != (weight.shape[1], x.shape[1]):
        raise ValueError(
            "x, weight and matrices must have shapes [nodes, in_dim], [edges, K] and "
            f"[K, in_dim, out_dim], not {list(x.shape)}, {list(weight.shape)} and "
            f"{list(matrices.shape)}"
        )
    backend = backend_for(x) if matrices.numel() else "reference"
    rows = readable_by(backend, x)
    out = primitives.mixture(backend, graph._edges, rows, widened(weight), matrices.to(rows.dtype))
    return out.to(x.dtype)
