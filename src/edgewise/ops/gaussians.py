"""Gaussian bumps over points, such as the coordinates of edges."""

from typing import Any

from torch import Tensor
from torch.autograd import Function

from edgewise.ops import rowwise
from edgewise.ops.backends import is_plain_gradient, kernels_of
from edgewise.ops.checks import check_input, check_shape
from edgewise.ops.primitives import Grads, differentiable_grads


def gaussians(points: Tensor, means: Tensor, precisions: Tensor) -> Tensor:
    """exp(−½ Σ_d precisions[k, d] (points[n, d] − means[k, d])²), as [points, K].

    No precision may be negative.
    """
    check_shape("precisions", precisions, means.shape)
    check_input("points", points, points.shape, means.shape[1], means)
    if rowwise.suits_kernels(points) and precisions.dtype == means.dtype and len(means):
        return _Gaussians.apply(points, means, precisions)
    return _definition(points, means, precisions)


def _definition(points: Tensor, means: Tensor, precisions: Tensor) -> Tensor:
    # Points come last, so that torch's loops run over the long dimension.
    offsets = points.t().contiguous() - means[:, :, None]
    return (offsets.square() * (-0.5 * precisions[:, :, None])).sum(1).exp().t()


class _Gaussians(Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        out = kernels_of("numba").gaussians(*inputs)
        ctx.save_for_backward(*inputs, out)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Grads:
        (*inputs, out), needs = ctx.saved_tensors, ctx.needs_input_grad
        if not is_plain_gradient(grad):
            return differentiable_grads(_definition, inputs, needs, grad)
        return kernels_of("numba").gaussians_backward(*inputs, out, grad, needs[0])
