"""Several weights per edge, and a matrix for each: the heart of MoNet and MPNN."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from edgewise.graph import Graph
from edgewise.ops import rowwise
from edgewise.ops.backends import kernels_of
from edgewise.ops.checks import check_floats, check_rows, check_same_precision
from edgewise.ops.primitives import differentiable_grads
from edgewise.ops.reductions import aggregate


def mix(graph: Graph, x: Tensor, weight: Tensor, matrices: Tensor) -> Tensor:
    """Σ_v Σ_k weight[e, k] x_v @ matrices[k] at each target, with no matrix made per edge.

    x is [nodes, in_dim], weight is [edges, K] and matrices is [K, in_dim, out_dim].
    """
    check_rows(graph, "x", x, "node")
    check_rows(graph, "weight", weight, "edge")
    check_floats("matrices", matrices, graph.device)
    check_same_precision("weight", weight, "x", x)
    check_same_precision("matrices", matrices, "x", x)
    if x.ndim != 2 or weight.ndim != 2 or matrices.shape[:-1] != (weight.shape[1], x.shape[1]):
        raise ValueError(
            "x, weight and matrices must have shapes [nodes, in_dim], [edges, K] and "
            f"[K, in_dim, out_dim], not {list(x.shape)}, {list(weight.shape)} and "
            f"{list(matrices.shape)}"
        )
    if rowwise.suits_kernels(x) and matrices.numel() and x.dtype == weight.dtype == matrices.dtype:
        return _Mixture.apply(x, weight, matrices, graph)
    return _composed(graph, x, weight, matrices)


def _composed(graph: Graph, x: Tensor, weight: Tensor, matrices: Tensor) -> Tensor:
    return aggregate(graph, x[:, None], weight).flatten(1) @ matrices.flatten(0, 1)


class _Mixture(Function):
    """On the CPU, the [nodes, K, in_dim] sums are made a few nodes at a time and never kept."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, matrices: Tensor, graph: Graph) -> Tensor:
        ctx.save_for_backward(x, weight, matrices)
        ctx.graph = graph
        return kernels_of("numba").mixture(graph._edges, x, weight, matrices)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        inputs, needs = ctx.saved_tensors, ctx.needs_input_grad[:3]
        if torch.is_grad_enabled():
            grads = differentiable_grads(lambda *a: _composed(ctx.graph, *a), inputs, needs, grad)
        else:
            grads = kernels_of("numba").mixture_backward(ctx.graph._edges, *inputs, grad, needs)
        return *grads, None
