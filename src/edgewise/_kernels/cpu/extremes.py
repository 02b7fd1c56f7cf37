"""Maxima and minima over each node's edges.

Forward notes which edge won, so that backward need not visit the others unless some tied.
"""

import numpy as np
from torch import Tensor

from edgewise._kernels.cpu.arguments import moved
from edgewise._kernels.cpu.compiler import inlined
from edgewise._kernels.cpu.launch import Split, launch, parts_for
from edgewise._kernels.cpu.memory import load, prefetch, store, zeros
from edgewise._kernels.cpu.outputs import CACHE_LINE, contiguous, empty
from edgewise._kernels.cpu.rows import csr_of, over_rows, upcoming
from edgewise._kernels.cpu.simd import any_lane, full_like, head_sum, is_nan, where
from edgewise._kernels.structure import Edges

# A winner is its place in the row, kept as a float. Past float32's integers, all count as tied.
_TIED = -1
_LAST_PLACE = 1 << 24


@inlined
def _message(tile, columns, edge_ids, x, weight, position):
    message = load(tile, x, columns[position])
    if weight is not None:
        message *= load(tile, weight, edge_ids[position])
    return message


def _extreme(part, first, last, tile, offsets, columns, edge_ids, x, weight, sign, out, winners):
    for row in range(first, last):
        start, end = offsets[row], offsets[row + 1]
        winner = zeros(tile, out)
        best = full_like(winner, -np.inf if start < end else 0)
        for position in range(start, end):
            prefetch(tile, x, upcoming(columns, position))
            message = _message(tile, columns, edge_ids, x, weight, position) * sign
            wins = (message > best) | is_nan(message)
            place = position - start if position - start < _LAST_PLACE else _TIED
            winner = where(wins, place, where(message == best, _TIED, winner))
            best = where(wins, message, best)
        store(tile, out, row, best * sign if start < end else best)
        store(tile, winners, row, winner)


def extreme(edges: Edges, x: Tensor, weight: Tensor | None, largest: bool) -> tuple[Tensor, Tensor]:
    out, winners = (empty(x, edges.target.size, *x.shape[1:]) for _ in range(2))
    over_rows(
        _extreme, csr_of(edges), x.shape[1:], x, weight, 1.0 if largest else -1.0, out, winners
    )
    return out, winners


@inlined
def _strip_backward(part, tile, offsets, columns, edge_ids, x, weight, out, winners, grad, x_grad,
                    weight_grads):  # fmt: skip
    for row in range(len(out)):
        start, end = offsets[row], offsets[row + 1]
        if weight is None and start < end and not any_lane(load(tile, winners, row) < 0):
            for lane in range(tile.lane, tile.lane + tile.used):
                sender = columns[start + np.int64(winners[row, tile.head, lane])]
                x_grad[sender, tile.head, lane] += grad[row, tile.head, lane]
            continue
        best, ties = load(tile, out, row), zeros(tile, out)
        for position in range(start, end):
            prefetch(tile, x, upcoming(columns, position))
            prefetch(tile, x_grad, upcoming(columns, position))
            message = _message(tile, columns, edge_ids, x, weight, position)
            ties = where(message == best, ties + 1, ties)
        share = load(tile, grad, row) / ties
        for position in range(start, end):
            won = where(_message(tile, columns, edge_ids, x, weight, position) == best, share, 0)
            sender, edge = columns[position], edge_ids[position]
            if weight is not None:
                slot, pull = part * len(weight) + edge, head_sum(won * load(tile, x, sender))
                store(tile, weight_grads, slot, load(tile, weight_grads, slot) + pull)
                won *= load(tile, weight, edge)
            store(tile, x_grad, sender, load(tile, x_grad, sender) + won)


def _extreme_backward(part, first, last, tile, start, per_head, offsets, columns, edge_ids, x,
                      weight, out, winners, grad, x_grad, weight_grads):  # fmt: skip
    """Threads write to any row, so each has its own strips of lanes and `weight_grads`."""
    for strip in range(first, last):
        own = moved(tile, strip // per_head, start + strip % per_head * tile.used)
        _strip_backward(part, own, offsets, columns, edge_ids, x, weight, out, winners, grad,
                        x_grad, weight_grads)  # fmt: skip


def extreme_backward(
    edges: Edges, x: Tensor, weight: Tensor | None, out: Tensor, winners: Tensor, grad: Tensor
) -> tuple[Tensor, Tensor]:
    row_bytes = x.shape[1] * x.shape[2] * x.element_size()
    parts = max(1, min(parts_for(4 * out.numel()), row_bytes // CACHE_LINE))
    lines = min(4, 1 << (row_bytes // parts // CACHE_LINE or 1).bit_length() - 1)
    x_grad, grad = empty(x, *x.shape).zero_(), contiguous(grad)
    weight_grads = x.new_zeros(parts, 0 if weight is None else edges.num_edges, x.shape[1])
    step, (_, heads, lanes) = lines * CACHE_LINE // x.element_size(), x.shape
    whole = lanes - lanes % step
    for start, stop, width in (0, whole, step), (whole, lanes, lanes - whole):
        if start < stop:
            per_head = (stop - start) // width
            launch(
                _extreme_backward, Split(parts, heads * per_head), (1, width), start, per_head,
                *csr_of(edges), x, weight, out, winners, grad, x_grad, weight_grads.flatten(0, 1),
                whole_heads=True,
            )  # fmt: skip
    return x_grad, weight_grads.sum(0)
