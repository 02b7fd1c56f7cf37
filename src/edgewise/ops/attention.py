"""Fused attention: score, softmax, dropout and weighted sum, with nothing stored per edge."""

from torch import Tensor

from edgewise._kernels.draws import new_salts
from edgewise.graph import Graph
from edgewise.ops import primitives
from edgewise.ops.backends import backend_for, readable_by, widened
from edgewise.ops.checks import (
    check_floats,
    check_rate,
    check_rows,
    check_same_precision,
    check_shape,
)


def gat_attention(
    graph: Graph,
    values: Tensor,
    at_source: Tensor,
    at_target: Tensor,
    *,
    slope: float = 0.2,
    dropout: float = 0.0,
    self_loops: bool = True,
) -> Tensor:
    """`aggregate(graph, values, dropout(edge_softmax(graph, scores)))`, fused.

    The scores are `leaky_relu(at_source[source] + at_target[target], slope)`. `values` is
    [nodes, heads, width], and the other two are [nodes, heads]. With `self_loops`, each node
    that has no loop gets one.
    """
    _check_values(graph, "values", values)
    for name, scores, per in ("at_source", at_source, "node"), ("at_target", at_target, "target"):
        check_rows(graph, name, scores, per)
        check_shape(name, scores, (scores.shape[0], values.shape[1]))
        check_same_precision(name, scores, "values", values)
    return _attend(
        graph, values, widened(at_target), widened(at_source), None, slope, dropout, self_loops
    )


def gatv2_attention(
    graph: Graph,
    at_source: Tensor,
    at_target: Tensor,
    vector: Tensor,
    *,
    slope: float = 0.2,
    dropout: float = 0.0,
    self_loops: bool = True,
) -> Tensor:
    """`aggregate(graph, at_source, dropout(edge_softmax(graph, scores)))`, fused.

    The scores are `vector · leaky_relu(at_source[source] + at_target[target], slope)`. `vector`
    is [heads, width], and the other two are [nodes, heads, width]. With `self_loops`, each node
    that has no loop gets one.
    """
    _check_values(graph, "at_source", at_source)
    check_rows(graph, "at_target", at_target, "target")
    check_floats("vector", vector, graph.device)
    check_shape("at_target", at_target, (graph.num_targets, *at_source.shape[1:]))
    check_shape("vector", vector, at_source.shape[1:])
    check_same_precision("at_target", at_target, "at_source", at_source)
    check_same_precision("vector", vector, "at_source", at_source)
    queries = readable_by(backend_for(at_source), at_target)
    return _attend(
        graph, at_source, queries, None, widened(vector)[None], slope, dropout, self_loops
    )


def _check_values(graph: Graph, name: str, values: Tensor) -> None:
    check_rows(graph, name, values, "node")
    if values.ndim != 3 or 0 in values.shape[1:]:
        raise ValueError(f"{name} must have shape [nodes, heads, width], not {tuple(values.shape)}")


def _attend(
    graph: Graph,
    values: Tensor,
    queries: Tensor,
    keys: Tensor | None,
    vector: Tensor | None,
    slope: float,
    rate: float,
    self_loops: bool,
) -> Tensor:
    check_rate(rate)
    backend = backend_for(values)
    loops = graph._lacks_loop() if self_loops else None
    salts = new_salts(values.shape[1], values.device) if rate else None
    inputs = readable_by(backend, values), queries, keys, vector, loops, salts
    out = primitives.attend(backend, graph._edges, *inputs, float(slope), float(rate))[0]
    return out.to(values.dtype)
