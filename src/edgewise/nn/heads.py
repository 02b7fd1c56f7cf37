"""What the attention layers share."""

from typing import Any

import torch
from torch import Tensor, nn

from edgewise import ops
from edgewise.graph import Graph
from edgewise.nn.linear import Linear
from edgewise.ops.checks import check_edge_features, check_graph, check_rate


class AttentionLayer(nn.Module):
    """Several heads, joined or averaged. A subclass scores edges."""

    def __init__(
        self,
        out_dim: int,
        heads: int,
        dropout: float,
        average_heads: bool,
        self_loops: bool,
        edge_dim: int,
        bias: bool,
    ) -> None:
        super().__init__()
        if heads < 1 or (out_dim % heads and not average_heads):
            raise ValueError(f"out_dim={out_dim} cannot be split among heads={heads}")
        check_rate(dropout)
        self.heads, self.width = heads, out_dim if average_heads else out_dim // heads
        self.dropout, self.average_heads, self.self_loops = dropout, average_heads, self_loops
        self.edge = Linear(edge_dim, heads * self.width, bias=False) if edge_dim else None
        self.bias = nn.Parameter(torch.zeros(out_dim)) if bias else None

    def forward(self, graph: Graph, x: ops.Features, edge_x: Tensor | None = None) -> Tensor:
        graph, weights, values = self._weighed(graph, x, edge_x)
        return self._join(ops.aggregate(graph, values, ops.dropout(weights, self._rate())))

    def attention(self, graph: Graph, x: ops.Features, edge_x: Tensor | None = None) -> Tensor:
        """The weights before dropout, [edges, heads], in the graph's edge order.

        Where a node was given a loop, the loop holds what its other weights lack of 1. Pass
        `graph.with_self_loops()` to see those too.
        """
        return self._weighed(graph, x, edge_x)[1][: graph.num_edges]

    def _weighed(
        self, graph: Graph, x: ops.Features, edge_x: Tensor | None
    ) -> tuple[Graph, Tensor, Tensor]:
        check_graph(graph)
        check_edge_features(graph, edge_x, self.edge)
        graph = graph.with_self_loops() if self.self_loops else graph
        if edge_x is not None:  # added loops come last, and their features are 0
            edge_x = nn.functional.pad(edge_x, (0, 0, 0, graph.num_edges - edge_x.shape[0]))
        scores, values = self._scored(graph, x, edge_x)
        return graph, ops.edge_softmax(graph, scores), values

    def _scored(
        self, graph: Graph, x: ops.Features, edge_x: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Scores, [edges, heads], and values, [nodes, heads, width]."""
        raise NotImplementedError

    def _new_vector(self) -> nn.Parameter:
        return nn.Parameter(nn.init.xavier_uniform_(torch.empty(self.heads, self.width)))

    def _rate(self) -> float:
        return self.dropout if self.training else 0.0

    def _split(self, x: Tensor) -> Tensor:
        return x.view(x.shape[0], self.heads, self.width)

    def _join(self, heads: Tensor) -> Tensor:
        out = heads.mean(1) if self.average_heads else heads.flatten(1)
        # Backward needs `heads`, and the caller may change the result in place.
        return out.clone() if self.bias is None else ops.add_bias(out, self.bias)


class FusedAttentionLayer(AttentionLayer):
    """Scores by a LeakyReLU. Without edge features, one kernel does all and keeps no score."""

    slope: float

    def forward(self, graph: Graph, x: ops.Features, edge_x: Tensor | None = None) -> Tensor:
        if edge_x is not None or self.edge is not None:
            return super().forward(graph, x, edge_x)
        check_graph(graph)
        options = {"slope": self.slope, "dropout": self._rate(), "self_loops": self.self_loops}
        return self._join(self._fused(graph, x, **options))

    def _fused(self, graph: Graph, x: ops.Features, **options: Any) -> Tensor:
        """Each head's result, [targets, heads, width]."""
        raise NotImplementedError
