"""Reducing over each node's edges."""

import math

import torch
from torch import Tensor

from edgewise._kernels.structure import Edges, Side, wide_dtype
from edgewise.graph import Graph
from edgewise.ops import primitives
from edgewise.ops.backends import backend_for, readable_by, widened
from edgewise.ops.checks import check_plus, check_reduce, check_rows, check_same_precision

Scales = tuple[Tensor | None, Tensor | None, Tensor | None]


def aggregate(
    graph: Graph,
    x: Tensor,
    weight: Tensor | None = None,
    reduce: str = "sum",
    *,
    plus: Tensor | None = None,
) -> Tensor:
    """Reduce `weight * x[source]` at each target, without building that tensor.

    Args:
        x: [nodes, ...].
        weight: [edges], or [edges, heads] for x of [nodes, heads, ...]. Where x is
            [nodes, 1, ...], all heads share it.
        reduce: "sum", "mean", "max" or "min". A node without edges gets 0.
        plus: added to the result in the same pass. It has the result's shape, or one row's.
    """
    check_rows(graph, "x", x, "node")
    if weight is not None:
        check_rows(graph, "weight", weight, "edge")
        check_same_precision("weight", weight, "x", x)
        if weight.ndim == 2 and weight.shape[1] == 1:
            weight = weight[:, 0]
        elif weight.ndim == 2 and x.ndim > 1 and x.shape[1] in (1, weight.shape[1]):
            x = x.expand(-1, weight.shape[1], *x.shape[2:])
        elif weight.ndim != 1:
            raise ValueError(
                "weight must have shape [edges], or [edges, heads] for x of shape "
                f"[nodes, heads, ...], but weight is {tuple(weight.shape)} "
                f"and x is {tuple(x.shape)}"
            )
    return reduce_over(graph._edges, x, weight, reduce, plus)


def collect(graph: Graph, messages: Tensor, reduce: str = "sum") -> Tensor:
    """Reduce each edge's message, [edges, ...], at its target."""
    check_rows(graph, "messages", messages, "edge")
    return reduce_over(Edges(None, graph._edges.target), messages, None, reduce)


def reduce_over(
    edges: Edges,
    x: Tensor,
    weight: Tensor | None,
    reduce: str,
    plus: Tensor | None = None,
    scales: Scales = (None, None, None),
) -> Tensor:
    """Bring checked arguments to [rows, heads, width], run the primitive, and shape the result."""
    backend, dtype, row = backend_for(x), x.dtype, x.shape[1:]
    if plus is not None:
        check_plus(plus, x, (edges.target.size, *row))
    if reduce == "mean":
        scales = None, _mean_scale(edges.target, wide_dtype(dtype)), None
    is_ready = weight is None and len(row) == 1 and x.itemsize >= 4 and backend == "numba"
    if is_ready and reduce in ("sum", "mean") and (plus is None or plus.dtype == dtype):
        # The commonest case. On a small graph, reshaping would take as long as the sum.
        return primitives.weighted_sum(backend, edges, x, None, *scales, plus)

    per_head = weight is not None and weight.ndim == 2
    tile = (row[0], math.prod(row[1:])) if per_head else (1, math.prod(row))
    if weight is not None:
        weight = widened(weight if per_head else weight[:, None])
    if plus is not None:
        plus = readable_by(backend, plus).reshape(
            1 if plus.ndim == len(row) else plus.shape[0], *tile
        )
    x = readable_by(backend, x).reshape(x.shape[0], *tile)

    if reduce in ("sum", "mean"):
        out = primitives.weighted_sum(backend, edges, x, weight, *scales, plus)
    else:
        check_reduce(reduce)
        # Backward finds the winners by equality, which rounding the product would break.
        x = x if weight is None else widened(x)
        out = primitives.extreme(backend, edges, x, weight, reduce == "max")[0]
        out = out if plus is None else out + plus
    return out.view(edges.target.size, *row).to(dtype)


def _mean_scale(side: Side, dtype: torch.dtype) -> Tensor:
    return side.cached(("mean", dtype), lambda: 1 / side.counts().clamp(min=1).to(dtype))
