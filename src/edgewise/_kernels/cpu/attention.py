"""GAT (with `keys`) and GATv2 (with `vector`) in one pass over the edges.

Forward keeps a peak score and a scale for each node and head. Backward recomputes every weight
from them, as exp(score - peak) * scale, so nothing is stored per edge.

Numba drops a branch only for an argument that is None, so each method has an `if` of its own.
"""

from typing import Any

import torch
from torch import Tensor

from edgewise._kernels.cpu.compiler import inlined
from edgewise._kernels.cpu.launch import launch
from edgewise._kernels.cpu.memory import load, prefetch, store, zeros
from edgewise._kernels.cpu.outputs import contiguous, empty
from edgewise._kernels.cpu.rows import csr_of, split_of, upcoming
from edgewise._kernels.cpu.simd import any_lane, exp, full_like, head_sum, where
from edgewise._kernels.draws import draw, threshold_and_gain
from edgewise._kernels.structure import Edges

# The peak only has to keep exp in range. Letting it lag by this much makes rescaling rare.
_PEAK_LAG = 16.0


@inlined
def _visits(offsets, loops, row):
    """A row's positions, and one more if it gets a loop."""
    has_loop = loops is not None and row < len(loops) and loops[row]
    return range(offsets[row], offsets[row + 1] + has_loop)


@inlined
def _edge_at(offsets, columns, edge_ids, row, position):
    """The node at the other end, the edge's id, and a node to prefetch."""
    if position < offsets[row + 1]:
        return columns[position], edge_ids[position], upcoming(columns, position)
    return row, len(columns) + row, row


@inlined
def _dropped(tile, weight, edge, salts, threshold, gain):
    if salts is not None:
        number = draw(edge, load(tile, salts, 0), load(tile, salts, 1))
        return weight * where(number < threshold, 0, full_like(weight, gain))
    return weight


@inlined
def _score(tile, mixed, keys, vector, slope):
    """The score, and the slope of LeakyReLU on the way to it."""
    lean = where(mixed > 0, 1, full_like(mixed, slope))
    if vector is not None:
        score = head_sum(load(tile, vector, 0) * (mixed * lean))
    if keys is not None:
        score = mixed * lean
    return score, lean


def _attend(part, first, last, tile, offsets, columns, edge_ids, values, queries, keys, vector,
            loops, salts, slope, threshold, gain, lowest, out, peaks, scales):  # fmt: skip
    for row in range(first, last):
        query = load(tile, queries, row)
        total, mass = zeros(tile, out), zeros(tile, scales)
        peak = full_like(mass, lowest)
        for position in _visits(offsets, loops, row):
            sender, edge, soon = _edge_at(offsets, columns, edge_ids, row, position)
            prefetch(tile, values, soon)
            value = load(tile, values, sender)
            if keys is not None:
                prefetch(tile, keys, soon)
                key = load(tile, keys, sender)
            if vector is not None:
                key = value
            score, _ = _score(tile, query + key, keys, vector, slope)
            if any_lane(score > peak + _PEAK_LAG):
                higher = where(score > peak, score, peak)
                shrink = exp(peak - higher)
                total, mass, peak = total * shrink, mass * shrink, higher
            power = exp(score - peak)
            mass += power
            total += value * _dropped(tile, power, edge, salts, threshold, gain)
        scale = where(mass == 0, 0, 1 / mass)
        store(tile, out, row, total * scale)
        store(tile, peaks, row, peak)
        store(tile, scales, row, scale)


def _backward_at_targets(part, first, last, tile, offsets, columns, edge_ids, values, queries,
                         keys, vector, loops, salts, slope, threshold, gain, grad, peaks, scales,
                         means, out, queries_grad, vector_grads):  # fmt: skip
    """Softmax's mean term for each node and, for GATv2, the gradient of its query."""
    for row in range(first, last):
        upstream = load(tile, grad, row)
        mean = head_sum(upstream * load(tile, out, row))
        store(tile, means, row, mean)
        if vector is not None:
            query, total = load(tile, queries, row), zeros(tile, queries)
            peak, scale = load(tile, peaks, row), load(tile, scales, row)
            for position in _visits(offsets, loops, row):
                sender, edge, soon = _edge_at(offsets, columns, edge_ids, row, position)
                prefetch(tile, values, soon)
                value = load(tile, values, sender)
                score, lean = _score(tile, query + value, keys, vector, slope)
                pull = _dropped(tile, head_sum(upstream * value), edge, salts, threshold, gain)
                total += lean * (exp(score - peak) * scale * (pull - mean))
            store(tile, queries_grad, row, total * load(tile, vector, 0))
            store(tile, vector_grads, part, load(tile, vector_grads, part) + total * query)


def _backward_at_sources(part, first, last, tile, offsets, columns, edge_ids, values, queries,
                         keys, vector, loops, salts, slope, threshold, gain, grad, peaks, scales,
                         means, values_grad, keys_grad, partial_grads):  # fmt: skip
    """Each thread has its own rows of `partial_grads`: for GAT's queries, or GATv2's vector."""
    for row in range(first, last):
        value = load(tile, values, row)
        if keys is not None:
            key = load(tile, keys, row)
        if vector is not None:
            key = value
        value_total, key_total = zeros(tile, values), zeros(tile, queries)
        for position in _visits(offsets, loops, row):
            receiver, edge, soon = _edge_at(offsets, columns, edge_ids, row, position)
            prefetch(tile, grad, soon)
            prefetch(tile, queries, soon)
            prefetch(tile, peaks, soon)
            upstream = load(tile, grad, receiver)
            score, lean = _score(tile, load(tile, queries, receiver) + key, keys, vector, slope)
            weight = exp(score - load(tile, peaks, receiver)) * load(tile, scales, receiver)
            kept = _dropped(tile, weight, edge, salts, threshold, gain)
            mean = load(tile, means, receiver)
            mixed_grad = lean * (kept * head_sum(upstream * value) - weight * mean)
            value_total += upstream * kept
            key_total += mixed_grad
            if keys is not None:
                slot = part * len(queries) + receiver
                prefetch(tile, partial_grads, part * len(queries) + soon)
                store(tile, partial_grads, slot, load(tile, partial_grads, slot) + mixed_grad)
        if keys is not None:
            store(tile, keys_grad, row, key_total)
        if vector is not None:
            value_total += key_total * load(tile, vector, 0)
            store(tile, partial_grads, part, load(tile, partial_grads, part) + key_total * value)
        store(tile, values_grad, row, value_total)


def _plan(edges: Edges, values: Tensor) -> tuple[Any, ...]:
    csr = csr_of(edges)
    return split_of(csr, 2 * values.shape[1] * values.shape[2]), values.shape[1:], *csr


def attend(edges: Edges, values: Tensor, *inputs: Any) -> tuple[Tensor, Tensor]:
    *inputs_before_rate, rate = inputs
    out = empty(values, edges.target.size, *values.shape[1:])
    statistics = empty(values, edges.target.size, 2, values.shape[1])
    launch(
        _attend, *_plan(edges, values), values, *inputs_before_rate, *threshold_and_gain(rate),
        torch.finfo(values.dtype).min, out, *statistics.unbind(1), whole_heads=True,
    )  # fmt: skip
    return out, statistics


def attend_backward(
    edges: Edges, values: Tensor, queries: Tensor, keys: Tensor | None, *inputs: Any
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of the values, the queries, and the keys or the vector."""
    *others, rate, out, statistics, grad = inputs
    # Side by side, a node's three statistics cost one cache miss.
    packed = empty(values, edges.target.size, 4, values.shape[1])
    packed[:, :2] = statistics
    shared = (
        values,
        queries,
        keys,
        *others,
        *threshold_and_gain(rate),
        contiguous(grad),
        *packed.unbind(1)[:3],
    )
    at_targets, at_sources = _plan(edges, values), _plan(edges.reversed(), values)
    parts = max(at_targets[0].parts, at_sources[0].parts)
    values_grad = empty(values, *values.shape)

    def run(for_targets: tuple[Tensor | None, ...], for_sources: tuple[Tensor | None, ...]) -> None:
        launch(_backward_at_targets, *at_targets, *shared, out, *for_targets, whole_heads=True)
        launch(_backward_at_sources, *at_sources, *shared, *for_sources, whole_heads=True)

    if keys is None:
        queries_grad = empty(queries, *queries.shape)
        vector_grads = values.new_zeros(parts, *values.shape[1:])
        run((queries_grad, vector_grads), (values_grad, None, vector_grads))
        return values_grad, queries_grad, vector_grads.sum(0, keepdim=True)
    keys_grad = empty(keys, *keys.shape)
    queries_grads = empty(queries, parts, *queries.shape).zero_()
    run((None, None), (values_grad, keys_grad, queries_grads.flatten(0, 1)))
    return values_grad, queries_grads.sum(0), keys_grad
