"""K weighted sums for each node and then one matrix product, on as many nodes as fit in the cache.

Backward works at the sources, where the same kind of sums gives two of the three gradients.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from edgewise._kernels.cpu.outputs import contiguous, empty
from edgewise._kernels.cpu.products import product, product_backward
from edgewise._kernels.cpu.reductions import dot_into, sum_into
from edgewise._kernels.cpu.rows import csr_of
from edgewise._kernels.structure import Csr, Edges

_WINDOW_BYTES = 1 << 23


def _windows(edges: Edges, x: Tensor, count: int) -> Iterator[tuple[slice, Csr, Tensor, Tensor]]:
    """For each run of targets: its rows, its edges, x for all K, and room for its sums."""
    offsets, *rest = csr_of(edges)
    shared = contiguous(x)[:, None].expand(-1, count, -1)
    step = max(1, _WINDOW_BYTES // (count * x.shape[1] * x.element_size()))
    room = empty(x, min(step, edges.target.size), *shared.shape[1:])
    for start in range(0, edges.target.size, step):
        csr = Csr(offsets[start : start + step + 1], *rest)
        yield slice(start, start + step), csr, shared, room[: len(csr.offsets) - 1]


def mixture(edges: Edges, x: Tensor, weight: Tensor, matrices: Tensor) -> Tensor:
    out, weight = empty(x, edges.target.size, matrices.shape[2]), contiguous(weight)
    narrowing = matrices.flatten(0, 1).contiguous().t()
    for rows, csr, shared, sums in _windows(edges, x, len(matrices)):
        sum_into(sums, csr, shared, weight)
        product(sums.flatten(1), narrowing, None, False, out[rows])
    return out


def mixture_backward(
    edges: Edges, x: Tensor, weight: Tensor, matrices: Tensor, grad: Tensor, for_weight: bool
) -> tuple[Tensor, Tensor, Tensor]:
    count, in_dim, out_dim = matrices.shape
    widening, weight = matrices.mT.reshape(count * out_dim, in_dim).contiguous(), contiguous(weight)
    x_grad, widening_grad = empty(x, *x.shape), torch.zeros_like(widening)
    weight_grad = empty(weight, len(weight) * for_weight, count).zero_()
    for rows, csr, shared, room in _windows(edges.reversed(), grad, count):
        sum_into(room, csr, shared, weight)
        needs = True, True, False
        widening_grad += product_backward(
            x[rows], widening, room.flatten(1), False, needs, x_grad[rows]
        )[1]
        if for_weight:
            product(x[rows], widening, None, False, room.flatten(1))
            dot_into(weight_grad, csr, shared, room)
    return x_grad, weight_grad, widening_grad.view(count, out_dim, in_dim).mT.contiguous()
