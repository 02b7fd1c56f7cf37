"""Of the layers here, turbo-gnn has a kernel of its own for GATv2."""

import torch
import turbo_gnn
from torch import nn

from benchmarks.tasks import Library, with_loops


class GATv2(nn.Module):
    def __init__(self, in_dim, out_dim, heads):
        super().__init__()
        self.target, self.source = nn.Linear(in_dim, out_dim), nn.Linear(in_dim, out_dim, False)
        self.vector = nn.Parameter(0.1 * torch.randn(heads, out_dim // heads))
        self.bias = nn.Parameter(torch.zeros(out_dim))

    def forward(self, graph, x):
        own, sent = (each(x).unflatten(1, self.vector.shape) for each in (self.target, self.source))
        return turbo_gnn.gatv2_aggr(graph, own, sent, self.vector).flatten(1) + self.bias


class Adapter(Library):
    layer = GATv2

    @staticmethod
    def settings(task, name, device):
        return ["default"] if (task, name, device) == ("layer", "gatv2", "cuda") else []

    def graph(self, edges, members):
        looped = with_loops(edges, len(members)).cpu()
        kind = turbo_gnn.AdjacencyForwardBackwardWithNodeBuckets
        return kind.from_edge_list(looped, len(members), index_dtype=torch.int32).to(self.device)
