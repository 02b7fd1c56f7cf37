"""The linear map inside every layer."""

import torch
from torch import Tensor, nn

from edgewise import ops
from edgewise.graph import Graph
from edgewise.ops.checks import check_at_least, check_graph

_PRODUCTS_PER_GATHER = 8  # multiply-adds that take as long as one value over one edge


class Linear(nn.Linear):
    """`torch.nn.Linear` for dense or sparse rows, with Glorot weights and a zero bias."""

    def __init__(self, in_dim: int, out_dim: int, bias: bool = True) -> None:
        check_at_least(1, in_dim=in_dim, out_dim=out_dim)
        super().__init__(in_dim, out_dim, bias)

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.weight)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(
        self,
        x: ops.Features,
        *,
        plus: Tensor | None = None,
        biased: bool = True,
        relu: bool = False,
    ) -> Tensor:
        """`plus` stands in for the bias. Layers call this, so that hooks such as pruning run."""
        return ops.linear(x, self.weight, self.bias if biased and plus is None else plus, relu=relu)


def is_cheaper_first(graph: Graph, linear: nn.Linear, x: ops.Features) -> bool:
    """Whether to apply a map before a sum over edges rather than after it.

    The narrower side wins. Input that needs no gradient crosses the edges once, not twice.
    In a block, mapping first also maps all the nodes that only send.
    """
    check_graph(graph)
    if not isinstance(x, Tensor) or ops.is_sparse(x) or x.shape[1:] != (linear.in_features,):
        return True
    saves_a_pass = torch.is_grad_enabled() and linear.weight.requires_grad and not x.requires_grad
    saved = linear.in_features - linear.out_features * (2 if saves_a_pass else 1)
    if graph._parent is None:
        return saved > 0
    products = (graph.num_nodes - graph.num_targets) * linear.in_features * linear.out_features
    return saved * graph.num_edges * _PRODUCTS_PER_GATHER > products


def mlp(in_dim: int, hidden_dim: int, out_dim: int, *norm: nn.Module) -> nn.Sequential:
    return nn.Sequential(Linear(in_dim, hidden_dim), *norm, nn.ReLU(), Linear(hidden_dim, out_dim))
