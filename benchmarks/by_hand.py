"""Layers that the peers do not ship, as their users write them on each library's own operations."""

import torch
from torch import nn

from benchmarks.cases import EDGE_WIDTHS


def mlp(in_dim, hidden_dim, out_dim=None):
    last = nn.Linear(hidden_dim, out_dim or hidden_dim)
    return nn.Sequential(nn.Linear(in_dim, hidden_dim), nn.ReLU(), last)


def modules_for(name, width):
    """What every library builds this layer from."""
    edge = EDGE_WIDTHS.get(name, 0)
    return {
        "convolutional": lambda: [mlp(width, width), mlp(2 * width, width)],
        "attentional": lambda: [mlp(2 * width, width, 1), mlp(width, width), mlp(2 * width, width)],
        "message-passing": lambda: [mlp(2 * width, width), mlp(2 * width, width)],
        "interaction": lambda: [mlp(2 * width + edge, width), mlp(2 * width, width)],
        "graph-network": lambda: [mlp(3 * width + e, width) for e in (edge, 0, 0)],
        "deepsets": lambda: [mlp(width, width), mlp(width, width)],
        "virtual-node": lambda: [mlp(width, width)],
    }[name]()


def join(*parts):
    return torch.cat(parts, dim=1)


def convolutional(ops, message, update, graph, x):
    return update(join(x, ops.aggregate(graph, message(x))))


def attentional(ops, score, message, update, graph, x):
    weights = ops.softmax(graph, score(join(*ops.at_ends(graph, x))))
    return update(join(x, ops.aggregate(graph, message(x), weights)))


def message_passing(ops, message, update, graph, x, *edge_x):
    return update(join(x, ops.collect(graph, message(join(*ops.at_ends(graph, x), *edge_x)))))


def graph_network(ops, psi, phi, rho, graph, x, edge_x, graph_x):
    shared = ops.unpool(graph, graph_x)
    edge_x = psi(join(*ops.at_ends(graph, x), edge_x, ops.at_ends(graph, shared, 1)[0]))
    received = ops.collect(graph, edge_x)
    x = phi(join(x, received, shared))
    return x, edge_x, rho(join(ops.pool(graph, x), ops.pool(graph, received), graph_x))


def deep_sets(ops, phi, rho, graph, x):
    return rho(ops.pool(graph, phi(x)))


def virtual_node(ops, update, graph, x):
    state = update(ops.pool(graph, x))
    return x + ops.unpool(graph, state), state


FUNCTIONS = {
    "convolutional": convolutional,
    "attentional": attentional,
    "message-passing": message_passing,
    "interaction": message_passing,
    "graph-network": graph_network,
    "deepsets": deep_sets,
    "virtual-node": virtual_node,
}


class Layer(nn.Module):
    """`function(*fixed, *modules, graph, x, ...)` as a module."""

    def __init__(self, function, modules, *fixed):
        super().__init__()
        self.function, self.parts, self.fixed = function, nn.ModuleList(modules), fixed

    def forward(self, *inputs):
        return self.function(*self.fixed, *self.parts, *inputs)


def layer(library, width):
    return Layer(FUNCTIONS[library.name], modules_for(library.name, width), library)


def mpnn_step(conv, width):
    """`conv(edge_network)` makes the library's edge-conditioned convolution."""
    modules = conv(mlp(EDGE_WIDTHS["mpnn"], 32, width * width)), nn.GRUCell(width, width)
    return Layer(lambda conv, gru, graph, x, edge_x: gru(conv(graph, x, edge_x), x), modules)


class GraphClassifier(nn.Module):
    """The same as `GraphModel("gin", in_dim, 64, 2, depth=4, norm="batch")`."""

    def __init__(self, library, in_dim):
        super().__init__()
        self.pool, self.head = library.pool, mlp(in_dim + 4 * 64, 64, 2)
        self.norms = nn.ModuleList(nn.BatchNorm1d(64) for _ in range(4))
        networks = (mlp(width, 64) for width in (in_dim, 64, 64, 64))
        self.layers = nn.ModuleList(library.gin(n.insert(1, nn.BatchNorm1d(64))) for n in networks)

    def forward(self, graph, x):
        sums = [self.pool(graph, x)]
        for conv, norm in zip(self.layers, self.norms, strict=True):
            x = norm(conv(graph, x)).relu()
            sums.append(self.pool(graph, x))
        return self.head(join(*sums))
