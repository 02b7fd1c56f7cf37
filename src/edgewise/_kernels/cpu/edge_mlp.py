"""The hidden layer of an MLP on edges, ReLU(a[source] + b[target] + e @ W), never kept.

It is summed at the targets (`is_summed`), or scored by a `vector`, or else made for one product.
Backward recomputes it at each end.
"""

from typing import Any

from torch import Tensor

from edgewise._kernels.cpu.compiler import inlined
from edgewise._kernels.cpu.memory import load, prefetch, prefetch_item, store, zeros
from edgewise._kernels.cpu.outputs import contiguous, empty
from edgewise._kernels.cpu.products import product, product_backward
from edgewise._kernels.cpu.rows import csr_of, over_rows, split_of, upcoming
from edgewise._kernels.cpu.simd import first_lane, head_sum, where
from edgewise._kernels.structure import Edges

_STRIP = 1024
_TILING = {"tile_bytes": 256, "strip": _STRIP}


@inlined
def _hidden(tile, own, others, columns, edge_ids, position, edge_x, matrix):
    prefetch(tile, others, upcoming(columns, position))
    total = own + load(tile, others, columns[position])
    if edge_x is not None:
        prefetch_item(edge_x, (upcoming(edge_ids, position), 0))
        for column in range(len(matrix)):
            total += load(tile, matrix, column) * edge_x[edge_ids[position], column]
    return where(total < 0, 0, total)


def _forward(part, first, last, tile, offsets, columns, edge_ids, at_source, at_target, edge_x,
             matrix, vector, is_summed, out):  # fmt: skip
    for row in range(first, last):
        own, total = load(tile, at_target, row), zeros(tile, at_target)
        for position in range(offsets[row], offsets[row + 1]):
            hidden = _hidden(tile, own, at_source, columns, edge_ids, position, edge_x, matrix)
            if vector is not None:
                out[edge_ids[position], 0] += first_lane(head_sum(hidden * load(tile, vector, 0)))
            elif is_summed:
                total += hidden
            else:
                store(tile, out, edge_ids[position], hidden)
        if is_summed:
            store(tile, out, row, total)


def _backward(part, first, last, tile, offsets, columns, edge_ids, others, owns, edge_x, matrix,
              vector, is_summed, is_at_targets, grad, own_grad, sums, edge_grad):  # fmt: skip
    """At the targets, each strip also fills its rows of `sums`: for the vector, then for W."""
    slot, by_vector = (first // _STRIP + part) * (1 + len(matrix)), zeros(tile, owns)
    for row in range(first, last):
        own, total = load(tile, owns, row), zeros(tile, owns)
        for position in range(offsets[row], offsets[row + 1]):
            edge = edge_ids[position]
            hidden = _hidden(tile, own, others, columns, edge_ids, position, edge_x, matrix)
            if vector is not None:
                pull = load(tile, vector, 0) * grad[edge, 0]
                by_vector += hidden * grad[edge, 0]
            elif is_summed and is_at_targets:
                pull = load(tile, grad, row)
            else:
                places = columns if is_summed else edge_ids
                prefetch(tile, grad, upcoming(places, position))
                pull = load(tile, grad, places[position])
            pull = where(hidden == 0, 0, pull)
            total += pull
            if edge_x is not None and is_at_targets:
                for column in range(len(matrix)):
                    by_matrix = load(tile, sums, slot + 1 + column) + pull * edge_x[edge, column]
                    store(tile, sums, slot + 1 + column, by_matrix)
                    if edge_grad is not None:
                        share = head_sum(pull * load(tile, matrix, column))
                        edge_grad[edge, column] += first_lane(share)
        store(tile, own_grad, row, total)
    if is_at_targets:
        store(tile, sums, slot, by_vector)


def _parts(edge_weight: Tensor | None, last_weight: Tensor | None, like: Tensor) -> tuple[Any, ...]:
    """The kernels' `matrix`, `vector` and `is_summed`."""
    matrix = like.new_empty(0, like.shape[1]) if edge_weight is None else edge_weight.t()
    vector = last_weight[0] if last_weight is not None and len(last_weight) == 1 else None
    return matrix, vector, int(last_weight is None)


def _hidden_layer(edges: Edges, at_source: Tensor, *rest: Any) -> Tensor:
    *_, vector, is_summed = rest
    width, rows = at_source.shape[1], edges.target.size if is_summed else edges.num_edges
    out = empty(at_source, rows, width) if vector is None else empty(at_source, rows, 1).zero_()
    over_rows(_forward, csr_of(edges), (width,), at_source, *rest, out, **_TILING)
    return out


def edge_mlp(
    edges: Edges, at_source: Tensor, at_target: Tensor, edge_x: Tensor | None,
    edge_weight: Tensor | None, last_weight: Tensor | None, last_bias: Tensor | None,
) -> Tensor:  # fmt: skip
    matrix, vector, is_summed = _parts(edge_weight, last_weight, at_source)
    out = _hidden_layer(edges, at_source, at_target, edge_x, matrix, vector, is_summed)
    if last_weight is not None and vector is None:
        return product(out, last_weight, last_bias, False)
    return out if last_bias is None else out.add_(last_bias)


def edge_mlp_backward(
    edges: Edges, at_source: Tensor, at_target: Tensor, edge_x: Tensor | None,
    edge_weight: Tensor | None, last_weight: Tensor | None, last_bias: Tensor | None,
    grad: Tensor, for_edges: bool,
) -> tuple[Tensor | None, ...]:  # fmt: skip
    matrix, vector, is_summed = _parts(edge_weight, last_weight, at_source)
    shared, width = (edge_x, matrix, vector, is_summed), at_source.shape[1]
    pulls: Any = contiguous(grad)
    last_grads: list[Any] = [None, None]
    if last_weight is not None and vector is None:
        hidden = _hidden_layer(edges, at_source, at_target, *shared)
        pulls, *last_grads = product_backward(hidden, last_weight, pulls, False, (True,) * 3)
        del hidden
    strips = len(at_target) // _STRIP + split_of(csr_of(edges), width).parts
    sums = at_source.new_zeros(strips, 1 + len(matrix), width)
    edge_grad = empty(edge_x, *edge_x.shape).zero_() if for_edges and edge_x is not None else None
    ends, grads = [(edges.reversed(), at_target, at_source), (edges, at_source, at_target)], []
    for is_at_targets, (direction, others, owns) in enumerate(ends):
        grads.append(empty(owns, *owns.shape))
        over_rows(_backward, csr_of(direction), (width,), others, owns, *shared, is_at_targets,
                  pulls, grads[-1], sums.view(-1, width), edge_grad, **_TILING)  # fmt: skip
    totals = sums.sum(0)
    if vector is not None:
        last_grads = [totals[:1], grad.sum(0)]
    return *grads, edge_grad, totals[1:].t(), *last_grads
