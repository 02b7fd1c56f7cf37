import torch
from torch_geometric import nn as pyg
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import sort_edge_index, to_torch_csr_tensor

from benchmarks.tasks import Library, gin_mlp, with_loops


class GraphFirst(torch.nn.Module):
    def __init__(self, conv):
        super().__init__()
        self.conv = conv

    def forward(self, graph, x):
        return self.conv(x, *graph)


class Adapter(Library):
    """Loops and normalisation are prepared once, and edges are sorted by target."""

    @staticmethod
    def settings(task, name, device):
        if task == "paper":
            return ["CSR", "CSR, sparse x"]
        takes_csr = "gat" not in name and (name, device) != ("sage-pool", "cuda")
        compiled = ["compiled"] if task == "layer" and (device == "cuda" or not takes_csr) else []
        return ["edge list", *compiled, *(["CSR"] if takes_csr else [])]

    def graph(self, edges, num_nodes):
        if self.name in ("gcn", "gat", "gatv2"):
            edges = with_loops(edges, num_nodes)
        edges, weight = sort_edge_index(edges, sort_by_row=False), None
        if self.name == "gcn":
            edges, weight = gcn_norm(edges, num_nodes=num_nodes, add_self_loops=False)
        if "CSR" in self.setting:
            return (to_torch_csr_tensor(edges.flip(0), weight, num_nodes),)
        return (edges,) if weight is None else (edges, weight)

    def layer(self, in_dim, out_dim, heads):
        attention = in_dim, out_dim // heads, heads
        conv = {
            "gcn": lambda: pyg.GCNConv(in_dim, out_dim, normalize=False),
            "sage": lambda: pyg.SAGEConv(in_dim, out_dim),
            "sage-pool": lambda: pyg.SAGEConv(in_dim, out_dim, "max", project=True),
            "gin": lambda: pyg.GINConv(gin_mlp(in_dim, out_dim)),
            "gat": lambda: pyg.GATConv(*attention, add_self_loops=False),
            "gatv2": lambda: pyg.GATv2Conv(*attention, add_self_loops=False),
        }[self.name]()
        return GraphFirst(conv)

    def finished(self, module):
        module = super().finished(module)
        if self.setting != "compiled":
            return module
        torch.compiler.reset()
        return torch.compile(module, dynamic=False)
