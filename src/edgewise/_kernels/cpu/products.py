"""Products of a tall matrix, one row a node, with a small one.

These take most of a layer's time. BLAS packs its operands for square products, and the one that
torch ships leaves AVX-512 unused on AMD processors. A ReLU on the tall matrix is applied to a
strip of it at a time, in the cache.
"""

from typing import Any

import llvmlite.binding
import torch
from torch import Tensor

from edgewise._kernels.cpu.arguments import moved
from edgewise._kernels.cpu.compiler import inlined
from edgewise._kernels.cpu.launch import HAS_AVX512, launch, split_evenly
from edgewise._kernels.cpu.memory import load, prefetch, prefetch_item, store, zeros
from edgewise._kernels.cpu.outputs import contiguous, empty, summed
from edgewise._kernels.cpu.simd import where

# Six rows of four vectors fill 24 of AVX-512's 32 registers.
_ROWS = 6
_TILE_BYTES = 256
_STRIP = 60  # tall rows that stay in the first-level cache together
_MULTIPLY_ADDS_PER_WORK = 8  # they are this much cheaper here than on gathered rows
_PADDING = 16  # so that two threads never add to one cache line
# The small matrix must stay in the second-level cache. Intel's BLAS is at home on Intel's own.
_IS_AMD = llvmlite.binding.get_host_cpu_name().startswith("znver")
_MOST_WEIGHTS = 0 if not HAS_AVX512 else 1 << 19 if _IS_AMD else 1 << 15


@inlined
def _entry(left, is_transposed, row, depth):
    return left[depth, row] if is_transposed else left[row, depth]


@inlined
def _six_rows(tile, left, is_transposed, row, stop, depth, depths, right, right_row):
    """Σ left[row + i, depth + k] * right[right_row + k]. Rows from `stop` repeat the last."""
    a = b = c = d = e = f = zeros(tile, right)
    top = stop - 1
    for k in range(depths):
        vector = load(tile, right, right_row + k)
        if is_transposed:  # the processor cannot foresee a walk down columns
            prefetch_item(left, (depth + k + _STRIP, row))
        a += vector * _entry(left, is_transposed, row, depth + k)
        b += vector * _entry(left, is_transposed, min(row + 1, top), depth + k)
        c += vector * _entry(left, is_transposed, min(row + 2, top), depth + k)
        d += vector * _entry(left, is_transposed, min(row + 3, top), depth + k)
        e += vector * _entry(left, is_transposed, min(row + 4, top), depth + k)
        f += vector * _entry(left, is_transposed, min(row + 5, top), depth + k)
    return a, b, c, d, e, f


def _product(part, first, last, tile, x, right, plus, rectifies, room, out):
    left, shift = x, 0
    if rectifies:
        left, shift = room, part * _STRIP - first
        for row in range(first, last):
            for column in range(len(right)):
                room[row + shift, column] = 0 if x[row, column] < 0 else x[row, column]
    for row in range(first, last, _ROWS):
        totals = _six_rows(tile, left, False, row + shift, last + shift, 0, len(right), right, 0)
        for nth in range(min(_ROWS, last - row)):
            total = totals[nth]
            if plus is not None:
                total += load(tile, plus, row + nth)
            store(tile, out, row + nth, total)


def _product_backward(part, first, last, tile, x, weight, grad, rectifies, wants_x, wants_weight,
                      wants_bias, room, x_grad, weight_grads, bias_grads):  # fmt: skip
    """All three from one reading of the strip. Each thread has its own rows of the last two."""
    height, packed, shift = len(weight), moved(tile, 0, 0), part * _STRIP - first
    if wants_weight or rectifies:
        for row in range(first, last):
            prefetch(tile, x, row + _STRIP)
            value = load(tile, x, row)
            store(packed, room, row + shift, where(value < 0, 0, value) if rectifies else value)
    for row in range(0, height * wants_weight, _ROWS):
        totals = _six_rows(
            packed, grad, True, row, height, first, last - first, room, first + shift
        )
        for nth in range(min(_ROWS, height - row)):
            slot = part * height + row + nth
            store(tile, weight_grads, slot, load(tile, weight_grads, slot) + totals[nth])
    for row in range(first, last * wants_x, _ROWS):
        totals = _six_rows(tile, grad, False, row, last, 0, height, weight, 0)
        for nth in range(min(_ROWS, last - row)):
            total = totals[nth]
            if rectifies:
                total = where(load(packed, room, row + nth + shift) == 0, 0, total)
            store(tile, x_grad, row + nth, total)
    if wants_bias and tile.lane == 0:
        for row in range(first, last):
            for column in range(height):
                bias_grads[part, column] += grad[row, column]


def product(
    x: Tensor, weight: Tensor, plus: Tensor | None, rectifies: bool, out: Tensor | None = None
) -> Tensor:
    """x @ weight.T + plus, or the same of ReLU(x)."""
    rows, (width, depth) = x.shape[0], weight.shape
    out = empty(x, rows, width) if out is None else out
    if depth * width > _MOST_WEIGHTS:
        x = _rectified(x) if rectifies else x
        if plus is None:
            return torch.mm(x, weight.t(), out=out)
        return torch.addmm(plus, x, weight.t(), out=out)
    split = split_evenly(rows, depth * width // _MULTIPLY_ADDS_PER_WORK)
    room = x.new_empty(split.parts * _STRIP, depth) if rectifies else out
    arguments = x, weight.t(), plus, int(rectifies), room, out
    launch(_product, split, (width,), *arguments, tile_bytes=_TILE_BYTES, strip=_STRIP)
    return out


def _rectified(x: Tensor) -> Tensor:
    return torch.clamp_min(x, 0, out=empty(x, *x.shape))


def product_backward(
    x: Tensor, weight: Tensor, grad: Tensor, rectifies: bool, needs: tuple[bool, ...],
    x_grad: Tensor | None = None,
) -> list[Any]:  # fmt: skip
    """For those of x, the weight and a bias that `needs` names."""
    rows, (height, width) = x.shape[0], weight.shape
    x_grad = empty(x, rows, width) if needs[0] and x_grad is None else x_grad
    if height * width > _MOST_WEIGHTS:
        x, grad = _rectified(x) if rectifies else x, contiguous(grad)
        if x_grad is not None:
            torch.mm(grad, weight, out=x_grad)
            if rectifies:
                torch.ops.aten.threshold_backward.grad_input(x_grad, x, 0, grad_input=x_grad)
        return [x_grad, grad.t() @ x if needs[1] else None, grad.sum(0) if needs[2] else None]
    split = split_evenly(rows, 2 * height * width // _MULTIPLY_ADDS_PER_WORK)
    room = x.new_empty(split.parts * _STRIP, _TILE_BYTES // x.itemsize)
    # What is not wanted is never touched, so `room` stands in for it.
    weight_grads = empty(x, split.parts * height, width).zero_() if needs[1] else room
    bias_grads = x.new_zeros((split.parts, height + _PADDING), dtype=torch.float64)
    launch(
        _product_backward, split, (width,), x, weight, grad, int(rectifies), *map(int, needs), room,
        room if x_grad is None else x_grad, weight_grads, bias_grads,
        tile_bytes=_TILE_BYTES, strip=_STRIP,
    )  # fmt: skip
    return [
        x_grad,
        summed(weight_grads, split.parts) if needs[1] else None,
        summed(bias_grads, split.parts)[0, :height].to(x.dtype) if needs[2] else None,
    ]
