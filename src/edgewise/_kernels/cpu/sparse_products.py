"""The product of a sparse matrix with a small dense one, and its gradient by that dense one.

The dense one stays in the cache, so nothing is prefetched. Backward needs no transpose, as each
thread adds into a copy of its own. It passes over a row whose gradient is 0, as most are where few
nodes have labels.
"""

import math

from torch import Tensor

from edgewise._kernels.cpu.launch import launch
from edgewise._kernels.cpu.memory import load, store, zeros
from edgewise._kernels.cpu.outputs import empty, summed
from edgewise._kernels.cpu.rows import csr_of, over_rows, split_of
from edgewise._kernels.cpu.simd import all_lanes
from edgewise._kernels.structure import Edges


def _pull(part, first, last, tile, offsets, columns, edge_ids, values, dense, bias, out):
    for row in range(first, last):
        # Two sums, so that neither waits for its last addition.
        even, odd = zeros(tile, out), zeros(tile, out)
        start, end = offsets[row], offsets[row + 1]
        for position in range(start, end - 1, 2):
            even += load(tile, dense, columns[position]) * values[edge_ids[position]]
            odd += load(tile, dense, columns[position + 1]) * values[edge_ids[position + 1]]
        if (end - start) & 1:
            even += load(tile, dense, columns[end - 1]) * values[edge_ids[end - 1]]
        if bias is not None:
            even += load(tile, bias, row)
        store(tile, out, row, even + odd)


def sparse_product(edges: Edges, values: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    out = empty(weight, edges.target.size, len(weight))
    over_rows(_pull, csr_of(edges), (len(weight),), values, weight.t(), bias, out)
    return out


def _push(part, first, last, tile, offsets, columns, edge_ids, values, grad, may_skip, size, sums):
    for row in range(first, last):
        upstream = load(tile, grad, row)
        if may_skip and all_lanes(upstream == 0):
            continue
        for position in range(offsets[row], offsets[row + 1]):
            slot = part * size + columns[position]
            store(tile, sums, slot, load(tile, sums, slot) + upstream * values[edge_ids[position]])


def transposed_sparse_product(edges: Edges, values: Tensor, grad: Tensor) -> Tensor:
    assert edges.source is not None
    csr, size, width = csr_of(edges), edges.source.size, grad.shape[1]
    split = split_of(csr, width)
    sums = empty(grad, split.parts * size, width).zero_()
    may_skip = math.isfinite(values.sum())  # or 0 times a value is NaN
    launch(_push, split, (width,), *csr, values, grad, int(may_skip), size, sums)
    return summed(sums, split.parts)
