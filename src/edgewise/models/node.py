"""A model that gives a vector for each node."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

from torch import Tensor, nn
from torch.nn import functional

from edgewise import ops
from edgewise.graph import Graph
from edgewise.nn import GAT, GCN, GIN, SAGE, GATv2, Linear
from edgewise.ops.checks import check_rate

T = TypeVar("T")


def _gin(in_dim: int, out_dim: int, hidden_dim: int, **options: Any) -> GIN:
    """The second norm and ReLU of the paper's MLP are the model's own."""
    first, second = Linear(in_dim, hidden_dim), Linear(hidden_dim, out_dim)
    return GIN(nn.Sequential(first, nn.BatchNorm1d(hidden_dim), nn.ReLU(), second), **options)


LAYERS: dict[str, Callable[..., nn.Module]] = {
    "gcn": GCN,
    "sage": SAGE,
    "sage-pool": partial(SAGE, aggregator="pool"),
    "gin": _gin,
    "gat": GAT,
    "gatv2": GATv2,
}
_NORMS = {None: nn.Identity, "batch": nn.BatchNorm1d, "layer": nn.LayerNorm}
_ACTIVATIONS = {"relu": nn.ReLU, "elu": nn.ELU, "gelu": nn.GELU, "tanh": nn.Tanh}


def _choose(what: str, name: Any, choices: Mapping[Any, T]) -> T:
    if name not in choices:
        raise ValueError(f"unknown {what} {name!r}; choose from {', '.join(map(repr, choices))}")
    return choices[name]


class NodeModel(nn.Module):
    """`depth` layers, with norm, activation and dropout between them.

    Called as `model(graph, x)`, with x dense or sparse. In place of the graph it takes a list of
    blocks, one for each layer and the first layer's first.

    Args:
        layer: a name from `LAYERS`.
        norm: None, "batch" or "layer".
        residual: add each hidden layer's input to its output, projected if the widths differ.
        heads, output_heads: for attention. Hidden heads are joined and output heads averaged.
        input_dropout: dropout on x.
        l2_normalize: scale hidden rows to unit length after the activation, as GraphSAGE does.
        layer_options: passed to every layer, such as `{"dropout": 0.6}` for attention dropout.
    """

    def __init__(
        self,
        layer: str,
        in_dim: int,
        hidden_dim: int,
        out_dim: int,
        depth: int = 2,
        dropout: float = 0.0,
        norm: str | None = None,
        residual: bool = False,
        *,
        heads: int = 1,
        output_heads: int = 1,
        activation: str = "relu",
        input_dropout: float = 0.0,
        l2_normalize: bool = False,
        layer_options: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        make_layer, make_norm = _choose("layer", layer, LAYERS), _choose("norm", norm, _NORMS)
        if depth < 1:
            raise ValueError(f"depth must be at least 1, not {depth}")
        check_rate(dropout)
        check_rate(input_dropout)
        self.dropout, self.input_dropout, self.l2_normalize = dropout, input_dropout, l2_normalize
        self.activation = _choose("activation", activation, _ACTIVATIONS)()

        hidden = output = {"hidden_dim": hidden_dim} if layer == "gin" else {}
        if layer in ("gat", "gatv2"):
            hidden = {"heads": heads}
            output = {"heads": output_heads, "average_heads": output_heads > 1}
        elif (heads, output_heads) != (1, 1):
            raise ValueError(f"the layer {layer!r} has no heads")
        make_layer = partial(make_layer, **(layer_options or {}))
        widths = [in_dim] + [hidden_dim] * (depth - 1)
        self.layers = nn.ModuleList(make_layer(*pair, **hidden) for pair in pairwise(widths))
        self.layers.append(make_layer(widths[-1], out_dim, **output))
        self.norms = nn.ModuleList(make_norm(width) for width in widths[1:])
        self.skips = nn.ModuleList(
            nn.Identity() if before == after else Linear(before, after, bias=False)
            for before, after in pairwise(widths if residual else [])
        )

    def forward(self, graph: Graph | Sequence[Graph], x: ops.Features) -> Tensor:
        graphs: Any = graph if isinstance(graph, list | tuple) else [graph] * len(self.layers)
        if len(graphs) != len(self.layers):
            raise ValueError(f"{len(self.layers)} layers need as many blocks, not {len(graphs)}")
        x = ops.dropout(x, self.input_dropout, self.training)
        for depth, norm in enumerate(self.norms):
            h = self.layers[depth](graphs[depth], x)
            if self.skips:
                h = h + ops.targets_of(graphs[depth], ops.dense(self.skips[depth](x)))
            h = self.activation(norm(h))
            if self.l2_normalize:
                h = functional.normalize(h, dim=1)
            x = ops.dropout(h, self.dropout, self.training)
        return self.layers[-1](graphs[-1], x)
