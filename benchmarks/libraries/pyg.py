from typing import Any, NamedTuple

import torch
from torch_geometric import nn as pyg
from torch_geometric import utils
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn.conv.gcn_conv import gcn_norm

from benchmarks import by_hand
from benchmarks.cases import BATCH_SIZE, CLUSTERS
from benchmarks.tasks import Library, Unpacked, with_loops

TAKE_CSR = "gcn", "sage", "sage-pool", "gin", "sgc", "multihop", "convolutional"
# On a CPU, compiling brings no other layer level with DGL's.
COMPILED = "gatv2", "mpnn", "diffpool"


class Graph(NamedTuple):
    edges: Any
    weight: tuple
    members: Any
    num_graphs: int


def graph_first(conv):
    return by_hand.Layer(lambda conv, g, x, *rest: conv(x, g.edges, *g.weight, *rest), [conv])


def diffpool(embed, assign, graph, x):
    x, mask = utils.to_dense_batch(x, graph.members, batch_size=graph.num_graphs)
    inputs = x, graph.edges, mask
    return pyg.dense_diff_pool(embed(*inputs), graph.edges, assign(*inputs), mask)


class Adapter(Library):
    """Loops, normalisation and dense matrices are prepared once, and edges sorted by target."""

    @staticmethod
    def settings(task, name, device):
        if task in ("fresh", "join", "batches", "epoch"):
            return ["edge list"]
        if task not in ("layer", "step"):
            return ["CSR", "CSR, sparse x"] if task == "paper" else []
        if name == "diffpool":
            return ["dense", "compiled"]
        takes_csr = name in TAKE_CSR and (name, device) != ("sage-pool", "cuda")
        compiled = (
            ["compiled"] if task == "layer" and (device == "cuda" or name in COMPILED) else []
        )
        return [*(["CSR"] if takes_csr else []), "edge list", *compiled]

    def has_room_for(self, edge_values):
        return "CSR" in self.setting or edge_values < 1e9

    def fresh(self, edges, count):
        return Graph(edges, (), None, 1)

    def join(self, graphs):
        graphs = [Data(edge_index=edges, num_nodes=len(nodes)) for edges, nodes in graphs]
        return lambda: Batch.from_data_list(graphs)

    def graph(self, edges, members):
        size = len(members)
        if self.name in ("gcn", "gat", "gatv2"):
            edges = with_loops(edges, size)
        edges, weight = utils.sort_edge_index(edges, sort_by_row=False), None
        if self.name in ("gcn", "multihop"):
            edges, weight = gcn_norm(edges, num_nodes=size, add_self_loops=False)
        if "CSR" in self.setting:
            edges, weight = utils.to_torch_csr_tensor(edges.flip(0), weight, size), None
        if self.name == "diffpool":
            edges = utils.to_dense_adj(edges, members)
        return Graph(edges, () if weight is None else (weight,), members, int(members.max()) + 1)

    def layer(self, in_dim, out_dim, heads):
        if self.name in by_hand.FUNCTIONS:
            return by_hand.layer(self, in_dim)
        if self.name == "diffpool":
            return by_hand.Layer(
                diffpool, [pyg.DenseSAGEConv(in_dim, w) for w in (out_dim, CLUSTERS)]
            )
        if self.name == "set2set":
            return by_hand.Layer(
                lambda read, g, x: read(x, g.members, dim_size=g.num_graphs),
                [pyg.Set2Set(in_dim, 3)],
            )
        if self.name == "mpnn":
            return by_hand.mpnn_step(
                lambda net: graph_first(pyg.NNConv(in_dim, in_dim, net, root_weight=False)), in_dim
            )
        attention = in_dim, out_dim // heads, heads
        conv = {
            "gcn": lambda: pyg.GCNConv(in_dim, out_dim, normalize=False),
            "sage": lambda: pyg.SAGEConv(in_dim, out_dim),
            "sage-pool": lambda: pyg.SAGEConv(in_dim, out_dim, "max", project=True),
            "gin": lambda: pyg.GINConv(by_hand.mlp(in_dim, out_dim)),
            "gat": lambda: pyg.GATConv(*attention, add_self_loops=False),
            "gatv2": lambda: pyg.GATv2Conv(*attention, add_self_loops=False),
            "sgc": lambda: pyg.SGConv(in_dim, out_dim, 2),
            "multihop": lambda: pyg.TAGConv(in_dim, out_dim, 2, normalize=False),
            "chebyshev": lambda: pyg.ChebConv(in_dim, out_dim, 3),
            "monet": lambda: pyg.GMMConv(in_dim, out_dim, 2, 3, aggr="add", root_weight=False),
            "dot-product": lambda: pyg.TransformerConv(*attention, root_weight=False),
        }[self.name]()
        conv.root = None  # which GMMConv reads but never sets
        return graph_first(conv)

    def finished(self, module):
        module = super().finished(module)
        if self.setting != "compiled":
            return module
        torch.compiler.reset()
        return torch.compile(module, dynamic=False)

    def loader(self, graphs, x, labels):
        examples = [
            Data(x[nodes], edges, y=label[None])
            for (edges, nodes), label in zip(graphs, labels, strict=True)
        ]
        loader = DataLoader(examples, BATCH_SIZE, shuffle=True)
        return Unpacked(loader, lambda b: (Graph(b.edge_index, (), b.batch, len(b)), b.x, b.y))

    def gin(self, network):
        return graph_first(pyg.GINConv(network))

    def aggregate(self, graph, x, weight=None):
        if "CSR" in self.setting:
            return utils.spmm(graph.edges, x)
        messages = x.index_select(0, graph.edges[0])
        return self.collect(graph, messages if weight is None else weight * messages)

    def at_ends(self, graph, x, count=2):
        return [x.index_select(0, graph.edges[end]) for end in (1, 0)[:count]]

    def collect(self, graph, messages):
        return utils.scatter(messages, graph.edges[1], dim_size=len(graph.members))

    def softmax(self, graph, scores):
        return utils.softmax(scores, graph.edges[1], num_nodes=len(graph.members))

    def pool(self, graph, x):
        return pyg.global_add_pool(x, graph.members, graph.num_graphs)

    def unpool(self, graph, x):
        return x.index_select(0, graph.members)
