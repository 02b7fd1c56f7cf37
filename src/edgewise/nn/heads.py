"""What the attention layers share."""

import torch
from torch import Tensor, nn

from edgewise import ops
from edgewise.graph import Graph
from edgewise.ops.checks import check_graph, check_rate


class AttentionLayer(nn.Module):
    """Several heads, joined or averaged. A subclass scores edges, and has a fused `forward`."""

    def __init__(
        self, out_dim: int, heads: int, dropout: float, average_heads: bool, bias: bool
    ) -> None:
        super().__init__()
        if heads < 1 or (out_dim % heads and not average_heads):
            raise ValueError(f"out_dim={out_dim} cannot be split among heads={heads}")
        check_rate(dropout)
        self.heads, self.width = heads, out_dim if average_heads else out_dim // heads
        self.dropout, self.average_heads = dropout, average_heads
        self.bias = nn.Parameter(torch.zeros(out_dim)) if bias else None

    def attention(self, graph: Graph, x: ops.Features) -> Tensor:
        """The weights before dropout, [edges, heads], in the graph's edge order.

        Where a node was given a loop, the loop holds what its other weights lack of 1. Pass
        `graph.with_self_loops()` to see those too.
        """
        check_graph(graph)
        looped = graph.with_self_loops()
        return ops.edge_softmax(looped, self._scores(looped, x))[: graph.num_edges]

    def _scores(self, graph: Graph, x: ops.Features) -> Tensor:
        raise NotImplementedError

    def _new_vector(self) -> nn.Parameter:
        return nn.Parameter(nn.init.xavier_uniform_(torch.empty(self.heads, self.width)))

    def _rate(self) -> float:
        return self.dropout if self.training else 0.0

    def _split(self, x: Tensor) -> Tensor:
        return x.view(x.shape[0], self.heads, self.width)

    def _join(self, heads: Tensor) -> Tensor:
        return ops.add_bias(heads.mean(1) if self.average_heads else heads.flatten(1), self.bias)
