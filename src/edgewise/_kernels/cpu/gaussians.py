"""MoNet's weights, exp(−½ Σ_d (e_d − μ_kd)² p_kd) for each edge. The lanes are the kernels."""

from torch import Tensor

from edgewise._kernels.cpu.launch import launch, split_evenly
from edgewise._kernels.cpu.memory import load, store, zeros
from edgewise._kernels.cpu.outputs import empty
from edgewise._kernels.cpu.simd import exp, first_lane, head_sum

_STRIP = 512


def _gaussians(part, first, last, tile, points, means, precisions, out):
    for row in range(first, last):
        total = zeros(tile, out)
        for axis in range(len(means)):
            offset = points[row, axis] - load(tile, means, axis)
            total += offset * offset * load(tile, precisions, axis)
        store(tile, out, row, exp(total * -0.5))


def _backward(part, first, last, tile, points, means, precisions, out, grad, sums, points_grad):
    """Each strip has its own rows of `sums`, as a long sum in one place would lose digits."""
    for axis in range(len(means)):
        mean, precision = load(tile, means, axis), load(tile, precisions, axis)
        by_mean, by_precision = zeros(tile, out), zeros(tile, out)
        for row in range(first, last):
            offset = points[row, axis] - mean
            pull = load(tile, grad, row) * load(tile, out, row) * offset
            by_mean, by_precision = by_mean + pull, by_precision + pull * offset
            if points_grad is not None:
                points_grad[row, axis] -= first_lane(head_sum(pull * precision))
        slot = 2 * ((first // _STRIP + part) * len(means) + axis)
        store(tile, sums, slot, by_mean * precision)
        store(tile, sums, slot + 1, by_precision * -0.5)


def gaussians(points: Tensor, means: Tensor, precisions: Tensor) -> Tensor:
    out, split = empty(points, len(points), len(means)), split_evenly(len(points), 64)
    launch(_gaussians, split, (len(means),), points, means.t(), precisions.t(), out)
    return out


def gaussians_backward(
    points: Tensor, means: Tensor, precisions: Tensor, out: Tensor, grad: Tensor, for_points: bool
) -> tuple[Tensor | None, ...]:
    split, (count, axes) = split_evenly(len(points), 64), means.shape
    sums = points.new_zeros(len(points) // _STRIP + split.parts, axes, 2, count)
    points_grad = empty(points, *points.shape).zero_() if for_points else None
    arguments = points, means.t(), precisions.t(), out, grad, sums.view(-1, count), points_grad
    launch(_backward, split, (count,), *arguments, strip=_STRIP)
    return points_grad, *sums.sum(0).permute(1, 2, 0)
