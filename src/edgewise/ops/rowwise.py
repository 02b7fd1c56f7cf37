"""Gradients for the CPU kernels that stand in for torch's own product, sum, dropout and norm.

Where a gradient is to be differentiated again, it comes from a plainer form.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function
from torch.nn import functional

from edgewise._kernels.draws import Dropping
from edgewise._kernels.structure import Edges
from edgewise.ops.backends import backend_for, is_batched, is_plain_gradient, kernels_of
from edgewise.ops.primitives import Grads, differentiable_grads
from edgewise.ops.reductions import reduce_over

# Below this many values, the extra Python costs more than a kernel saves.
_FEWEST_VALUES = 1 << 14


def suits_kernels(x: Tensor) -> bool:
    """Compilers and autocast know torch's own operations best."""
    return (
        not torch.compiler.is_compiling()
        and type(x) is Tensor
        and x.numel() >= _FEWEST_VALUES
        and backend_for(x) == "numba"
        and x.itemsize >= 4
        and not torch.is_autocast_enabled("cpu")
    )


class Product(Function):
    """x @ weight.T + plus, or the same of ReLU(x)."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, plus: Tensor | None, rectifies: bool
    ) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.rectifies, ctx.has_bias = rectifies, plus is not None and plus.ndim == 1
        return kernels_of("numba").product(x, weight, plus, rectifies)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Grads:
        (x, weight), (for_x, for_weight, for_plus, _) = ctx.saved_tensors, ctx.needs_input_grad
        needs = for_x, for_weight, for_plus and ctx.has_bias
        if is_plain_gradient(grad):
            grads = kernels_of("numba").product_backward(x, weight, grad, ctx.rectifies, needs)
        else:
            x = x.relu() if ctx.rectifies else x
            x_grad = grad @ weight if for_x else None
            if x_grad is not None and ctx.rectifies:
                x_grad = torch.where(x == 0, 0, x_grad)
            grads = x_grad, grad.t() @ x if for_weight else None, grad.sum(0) if needs[2] else None
        return grads[0], grads[1], grads[2] if ctx.has_bias or not for_plus else grad, None


def sparse_product(edges: Edges, values: Tensor, weight: Tensor, plus: Tensor | None) -> Tensor:
    return reduce_over(edges, weight.t(), values, "sum", plus)


class SparseProduct(Function):
    """`sparse_product` for constant values, and a weight that fits in each core's cache."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, bias: Tensor | None, values: Tensor, edges: Edges) -> Any:
        ctx.save_for_backward(weight, bias, values)
        ctx.edges = edges
        return kernels_of("numba").sparse_product(edges, values, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Grads:
        (weight, bias, values), needs = ctx.saved_tensors, ctx.needs_input_grad
        if not is_plain_gradient(grad):
            product = partial(sparse_product, ctx.edges, values)
            return *differentiable_grads(product, (weight, bias), needs, grad), None, None
        transposed = kernels_of("numba").transposed_sparse_product(ctx.edges, values, grad)
        return transposed.t(), grad.sum_to_size(bias.shape) if needs[1] else None, None, None


class AddBias(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, bias: Tensor) -> Tensor:
        return kernels_of("numba").add(x, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        return grad, grad.sum(0)


class Dropout(Function):
    """Its own gradient: the same salts drop the same places."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, dropping: Dropping) -> Tensor:
        ctx.dropping = dropping
        return kernels_of("numba").dropout(x, dropping, False)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return _dropped(grad, ctx.dropping), None


def _dropped(x: Tensor, dropping: Dropping) -> Tensor:
    if not is_batched(x):
        return Dropout.apply(x, dropping)
    return x * kernels_of("numba").dropout(torch.ones(x.shape, dtype=x.dtype), dropping, False)


class ReluDropout(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, dropping: Dropping) -> Tensor:
        out, ctx.gain = kernels_of("numba").dropout(x, dropping, True), dropping.gain
        ctx.save_for_backward(out)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        (out,) = ctx.saved_tensors
        if not is_plain_gradient(grad):
            return torch.where(out == 0, 0, grad * ctx.gain), None
        return kernels_of("numba").relu_backward(grad, out, ctx.gain), None


class WithHead(Function):
    """x and its first rows. Their gradient is added into x's, which must be shared with nothing."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, rows: int) -> tuple[Tensor, Tensor]:
        return x.view_as(x), x[:rows]

    @staticmethod
    def backward(ctx: Any, grad: Tensor, head_grad: Tensor) -> tuple[Tensor, None]:
        grad = grad.clone() if torch.is_grad_enabled() else grad.contiguous()
        grad[: len(head_grad)] += head_grad
        return grad, None


class BatchNormRelu(Function):
    """With dropout after them. It updates the running statistics, as torch's own does."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, norm: Any, dropping: Dropping
    ) -> Tensor:
        settings = float(norm.eps), float(norm.momentum), norm.running_mean, norm.running_var
        out, ctx.table = kernels_of("numba").batch_norm_relu(x, dropping, weight, bias, *settings)
        ctx.save_for_backward(x, weight, bias)
        ctx.epsilon, ctx.dropping = norm.eps, dropping
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Grads:
        def definition(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
            return functional.batch_norm(x, None, None, weight, bias, True, eps=ctx.epsilon).relu()

        inputs, dropping = ctx.saved_tensors, ctx.dropping
        if is_plain_gradient(grad):
            grads = kernels_of("numba").batch_norm_relu_backward(
                inputs[0], dropping, ctx.table, grad
            )
        else:
            kept = _dropped(grad, dropping)
            grads = differentiable_grads(definition, inputs, ctx.needs_input_grad, kept)
        return *grads, None, None
