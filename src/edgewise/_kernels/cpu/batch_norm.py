"""Batch norm in training with the ReLU and dropout after it, in two passes each way.

In a first pass each thread fills its own rows of `sums`, and in the second each merges them all.
`table` has the columns' mean, scale, bias and inverse deviation.
"""

from typing import Any

from torch import Tensor

from edgewise._kernels.cpu.compiler import inlined
from edgewise._kernels.cpu.launch import launch, split_evenly
from edgewise._kernels.cpu.memory import lane_numbers, load, store, zeros
from edgewise._kernels.cpu.outputs import contiguous, empty
from edgewise._kernels.cpu.simd import full_like, sqrt, where
from edgewise._kernels.draws import Dropping, draw

_TILE_BYTES = 256
_RUN = 64  # rows that are summed apart, for accuracy, and stay in the first-level cache


@inlined
def _merged(one, other):
    """Of two sets: the count, the mean, and the sum of squared deviations (Chan et al. 1979)."""
    count, gap = one[0] + other[0], other[1] - one[1]
    share = where(count == 0, 0, other[0] / count)
    return count, one[1] + gap * share, one[2] + other[2] + gap * (gap * (share * one[0]))


def _moments(part, first, last, tile, x, sums):
    zero = zeros(tile, x)
    total = zero, zero, zero
    for start in range(first, last, _RUN):
        stop, mean, squares = min(start + _RUN, last), zero, zero
        for row in range(start, stop):
            mean += load(tile, x, row)
        mean = mean / (stop - start)
        for row in range(start, stop):
            squares += (load(tile, x, row) - mean) * (load(tile, x, row) - mean)
        total = _merged(total, (full_like(zero, stop - start), mean, squares))
    for nth in range(3):
        store(tile, sums, 3 * part + nth, total[nth])


@inlined
def _dropped(tile, value, row, dropping):
    """As `elementwise.dropout` would drop it."""
    width, first_salt, second_salt, threshold, gain = dropping
    if not threshold:
        return value
    number = draw(lane_numbers(tile) + (row * width + tile.lane), first_salt, second_salt)
    return value * where(number < threshold, 0, full_like(value, gain))


def _normalize(part, first, last, tile, x, width, first_salt, second_salt, threshold, gain, table,
               sums, weights, biases, epsilon, momentum, means, variances, out):  # fmt: skip
    total = zeros(tile, x), zeros(tile, x), zeros(tile, x)
    for slot in range(0, len(sums), 3):
        own = load(tile, sums, slot), load(tile, sums, slot + 1), load(tile, sums, slot + 2)
        total = _merged(total, own)
    mean, inverse = total[1], 1 / sqrt(total[2] / len(x) + epsilon)
    scale, bias = load(tile, weights, 0) * inverse, load(tile, biases, 0)
    if part == 0:
        store(tile, table, 0, mean)
        store(tile, table, 1, scale)
        store(tile, table, 2, bias)
        store(tile, table, 3, inverse)
        store(tile, means, 0, load(tile, means, 0) * (1 - momentum) + mean * momentum)
        share = momentum / (len(x) - 1)
        store(tile, variances, 0, load(tile, variances, 0) * (1 - momentum) + total[2] * share)
    dropping = width, first_salt, second_salt, threshold, gain
    for row in range(first, last):
        value = (load(tile, x, row) - mean) * scale + bias
        store(tile, out, row, _dropped(tile, where(value < 0, 0, value), row, dropping))


@inlined
def _passed(tile, x, table, grad, row, dropping):
    """The gradient that dropout and the ReLU let through, and the normalised row."""
    centred = load(tile, x, row) - load(tile, table, 0)
    is_open = centred * load(tile, table, 1) + load(tile, table, 2) > 0
    passed = where(is_open, _dropped(tile, load(tile, grad, row), row, dropping), 0)
    return passed, centred * load(tile, table, 3)


def _parameter_grads(part, first, last, tile, x, width, first_salt, second_salt, threshold, gain,
                     table, grad, sums):  # fmt: skip
    dropping = width, first_salt, second_salt, threshold, gain
    by_weight, by_bias = zeros(tile, x), zeros(tile, x)
    for start in range(first, last, _RUN):
        weighted, plain = zeros(tile, x), zeros(tile, x)
        for row in range(start, min(start + _RUN, last)):
            passed, normal = _passed(tile, x, table, grad, row, dropping)
            weighted, plain = weighted + passed * normal, plain + passed
        by_weight, by_bias = by_weight + weighted, by_bias + plain
    store(tile, sums, 2 * part, by_weight)
    store(tile, sums, 2 * part + 1, by_bias)


def _input_grad(part, first, last, tile, x, width, first_salt, second_salt, threshold, gain, table,
                grad, sums, weight_grad, bias_grad, x_grad):  # fmt: skip
    dropping = width, first_salt, second_salt, threshold, gain
    by_weight, by_bias = zeros(tile, x), zeros(tile, x)
    for slot in range(0, len(sums), 2):
        by_weight, by_bias = (
            by_weight + load(tile, sums, slot),
            by_bias + load(tile, sums, slot + 1),
        )
    if part == 0:
        store(tile, weight_grad, 0, by_weight)
        store(tile, bias_grad, 0, by_bias)
    slope, level = by_weight / len(x), by_bias / len(x)
    for row in range(first, last):
        passed, normal = _passed(tile, x, table, grad, row, dropping)
        store(tile, x_grad, row, (passed - level - normal * slope) * load(tile, table, 1))


def batch_norm_relu(x: Tensor, dropping: Dropping, *norm: Any) -> tuple[Tensor, Tensor]:
    """`norm` is the weight, bias, epsilon, momentum, and the running mean and variance."""
    x, (rows, width) = contiguous(x), x.shape
    split, out, table = split_evenly(rows, width), empty(x, rows, width), x.new_empty(4, width)
    sums = x.new_empty(3 * split.parts, width)
    launch(_moments, split, (width,), x, sums, tile_bytes=_TILE_BYTES)
    arguments = x, width, *dropping, table, sums, *norm, out
    launch(_normalize, split, (width,), *arguments, tile_bytes=_TILE_BYTES)
    return out, table


def batch_norm_relu_backward(
    x: Tensor, dropping: Dropping, table: Tensor, grad: Tensor
) -> tuple[Tensor, ...]:
    """For x, the weight and the bias."""
    rows, width = x.shape
    split, x_grad = split_evenly(rows, width), empty(x, rows, width)
    sums, totals = x.new_empty(2 * split.parts, width), (x.new_empty(width), x.new_empty(width))
    shared = split, (width,), contiguous(x), width, *dropping, table, contiguous(grad), sums
    launch(_parameter_grads, *shared, tile_bytes=_TILE_BYTES)
    launch(_input_grad, *shared, *totals, x_grad, tile_bytes=_TILE_BYTES)
    return x_grad, *totals
