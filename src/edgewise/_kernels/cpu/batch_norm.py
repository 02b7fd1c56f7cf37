"""Batch norm in training and the ReLU after it, in two passes each way.

In a first pass each thread fills its own rows of `sums`, and in the second each merges them all.
`table` has the columns' mean, scale, bias, inverse deviation and unbiased variance.
"""

from torch import Tensor

from edgewise._kernels.cpu.compiler import inlined
from edgewise._kernels.cpu.launch import contiguous, empty, launch, split_evenly
from edgewise._kernels.cpu.memory import load, store, zeros
from edgewise._kernels.cpu.simd import full_like, sqrt, where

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


def _normalize(part, first, last, tile, x, sums, weights, biases, epsilon, table, out):
    total = zeros(tile, x), zeros(tile, x), zeros(tile, x)
    for slot in range(0, len(sums), 3):
        own = load(tile, sums, slot), load(tile, sums, slot + 1), load(tile, sums, slot + 2)
        total = _merged(total, own)
    mean, inverse = total[1], 1 / sqrt(total[2] / len(x) + epsilon)
    scale, bias = load(tile, weights, 0) * inverse, load(tile, biases, 0)
    if part == 0:
        for nth, column in enumerate((mean, scale, bias, inverse, total[2] / (len(x) - 1))):
            store(tile, table, nth, column)
    for row in range(first, last):
        value = (load(tile, x, row) - mean) * scale + bias
        store(tile, out, row, where(value < 0, 0, value))


@inlined
def _passed(tile, x, table, grad, row):
    """The gradient that the ReLU lets through, and the normalised row."""
    centred = load(tile, x, row) - load(tile, table, 0)
    is_open = centred * load(tile, table, 1) + load(tile, table, 2) > 0
    return where(is_open, load(tile, grad, row), 0), centred * load(tile, table, 3)


def _parameter_grads(part, first, last, tile, x, table, grad, sums):
    by_weight, by_bias = zeros(tile, x), zeros(tile, x)
    for start in range(first, last, _RUN):
        weighted, plain = zeros(tile, x), zeros(tile, x)
        for row in range(start, min(start + _RUN, last)):
            passed, normal = _passed(tile, x, table, grad, row)
            weighted, plain = weighted + passed * normal, plain + passed
        by_weight, by_bias = by_weight + weighted, by_bias + plain
    store(tile, sums, 2 * part, by_weight)
    store(tile, sums, 2 * part + 1, by_bias)


def _input_grad(part, first, last, tile, x, table, grad, sums, totals, x_grad):
    by_weight, by_bias = zeros(tile, x), zeros(tile, x)
    for slot in range(0, len(sums), 2):
        by_weight, by_bias = (
            by_weight + load(tile, sums, slot),
            by_bias + load(tile, sums, slot + 1),
        )
    if part == 0:
        store(tile, totals, 0, by_weight)
        store(tile, totals, 1, by_bias)
    slope, level = by_weight / len(x), by_bias / len(x)
    for row in range(first, last):
        passed, normal = _passed(tile, x, table, grad, row)
        store(tile, x_grad, row, (passed - level - normal * slope) * load(tile, table, 1))


def _launch(kernel, bounds: list[int], x: Tensor, *rest) -> None:
    arrays = (
        a.numpy(force=True).reshape(-1, 1, x.shape[1]) if isinstance(a, Tensor) else a
        for a in (x, *rest)
    )
    launch(kernel, bounds, (1, x.shape[1]), *arrays, tile_bytes=_TILE_BYTES)


def batch_norm_relu(
    x: Tensor, weight: Tensor, bias: Tensor, epsilon: float
) -> tuple[Tensor, Tensor]:
    x, bounds, out = contiguous(x), split_evenly(*x.shape), empty(x, *x.shape)
    sums, table = x.new_empty(len(bounds) - 1, 3, x.shape[1]), x.new_empty(5, x.shape[1])
    _launch(_moments, bounds, x, sums)
    affine = weight.contiguous(), bias.contiguous()
    _launch(_normalize, bounds, x, sums, *affine, float(epsilon), table, out)
    return out, table


def batch_norm_relu_backward(x: Tensor, table: Tensor, grad: Tensor) -> tuple[Tensor, ...]:
    """For x, the weight and the bias."""
    x, grad, bounds, x_grad = (
        contiguous(x),
        contiguous(grad),
        split_evenly(*x.shape),
        empty(x, *x.shape),
    )
    sums, totals = x.new_empty(len(bounds) - 1, 2, x.shape[1]), x.new_empty(2, x.shape[1])
    _launch(_parameter_grads, bounds, x, table, grad, sums)
    _launch(_input_grad, bounds, x, table, grad, sums, totals, x_grad)
    return x_grad, *totals.unbind()
