"""The primitives and their gradients, written once for all kernels.

Sums, dot products and gathers are each other's gradients, so they differentiate to any order.
The others have fused first derivatives, and take higher ones from a plainer form.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from edgewise._kernels.structure import Edges, per_row, wide_dtype
from edgewise.ops.backends import is_plain_gradient, widened
from edgewise.ops.registration import Primitive

Grads = tuple[Tensor | None, ...]


def _at_targets(edges: Edges, x: Tensor, *_: Any) -> Tensor:
    return x.new_empty(edges.target.size, *x.shape[1:])


def _at_edges(edges: Edges, x: Tensor) -> Tensor:
    return x.new_empty(edges.num_edges, *x.shape[1:])


def _wide(like: Tensor, *shape: int) -> Tensor:
    return like.new_empty(shape, dtype=wide_dtype(like.dtype))


def _scaled(x: Tensor, scale: Tensor | None) -> Tensor:
    return x if scale is None else (x * per_row(scale, x)).to(x.dtype)


def _plain_sum(backend: str, edges: Edges, x: Tensor, weight: Tensor | None = None) -> Tensor:
    return weighted_sum(backend, edges, x, weight, None, None, None, None)


def differentiable_grads(
    function: Callable[..., Tensor], inputs: Sequence[Any], needs: Sequence[bool], grad: Tensor
) -> Grads:
    """Gradients that can be differentiated again, from a plainer form of a fused function."""
    needed = [place for place in range(len(inputs)) if needs[place]]
    is_kept = torch.is_grad_enabled()
    with torch.enable_grad():
        # Fresh views, or an input computed from another would be counted twice.
        views = [x.view_as(x) if place in needed else x for place, x in enumerate(inputs)]
        out = function(
            *(widened(x) if isinstance(x, Tensor) and x.is_floating_point() else x for x in views)
        )
    wanted = [views[place] for place in needed]
    grads = torch.autograd.grad(out, wanted, grad.to(out.dtype), create_graph=is_kept)
    return tuple(map(dict(zip(needed, grads, strict=True)).get, range(len(inputs))))


def _by_definition(primitive: Primitive, ctx: Any, inputs: tuple[Any, ...], grad: Tensor) -> Grads:
    """This costs edge-sized memory."""
    return differentiable_grads(
        lambda *wide: primitive.definition(ctx.edges, *wide)[0], inputs, ctx.needs_input_grad, grad
    )


def _keep_sum(ctx: Any, inputs: tuple[Any, ...], out: Tensor) -> None:
    x, *terms, plus = inputs
    ctx.save_for_backward(x if ctx.needs_input_grad[1] else None, *terms)
    ctx.plus_shape = None if plus is None else plus.shape


def _sum_backward(ctx: Any, backend: str, grad: Tensor) -> Grads:
    """The scales and the loop weight are constants."""
    x, weight, source_scale, target_scale, loop_weight = ctx.saved_tensors
    edges, needs = ctx.edges, ctx.needs_input_grad
    x_grad = weight_grad = None
    if needs[0] and edges.source is None:
        x_grad = gather(backend, edges, _scaled(grad, target_scale))
    elif needs[0]:
        x_grad = weighted_sum(
            backend, edges.reversed(), grad, weight, target_scale, source_scale, loop_weight, None
        )
    if needs[1]:
        weight_grad = edge_dot(
            backend, edges, _scaled(x, source_scale), _scaled(grad, target_scale)
        )
    plus_grad = grad.sum_to_size(ctx.plus_shape) if ctx.plus_shape and needs[5] else None
    return x_grad, weight_grad, None, None, None, plus_grad


weighted_sum = Primitive(
    "weighted_sum",
    "Tensor x, Tensor? weight, Tensor? source_scale, Tensor? target_scale, Tensor? loop_weight, "
    "Tensor? plus",
    "Tensor",
    _at_targets,
    _keep_sum,
    _sum_backward,
)

gather = Primitive(
    "gather",
    "Tensor x",
    "Tensor",
    _at_edges,
    lambda ctx, inputs, out: None,
    lambda ctx, backend, grad: (_plain_sum(backend, Edges(None, ctx.edges.target), grad),),
)


def _dot_backward(ctx: Any, backend: str, grad: Tensor) -> Grads:
    at_source, at_target = ctx.saved_tensors
    edges, needs = ctx.edges, ctx.needs_input_grad
    return (
        _plain_sum(backend, edges.reversed(), at_target, grad) if needs[0] else None,
        _plain_sum(backend, edges, at_source, grad) if needs[1] else None,
    )


edge_dot = Primitive(
    "edge_dot",
    "Tensor at_source, Tensor at_target",
    "Tensor",
    lambda edges, at_source, at_target: _wide(at_source, edges.num_edges, at_source.shape[1]),
    lambda ctx, inputs, out: ctx.save_for_backward(*inputs),
    _dot_backward,
)


def _softmax_backward(ctx: Any, backend: str, grad: Tensor) -> Grads:
    (out,) = ctx.saved_tensors
    weighted = out * grad
    means = _plain_sum(backend, ctx.edges, weighted[:, None])
    return (weighted - out * gather(backend, ctx.edges, means)[:, 0],)


softmax = Primitive(
    "softmax",
    "Tensor scores",
    "Tensor",
    _at_edges,
    lambda ctx, inputs, out: ctx.save_for_backward(out),
    _softmax_backward,
)


def _keep_fused(ctx: Any, inputs: tuple[Any, ...], outputs: tuple[Tensor, Tensor]) -> None:
    """For inputs that are tensors and then options, and a second output that only aids backward."""
    tensors = [x for x in inputs if x is None or isinstance(x, Tensor)]
    ctx.options = inputs[len(tensors) :]
    ctx.save_for_backward(*tensors, *outputs)
    ctx.mark_non_differentiable(outputs[1])
    ctx.set_materialize_grads(False)


def _extreme_backward(ctx: Any, backend: str, grad: Tensor | None, _: None) -> Grads:
    if grad is None:
        return ()
    x, weight, out, notes = ctx.saved_tensors
    edges = ctx.edges
    if edges.source is None:
        wins = x == gather(backend, edges, out.detach())
        ties = _plain_sum(backend, edges, wins.to(notes.dtype)).clamp(min=1)
        return (torch.where(wins, gather(backend, edges, grad / ties), 0).to(x.dtype),)
    if not is_plain_gradient(grad):
        return _by_definition(extreme, ctx, (x, weight, *ctx.options), grad)
    x_grad, weight_grad = extreme_backward(backend, edges, x, weight, out, notes, grad)
    return x_grad, None if weight is None else weight_grad


extreme = Primitive(
    "extreme",
    "Tensor x, Tensor? weight, bool largest",
    "(Tensor, Tensor)",
    lambda edges, x, *_: (_at_targets(edges, x), _wide(x, edges.target.size, *x.shape[1:])),
    _keep_fused,
    _extreme_backward,
)

extreme_backward = Primitive(
    "extreme_backward",
    "Tensor x, Tensor? weight, Tensor out, Tensor notes, Tensor grad",
    "(Tensor, Tensor)",
    lambda edges, x, weight, *_: (
        x.new_empty(x.shape),
        x.new_empty(0 if weight is None else edges.num_edges, x.shape[1]),
    ),
)


def _attend_backward(ctx: Any, backend: str, grad: Tensor | None, _: None) -> Grads:
    if grad is None:
        return ()
    *tensors, out, statistics = ctx.saved_tensors
    inputs = *tensors, *ctx.options
    if not is_plain_gradient(grad):
        return _by_definition(attend, ctx, inputs, grad)
    *grads, other = attend_backward(backend, ctx.edges, *inputs, out, statistics, grad)
    return (*grads, None, other) if tensors[2] is None else (*grads, other)


_ATTENTION_INPUTS = (
    "Tensor values, Tensor queries, Tensor? keys, Tensor? vector, Tensor? loops, Tensor? salts, "
    "float slope, float rate"
)

attend = Primitive(
    "attend",
    _ATTENTION_INPUTS,
    "(Tensor, Tensor)",
    lambda edges, x, *_: (_at_targets(edges, x), _wide(x, edges.target.size, 2, x.shape[1])),
    _keep_fused,
    _attend_backward,
)

attend_backward = Primitive(
    "attend_backward",
    f"{_ATTENTION_INPUTS}, Tensor out, Tensor statistics, Tensor grad",
    "(Tensor, Tensor, Tensor)",
    lambda edges, *inputs: tuple(x.new_empty(x.shape) for x in inputs[:4] if x is not None),
)


def _mixture_backward(ctx: Any, backend: str, grad: Tensor) -> Grads:
    def by_nodes(x: Tensor, weight: Tensor, matrices: Tensor) -> Tensor:
        shared = x[:, None].expand(-1, weight.shape[1], -1)
        return _plain_sum(backend, ctx.edges, shared, weight).flatten(1) @ matrices.flatten(0, 1)

    inputs, needs = ctx.saved_tensors, ctx.needs_input_grad
    if not is_plain_gradient(grad):
        return differentiable_grads(by_nodes, inputs, needs, grad)
    x_grad, weight_grad, matrices_grad = mixture_backward(
        backend, ctx.edges, *inputs, grad, needs[1]
    )
    return x_grad, weight_grad if needs[1] else None, matrices_grad


mixture = Primitive(
    "mixture",
    "Tensor x, Tensor weight, Tensor matrices",
    "Tensor",
    lambda edges, x, weight, matrices: x.new_empty(edges.target.size, matrices.shape[2]),
    lambda ctx, inputs, out: ctx.save_for_backward(*inputs),
    _mixture_backward,
)

mixture_backward = Primitive(
    "mixture_backward",
    "Tensor x, Tensor weight, Tensor matrices, Tensor grad, bool for_weight",
    "(Tensor, Tensor, Tensor)",
    lambda edges, x, weight, matrices, grad, for_weight: (
        x.new_empty(x.shape),
        weight.new_empty(weight.shape[0] if for_weight else 0, weight.shape[1]),
        matrices.new_empty(matrices.shape),
    ),
)
