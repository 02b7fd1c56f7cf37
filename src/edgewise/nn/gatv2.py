"""Brody, Alon and Yahav 2022, "How Attentive are Graph Attention Networks?"."""

from torch import Tensor
from torch.nn.functional import leaky_relu

from edgewise import ops
from edgewise.graph import Graph
from edgewise.nn.heads import AttentionLayer
from edgewise.nn.linear import Linear


class GATv2(AttentionLayer):
    """Σ α_uv W₂x_v + c, with α = softmax over N(u) ∪ {u} of aᵀLeakyReLU(W₁x_u + W₂x_v + b).

    Shapes: x is [nodes, in_dim], dense or sparse; the result is [nodes, out_dim].

    Args:
        dropout: on α.
        average_heads: give each head `out_dim` and average them, as in an output layer.
    """

    def __init__(
        self,
        in_dim: int,
        out_dim: int,
        heads: int = 1,
        dropout: float = 0.0,
        *,
        average_heads: bool = False,
        slope: float = 0.2,
        bias: bool = True,
    ) -> None:
        super().__init__(out_dim, heads, dropout, average_heads, bias)
        self.slope = slope
        self.source = Linear(in_dim, heads * self.width, bias=False)
        self.target = Linear(in_dim, heads * self.width, bias)
        self.vector = self._new_vector()

    def forward(self, graph: Graph, x: ops.Features) -> Tensor:
        ends = self._project(graph, x)
        heads = ops.gatv2_attention(
            graph, *ends, self.vector, slope=self.slope, dropout=self._rate()
        )
        return self._join(heads)

    def _project(self, graph: Graph, x: ops.Features) -> tuple[Tensor, Tensor]:
        return self._split(self.source(x)), self._split(ops.targets_of(graph, self.target(x)))

    def _scores(self, graph: Graph, x: ops.Features) -> Tensor:
        at_source, at_target = self._project(graph, x)
        mixed = ops.at_sources(graph, at_source) + ops.at_targets(graph, at_target)
        return (leaky_relu(mixed, self.slope) * self.vector).sum(-1)
