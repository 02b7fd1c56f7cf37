"""Every layer and model in the form `module(graph, x)`."""

import copy
import os
from functools import partial

import torch

import edgewise as ew
from edgewise import nn, ops
from edgewise.nn import linear
from tests.helpers import random_graph
from tests.helpers import smooth_mlp as mlp

IN, OUT = 5, 6


class Adapted(torch.nn.Module):
    """Gives any layer the form `(graph, x)` to a row per node."""

    def __init__(self, layer, call):
        super().__init__()
        self.layer, self.call = layer, call

    def forward(self, graph, x):
        return self.call(self.layer, graph, x)


def relu_mlp(in_dim, out_dim):
    return linear.mlp(in_dim, 7, out_dim)


def edge_features(graph, x):
    x = ops.dense(x)
    return (x[graph.source, :2] - 2 * x[graph.target, 1:3]).sin()


def with_edges(layer, graph, x):
    return layer(graph, x, edge_features(graph, x))


def per_graph(layer, graph, x):
    return ew.unpool(graph, layer(graph, x))


def first_result(layer, graph, x):
    return layer(graph, x)[0]


def nodes_and_graph(layer, graph, x):
    state = layer(graph, x, edge_features(graph, x), ew.pool(graph, ops.dense(x), "mean"))
    return state.x + ew.unpool(graph, state.graph_x)


def clusters(layer, graph, x):
    out = layer(graph, x)
    return ew.unpool(graph, ew.pool(out.graph, ew.aggregate(out.graph, out.x, out.weight), "max"))


def adapted(call, make, *arguments, **options):
    return lambda: Adapted(make(*copy.deepcopy(arguments), **options), call)


def model(layer, **options):
    return partial(ew.models.NodeModel, layer, IN, 6, OUT, 3, 0.5, **options)


def graph_model(layer, **options):
    return adapted(per_graph, ew.models.GraphModel, layer, IN, 6, OUT, 2, 0.5, "batch", **options)


ONE_HOP = {
    "GCN": partial(nn.GCN, IN, OUT),
    "GCN narrowing": partial(nn.GCN, IN, 2),
    "SAGE": partial(nn.SAGE, IN, OUT),
    "SAGE narrowing": partial(nn.SAGE, IN, 2),
    "SAGE pool": partial(nn.SAGE, IN, OUT, "pool"),
    "GIN": lambda: nn.GIN(mlp(IN, OUT), 0.3, learn_epsilon=True),
    "GIN with edges": adapted(with_edges, nn.GIN, mlp(IN, OUT), edge_dim=2, in_dim=IN),
    "GAT": partial(nn.GAT, IN, OUT, 2, 0.5),
    "GAT with edges": adapted(with_edges, nn.GAT, IN, OUT, 2, edge_dim=2),
    "GAT without bias": partial(nn.GAT, IN, OUT, 2, bias=False),
    "bare maximum": lambda: nn.Convolutional(mlp(IN, OUT), reduce="max"),
    "GATv2": partial(nn.GATv2, IN, OUT, 2, 0.5),
    "GATv2 with edges": adapted(with_edges, nn.GATv2, IN, OUT, 2, edge_dim=2, tied=True),
    "DotProductAttention": partial(nn.DotProductAttention, IN, OUT, 2, 0.5),
    "SGC of one hop": partial(nn.SGC, IN, OUT, 1),
    "MultiHop of one hop": partial(nn.MultiHop, IN, 2, 1),
    "Chebyshev of one hop": partial(nn.Chebyshev, IN, OUT, 1, lambda_max=1.5),
    "MoNet": partial(nn.MoNet, IN, OUT),
    "MoNet with coordinates": adapted(with_edges, nn.MoNet, IN, 1),
    "MPNN of one step": adapted(with_edges, nn.MPNN, IN, 2, 1, 3),
    "Convolutional": lambda: nn.Convolutional(mlp(IN, 3), mlp(IN + 3, OUT), "symmetric"),
    "Attentional": adapted(with_edges, nn.Attentional, mlp(2 * IN + 2, 2), mlp(IN, OUT)),
    "MessagePassing": adapted(with_edges, nn.MessagePassing, mlp(2 * IN + 2, OUT), chunk_size=16),
    "MessagePassing with ReLU": adapted(
        with_edges, nn.MessagePassing, relu_mlp(2 * IN + 2, OUT), reduce="mean"
    ),
    "Attentional with ReLU": lambda: nn.Attentional(relu_mlp(2 * IN, 1), relu_mlp(IN, OUT)),
    "InteractionNetwork": lambda: nn.InteractionNetwork(mlp(2 * IN, 3), mlp(IN + 3, OUT)),
    "GraphNetwork": adapted(first_result, nn.GraphNetwork, mlp(2 * IN, 3), mlp(IN + 3, OUT)),
    "gcn model": model("gcn", norm="batch", residual=True),
    "sage model": model("sage", l2_normalize=True),
    "sage-pool model": model("sage-pool", norm="layer"),
    "gin model": model("gin", input_dropout=0.5),
    "gat model": model("gat", heads=2, activation="elu", residual=True),
    "gatv2 model": model("gatv2", heads=2, output_heads=2),
    "mpnn model": model("mpnn"),
    "message-passing model": model("message-passing", residual=True),
}
# These refuse a block.
FAR_REACHING = {
    "SGC": partial(nn.SGC, IN, OUT),
    "MultiHop": partial(nn.MultiHop, IN, OUT),
    "Chebyshev": partial(nn.Chebyshev, IN, 2, 3),
    "Chebyshev solved": partial(nn.Chebyshev, IN, OUT, lambda_max="solve"),
    "MPNN": adapted(with_edges, nn.MPNN, IN, 2, 2, 3),
    "VirtualNode": adapted(first_result, nn.VirtualNode, IN),
    "GraphNetwork with globals": adapted(
        nodes_and_graph,
        nn.GraphNetwork,
        mlp(3 * IN + 2, 3),
        mlp(2 * IN + 3, OUT),
        mlp(OUT + 3 + IN, OUT),
    ),
    "graph-network model": model("graph-network"),
    "virtual node model": model("sage", virtual_node=True),
}
READOUTS = {
    "DeepSets": adapted(per_graph, nn.DeepSets, mlp(IN, 3), mlp(3, OUT), "max"),
    "Set2Set": adapted(per_graph, nn.Set2Set, IN),
    "DiffPool": adapted(clusters, nn.DiffPool, nn.GCN(IN, OUT), nn.SAGE(IN, 2)),
    "gin graph model": graph_model("gin"),
    "mpnn graph model": graph_model("mpnn"),
    "virtual graph model": graph_model("gcn", readout="virtual"),
    "diffpool graph model": graph_model("diffpool", clusters=[3, 2]),
}
MODULES = ONE_HOP | FAR_REACHING | READOUTS
# Tracing takes seconds for each, so by default it gets just enough to meet every operation.
TRACED = MODULES if os.environ.get("EDGEWISE_THOROUGH") else [
    "gcn model", "SAGE narrowing", "SAGE pool", "GIN with edges", "GAT", "GATv2",
    "DotProductAttention", "Chebyshev solved", "MoNet", "MPNN of one step",
    "MessagePassing with ReLU", "Set2Set", "DiffPool", "VirtualNode",
]  # fmt: skip


def features(graph):
    return torch.randn(graph.num_nodes, IN, dtype=torch.float64, device=graph.device)


def gradients(out, module, *inputs):
    learnt = (parameter for parameter in module.parameters() if parameter.requires_grad)
    return torch.autograd.grad(out.sin().sum(), [*inputs, *learnt], materialize_grads=True)


def outputs_and_gradients(module, graph, x):
    out = module(graph, x.requires_grad_())
    return [out, *gradients(out, module, x)]


def batch_of(sizes):
    return ew.Graph.batch(
        random_graph(n, 3 * n, seed=n) if n else ew.Graph([], [], 0) for n in sizes
    )
