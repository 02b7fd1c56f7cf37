"""K weighted sums for each node and then one matrix product, on as many nodes as fit in the cache.

Backward works at the sources, where the same kind of sums gives two of the three gradients.
"""

from collections.abc import Iterator

from torch import Tensor

from edgewise._kernels.cpu.launch import contiguous, empty
from edgewise._kernels.cpu.products import product, transposed_product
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
    for rows, csr, shared, sums in _windows(edges, x, len(matrices)):
        sum_into(sums, csr, shared, weight)
        product(sums.flatten(1), matrices.flatten(0, 1), out=out[rows])
    return out


def mixture_backward(
    edges: Edges, x: Tensor, weight: Tensor, matrices: Tensor, grad: Tensor, needs: tuple[bool, ...]
) -> tuple[Tensor | None, ...]:
    count, in_dim, out_dim = matrices.shape
    widening = matrices.transpose(0, 1).reshape(in_dim, count * out_dim)
    narrowing, weight = widening.t().contiguous(), contiguous(weight)
    x_grad = empty(x, *x.shape) if needs[0] else None
    weight_grad = empty(weight, *weight.shape).zero_() if needs[1] else None
    widening_grad = widening.new_zeros(widening.shape)
    for rows, csr, shared, room in _windows(edges.reversed(), grad, count):
        if needs[0] or needs[2]:
            sum_into(room, csr, shared, weight)
        if x_grad is not None:
            product(room.flatten(1), narrowing, out=x_grad[rows])
        if needs[2]:
            widening_grad += transposed_product(x[rows], room.flatten(1))
        if weight_grad is not None:
            product(x[rows], widening, out=room.flatten(1))
            dot_into(weight_grad, csr, shared, room)
    return x_grad, weight_grad, widening_grad.view(in_dim, count, out_dim).transpose(0, 1)
