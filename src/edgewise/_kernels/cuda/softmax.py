"""Softmax over each node's edges: a running peak and mass, which attention shares."""

import triton
import triton.language as tl
from torch import Tensor

from edgewise._kernels.cuda import merges
from edgewise._kernels.cuda.pieces import pieces_of
from edgewise._kernels.cuda.tiles import (
    finite,
    launch,
    load,
    open_pieces,
    reciprocal,
    scratch_for,
    store,
)
from edgewise._kernels.structure import Edges


@triton.jit
def take_score(score, active, peak, mass):
    """The new peak and mass, the factor on what came before, and this score's term."""
    score = tl.where(active, score, -float("inf"))
    higher = tl.where(score > peak, score, peak)
    shrink, power = tl.exp(peak - finite(higher)), tl.exp(score - finite(higher))
    return higher, mass * shrink + power, shrink, power


@triton.jit
def finish_statistics(statistics, piece_peaks, piece_masses, row, slot, peak, mass,
                      SHAPE: tl.constexpr, TILE: tl.constexpr):  # fmt: skip
    is_whole = (row >= 0) & (slot < 0)
    store(statistics, 2 * row, is_whole, finite(peak), SHAPE, TILE, False)
    store(statistics, 2 * row + 1, is_whole, reciprocal(mass), SHAPE, TILE, False)
    store(piece_peaks, slot, slot >= 0, peak, SHAPE, TILE, False)
    store(piece_masses, slot, slot >= 0, mass, SHAPE, TILE, False)


@triton.jit
def load_statistics(statistics, row, wanted, SHAPE: tl.constexpr, TILE: tl.constexpr):
    """The peak and scale that turn a score into a weight: exp(score - peak) * scale."""
    peak = load(statistics, 2 * row.to(tl.int64), wanted, SHAPE, TILE, False)
    return peak, load(statistics, 2 * row.to(tl.int64) + 1, wanted, SHAPE, TILE, False)


@triton.jit(do_not_specialize=["count"])
def _statistics(table, count, columns, edge_ids, scores, statistics, piece_peaks, piece_masses,
                SHAPE: tl.constexpr, TILE: tl.constexpr, WIDE: tl.constexpr):  # fmt: skip
    row, start, length, slot, _ = open_pieces(table, count, TILE)
    peak = tl.full((TILE[0], TILE[1], 1), -float("inf"), WIDE)
    mass = tl.zeros_like(peak)
    step, steps = 0, tl.max(length)
    while step < steps:
        active = step < length
        score = load(
            scores, tl.load(edge_ids + start + step, active, 0), active, SHAPE, TILE, False
        )
        peak, mass, _shrink, _power = take_score(score, active, peak, mass)
        step += 1
    finish_statistics(statistics, piece_peaks, piece_masses, row, slot, peak, mass, SHAPE, TILE)


@triton.jit(do_not_specialize=["count"])
def _weights(table, count, columns, edge_ids, scores, statistics, out,
             SHAPE: tl.constexpr, TILE: tl.constexpr, WIDE: tl.constexpr):  # fmt: skip
    row, start, length, _, _ = open_pieces(table, count, TILE)
    peak, scale = load_statistics(statistics, row, length > 0, SHAPE, TILE)
    step, steps = 0, tl.max(length)
    while step < steps:
        active = step < length
        edge = tl.load(edge_ids + start + step, active, 0)
        score = load(scores, edge, active, SHAPE, TILE, False)
        store(out, edge, active, tl.exp(score - peak) * scale, SHAPE, TILE, False)
        step += 1


def softmax(edges: Edges, scores: Tensor) -> Tensor:
    pieces, scores, heads = pieces_of(edges), scores.contiguous(), scores.shape[1]
    out, statistics = scores.new_empty(scores.shape), scores.new_empty(edges.target.size, 2, heads)
    scratch = scratch_for(pieces, out), scratch_for(pieces, out)
    launch(_statistics, pieces, scores[:, :, None], scores, statistics, *scratch)
    merges.merge(merges.softmaxes, pieces, out, statistics, None, *scratch, heads)
    launch(_weights, pieces, scores[:, :, None], scores, statistics, out)
    return out
