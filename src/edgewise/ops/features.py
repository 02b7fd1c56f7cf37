"""Node-wise operations that take dense and sparse features alike."""

from typing import overload

import torch
from torch import Tensor, nn

from edgewise._kernels.draws import new_dropping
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
from edgewise.ops.sparse import Features, SparseFeatures, as_sparse, is_sparse

_CACHED_VALUES = 1 << 17  # a weight this small stays in a core's own cache


def linear(
    x: Features, weight: Tensor, plus: Tensor | None = None, *, relu: bool = False
) -> Tensor:
    """`x @ weight.T + plus`, where `plus` is a bias or has the result's shape.

    x is [rows, in_dim], dense or sparse (CSR or COO). With `relu`, it passes through a ReLU first.
    """
    if isinstance(x, Tensor) and is_sparse(x):
        x = as_sparse(x)
    values = x.values if isinstance(x, SparseFeatures) else x
    if weight.ndim != 2:
        raise ValueError(f"weight must have shape [out_dim, in_dim], not {list(weight.shape)}")
    check_input("x", values, getattr(x, "shape", ()), weight.shape[1], weight)
    if plus is not None:
        check_plus(plus, values, (x.shape[0], weight.shape[0]))
    fits = (
        rowwise.suits_kernels(values)
        and weight.numel()
        and (plus is None or plus.dtype == weight.dtype)
    )
    if isinstance(x, SparseFeatures):
        values = values.relu() if relu else values
        if fits and weight.numel() <= _CACHED_VALUES and not values.requires_grad:
            return rowwise.SparseProduct.apply(weight, plus, values, x.edges)
        return rowwise.sparse_product(x.edges, values, weight, plus)
    if fits:
        return rowwise.Product.apply(x, weight, plus, relu)
    x = x.relu() if relu else x
    return nn.functional.linear(x, weight, plus)


def batch_norm_relu(x: Tensor, norm: nn.BatchNorm1d, rate: float = 0.0) -> Tensor:
    """`dropout(norm(x).relu(), rate)`, fused where the norm is training with its usual settings."""
    check_rate(rate)
    # `map_edges` probes without gradients, and must see the norm being called.
    if not (
        norm.training and norm.momentum and torch.is_grad_enabled() and rowwise.suits_kernels(x)
    ):
        return relu(norm(x), rate)
    weight, bias, buffers = norm.weight, norm.bias, norm._buffers
    columns = weight, bias, buffers["running_mean"], buffers["running_var"]
    form = x.shape[1:], x.dtype, True, (1,)
    fits = all(c is not None and (c.shape, c.dtype, c.is_cpu, c.stride()) == form for c in columns)
    if not (fits and norm.track_running_stats and x.shape[0] > 1):
        return relu(norm(x), rate)
    buffers["num_batches_tracked"].add_(1)  # type: ignore[union-attr]
    return rowwise.BatchNormRelu.apply(x, weight, bias, norm, new_dropping(rate))


def relu(x: Tensor, rate: float = 0.0) -> Tensor:
    """`dropout(x.relu(), rate)`, in one pass."""
    check_rate(rate)
    if x.is_floating_point() and rowwise.suits_kernels(x):
        return rowwise.ReluDropout.apply(x, new_dropping(rate))
    return dropout(x.relu(), rate)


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
        return rowwise.Dropout.apply(x, new_dropping(rate))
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
