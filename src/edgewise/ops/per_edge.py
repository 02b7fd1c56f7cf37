"""Operations whose result has a row for each edge, in the caller's edge order."""

import math

from torch import Tensor

from edgewise._kernels.structure import Edges, Side
from edgewise.graph import Graph
from edgewise.ops import primitives
from edgewise.ops.backends import backend_for, readable_by, widened
from edgewise.ops.checks import check_rows, check_same_precision, check_shape


def edge_dot(graph: Graph, at_source: Tensor, at_target: Tensor) -> Tensor:
    """`at_source[source] · at_target[target]` over the last dimension, without building either.

    [nodes, width] gives [edges], and [nodes, heads, width] gives [edges, heads].
    """
    check_rows(graph, "at_source", at_source, "node")
    check_rows(graph, "at_target", at_target, "target")
    check_same_precision("at_target", at_target, "at_source", at_source)
    check_shape("at_target", at_target, (graph.num_targets, *at_source.shape[1:]))
    return dot_over(graph._edges, at_source, at_target)


def dot_over(edges: Edges, at_source: Tensor, at_target: Tensor) -> Tensor:
    backend, heads = backend_for(at_source), at_source.shape[1:-1]
    tile = math.prod(heads), at_source.shape[-1] if at_source.ndim > 1 else 1
    ends = [readable_by(backend, x).reshape(x.shape[0], *tile) for x in (at_source, at_target)]
    out = primitives.edge_dot(backend, edges, *ends)
    return out.view(edges.num_edges, *heads).to(at_source.dtype)


def edge_softmax(graph: Graph, scores: Tensor) -> Tensor:
    """Softmax of `scores`, [edges, ...], over each node's incoming edges. Only -inf gives 0."""
    check_rows(graph, "scores", scores, "edge")
    return softmax_over(graph._edges.target, scores)


def softmax_over(side: Side, scores: Tensor) -> Tensor:
    flat = widened(scores).reshape(scores.shape[0], math.prod(scores.shape[1:]))
    out = primitives.softmax(backend_for(scores), Edges(None, side), flat)
    return out.view(scores.shape).to(scores.dtype)


def at_sources(graph: Graph, x: Tensor) -> Tensor:
    """`x[graph.source]`, with a gradient that is quick and the same on every run."""
    check_rows(graph, "x", x, "node")
    return _gather_over(graph._edges.reversed().target, x)


def at_targets(graph: Graph, x: Tensor) -> Tensor:
    """`x[graph.target]`, with a gradient that is quick and the same on every run."""
    check_rows(graph, "x", x, "target")
    return _gather_over(graph._edges.target, x)


def _gather_over(side: Side, x: Tensor) -> Tensor:
    backend = backend_for(x)
    flat = readable_by(backend, x).reshape(x.shape[0], 1, math.prod(x.shape[1:]))
    out = primitives.gather(backend, Edges(None, side), flat)
    return out.view(out.shape[0], *x.shape[1:]).to(x.dtype)
