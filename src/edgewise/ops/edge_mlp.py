"""The commonest function of edges, an MLP with one hidden layer, without that layer in memory."""

from functools import partial
from typing import Any

from torch import Tensor
from torch.autograd import Function

from edgewise.graph import Graph
from edgewise.ops import rowwise
from edgewise.ops.backends import is_plain_gradient, kernels_of
from edgewise.ops.checks import check_input, check_rows, check_shape
from edgewise.ops.chunks import map_edges
from edgewise.ops.features import linear
from edgewise.ops.primitives import Grads, differentiable_grads

_WIDEST_EDGE = 32  # past this, a matrix product beats one multiply-add at a time


def edge_mlp(
    graph: Graph,
    at_source: Tensor,
    at_target: Tensor,
    edge_x: Tensor | None = None,
    edge_weight: Tensor | None = None,
    last_weight: Tensor | None = None,
    last_bias: Tensor | None = None,
    *,
    mean: bool = False,
) -> Tensor:
    """With h = ReLU(at_source[source] + at_target[target] + linear(edge_x, edge_weight)):
    `linear(h, last_weight, last_bias)` for each edge, or without those h's sum or `mean` at each
    target.
    """
    check_rows(graph, "at_source", at_source, "node")
    check_rows(graph, "at_target", at_target, "target")
    width = at_source.shape[-1]
    check_shape("at_target", at_target, (graph.num_targets, width))
    if (edge_x is None) != (edge_weight is None) or (mean and last_weight is not None):
        raise ValueError("edge_x and edge_weight go together, and a mean has no last_weight")
    if last_bias is not None:
        check_shape("last_bias", last_bias, () if last_weight is None else last_weight.shape[:1])
    fits = at_source.ndim == 2 and rowwise.suits_kernels(at_source)
    if edge_x is not None and edge_weight is not None:
        check_rows(graph, "edge_x", edge_x, "edge")
        check_input("edge_x", edge_x, edge_x.shape, edge_weight.shape[1], edge_weight)
        fits = fits and len(edge_weight) == width and edge_x.shape[1] <= _WIDEST_EDGE
    if last_weight is not None:
        # Between these, h for all edges would be much larger than the result.
        is_alike = len(last_weight) == 1 or 2 * len(last_weight) >= width
        fits = fits and is_alike and last_weight.shape[1:] == (width,)
    inputs = at_source, at_target, edge_x, edge_weight, last_weight, last_bias
    if fits and all(x.dtype == at_source.dtype and x.is_cpu for x in inputs if x is not None):
        out = _EdgeMlp.apply(*inputs, graph)
        return out / graph.in_degree().clamp(min=1)[:, None] if mean else out
    return _in_chunks(graph, "mean" if mean else "sum", *inputs)


def _in_chunks(
    graph: Graph, reduce: str, at_source: Tensor, at_target: Tensor, *rest: Any
) -> Tensor:
    edge_x, edge_weight, last_weight, last_bias = rest

    def message(sent: Tensor, own: Tensor, *edge: Tensor) -> Tensor:
        total = linear(edge[0], edge_weight, sent + own) if edge else sent + own
        return (
            total.relu()
            if last_weight is None
            else linear(total, last_weight, last_bias, relu=True)
        )

    inputs = [("source", at_source), ("target", at_target), ("edge", edge_x)]
    given = inputs[: 2 if edge_x is None else 3]
    return map_edges(graph, message, given, reduce if last_weight is None else None)


class _EdgeMlp(Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        *inputs, ctx.graph = arguments
        ctx.save_for_backward(*inputs)
        return kernels_of("numba").edge_mlp(ctx.graph._edges, *inputs)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Grads:
        inputs, needs = ctx.saved_tensors, ctx.needs_input_grad
        if not is_plain_gradient(grad):
            return *differentiable_grads(
                partial(_in_chunks, ctx.graph, "sum"), inputs, needs, grad
            ), None
        grads = kernels_of("numba").edge_mlp_backward(ctx.graph._edges, *inputs, grad, needs[2])
        return *(found if is_needed else None for found, is_needed in zip(grads, needs)), None  # noqa: B905
