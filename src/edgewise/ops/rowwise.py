"""Gradients for the CPU kernels that stand in for torch's own product, sum, dropout and norm."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function
from torch.nn import functional

from edgewise.ops.backends import backend_for, kernels_of
from edgewise.ops.primitives import differentiable_grads

# Below this many values, the extra Python costs more than a kernel saves.
_FEWEST_VALUES = 1 << 14


def suits_kernels(x: Tensor) -> bool:
    """Compilers and autocast know torch's own operations best."""
    return (
        not torch.compiler.is_compiling()
        and type(x) is Tensor
        and backend_for(x) == "numba"
        and x.dtype.itemsize >= 4
        and x.numel() >= _FEWEST_VALUES
        and not torch.is_autocast_enabled("cpu")
    )


class Product(Function):
    """tall @ small + plus."""

    @staticmethod
    def forward(ctx: Any, tall: Tensor, small: Tensor, plus: Tensor | None) -> Tensor:
        ctx.save_for_backward(tall, small)
        ctx.plus_shape = None if plus is None else plus.shape
        return kernels_of("numba").product(tall, small, plus)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (tall, small), needs = ctx.saved_tensors, ctx.needs_input_grad
        small_grad = None
        if needs[1] and torch.is_grad_enabled():
            small_grad = tall.t() @ grad
        elif needs[1]:
            small_grad = kernels_of("numba").transposed_product(grad, tall).t()
        return (
            Product.apply(grad, small.t(), None) if needs[0] else None,
            small_grad,
            grad.sum_to_size(ctx.plus_shape) if needs[2] else None,
        )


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
    def forward(ctx: Any, x: Tensor, salts: list[int], rate: float) -> Tensor:
        ctx.options = salts, rate
        return kernels_of("numba").dropout(x, salts, rate)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return Dropout.apply(grad, *ctx.options), None, None


class Relu(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        out = kernels_of("numba").relu(x)
        ctx.save_for_backward(out)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        (out,) = ctx.saved_tensors
        if torch.is_grad_enabled():
            return torch.ops.aten.threshold_backward(grad, out, 0)
        return kernels_of("numba").relu_backward(grad, out)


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
    """Also gives the batch's mean and unbiased variance."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> Any:
        out, table = kernels_of("numba").batch_norm_relu(x, weight, bias, epsilon)
        ctx.save_for_backward(x, weight, bias)
        ctx.table, ctx.epsilon, mean, variance = table, epsilon, table[0], table[-1]
        ctx.mark_non_differentiable(mean, variance)
        return out, mean, variance

    @staticmethod
    def backward(ctx: Any, grad: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
        def definition(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
            return functional.batch_norm(x, None, None, weight, bias, True, eps=ctx.epsilon).relu()

        if torch.is_grad_enabled():
            return *differentiable_grads(
                definition, ctx.saved_tensors, ctx.needs_input_grad, grad
            ), None
        x = ctx.saved_tensors[0]
        return *kernels_of("numba").batch_norm_relu_backward(x, ctx.table, grad), None
