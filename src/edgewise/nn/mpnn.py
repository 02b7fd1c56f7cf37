"""Gilmer et al. 2017, "Neural Message Passing for Quantum Chemistry"."""

import torch
from torch import Tensor, nn

from edgewise import ops
from edgewise.graph import Graph
from edgewise.nn.linear import Linear
from edgewise.ops.checks import check_at_least, check_edge_features, check_features, check_reach


class MPNN(nn.Module):
    """`steps` times, with the same weights: h_u = GRU(h_u, Σ A(e_uv) h_v).

    A(e) is an MLP whose output is a dim × dim matrix. Its last layer is linear, so
    A(e) = Σ_k ReLU(W e + b)_k M_k + M_last, and no edge's matrix is ever built.

    Shapes: x and the result are [nodes, dim]; edge_x is [edges, edge_dim]. With `edge_dim=0`
    there is none, and A is one matrix. A message is `h_v @ A`.
    """

    def __init__(self, dim: int, edge_dim: int, steps: int = 3, edge_hidden: int = 32) -> None:
        super().__init__()
        check_at_least(1, dim=dim, steps=steps, edge_hidden=edge_hidden)
        self.dim, self.steps = dim, steps
        self.edge = Linear(edge_dim, edge_hidden) if edge_dim else None
        count = edge_hidden + 1 if edge_dim else 1
        self.matrices = nn.Parameter(torch.randn(count, dim, dim) * (count * dim) ** -0.5)
        self.gru = nn.GRUCell(dim, dim)

    def forward(self, graph: Graph, x: ops.Features, edge_x: Tensor | None = None) -> Tensor:
        h = ops.dense(x)
        check_features(graph, "x", h, "node", self.dim, self.matrices)
        check_edge_features(graph, edge_x, self.edge)
        check_reach(graph, self.steps)
        weight = h.new_ones(graph.num_edges, 1)
        if self.edge is not None:
            weight = torch.cat([self.edge(edge_x).relu(), weight], dim=1)
        for _ in range(self.steps):
            h = self.gru(ops.mix(graph, h, weight, self.matrices), ops.targets_of(graph, h))
        return h
