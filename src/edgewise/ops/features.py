"""Node-wise operations that take dense and sparse features alike."""

from typing import Any, overload

import torch
from torch import Tensor, nn

from edgewise._kernels.draws import new_salts
from edgewise.graph import Graph
from edgewise.ops import rowwise
from edgewise.ops.checks import (
    check_count,
    check_graph,
    check_input,
    check_plus,
    check_rate,
    check_rows,
)
from edgewise.ops.reductions import reduce_over
from edgewise.ops.sparse import Features, SparseFeatures, as_sparse, is_sparse

_LARGE = 1 << 20  # values, from which fresh memory costs torch more than the arithmetic


def linear(x: Features, weight: Tensor, plus: Tensor | None = None) -> Tensor:
    """`x @ weight.T + plus`, where `plus` is a bias or has the result's shape.

    x is [rows, in_dim], dense or sparse (CSR or COO).
    """
    if isinstance(x, Tensor) and is_sparse(x):
        x = as_sparse(x)
    values = x.values if isinstance(x, SparseFeatures) else x
    if weight.ndim != 2:
        raise ValueError(f"weight must have shape [out_dim, in_dim], not {list(weight.shape)}")
    check_input("x", values, getattr(x, "shape", ()), weight.shape[1], weight)
    if isinstance(x, SparseFeatures):
        return reduce_over(x.edges, weight.t(), values, "sum", plus)
    if plus is not None:
        check_plus(plus, x, (x.shape[0], weight.shape[0]))
    if rowwise.suits_kernels(x) and len(weight) and (plus is None or plus.dtype == x.dtype):
        return rowwise.Product.apply(x, weight.t(), plus)
    return x @ weight.t() if plus is None else torch.addmm(plus, x, weight.t())


def batch_norm_relu(x: Tensor, norm: nn.BatchNorm1d) -> Tensor:
    """`norm(x).relu()`, fused where the norm is training with its usual settings."""
    if not (norm.training and norm.track_running_stats and norm.momentum and norm.bias is not None):
        return norm(x).relu()
    fits = (x.shape[1:], x.dtype, x.device) == (norm.bias.shape, norm.bias.dtype, norm.bias.device)
    # `map_edges` probes without gradients, and must see the norm being called.
    if not (fits and torch.is_grad_enabled() and rowwise.suits_kernels(x) and len(x) > 1):
        return norm(x).relu()
    out, mean, variance = rowwise.BatchNormRelu.apply(x, norm.weight, norm.bias, norm.eps)
    buffers: Any = norm._buffers
    # Through `data`, as torch's own update counts as no change to what backward has saved.
    buffers["running_mean"].data.lerp_(mean, norm.momentum)
    buffers["running_var"].data.lerp_(variance, norm.momentum)
    buffers["num_batches_tracked"].add_(1)
    return out


def relu(x: Tensor) -> Tensor:
    return rowwise.Relu.apply(x) if rowwise.suits_kernels(x) and x.numel() >= _LARGE else x.relu()


def add_bias(x: Tensor, bias: Tensor | None) -> Tensor:
    if bias is None:
        return x
    fits = rowwise.suits_kernels(x) and (x.shape[1:], x.dtype) == (bias.shape, bias.dtype)
    return rowwise.AddBias.apply(x, bias) if fits else x + bias


@overload
def dropout(x: Tensor, rate: float, training: bool = True) -> Tensor: ...
@overload
def dropout(x: Features, rate: float, training: bool = True) -> Features: ...
def dropout(x: Features, rate: float, training: bool = True) -> Features:
    """Dropout that keeps sparse features sparse. Layers and `linear` take its result."""
    check_rate(rate)
    if not training or not rate:
        return x
    if isinstance(x, SparseFeatures) or is_sparse(x):
        edges, values = as_sparse(x)
        return SparseFeatures(edges, _dropped(values, rate))
    return _dropped(x, rate)


def _dropped(x: Tensor, rate: float) -> Tensor:
    if x.is_floating_point() and rowwise.suits_kernels(x):
        return rowwise.Dropout.apply(x, new_salts(1, x.device)[:, 0].tolist(), rate)
    return torch.dropout(x, rate, True)


@overload
def targets_of(graph: Graph, x: Tensor) -> Tensor: ...
@overload
def targets_of(graph: Graph, x: Features) -> Features: ...
def targets_of(graph: Graph, x: Features) -> Features:
    """The rows of the nodes that receive. With this, a layer also works on blocks."""
    check_graph(graph)
    if isinstance(x, SparseFeatures) or is_sparse(x):
        check_count(graph, "x", x.shape, "node")
    else:
        check_rows(graph, "x", x, "node")
    return x if graph._parent is None else dense(x)[: graph.num_targets]


def with_targets(graph: Graph, x: Tensor) -> tuple[Tensor, Tensor]:
    """x, for one reduction or linear map, and `targets_of` it.

    For a block, the second's gradient then needs no tensor of zeros as large as x.
    """
    own = targets_of(graph, x)
    if own is x or not (x.requires_grad and rowwise.suits_kernels(x)):
        return x, own
    return rowwise.WithHead.apply(x, graph.num_targets)


def dense(x: Features) -> Tensor:
    return as_sparse(x).to_dense() if isinstance(x, SparseFeatures) or is_sparse(x) else x
