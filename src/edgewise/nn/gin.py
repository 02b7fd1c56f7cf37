"""Xu, Hu, Leskovec and Jegelka 2019, "How Powerful are Graph Neural Networks?"."""

import torch
from torch import Tensor, nn

from edgewise import ops
from edgewise.graph import Graph


class GIN(nn.Module):
    """mlp((1 + ε) x_u + Σ x_v), with ε fixed or learnt.

    Shapes: x is [nodes, width]. Sparse x is made dense, as `mlp` may be any module.
    """

    def __init__(self, mlp: nn.Module, epsilon: float = 0.0, learn_epsilon: bool = False) -> None:
        super().__init__()
        self.mlp = mlp
        self.epsilon = nn.Parameter(torch.tensor(float(epsilon))) if learn_epsilon else epsilon

    def forward(self, graph: Graph, x: ops.Features) -> Tensor:
        x = ops.dense(x)
        own = ops.targets_of(graph, x)
        if isinstance(self.epsilon, Tensor) or self.epsilon != 0:
            own = (1 + self.epsilon) * own
        return self.mlp(ops.aggregate(graph, x, plus=own))
