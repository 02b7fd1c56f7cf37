"""K weighted sums for each node and then cuBLAS's product, for a few of the K at a time."""

from collections.abc import Iterator

import torch
from torch import Tensor

from edgewise._kernels.cuda.reductions import edge_dot, weighted_sum
from edgewise._kernels.structure import Edges, wide_dtype

_WINDOW_VALUES = 1 << 24


def _windows(edges: Edges, x: Tensor, weight: Tensor) -> Iterator[tuple[slice, Tensor, Tensor]]:
    """For each few of the K: which they are, x for each, and their sums side by side."""
    step = max(1, _WINDOW_VALUES // max(1, edges.target.size * x.shape[1]))
    for start in range(0, weight.shape[1], step):
        some = weight[:, start : start + step]
        shared = x[:, None].expand(-1, some.shape[1], -1)
        sums = weighted_sum(edges, shared, some, None, None, None, None)
        yield slice(start, start + step), shared, sums.flatten(1)


def mixture(edges: Edges, x: Tensor, weight: Tensor, matrices: Tensor) -> Tensor:
    out = x.new_zeros((edges.target.size, matrices.shape[2]), dtype=wide_dtype(x.dtype))
    for some, _, sums in _windows(edges, x, weight):
        out += sums @ matrices[some].flatten(0, 1)
    return out.to(x.dtype)


def mixture_backward(
    edges: Edges, x: Tensor, weight: Tensor, matrices: Tensor, grad: Tensor, for_weight: bool
) -> tuple[Tensor, Tensor, Tensor]:
    count, in_dim, out_dim = matrices.shape
    x_grad = torch.zeros_like(x, dtype=wide_dtype(x.dtype), memory_format=torch.contiguous_format)
    weight_grad = weight.new_empty(len(weight) * for_weight, count)
    matrices_grad, backwards = matrices.new_empty(matrices.shape), edges.reversed()
    for some, shared, sums in _windows(backwards, grad.contiguous(), weight):
        widening = matrices[some].mT.flatten(0, 1)
        x_grad += sums @ widening
        matrices_grad[some] = (sums.t() @ x).view(-1, out_dim, in_dim).mT
        if for_weight:
            widened = (x @ widening.t()).unflatten(1, (-1, out_dim))
            weight_grad[:, some] = edge_dot(backwards, shared, widened)
    return x_grad.to(x.dtype), weight_grad, matrices_grad
