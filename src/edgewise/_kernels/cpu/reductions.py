"""Sums, gathers, dot products and softmax over each node's edges.

An argument that is None is compiled away, with the branches that test for it.
"""

import torch
from torch import Tensor

from edgewise._kernels.cpu.launch import TILE_BYTES, launch, split_evenly
from edgewise._kernels.cpu.memory import load, prefetch, store, zeros
from edgewise._kernels.cpu.outputs import empty
from edgewise._kernels.cpu.rows import csr_of, over_rows, upcoming
from edgewise._kernels.cpu.simd import exp, full_like, head_sum, where
from edgewise._kernels.structure import Csr, Edges


def _room_for(x: Tensor) -> int:
    """Heads that share a row need few registers to load it, so more of them go in a tile."""
    is_shared = x.stride(1) == 0 and x.shape[2] * x.itemsize <= TILE_BYTES
    return 3 * TILE_BYTES if is_shared else TILE_BYTES


def _weighted_sum(part, first, last, tile, offsets, columns, edge_ids,
                  x, weight, source_scale, target_scale, loop_weight, plus, out):  # fmt: skip
    for row in range(first, last):
        total = zeros(tile, out)
        for position in range(offsets[row], offsets[row + 1]):
            prefetch(tile, x, upcoming(columns, position))
            sender = columns[position]
            message = load(tile, x, sender)
            if weight is not None:
                prefetch(tile, weight, upcoming(edge_ids, position))
                message *= load(tile, weight, edge_ids[position])
            if source_scale is not None:
                message *= source_scale[sender]
            total += message
        if loop_weight is not None and row < len(loop_weight) and loop_weight[row] != 0:
            share = loop_weight[row]
            if source_scale is not None:
                share *= source_scale[row]
            total += load(tile, x, row) * share
        if target_scale is not None:
            total *= target_scale[row]
        if plus is not None:
            total += load(tile, plus, row if len(plus) > 1 else 0)
        store(tile, out, row, total)


def weighted_sum(edges: Edges, x: Tensor, *terms: Tensor | None) -> Tensor:
    out = empty(x, edges.target.size, *x.shape[1:])
    over_rows(_weighted_sum, csr_of(edges), x.shape[1:], x, *terms, out)
    return out


def sum_into(out: Tensor, csr: Csr, x: Tensor, weight: Tensor) -> None:
    over_rows(_weighted_sum, csr, x.shape[1:], x, weight, *[None] * 4, out, tile_bytes=_room_for(x))


def _gather(part, first, last, tile, index, x, out):
    for edge in range(first, last):
        prefetch(tile, x, upcoming(index, edge))
        store(tile, out, edge, load(tile, x, index[edge]))


def gather(edges: Edges, x: Tensor) -> Tensor:
    index, row = edges.target.index, x.shape[1:]
    out = empty(x, index.shape[0], *row)
    launch(_gather, split_evenly(index.shape[0], row.numel()), row, index, x, out)
    return out


def _edge_dot(part, first, last, tile, offsets, columns, edge_ids, at_source, at_target, out):
    for row in range(first, last):
        own = load(tile, at_target, row)
        for position in range(offsets[row], offsets[row + 1]):
            prefetch(tile, at_source, upcoming(columns, position))
            prefetch(tile, out, upcoming(edge_ids, position))
            product = head_sum(own * load(tile, at_source, columns[position]))
            # A wide head takes several tiles, and each adds its part.
            store(tile, out, edge_ids[position], load(tile, out, edge_ids[position]) + product)


def edge_dot(edges: Edges, at_source: Tensor, at_target: Tensor) -> Tensor:
    out = empty(at_source, edges.num_edges, at_source.shape[1]).zero_()
    dot_into(out, csr_of(edges), at_source, at_target)
    return out


def dot_into(out: Tensor, csr: Csr, at_source: Tensor, at_target: Tensor) -> None:
    over_rows(
        _edge_dot,
        csr,
        at_source.shape[1:],
        at_source,
        at_target,
        out,
        tile_bytes=_room_for(at_source),
    )


def _softmax(part, first, last, tile, offsets, columns, edge_ids, scores, lowest, out):
    for row in range(first, last):
        mass = zeros(tile, out)
        peak = full_like(mass, lowest)
        for position in range(offsets[row], offsets[row + 1]):
            prefetch(tile, scores, upcoming(edge_ids, position))
            prefetch(tile, out, upcoming(edge_ids, position))
            score = load(tile, scores, edge_ids[position])
            peak = where(score > peak, score, peak)
        for position in range(offsets[row], offsets[row + 1]):
            power = exp(load(tile, scores, edge_ids[position]) - peak)
            store(tile, out, edge_ids[position], power)
            mass += power
        scale = where(mass == 0, 0, 1 / mass)
        for position in range(offsets[row], offsets[row + 1]):
            store(tile, out, edge_ids[position], load(tile, out, edge_ids[position]) * scale)


def softmax(edges: Edges, scores: Tensor) -> Tensor:
    out = empty(scores, *scores.shape)
    over_rows(
        _softmax, csr_of(edges), (scores.shape[1], 1), scores, torch.finfo(scores.dtype).min, out
    )
    return out
