"""Batch norm in training and the ReLU after it, in two passes each way.

A `table` has a row for each number that a column needs. Each thread has two rows of `sums`.
"""

import torch
from torch import Tensor

from edgewise._kernels.cpu.launch import contiguous, empty, launch, split_evenly
from edgewise._kernels.cpu.memory import load, store, zeros
from edgewise._kernels.cpu.simd import where

_TILE_BYTES = 256
_RUN = 64  # rows that are summed apart, for accuracy, and stay in the first-level cache


def _moments(part, first, last, tile, x, sums):
    """The mean and the sum of squared deviations, merged run by run (Chan et al. 1979)."""
    mean, squares = zeros(tile, x), zeros(tile, x)
    for start in range(first, last, _RUN):
        stop, own_mean, own_squares = min(start + _RUN, last), zeros(tile, x), zeros(tile, x)
        for row in range(start, stop):
            own_mean += load(tile, x, row)
        own_mean = own_mean / (stop - start)
        for row in range(start, stop):
            own_squares += (load(tile, x, row) - own_mean) * (load(tile, x, row) - own_mean)
        gap, share = own_mean - mean, (stop - start) / (stop - first)
        mean += gap * share
        squares += own_squares + gap * (gap * (share * (start - first)))
    store(tile, sums, 2 * part, mean)
    store(tile, sums, 2 * part + 1, squares)


def _normalize(part, first, last, tile, x, table, out):
    mean, scale, bias = load(tile, table, 0), load(tile, table, 1), load(tile, table, 2)
    for row in range(first, last):
        value = (load(tile, x, row) - mean) * scale + bias
        store(tile, out, row, where(value < 0, 0, value))


def _backward(part, first, last, tile, x, table, grad, sums, x_grad):
    """With `sums`, Σ g and Σ g (x − mean). With `x_grad`, the table has two rows made of those."""
    mean, scale, bias = load(tile, table, 0), load(tile, table, 1), load(tile, table, 2)
    for start in range(first, last, _RUN):
        plain, weighted = zeros(tile, x), zeros(tile, x)
        for row in range(start, min(start + _RUN, last)):
            centred = load(tile, x, row) - mean
            passed = where(centred * scale + bias > 0, load(tile, grad, row), 0)
            plain += passed
            weighted += passed * centred
            if x_grad is not None:
                drift = load(tile, table, 3) + centred * load(tile, table, 4)
                store(tile, x_grad, row, (passed - drift) * scale)
        if sums is not None:
            store(tile, sums, 2 * part, load(tile, sums, 2 * part) + plain)
            store(tile, sums, 2 * part + 1, load(tile, sums, 2 * part + 1) + weighted)


def _launch(kernel, bounds: list[int], x: Tensor, *rest: Tensor | None) -> None:
    arrays = (None if a is None else a.view(-1, 1, x.shape[1]) for a in (x, *rest))
    launch(kernel, bounds, (1, x.shape[1]), *arrays, tile_bytes=_TILE_BYTES)


def batch_norm_relu(x: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> tuple[Tensor, ...]:
    """The result, the table for backward, and the columns' variances."""
    x, bounds, out = contiguous(x), split_evenly(*x.shape), empty(x, *x.shape)
    sums = x.new_empty(len(bounds) - 1, 2, x.shape[1])
    _launch(_moments, bounds, x, sums)
    (means, squares), counts = sums.unbind(1), x.new_tensor(bounds).diff()
    mean = counts @ means / len(x)
    variance = (squares.sum(0) + counts @ (means - mean).square()) / len(x)
    table = torch.stack([mean, weight * (variance + epsilon).rsqrt(), bias])
    _launch(_normalize, bounds, x, table, out)
    return out, table, variance


def batch_norm_relu_backward(
    x: Tensor, table: Tensor, spread: Tensor, grad: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """For x, the weight and the bias. `spread` is the variance plus epsilon."""
    x, grad, bounds, x_grad = (
        contiguous(x),
        contiguous(grad),
        split_evenly(*x.shape),
        empty(x, *x.shape),
    )
    sums = x.new_zeros(len(bounds) - 1, 2, x.shape[1])
    _launch(_backward, bounds, x, table, grad, sums, None)
    plain, weighted = sums.sum(0)
    table = torch.cat([table, torch.stack([plain, weighted / spread]) / len(x)])
    _launch(_backward, bounds, x, table, grad, None, x_grad)
    return x_grad, weighted * spread.rsqrt(), plain
