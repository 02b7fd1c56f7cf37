"""Sums, extremes, dot products and softmax over each node's edges.

An argument that is None is compiled away, with the branches that test for it.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.cpu.launch import empty, launch, split_rows
from edgewise._kernels.cpu.memory import load, prefetch, store, zeros
from edgewise._kernels.cpu.rows import csr_of, upcoming
from edgewise._kernels.cpu.simd import exp, full_like, head_sum, is_nan, where
from edgewise._kernels.structure import Edges


def _over_rows(kernel: Any, edges: Edges, shape: tuple[int, ...], *arguments: Any) -> None:
    csr = csr_of(edges)
    launch(kernel, split_rows(csr.offsets, shape[-2] * shape[-1]), shape, *csr, *arguments)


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
    _over_rows(_weighted_sum, edges, x.shape, x, *terms, out)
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
    _over_rows(_edge_dot, edges, at_source.shape, at_source, at_target, out)
    return out


def _extreme(part, first, last, tile, offsets, columns, edge_ids, x, weight, sign, out, ties):
    for row in range(first, last):
        count = zeros(tile, out)
        best = full_like(count, -np.inf)
        for position in range(offsets[row], offsets[row + 1]):
            prefetch(tile, x, upcoming(columns, position))
            message = load(tile, x, columns[position]) * sign
            if weight is not None:
                message *= load(tile, weight, edge_ids[position])
            wins = (message > best) | is_nan(message)
            count = where(wins, 1, where(message == best, count + 1, count))
            best = where(wins, message, best)
        store(tile, out, row, where(count > 0, best * sign, 0))
        store(tile, ties, row, where(count > 0, count, 1))


def extreme(edges: Edges, x: Tensor, weight: Tensor | None, largest: bool) -> tuple[Tensor, Tensor]:
    out, ties = (empty(x, edges.target.size, *x.shape[1:]) for _ in range(2))
    _over_rows(_extreme, edges, x.shape, x, weight, 1.0 if largest else -1.0, out, ties)
    return out, ties


def _extreme_backward(part, first, last, tile, offsets, columns, edge_ids,
                      x, weight, out, share, x_grad, weight_grad):  # fmt: skip
    for row in range(first, last):
        own = load(tile, x, row)
        total = zeros(tile, x)
        for position in range(offsets[row], offsets[row + 1]):
            prefetch(tile, out, upcoming(columns, position))
            prefetch(tile, share, upcoming(columns, position))
            receiver, edge = columns[position], edge_ids[position]
            message = own
            if weight is not None:
                message = own * load(tile, weight, edge)
            won = where(message == load(tile, out, receiver), load(tile, share, receiver), 0)
            if weight is not None:
                store(tile, weight_grad, edge, load(tile, weight_grad, edge) + head_sum(won * own))
                won *= load(tile, weight, edge)
            total += won
        store(tile, x_grad, row, total)


def extreme_backward(
    edges: Edges, x: Tensor, weight: Tensor | None, out: Tensor, ties: Tensor, grad: Tensor
) -> tuple[Tensor, Tensor]:
    share = torch.div(grad, ties, out=empty(x, *out.shape))
    grads = empty(x, *x.shape), x.new_zeros(0 if weight is None else edges.num_edges, x.shape[1])
    _over_rows(_extreme_backward, edges.reversed(), x.shape, x, weight, out, share, *grads)
    return grads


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
    _over_rows(_softmax, edges, (*scores.shape, 1), scores, torch.finfo(scores.dtype).min, out)
    return out
