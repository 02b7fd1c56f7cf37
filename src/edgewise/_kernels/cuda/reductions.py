"""Sums, extremes and dot products over each node's edges.

Loops are `while` loops because Triton's interpreter cannot take a `range` over loaded bounds.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from edgewise._kernels.cuda import merges
from edgewise._kernels.cuda.pieces import pieces_of
from edgewise._kernels.cuda.tiles import (
    dense,
    finish,
    head_sum,
    launch,
    load,
    load_sent,
    open_pieces,
    scratch_for,
    shared_or_dense,
    store,
)
from edgewise._kernels.structure import Edges, wide_dtype


@triton.jit(do_not_specialize=["count", "num_loops"])
def _weighted_sum(table, count, columns, edge_ids, x, SHARED: tl.constexpr, weight, source_scale,
                  target_scale, loop_weight, num_loops, plus, PLUS_STEP: tl.constexpr, out, scratch,
                  SHAPE: tl.constexpr, TILE: tl.constexpr, WIDE: tl.constexpr):  # fmt: skip
    row, start, length, slot, opens_row = open_pieces(table, count, TILE)
    total = tl.zeros((TILE[0], TILE[1], TILE[2]), WIDE)
    step, steps = 0, tl.max(length)
    sender = tl.load(columns + start, length > 0, 0)
    while step < steps:
        active = step < length
        message = load_sent(x, sender, active, SHARED, SHAPE, TILE).to(WIDE)
        if source_scale is not None:
            message *= tl.load(source_scale + sender, active, 0)
        if weight is not None:
            edge = tl.load(edge_ids + start + step, active, 0)
            message = message * load(weight, edge, active, SHAPE, TILE, False)
        step += 1
        sender = tl.load(columns + start + step, step < length, 0)
        total += message
    if loop_weight is not None:
        share = tl.load(loop_weight + row, opens_row & (row < num_loops), 0)
        own = load_sent(x, row, share != 0, SHARED, SHAPE, TILE).to(WIDE)
        if source_scale is not None:
            share *= tl.load(source_scale + row, share != 0, 0)
        total += own * share
    if target_scale is not None:
        total *= tl.load(target_scale + row, row >= 0, 0)
    if plus is not None:
        total += load(plus, row * PLUS_STEP, opens_row, SHAPE, TILE)
    finish(out, scratch, row, slot, total, SHAPE, TILE)


def weighted_sum(
    edges: Edges,
    x: Tensor,
    weight: Tensor | None,
    source_scale: Tensor | None,
    target_scale: Tensor | None,
    loop_weight: Tensor | None,
    plus: Tensor | None,
) -> Tensor:
    pieces = pieces_of(edges)
    out = x.new_empty(edges.target.size, *x.shape[1:])
    scratch = scratch_for(pieces, out)
    launch(
        _weighted_sum, pieces, x, *shared_or_dense(x),
        *map(dense, (weight, source_scale, target_scale, loop_weight)),
        0 if loop_weight is None else len(loop_weight),
        dense(plus), int(plus is not None and len(plus) > 1), out, scratch,
    )  # fmt: skip
    merges.merge(merges.sums, pieces, out, scratch)
    return out


@triton.jit(do_not_specialize=["count"])
def _edge_dot(table, count, columns, edge_ids, at_source, SHARED: tl.constexpr, at_target, out,
              SHAPE: tl.constexpr, TILE: tl.constexpr, WIDE: tl.constexpr):  # fmt: skip
    row, start, length, _, _ = open_pieces(table, count, TILE)
    own = load(at_target, row, length > 0, SHAPE, TILE)
    step, steps = 0, tl.max(length)
    sender = tl.load(columns + start, length > 0, 0)
    while step < steps:
        active = step < length
        sent = load_sent(at_source, sender, active, SHARED, SHAPE, TILE).to(WIDE)
        edge = tl.load(edge_ids + start + step, active, 0)
        step += 1
        sender = tl.load(columns + start + step, step < length, 0)
        store(out, edge, active, head_sum(own * sent), SHAPE, TILE, False)


def edge_dot(edges: Edges, at_source: Tensor, at_target: Tensor) -> Tensor:
    shape, dtype = (edges.num_edges, at_source.shape[1]), wide_dtype(at_source.dtype)
    out = (at_source.new_empty if at_source.shape[2] else at_source.new_zeros)(shape, dtype=dtype)
    sent = shared_or_dense(at_source)
    launch(_edge_dot, pieces_of(edges), at_source, *sent, dense(at_target), out)
    return out


@triton.jit(do_not_specialize=["count"])
def _extreme(table, count, columns, edge_ids, x, weight, SIGN: tl.constexpr, out, ties,
             piece_bests, piece_ties,
             SHAPE: tl.constexpr, TILE: tl.constexpr, WIDE: tl.constexpr):  # fmt: skip
    row, start, length, slot, _ = open_pieces(table, count, TILE)
    best = tl.full((TILE[0], TILE[1], TILE[2]), -float("inf"), WIDE)
    tied = tl.zeros_like(best)
    step, steps = 0, tl.max(length)
    sender = tl.load(columns + start, length > 0, 0)
    while step < steps:
        active = step < length
        message = load(x, sender, active, SHAPE, TILE) * SIGN
        if weight is not None:
            edge = tl.load(edge_ids + start + step, active, 0)
            message *= load(weight, edge, active, SHAPE, TILE, False)
        step += 1
        sender = tl.load(columns + start + step, step < length, 0)
        wins = active & ((message > best) | (message != message))
        tied = tl.where(wins, 1, tl.where(active & (message == best), tied + 1, tied))
        best = tl.where(wins, message, best)
    store(out, row, (row >= 0) & (slot < 0), tl.where(length > 0, best * SIGN, 0), SHAPE, TILE)
    store(piece_bests, slot, slot >= 0, best, SHAPE, TILE)
    finish(ties, piece_ties, row, slot, tl.maximum(tied, 1), SHAPE, TILE)


def extreme(edges: Edges, x: Tensor, weight: Tensor | None, largest: bool) -> tuple[Tensor, Tensor]:
    pieces, sign = pieces_of(edges), 1 if largest else -1
    out = x.new_empty(edges.target.size, *x.shape[1:])
    ties = torch.empty_like(out, dtype=wide_dtype(x.dtype))
    scratch = scratch_for(pieces, out), scratch_for(pieces, out)
    launch(_extreme, pieces, x, dense(x), dense(weight), sign, out, ties, *scratch)
    merges.merge(merges.extremes, pieces, out, ties, *scratch, sign)
    return out, ties


@triton.jit(do_not_specialize=["count"])
def _extreme_backward(table, count, columns, edge_ids, x, weight, out, share, x_grad, weight_grad,
                      scratch, SHAPE: tl.constexpr, TILE: tl.constexpr,
                      WIDE: tl.constexpr):  # fmt: skip
    row, start, length, slot, _ = open_pieces(table, count, TILE)
    own = load(x, row, length > 0, SHAPE, TILE)
    total = tl.zeros((TILE[0], TILE[1], TILE[2]), WIDE)
    step, steps = 0, tl.max(length)
    receiver = tl.load(columns + start, length > 0, 0)
    while step < steps:
        active = step < length
        best = load(out, receiver, active, SHAPE, TILE)
        offered = load(share, receiver, active, SHAPE, TILE)
        if weight is not None:
            edge = tl.load(edge_ids + start + step, active, 0)
            factor = load(weight, edge, active, SHAPE, TILE, False)
            won = tl.where(own * factor == best, offered, 0)
            store(weight_grad, edge, active, head_sum(won * own), SHAPE, TILE, False)
            won *= factor
        else:
            won = tl.where(own == best, offered, 0)
        step += 1
        receiver = tl.load(columns + start + step, step < length, 0)
        total += won
    finish(x_grad, scratch, row, slot, total, SHAPE, TILE)


def extreme_backward(
    edges: Edges, x: Tensor, weight: Tensor | None, out: Tensor, ties: Tensor, grad: Tensor
) -> tuple[Tensor, Tensor]:
    pieces, x_grad = pieces_of(edges.reversed()), x.new_empty(x.shape)
    weight_grad = x.new_zeros(0 if weight is None else edges.num_edges, x.shape[1])
    scratch = scratch_for(pieces, x_grad)
    inputs = map(dense, (x, weight, out, grad / ties))
    launch(_extreme_backward, pieces, x, *inputs, x_grad, weight_grad, scratch)
    merges.merge(merges.sums, pieces, x_grad, scratch)
    return x_grad, weight_grad
