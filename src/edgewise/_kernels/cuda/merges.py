"""Joining the pieces of each hub, in slot order.

A program takes every so-manyth hub, and one run of lanes from its flattened row.
"""

import math
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from edgewise._kernels.cuda.pieces import Pieces
from edgewise._kernels.cuda.tiles import finite, reciprocal

_PROGRAMS = 1024
_SLOTS = tl.constexpr(64)
_LANES = tl.constexpr(32)


def merge(kernel: Any, pieces: Pieces, out: Tensor, *arguments: Any) -> None:
    count, size = pieces.hubs.shape[1], math.prod(out.shape[1:])
    if count and size:
        with torch.cuda.device_of(out):
            grid = min(count, _PROGRAMS), -(-size // _LANES.value)
            kernel[grid](pieces.hubs, count, out, *arguments, SIZE=size, num_warps=2)


@triton.jit
def _hub(hubs, count, number):
    """Its row, and its first and last slots. Past the last hub the row is -1."""
    exists = number < count
    first = tl.load(hubs + count + number, exists, 0)
    return (
        tl.load(hubs + number, exists, -1),
        first,
        first + tl.load(hubs + 2 * count + number, exists, 0),
    )


@triton.jit
def _slots(scratch, first, last, lane, SIZE: tl.constexpr, filler):
    slot = first + tl.arange(0, _SLOTS)[:, None]
    return tl.load(
        scratch + slot * SIZE + lane[None, :], (slot < last) & (lane < SIZE)[None, :], filler
    )


@triton.jit
def _highest(scratch, first, last, lane, SIZE: tl.constexpr):
    """NaN wins."""
    best = tl.full((_SLOTS, _LANES), -float("inf"), scratch.dtype.element_ty)
    while first < last:
        values = _slots(scratch, first, last, lane, SIZE, -float("inf"))
        best = tl.where((values > best) | (values != values), values, best)
        first += _SLOTS
    return tl.max(best, 0) + tl.sum(tl.where(best != best, best, 0), 0)


@triton.jit
def sums(hubs, count, out, scratch, SIZE: tl.constexpr):
    number, lane = tl.program_id(0), tl.program_id(1) * _LANES + tl.arange(0, _LANES)
    row, first, last = _hub(hubs, count, number)
    while row >= 0:
        total = tl.zeros((_SLOTS, _LANES), scratch.dtype.element_ty)
        while first < last:
            total += _slots(scratch, first, last, lane, SIZE, 0.0)
            first += _SLOTS
        tl.store(out + row * SIZE + lane, tl.sum(total, 0), lane < SIZE)
        number += tl.num_programs(0)
        row, first, last = _hub(hubs, count, number)


@triton.jit
def extremes(hubs, count, out, ties, piece_bests, piece_ties, SIGN: tl.constexpr,
             SIZE: tl.constexpr):  # fmt: skip
    number, lane = tl.program_id(0), tl.program_id(1) * _LANES + tl.arange(0, _LANES)
    row, first, last = _hub(hubs, count, number)
    while row >= 0:
        best = _highest(piece_bests, first, last, lane, SIZE)
        total = tl.zeros((_SLOTS, _LANES), piece_ties.dtype.element_ty)
        while first < last:
            wins = _slots(piece_bests, first, last, lane, SIZE, 0.0) == best[None, :]
            total += tl.where(wins, _slots(piece_ties, first, last, lane, SIZE, 0.0), 0)
            first += _SLOTS
        tl.store(out + row * SIZE + lane, best * SIGN, lane < SIZE)
        tl.store(ties + row * SIZE + lane, tl.maximum(tl.sum(total, 0), 1), lane < SIZE)
        number += tl.num_programs(0)
        row, first, last = _hub(hubs, count, number)


@triton.jit
def softmaxes(hubs, count, out, statistics, piece_totals, piece_peaks, piece_masses,
              HEADS: tl.constexpr, SIZE: tl.constexpr):  # fmt: skip
    """Without `piece_totals`, only the statistics are joined and `out` just gives the size."""
    number, lane = tl.program_id(0), tl.program_id(1) * _LANES + tl.arange(0, _LANES)
    head = lane // (SIZE // HEADS)
    row, first, last = _hub(hubs, count, number)
    while row >= 0:
        peak = finite(_highest(piece_peaks, first, last, head, HEADS))
        mass = tl.zeros((_SLOTS, _LANES), piece_masses.dtype.element_ty)
        total = tl.zeros_like(mass)
        while first < last:
            peaks = _slots(piece_peaks, first, last, head, HEADS, -float("inf"))
            shrink = tl.exp(peaks - peak[None, :])
            mass += shrink * _slots(piece_masses, first, last, head, HEADS, 0.0)
            if piece_totals is not None:
                total += shrink * _slots(piece_totals, first, last, lane, SIZE, 0.0)
            first += _SLOTS
        scale = reciprocal(tl.sum(mass, 0))
        if piece_totals is not None:
            tl.store(out + row * SIZE + lane, tl.sum(total, 0) * scale, lane < SIZE)
        opens_head = (lane < SIZE) & (lane % (SIZE // HEADS) == 0)
        tl.store(statistics + 2 * row * HEADS + head, peak, opens_head)
        tl.store(statistics + (2 * row + 1) * HEADS + head, scale, opens_head)
        number += tl.num_programs(0)
        row, first, last = _hub(hubs, count, number)
