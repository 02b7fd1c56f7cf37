"""Every layer by name, built from its widths alone."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from edgewise import nn as layers
from edgewise import ops
from edgewise.graph import Graph
from edgewise.nn import Linear
from edgewise.nn.linear import mlp

T = TypeVar("T")


class Kind(NamedTuple):
    """`build(in_dim, out_dim, **options)`, and the options that a model should give it."""

    build: Callable[..., nn.Module]
    takes: tuple[str, ...] = ()
    is_weighted: bool = False  # whether it is called as `layer(graph, x, weight)`
    sums: bool = False  # so that a sample of the neighbours would fall short of the whole
    is_local: bool = True  # whether it reads only neighbours, and so can run on a block


def choose(what: str, name: Any, choices: Mapping[Any, T]) -> T:
    if name not in choices:
        raise ValueError(f"unknown {what} {name!r}; choose from {', '.join(map(repr, choices))}")
    return choices[name]


def _gin(in_dim: int, out_dim: int, hidden_dim: int, **options: Any) -> nn.Module:
    """The second norm and ReLU of the paper's MLP are the model's own."""
    network = mlp(in_dim, hidden_dim, out_dim, nn.BatchNorm1d(hidden_dim))
    return layers.GIN(network, in_dim=in_dim, **options)


@torch.no_grad()
def _monet(in_dim: int, out_dim: int, **options: Any) -> nn.Module:
    """Its Gaussians start out falling with both degrees, much as GCN's weights do.

    From flat ones it stays a plain sum, and few labels cannot teach it otherwise.
    """
    layer = layers.MoNet(in_dim, out_dim, **options)
    nn.init.eye_(layer.from_degrees.weight).mul_(1.5)
    layer.mean[:, :2] += 1
    layer.inverse_sigma.fill_(2.3)
    return layer


class _ProjectedMPNN(nn.Module):
    """MPNN keeps its width, so a linear map leads in or out where the widths differ."""

    def __init__(
        self,
        in_dim: int,
        out_dim: int,
        hidden_dim: int,
        edge_dim: int,
        steps: int = 1,
        **options: Any,
    ) -> None:
        super().__init__()
        self.before = Linear(in_dim, hidden_dim) if in_dim != hidden_dim else nn.Identity()
        self.mpnn = layers.MPNN(hidden_dim, edge_dim, steps, **options)
        self.after = Linear(hidden_dim, out_dim) if hidden_dim != out_dim else nn.Identity()

    def forward(self, graph: Graph, x: ops.Features, edge_x: Tensor | None = None) -> Tensor:
        return self.after(self.mpnn(graph, self.before(x), edge_x))


class _NodeWise(Linear):
    """Reads no edges. Before a readout, a stack of these is Deep Sets."""

    def forward(self, graph: Graph, x: ops.Features) -> Tensor:  # type: ignore[override]
        return super().forward(ops.targets_of(graph, x))


def _convolutional(in_dim: int, out_dim: int, reduce: str = "symmetric") -> nn.Module:
    message = Linear(in_dim, out_dim, bias=False)
    return layers.Convolutional(message, Linear(in_dim + out_dim, out_dim), reduce)


def _attentional(
    in_dim: int, out_dim: int, hidden_dim: int, edge_dim: int, **options: Any
) -> nn.Module:
    score, message = mlp(2 * in_dim + edge_dim, hidden_dim, 1), Linear(in_dim, out_dim, bias=False)
    return layers.Attentional(score, message, Linear(in_dim + out_dim, out_dim), **options)


def _message_passing(
    make: Callable[..., nn.Module],
    in_dim: int,
    out_dim: int,
    hidden_dim: int,
    edge_dim: int,
    **options: Any,
) -> nn.Module:
    message = mlp(2 * in_dim + edge_dim, hidden_dim, hidden_dim)
    return make(
        message, mlp(in_dim + hidden_dim, hidden_dim, out_dim, nn.LayerNorm(hidden_dim)), **options
    )


def _graph_network(
    in_dim: int,
    out_dim: int,
    hidden_dim: int,
    edge_dim: int,
    place: tuple[int, int],
    **options: Any,
) -> nn.Module:
    """Each block hands its edge and graph features to the next, so the last updates no graph."""
    number, depth = place
    edge_dim, graph_dim = (hidden_dim, hidden_dim) if number else (edge_dim, 0)

    def update(width: int, out: int = hidden_dim) -> nn.Module:
        return mlp(width + graph_dim, hidden_dim, out, nn.LayerNorm(hidden_dim))

    return layers.GraphNetwork(
        update(2 * in_dim + edge_dim),
        update(in_dim + hidden_dim, out_dim),
        update(out_dim + hidden_dim) if number + 1 < depth else None,
        **{"graph_reduce": "mean", **options},
    )


_HEADS, _MLP = ("heads", "average_heads"), ("hidden_dim", "edge_dim")

LAYERS = {
    "gcn": Kind(layers.GCN, is_weighted=True),
    "sgc": Kind(layers.SGC, is_weighted=True, is_local=False),
    "multihop": Kind(layers.MultiHop, is_weighted=True, is_local=False),
    "chebyshev": Kind(layers.Chebyshev, is_weighted=True, is_local=False),
    "monet": Kind(_monet, sums=True),
    "sage": Kind(layers.SAGE),
    "sage-pool": Kind(partial(layers.SAGE, aggregator="pool")),
    "gin": Kind(_gin, _MLP, sums=True),
    "gat": Kind(layers.GAT, (*_HEADS, "edge_dim")),
    "gatv2": Kind(layers.GATv2, (*_HEADS, "edge_dim")),
    "dot-product": Kind(partial(layers.DotProductAttention, self_loops=True), _HEADS),
    "mpnn": Kind(_ProjectedMPNN, _MLP, sums=True),
    "convolutional": Kind(_convolutional, is_weighted=True),
    "attentional": Kind(_attentional, _MLP),
    "message-passing": Kind(partial(_message_passing, layers.MessagePassing, reduce="mean"), _MLP),
    "interaction": Kind(partial(_message_passing, layers.InteractionNetwork), _MLP, sums=True),
    "graph-network": Kind(_graph_network, (*_MLP, "place"), is_local=False),
    "deepsets": Kind(_NodeWise),
}
