"""Brody, Alon and Yahav 2022, "How Attentive are Graph Attention Networks?"."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from edgewise import ops
from edgewise.graph import Graph
from edgewise.nn.heads import FusedAttentionLayer
from edgewise.nn.linear import Linear


class GATv2(FusedAttentionLayer):
    """Σ α_uv W₂x_v + c, with α = softmax over N(u) ∪ {u} of aᵀLeakyReLU(W₁x_u + W₂x_v + b).

    Shapes: x is [nodes, in_dim], dense or sparse; the result is [nodes, out_dim].

    Args:
        dropout: on α.
        average_heads: give each head `out_dim` and average them, as in an output layer.
        tied: W₁ = W₂, as in the paper's experiments.
        edge_dim: the width of `edge_x`, which adds W_e e_uv inside the LeakyReLU. Added loops
            have zero features.
    """

    def __init__(
        self,
        in_dim: int,
        out_dim: int,
        heads: int = 1,
        dropout: float = 0.0,
        *,
        average_heads: bool = False,
        tied: bool = False,
        edge_dim: int = 0,
        self_loops: bool = True,
        slope: float = 0.2,
        bias: bool = True,
    ) -> None:
        super().__init__(out_dim, heads, dropout, average_heads, self_loops, edge_dim, bias)
        self.slope = slope
        self.source = Linear(in_dim, heads * self.width, bias=False)
        self.target = None if tied else Linear(in_dim, heads * self.width, bias=False)
        self.score_bias = nn.Parameter(torch.zeros(heads * self.width)) if bias else None
        self.vector = self._new_vector()

    def _fused(self, graph: Graph, x: ops.Features, **options: Any) -> Tensor:
        return ops.gatv2_attention(graph, *self._project(graph, x), self.vector, **options)

    def _project(self, graph: Graph, x: ops.Features) -> tuple[Tensor, Tensor]:
        sent = self.source(x)
        if self.target is None:
            own = ops.add_bias(ops.targets_of(graph, sent), self.score_bias)
        else:
            own = self.target(ops.targets_of(graph, x), plus=self.score_bias)
        return self._split(sent), self._split(own)

    def _scored(
        self, graph: Graph, x: ops.Features, edge_x: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        def score(sent: Tensor, own: Tensor, *edge: Tensor) -> Tensor:
            mixed = sent + own if self.edge is None else sent + own + self._split(self.edge(*edge))
            return (leaky_relu(mixed, self.slope) * self.vector).sum(-1)

        sent, own = self._project(graph, x)
        inputs = [
            ("source", sent),
            ("target", own),
            *([] if edge_x is None else [("edge", edge_x)]),
        ]
        return ops.map_edges(graph, score, inputs, owner=self), sent
