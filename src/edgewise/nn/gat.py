"""Veličković et al. 2018, "Graph Attention Networks"."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from edgewise import ops
from edgewise.graph import Graph
from edgewise.nn.heads import FusedAttentionLayer
from edgewise.nn.linear import Linear


class GAT(FusedAttentionLayer):
    """Σ α_uv W x_v + b, with α = softmax over N(u) ∪ {u} of LeakyReLU(a₁ᵀW x_u + a₂ᵀW x_v).

    Shapes: x is [nodes, in_dim], dense or sparse; the result is [nodes, out_dim].

    Args:
        dropout: on α.
        value_dropout: on W x_v after scoring, as in the authors' code.
        average_heads: give each head `out_dim` and average them, as in an output layer.
        edge_dim: the width of `edge_x`, which adds a₃ᵀW_e e_uv inside the LeakyReLU. Added loops
            have zero features.
    """

    def __init__(
        self,
        in_dim: int,
        out_dim: int,
        heads: int = 1,
        dropout: float = 0.0,
        *,
        value_dropout: float = 0.0,
        average_heads: bool = False,
        edge_dim: int = 0,
        self_loops: bool = True,
        slope: float = 0.2,
        bias: bool = True,
    ) -> None:
        super().__init__(out_dim, heads, dropout, average_heads, self_loops, edge_dim, bias)
        self.value_dropout, self.slope = value_dropout, slope
        self.linear = Linear(in_dim, heads * self.width, bias=False)
        self.source_vector, self.target_vector = self._new_vector(), self._new_vector()
        self.edge_vector = self._new_vector() if edge_dim else None

    def _fused(self, graph: Graph, x: ops.Features, **options: Any) -> Tensor:
        return ops.gat_attention(graph, *self._project(graph, x), **options)

    def _project(self, graph: Graph, x: ops.Features) -> tuple[Tensor, Tensor, Tensor]:
        """W x, and then a₂ᵀW x and a₁ᵀW x as one product with a block-diagonal matrix."""
        projected, vectors = self.linear(x), torch.stack([self.source_vector, self.target_vector])
        diagonal = torch.eye(self.heads, dtype=vectors.dtype, device=vectors.device)
        matrix = (vectors[:, None] * diagonal[:, :, None]).view(2 * self.heads, -1)
        # In this order, autograd can add the two gradients of `projected` in place.
        values = self._split(ops.dropout(projected, self.value_dropout, self.training))
        at_source, at_target = ops.linear(projected, matrix).chunk(2, dim=1)
        return values, at_source, ops.targets_of(graph, at_target)

    def _scored(
        self, graph: Graph, x: ops.Features, edge_x: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        values, at_source, at_target = self._project(graph, x)
        mixed = ops.at_sources(graph, at_source) + ops.at_targets(graph, at_target)
        if edge_x is not None and self.edge is not None and self.edge_vector is not None:
            # W_e a₃ is taken first, so that no edge gets a wide row.
            basis = torch.eye(edge_x.shape[1], dtype=edge_x.dtype, device=edge_x.device)
            mixed = mixed + edge_x @ (self._split(self.edge(basis)) * self.edge_vector).sum(2)
        return leaky_relu(mixed, self.slope), values
