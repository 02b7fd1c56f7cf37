"""Xu, Hu, Leskovec and Jegelka 2019, "How Powerful are Graph Neural Networks?"."""

from typing import Any

import torch
from torch import Tensor, nn

from edgewise import ops
from edgewise.graph import Graph
from edgewise.nn.linear import Linear, is_cheaper_first
from edgewise.nn.steps import is_linear, run_steps, steps_of
from edgewise.ops.checks import check_edge_features, check_features


class GIN(nn.Module):
    """mlp((1 + ε) x_u + Σ x_v), with ε fixed or learnt.

    With edge features a message is ReLU(x_v + e_uv), as in Hu et al. 2020.

    Shapes: x is [nodes, width], dense or sparse; edge_x is [edges, width].

    Args:
        edge_dim, in_dim: give both to learn a map from edge_x, now [edges, edge_dim], to x's width.
    """

    def __init__(
        self,
        mlp: nn.Module,
        epsilon: float = 0.0,
        learn_epsilon: bool = False,
        *,
        edge_dim: int = 0,
        in_dim: int = 0,
    ) -> None:
        super().__init__()
        self.mlp = mlp
        self.epsilon = nn.Parameter(torch.tensor(float(epsilon))) if learn_epsilon else epsilon
        self.edge = Linear(edge_dim, in_dim) if edge_dim else None

    def forward(self, graph: Graph, x: ops.Features, edge_x: Tensor | None = None) -> Tensor:
        steps = steps_of(self.mlp)
        if edge_x is not None or self.edge is not None:
            x = ops.dense(x)
            return run_steps(steps, self._own(graph, x) + self._edge_messages(graph, x, edge_x))
        bias = None
        if is_linear(steps[0]) and len(x.shape) == 2 and is_cheaper_first(graph, steps[0], x):
            first, *steps = steps
            x, bias = ops.linear(x, first.weight), first.bias
        x = ops.dense(x)
        return run_steps(
            steps, ops.aggregate(graph, x, plus=ops.add_bias(self._own(graph, x), bias))
        )

    def _own(self, graph: Graph, x: Tensor) -> Tensor:
        own = ops.targets_of(graph, x)
        is_zero = not isinstance(self.epsilon, Tensor) and self.epsilon == 0
        return own if is_zero else (1 + self.epsilon) * own

    def _edge_messages(self, graph: Graph, x: Tensor, edge_x: Any) -> Tensor:
        if self.edge is None:
            check_features(graph, "edge_x", edge_x, "edge", x.shape[-1], x)
        else:
            check_edge_features(graph, edge_x, self.edge)
            check_features(graph, "x", x, "node", self.edge.out_features, self.edge.weight)
        if self.edge is not None and is_linear(self.edge):
            bias = self.edge.bias.expand(graph.num_targets, -1)
            return ops.edge_mlp(graph, x, bias, edge_x, self.edge.weight)

        def message(sent: Tensor, edge: Tensor) -> Tensor:
            return (sent + (edge if self.edge is None else self.edge(edge))).relu_()

        return ops.map_edges(graph, message, [("source", x), ("edge", edge_x)], "sum", owner=self)
