"""Products of a tall matrix, one row a node, with a small one.

These take most of a layer's time. BLAS packs its operands for square products, and the one that
torch ships leaves AVX-512 unused on AMD processors.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.cpu.compiler import inlined
from edgewise._kernels.cpu.launch import HAS_AVX512, contiguous, empty, launch, split_evenly
from edgewise._kernels.cpu.memory import load, store, zeros

# Six rows of four vectors fill 24 of AVX-512's 32 registers.
_ROWS = 6
_TILE_BYTES = 256
_DEPTH_STEP = 64  # tall rows that stay in the first-level cache together
_MOST_WEIGHTS = 1 << 18  # the small matrix must stay in the second
_MULTIPLY_ADDS_PER_WORK = 8  # they are this much cheaper here than on gathered rows


@inlined
def _six_rows(tile, left, row, last_row, row_step, depth_step, right, first, last):
    """Σ left[row + i, k] * right[k] for k from `first` to `last`. Rows past the last repeat it."""
    a = b = c = d = e = f = zeros(tile, right)
    top = last_row - 1
    for depth in range(first, last):
        vector, start = load(tile, right, depth), depth * depth_step
        a += vector * _at(left, start + row * row_step)
        b += vector * _at(left, start + min(row + 1, top) * row_step)
        c += vector * _at(left, start + min(row + 2, top) * row_step)
        d += vector * _at(left, start + min(row + 3, top) * row_step)
        e += vector * _at(left, start + min(row + 4, top) * row_step)
        f += vector * _at(left, start + min(row + 5, top) * row_step)
    return a, b, c, d, e, f


@inlined
def _at(array, index):
    """An unsigned index spares Numba's test for a negative one."""
    return array[np.uint64(index)]


def _product(part, first, last, tile, left, right, plus, out):
    for row in range(first, last, _ROWS):
        totals = _six_rows(tile, left, row, last, len(right), 1, right, 0, len(right))
        for nth in range(min(_ROWS, last - row)):
            total = totals[nth]
            if plus is not None:
                total += load(tile, plus, row + nth if len(plus) > 1 else 0)
            store(tile, out, row + nth, total)


def _transposed_product(part, first, last, tile, left, right, height, sums):
    for depth in range(first, last, _DEPTH_STEP):
        stop = min(depth + _DEPTH_STEP, last)
        for row in range(0, height, _ROWS):
            totals = _six_rows(tile, left, row, height, 1, height, right, depth, stop)
            for nth in range(min(_ROWS, height - row)):
                slot = part * height + row + nth
                store(tile, sums, slot, load(tile, sums, slot) + totals[nth])


def _plan(rows: int, depth: int, width: int) -> tuple[Any, ...] | None:
    if not HAS_AVX512 or depth * width > _MOST_WEIGHTS:
        return None
    return split_evenly(rows, depth * width // _MULTIPLY_ADDS_PER_WORK), (1, width)


def _flat(matrix: Tensor) -> Tensor:
    return contiguous(matrix).view(-1)


def product(
    tall: Tensor, small: Tensor, plus: Tensor | None = None, out: Tensor | None = None
) -> Tensor:
    """tall @ small + plus."""
    out = empty(tall, len(tall), small.shape[1]) if out is None else out
    plan = _plan(len(tall), *small.shape)
    if plan is None:
        return (
            torch.mm(tall, small, out=out)
            if plus is None
            else torch.addmm(plus, tall, small, out=out)
        )
    right = small.contiguous()[:, None]
    plus = None if plus is None else plus.reshape(-1, 1, small.shape[1])
    launch(_product, *plan, _flat(tall), right, plus, out[:, None], tile_bytes=_TILE_BYTES)
    return out


def transposed_product(left: Tensor, right: Tensor) -> Tensor:
    """left.T @ right, for two tall matrices."""
    height, width = left.shape[1], right.shape[1]
    plan = _plan(len(left), height, width)
    if plan is None:
        return left.t() @ right
    sums = left.new_zeros(len(plan[0]) - 1, height, width)
    arguments = _flat(left), right[:, None], height, sums.view(-1, 1, width)
    launch(_transposed_product, *plan, *arguments, tile_bytes=_TILE_BYTES)
    return sums.sum(0)
