"""Veličković et al. 2018, "Graph Attention Networks"."""

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from edgewise import ops
from edgewise.graph import Graph
from edgewise.nn.heads import AttentionLayer
from edgewise.nn.linear import Linear


class GAT(AttentionLayer):
    """Σ α_uv W x_v + b, with α = softmax over N(u) ∪ {u} of LeakyReLU(a₁ᵀW x_u + a₂ᵀW x_v).

    Shapes: x is [nodes, in_dim], dense or sparse; the result is [nodes, out_dim].

    Args:
        dropout: on α.
        value_dropout: on W x_v after scoring, as in the authors' code.
        average_heads: give each head `out_dim` and average them, as in an output layer.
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
        slope: float = 0.2,
        bias: bool = True,
    ) -> None:
        super().__init__(out_dim, heads, dropout, average_heads, bias)
        self.value_dropout, self.slope = value_dropout, slope
        self.linear = Linear(in_dim, heads * self.width, bias=False)
        self.source_vector, self.target_vector = self._new_vector(), self._new_vector()

    def forward(self, graph: Graph, x: ops.Features) -> Tensor:
        projected = self.linear(x)
        ends = self._node_scores(graph, projected)
        values = self._split(ops.dropout(projected, self.value_dropout, self.training))
        heads = ops.gat_attention(graph, values, *ends, slope=self.slope, dropout=self._rate())
        return self._join(heads)

    def _node_scores(self, graph: Graph, projected: Tensor) -> tuple[Tensor, Tensor]:
        """a₂ᵀW x and a₁ᵀW x for all heads, as one product with a block-diagonal matrix."""
        vectors = torch.stack([self.source_vector, self.target_vector])
        diagonal = torch.eye(self.heads, dtype=vectors.dtype, device=vectors.device)
        matrix = (vectors[:, None] * diagonal[:, :, None]).view(2 * self.heads, -1)
        at_source, at_target = ops.linear(projected, matrix).chunk(2, dim=1)
        return at_source, ops.targets_of(graph, at_target)

    def _scores(self, graph: Graph, x: ops.Features) -> Tensor:
        at_source, at_target = self._node_scores(graph, self.linear(x))
        mixed = ops.at_sources(graph, at_source) + ops.at_targets(graph, at_target)
        return leaky_relu(mixed, self.slope)
