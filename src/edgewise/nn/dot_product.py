"""The scorer of Vaswani et al. 2017, "Attention Is All You Need", on edges."""

from torch import Tensor

from edgewise import ops
from edgewise.graph import Graph
from edgewise.nn.heads import AttentionLayer
from edgewise.nn.linear import Linear


class DotProductAttention(AttentionLayer):
    """Σ α_uv W_v x_v + b, with α = softmax over N(u) of (W_q x_u)ᵀ(W_k x_v) / √d for each head.

    Shapes: x is [nodes, in_dim], dense or sparse; the result is [nodes, out_dim]. It keeps a few
    numbers per edge and head.

    Args:
        dropout: on α.
        average_heads: give each head `out_dim` and average them, as in an output layer.
        self_loops: give a loop to each node that has none.
    """

    def __init__(
        self,
        in_dim: int,
        out_dim: int,
        heads: int = 1,
        dropout: float = 0.0,
        *,
        average_heads: bool = False,
        self_loops: bool = False,
        bias: bool = True,
    ) -> None:
        super().__init__(out_dim, heads, dropout, average_heads, self_loops, 0, bias)
        self.query, self.key, self.value = (
            Linear(in_dim, heads * self.width, bias=False) for _ in range(3)
        )

    def _scored(
        self, graph: Graph, x: ops.Features, edge_x: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        queries = self.query(ops.targets_of(graph, x))
        scores = ops.edge_dot(graph, self._split(self.key(x)), self._split(queries))
        return scores * self.width**-0.5, self._split(self.value(x))
