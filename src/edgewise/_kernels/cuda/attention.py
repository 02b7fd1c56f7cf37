"""GAT (with `keys`) and GATv2 (with `vector`), storing nothing per edge.

Backward recomputes the weights twice: at the targets for the queries, and at the sources for
the keys and values.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from edgewise._kernels import draws
from edgewise._kernels.cuda import merges
from edgewise._kernels.cuda.pieces import pieces_of
from edgewise._kernels.cuda.softmax import finish_statistics, load_statistics, take_score
from edgewise._kernels.cuda.tiles import (
    dense,
    finish,
    grid_of,
    head_sum,
    launch,
    load,
    open_pieces,
    reciprocal,
    scratch_for,
    store,
)
from edgewise._kernels.structure import Edges, wide_dtype

# The interpreter runs plain functions, and refuses to wrap one from a module without Triton.
_draw = draws.draw if triton.knobs.runtime.interpret else triton.jit(draws.draw)
_kernel = triton.jit(do_not_specialize=["count", "num_edges", "num_loops", "threshold"])


@triton.jit
def _visits(loops, num_loops, row, length, opens_row):
    """A piece's length, and one more if it takes its row's loop."""
    if loops is not None:
        length += tl.load(loops + row, opens_row & (row < num_loops), 0).to(tl.int32)
    return length


@triton.jit
def _other_end(columns, row, start, length, step):
    return tl.where(
        step < length, tl.load(columns + start + step, step < length, 0), row.to(tl.int32)
    )


@triton.jit
def _for_all(array, nth, SHAPE: tl.constexpr, TILE: tl.constexpr, FULL: tl.constexpr):
    """A row that all pieces share."""
    row = tl.full((1, 1, 1), nth, tl.int32)
    return load(array, row, row >= 0, SHAPE, TILE, FULL)


@triton.jit
def _dropped(weight, edge_ids, num_edges, row, start, length, step, salts, threshold, gain,
             SHAPE: tl.constexpr, TILE: tl.constexpr):  # fmt: skip
    if salts is not None:
        edge = tl.where(
            step < length, tl.load(edge_ids + start + step, step < length, 0), num_edges + row
        )
        first, second = (
            _for_all(salts, 0, SHAPE, TILE, False),
            _for_all(salts, 1, SHAPE, TILE, False),
        )
        is_dropped = _draw(edge.to(tl.int32), first, second) < threshold
        weight *= tl.where(is_dropped, 0, tl.full((), gain, weight.dtype))
    return weight


@triton.jit
def _score(mixed, direction, slope, V2: tl.constexpr):
    """The score, and the slope of LeakyReLU on the way to it."""
    lean = tl.where(mixed > 0, 1, tl.full((), slope, mixed.dtype))
    if V2:
        return head_sum(direction * (mixed * lean)), lean
    else:
        return mixed * lean, lean


@_kernel
def _attend(table, count, columns, edge_ids, values, queries, keys, vector, loops, salts,
            num_edges, num_loops, slope: tl.float64, threshold, gain: tl.float64, V2: tl.constexpr,
            out, statistics, piece_totals, piece_peaks, piece_masses,
            SHAPE: tl.constexpr, TILE: tl.constexpr, WIDE: tl.constexpr):  # fmt: skip
    row, start, length, slot, opens_row = open_pieces(table, count, TILE)
    visits = _visits(loops, num_loops, row, length, opens_row)
    query = load(queries, row, visits > 0, SHAPE, TILE, V2)
    direction = _for_all(vector, 0, SHAPE, TILE, True) if V2 else 0
    total = tl.zeros((TILE[0], TILE[1], TILE[2]), WIDE)
    peak = tl.full((TILE[0], TILE[1], 1), -float("inf"), WIDE)
    mass = tl.zeros_like(peak)
    step, steps = 0, tl.max(visits)
    sender = _other_end(columns, row, start, length, step)
    while step < steps:
        active = step < visits
        value = load(values, sender, active, SHAPE, TILE)
        key = value if V2 else load(keys, sender, active, SHAPE, TILE, False)
        sender = _other_end(columns, row, start, length, step + 1)
        score, _lean = _score(query + key, direction, slope, V2)
        peak, mass, shrink, power = take_score(score, active, peak, mass)
        kept = _dropped(power, edge_ids, num_edges, row, start, length, step, salts, threshold,
                        gain, SHAPE, TILE)  # fmt: skip
        total = total * shrink + value * kept
        step += 1
    total *= tl.where(slot < 0, reciprocal(mass), 1)
    finish(out, piece_totals, row, slot, total, SHAPE, TILE)
    finish_statistics(statistics, piece_peaks, piece_masses, row, slot, peak, mass, SHAPE, TILE)


@_kernel
def _backward_at_targets(table, count, columns, edge_ids, values, queries, keys, vector, loops,
                         salts, num_edges, num_loops, slope: tl.float64, threshold,
                         gain: tl.float64, V2: tl.constexpr, statistics, grad, means, out,
                         queries_grad, scratch, vector_grads,
                         SHAPE: tl.constexpr, TILE: tl.constexpr, WIDE: tl.constexpr):  # fmt: skip
    row, start, length, slot, opens_row = open_pieces(table, count, TILE)
    visits = _visits(loops, num_loops, row, length, opens_row)
    upstream = load(grad, row, visits > 0, SHAPE, TILE)
    mean = head_sum(upstream * load(out, row, visits > 0, SHAPE, TILE))
    store(means, row, opens_row, mean, SHAPE, TILE, False)
    query = load(queries, row, visits > 0, SHAPE, TILE, V2)
    direction = _for_all(vector, 0, SHAPE, TILE, True) if V2 else 0
    peak, scale = load_statistics(statistics, row, visits > 0, SHAPE, TILE)
    total = tl.zeros_like(query)
    step, steps = 0, tl.max(visits)
    sender = _other_end(columns, row, start, length, step)
    while step < steps:
        active = step < visits
        value = load(values, sender, active, SHAPE, TILE)
        key = value if V2 else load(keys, sender, active, SHAPE, TILE, False)
        sender = _other_end(columns, row, start, length, step + 1)
        score, lean = _score(query + key, direction, slope, V2)
        pull = _dropped(head_sum(upstream * value), edge_ids, num_edges, row, start, length, step,
                        salts, threshold, gain, SHAPE, TILE)  # fmt: skip
        total += lean * tl.where(active, tl.exp(score - peak) * scale * (pull - mean), 0)
        step += 1
    if V2:
        _store_program_sum(vector_grads, total * query, SHAPE, TILE)
        total *= direction
    finish(queries_grad, scratch, row, slot, total, SHAPE, TILE, V2)


@_kernel
def _backward_at_sources(table, count, columns, edge_ids, values, queries, keys, vector, loops,
                         salts, num_edges, num_loops, slope: tl.float64, threshold,
                         gain: tl.float64, V2: tl.constexpr, statistics, grad, means,
                         values_grad, values_scratch, other_grads, keys_scratch,
                         SHAPE: tl.constexpr, TILE: tl.constexpr, WIDE: tl.constexpr):  # fmt: skip
    """`other_grads` is for GAT's keys, or each program's part of GATv2's vector."""
    row, start, length, slot, opens_row = open_pieces(table, count, TILE)
    visits = _visits(loops, num_loops, row, length, opens_row)
    value = load(values, row, visits > 0, SHAPE, TILE)
    key = value if V2 else load(keys, row, visits > 0, SHAPE, TILE, False)
    direction = _for_all(vector, 0, SHAPE, TILE, True) if V2 else 0
    value_total, key_total = tl.zeros_like(value), tl.zeros_like(key)
    step, steps = 0, tl.max(visits)
    receiver = _other_end(columns, row, start, length, step)
    while step < steps:
        active = step < visits
        upstream = load(grad, receiver, active, SHAPE, TILE)
        query = load(queries, receiver, active, SHAPE, TILE, V2)
        peak, scale = load_statistics(statistics, receiver, active, SHAPE, TILE)
        mean = load(means, receiver, active, SHAPE, TILE, False)
        receiver = _other_end(columns, row, start, length, step + 1)
        score, lean = _score(query + key, direction, slope, V2)
        weight = tl.where(active, tl.exp(score - peak) * scale, 0)
        kept = _dropped(weight, edge_ids, num_edges, row, start, length, step, salts, threshold,
                        gain, SHAPE, TILE)  # fmt: skip
        value_total += upstream * kept
        key_total += lean * (kept * head_sum(upstream * value) - weight * mean)
        step += 1
    if V2:
        _store_program_sum(other_grads, key_total * value, SHAPE, TILE)
        value_total += key_total * direction
    else:
        finish(other_grads, keys_scratch, row, slot, key_total, SHAPE, TILE, False)
    finish(values_grad, values_scratch, row, slot, value_total, SHAPE, TILE)


@triton.jit
def _store_program_sum(sums, values, SHAPE: tl.constexpr, TILE: tl.constexpr):
    row = tl.full((1, 1, 1), 0, tl.int32) + tl.program_id(0)
    store(sums, row, row >= 0, tl.sum(values, 0, keep_dims=True), SHAPE, TILE)


def _arguments(edges: Edges, *inputs: Any) -> tuple[Any, ...]:
    """What all three kernels take, from the inputs of `attend`."""
    *tensors, slope, rate = inputs
    _, _, _, vector, loops, _ = tensors
    sizes = edges.num_edges, 0 if loops is None else len(loops)
    return *map(dense, tensors), *sizes, slope, *draws.threshold_and_gain(rate), vector is not None


def attend(edges: Edges, values: Tensor, *inputs: Any) -> tuple[Tensor, Tensor]:
    pieces, heads = pieces_of(edges), values.shape[1]
    out = values.new_empty(edges.target.size, *values.shape[1:])
    statistics = values.new_empty((len(out), 2, heads), dtype=wide_dtype(values.dtype))
    scratch = scratch_for(pieces, out), *statistics.new_empty(2, pieces.num_slots, heads)
    launch(_attend, pieces, values, *_arguments(edges, values, *inputs), out, statistics, *scratch)
    merges.merge(merges.softmaxes, pieces, out, statistics, *scratch, heads)
    return out, statistics


def attend_backward(
    edges: Edges, values: Tensor, queries: Tensor, keys: Tensor | None, *inputs: Any
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of the values, the queries, and the keys or the vector."""
    *others, out, statistics, grad = inputs
    at_targets, at_sources = pieces_of(edges), pieces_of(edges.reversed())
    means = statistics.new_empty(len(out), values.shape[1])
    shared = *_arguments(edges, values, queries, keys, *others), statistics, dense(grad), means
    values_grad, queries_grad = values.new_empty(values.shape), queries.new_empty(queries.shape)
    if keys is None:
        programs = [grid_of(pieces, values)[0] for pieces in (at_targets, at_sources)]
        other_grad = statistics.new_empty(sum(programs), *values.shape[1:])
        target_sums, source_grads = other_grad.split(programs)
        keys_scratch = None
    else:
        other_grad = source_grads = torch.empty_like(keys, memory_format=torch.contiguous_format)
        target_sums, keys_scratch = None, scratch_for(at_sources, keys)

    scratch = scratch_for(at_targets, queries)
    launch(
        _backward_at_targets, at_targets, values, *shared, out, queries_grad, scratch, target_sums
    )
    merges.merge(merges.sums, at_targets, queries_grad, scratch)
    scratch = scratch_for(at_sources, values)
    launch(
        _backward_at_sources, at_sources, values, *shared,
        values_grad, scratch, source_grads, keys_scratch,
    )  # fmt: skip
    merges.merge(merges.sums, at_sources, values_grad, scratch)
    if keys is None:
        return values_grad, queries_grad, other_grad.sum(0, keepdim=True)
    merges.merge(merges.sums, at_sources, other_grad, keys_scratch)
    return values_grad, queries_grad, other_grad
