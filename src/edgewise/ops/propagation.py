"""Multiplying by the symmetrically normalised adjacency matrix."""

import torch
from torch import Tensor

from edgewise._kernels.structure import per_row, wide_dtype
from edgewise.graph import Graph
from edgewise.ops.backends import widened
from edgewise.ops.checks import check_rows, check_same_precision, check_weight
from edgewise.ops.reductions import collect, reduce_over

# Of sources and of targets, and the weight of each target's added loop.
_Scales = tuple[Tensor, Tensor, Tensor | None]


def propagate(
    graph: Graph,
    x: Tensor,
    weight: Tensor | None = None,
    *,
    self_loops: bool = True,
    factor: float | Tensor = 1.0,
    plus: Tensor | None = None,
) -> Tensor:
    """D^-½ Ã D^-½ x, where D holds the weighted in-degrees of Ã and 1/0 counts as 0.

    Ã is the adjacency matrix with `weight`, [edges]. With `self_loops`, each node that has no
    loop gets one of weight 1. A block uses its parent's degrees, and scales its sum up to make
    good the edges that were left out. In the same pass, the result is multiplied by `factor`, one
    number or one for each target, and `plus` is added as in `aggregate`.
    """
    check_rows(graph, "x", x, "node")
    if weight is not None:
        check_weight(graph, weight)
        check_same_precision("weight", weight, "x", x)
    source_scale, target_scale, loop_weight = _scales(
        graph, weight, self_loops, wide_dtype(x.dtype)
    )
    if isinstance(factor, Tensor):
        check_rows(graph, "factor", factor, "target")
        target_scale = target_scale * factor.reshape(graph.num_targets).to(target_scale.dtype)
    elif factor != 1:
        target_scale = target_scale * factor
    if not target_scale.requires_grad:
        scales = source_scale, target_scale, loop_weight
        return reduce_over(graph._edges, x, weight, "sum", plus, scales)
    # The kernels take scales as constants.
    scaled = x * per_row(source_scale, x)
    out = reduce_over(graph._edges, scaled, weight, "sum", None, (None, None, loop_weight))
    out = out * per_row(target_scale, out)
    return (out if plus is None else out + plus).to(x.dtype)


def degree_scale(graph: Graph, weight: Tensor | None, dtype: torch.dtype) -> Tensor:
    """Each node's weighted in-degree to the power -½, or 0. A block gives its parent's."""
    if weight is not None:
        check_weight(graph, weight)
    return _scales(graph, weight, False, wide_dtype(dtype))[0].to(dtype)


def _scales(graph: Graph, weight: Tensor | None, self_loops: bool, dtype: torch.dtype) -> _Scales:
    if weight is not None:
        degree = _weighted_degree(graph, widened(weight))
        return _scales_from(graph, degree, self_loops, may_be_negative=True)
    return graph._edges.target.cached(
        ("symmetric", dtype, self_loops),
        lambda: _scales_from(graph, graph._whole_degree().to(dtype), self_loops),
    )


def _weighted_degree(graph: Graph, weight: Tensor) -> Tensor:
    if graph._parent is None:
        return collect(graph, weight)
    if graph._parent.weighted_degree is None or weight.requires_grad:
        raise ValueError(
            "normalising a weighted block needs its parent's weighted degrees: cut it with "
            "graph.block(..., weight=weight). Weights that are being learnt need the whole graph"
        )
    return graph._parent.weighted_degree.to(weight.dtype)


def _scales_from(
    graph: Graph, degree: Tensor, self_loops: bool, may_be_negative: bool = False
) -> _Scales:
    loops = graph._whole_lacks_loop().to(degree.dtype) if self_loops else None
    if loops is not None:
        degree = degree + loops
    if may_be_negative:
        _refuse_negative(graph, degree)
    scale = torch.where(degree == 0, 0, torch.where(degree == 0, 1, degree).rsqrt())
    if graph._parent is None:
        return scale, scale, loops
    targets = slice(graph.num_targets)
    in_parent = graph._parent.degree[targets].clamp(min=1).to(degree.dtype)
    boost = in_parent / graph.in_degree().clamp(min=1)
    return scale, scale[targets] * boost, None if loops is None else loops[targets] / boost


def _refuse_negative(graph: Graph, degree: Tensor) -> None:
    """Where looking would stall a GPU at every step, or weights are vmapped, NaN results."""
    problem = "symmetric normalisation takes the square root of each weighted degree"

    def look() -> None:
        if (degree < 0).any():
            node = int((degree < 0).nonzero()[0])
            raise ValueError(
                f"node {node} has the negative degree {degree[node].item():g}; {problem}"
            )

    if torch.compiler.is_compiling():
        torch._assert_async(~(degree < 0).any(), f"a node has a negative degree; {problem}")
    elif torch._C._functorch.is_batchedtensor(degree):
        return
    elif not degree.is_cuda:
        look()
    elif graph._parent_nodes is None:  # it is no loader's batch or block, and so will come again
        graph._edges.target.cached("looked at weights", look)
