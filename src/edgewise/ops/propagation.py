"""Multiplying by the symmetrically normalised adjacency matrix."""

import torch
from torch import Tensor

from edgewise._kernels.structure import wide_dtype
from edgewise.graph import Graph
from edgewise.ops.backends import widened
from edgewise.ops.checks import check_rows, check_same_precision, check_shape
from edgewise.ops.reductions import collect, reduce_over


def propagate(
    graph: Graph,
    x: Tensor,
    weight: Tensor | None = None,
    *,
    self_loops: bool = True,
    plus: Tensor | None = None,
) -> Tensor:
    """D^-½ Ã D^-½ x, where D holds the weighted in-degrees of Ã and 1/0 counts as 0.

    Ã is the adjacency matrix with `weight`, [edges]. With `self_loops`, each node that has no
    loop gets one of weight 1. A block uses its parent's degrees, and scales its sum up to make
    good the edges that were left out. `plus` is as in `aggregate`.
    """
    check_rows(graph, "x", x, "node")
    dtype = wide_dtype(x.dtype)
    if weight is None:
        scales = graph._edges.target.cached(
            f"symmetric {dtype} {self_loops}",
            lambda: _scales(graph, graph._whole_degree().to(dtype), self_loops),
        )
        return reduce_over(graph._edges, x, None, "sum", plus, scales)

    check_rows(graph, "weight", weight, "edge")
    check_shape("weight", weight, (graph.num_edges,))
    check_same_precision("weight", weight, "x", x)
    source_scale, target_scale, loop_weight = scales = _scales(
        graph, _weighted_degree(graph, widened(weight)), self_loops, may_be_negative=True
    )
    if not source_scale.requires_grad:
        return reduce_over(graph._edges, x, weight, "sum", plus, scales)
    # The kernels take scales as constants.
    column = (-1, *[1] * (x.ndim - 1))
    scaled = x * source_scale.view(column)
    out = reduce_over(graph._edges, scaled, weight, "sum", None, (None, None, loop_weight))
    out = out * target_scale.view(column)
    return (out if plus is None else out + plus).to(x.dtype)


def _weighted_degree(graph: Graph, weight: Tensor) -> Tensor:
    if graph._parent is None:
        return collect(graph, weight)
    if graph._parent.weighted_degree is None or weight.requires_grad:
        raise ValueError(
            "normalising a weighted block needs its parent's weighted degrees: cut it with "
            "graph.block(..., weight=weight). Weights that are being learnt need the whole graph"
        )
    return graph._parent.weighted_degree.to(weight.dtype)


def _scales(
    graph: Graph, degree: Tensor, self_loops: bool, may_be_negative: bool = False
) -> tuple[Tensor, Tensor, Tensor | None]:
    """The scales of sources and targets, and the weight of each target's added loop."""
    loops = graph._whole_lacks_loop().to(degree.dtype) if self_loops else None
    if loops is not None:
        degree = degree + loops
    if may_be_negative:
        _refuse_negative(degree)
    scale = torch.where(degree == 0, 0, torch.where(degree == 0, 1, degree).rsqrt())
    if graph._parent is None:
        return scale, scale, loops
    targets = slice(graph.num_targets)
    in_parent = graph._parent.degree[targets].clamp(min=1).to(degree.dtype)
    boost = in_parent / graph.in_degree().clamp(min=1)
    return scale, scale[targets] * boost, None if loops is None else loops[targets] / boost


def _refuse_negative(degree: Tensor) -> None:
    problem = "symmetric normalisation takes the square root of each weighted degree"
    negative = degree < 0
    if torch.compiler.is_compiling():
        torch._assert_async(~negative.any(), f"a node has a negative degree; {problem}")
    elif negative.any():
        node = int(negative.nonzero()[0])
        raise ValueError(f"node {node} has the negative degree {degree[node].item():g}; {problem}")
