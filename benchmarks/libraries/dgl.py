import dgl
import torch
from dgl import nn

from benchmarks.tasks import Library, gin_mlp, with_loops


class Flat(torch.nn.Module):
    def __init__(self, conv, weighted):
        super().__init__()
        self.conv, self.weighted = conv, weighted

    def forward(self, graph, x):
        options = {"edge_weight": graph.edata["norm"]} if self.weighted else {}
        return self.conv(graph, x, **options).flatten(1)


class Adapter(Library):
    """The graph is int32 and sorted by target, with its loops and formats prepared once."""

    @staticmethod
    def settings(task, name, device):
        if device != "cpu":
            return []
        if task == "paper":
            return ["default", "stored norm", "stored norm, sparse x"]
        return ["default", "stored norm"] if name == "gcn" else ["default"]

    def graph(self, edges, num_nodes):
        if self.name in ("gcn", "gat", "gatv2"):
            edges = with_loops(edges, num_nodes)
        edges = edges[:, (edges[1] * num_nodes + edges[0]).argsort()]
        graph = dgl.graph(tuple(edges.int()), num_nodes=num_nodes)
        graph.create_formats_()
        graph.edata["norm"] = graph.in_degrees().float().rsqrt()[edges].prod(0)
        return graph

    def layer(self, in_dim, out_dim, heads):
        stored = "stored norm" in self.setting
        unchecked = {"allow_zero_in_degree": True}
        conv = {
            "gcn": lambda: nn.GraphConv(in_dim, out_dim, "none" if stored else "both", **unchecked),
            "sage": lambda: nn.SAGEConv(in_dim, out_dim, "mean"),
            "sage-pool": lambda: nn.SAGEConv(in_dim, out_dim, "pool"),
            "gin": lambda: nn.GINConv(gin_mlp(in_dim, out_dim)),
            "gat": lambda: nn.GATConv(in_dim, out_dim // heads, heads, **unchecked),
            "gatv2": lambda: nn.GATv2Conv(in_dim, out_dim // heads, heads, **unchecked),
        }[self.name]()
        return Flat(conv, stored)
