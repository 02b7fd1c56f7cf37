"""The deep residual network that `fit` tries in several forms, after Luo et al. 2024."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from edgewise import ops
from edgewise.graph import Graph
from edgewise.models.layers import choose
from edgewise.models.stack import NORMS
from edgewise.nn import GAT, GCN, Linear
from edgewise.nn.linear import mlp
from edgewise.nn.steps import run_steps, steps_of

_GATES, _GATE_HIDDEN, _HEADS = 4, 16, 4
_RESTART = 0.15


class _Mixing(nn.Module):
    """W₁x_u + W₂ Σ c_uv x_v, where each edge's features scale four groups of channels.

    c is 1 for "sum", and for "mean" the edge's share of the weight that its target receives.
    """

    def __init__(self, width: int, edge_dim: int, reduce: str) -> None:
        super().__init__()
        self.reduce = reduce
        self.own, self.neighbours = Linear(width, width), Linear(width, width, bias=False)
        self.gate = mlp(edge_dim, _GATE_HIDDEN, _GATES) if edge_dim else None

    def forward(
        self, graph: Graph, x: Tensor, edge_x: Tensor | None, weight: Tensor | None
    ) -> Tensor:
        reduce, scale = self.reduce, None
        if weight is not None and reduce == "mean":
            total = ops.at_targets(graph, ops.collect(graph, weight))
            reduce, scale = "sum", (weight / total.clamp(min=1e-30))[:, None]
        if self.gate is not None:
            gates = 1 + self.gate(edge_x)
            scale = gates if scale is None else gates * scale
        groups = x if self.gate is None else x.unflatten(1, (_GATES, -1))
        return self.neighbours(
            ops.aggregate(graph, groups, scale, reduce).flatten(1),
            plus=self.own(ops.targets_of(graph, x)),
        )


class _Skipped(nn.Module):
    """A linear map of each node's own row, plus "gcn", "gat" or "none"."""

    def __init__(self, width: int, edge_dim: int, kind: str) -> None:
        super().__init__()
        self.own = Linear(width, width)
        self.layer: nn.Module | None = GCN(width, width, bias=False) if kind == "gcn" else None
        if kind == "gat":
            self.layer = GAT(width, width, _HEADS, edge_dim=edge_dim)

    def forward(
        self, graph: Graph, x: Tensor, edge_x: Tensor | None, weight: Tensor | None
    ) -> Tensor:
        per_edge = weight if isinstance(self.layer, GCN) else edge_x
        heard = None if self.layer is None else self.layer(graph, x, per_edge)
        return self.own(ops.targets_of(graph, x), plus=heard)


_LAYERS: dict[str, Callable[[int, int], nn.Module]] = {
    **{reduce: partial(_Mixing, reduce=reduce) for reduce in ("mean", "sum")},
    **{kind: partial(_Skipped, kind=kind) for kind in ("gcn", "gat", "none")},
}


class Network(nn.Module):
    """A linear map, `depth` blocks h + dropout(ReLU(norm(layer(h)))), and a head.

    Args:
        layer: "mean" or "sum" (as GraphSAGE, with edge features), "gcn", "gat" or "none".
        input_scale: a factor for x.
        smoothing: steps of personalised PageRank on the result, as in Gasteiger et al. 2019.
        extra_dim: the width of `extra`, dense columns that go beside an x that may be sparse.
        feed_forward: end each block with a further linear map, as GIN does.
        per_graph: read out the sum, mean and maximum of each graph, and the mean of its input.
        typical_size: of a graph, to divide that sum by.
    """

    def __init__(
        self,
        layer: str,
        in_dim: int,
        hidden_dim: int,
        out_dim: int,
        depth: int,
        dropout: float,
        norm: str | None,
        *,
        input_dropout: float = 0.0,
        input_scale: float = 1.0,
        smoothing: int = 0,
        edge_dim: int = 0,
        extra_dim: int = 0,
        feed_forward: bool = False,
        per_graph: bool = False,
        typical_size: float = 1.0,
    ) -> None:
        super().__init__()
        make_layer, make_norm = choose("layer", layer, _LAYERS), choose("norm", norm, NORMS)
        self.dropout, self.input_dropout = dropout, input_dropout
        self.input_scale, self.smoothing = input_scale, smoothing
        self.per_graph, self.typical_size = per_graph, typical_size
        self.input = Linear(in_dim, hidden_dim)
        self.extra = Linear(extra_dim, hidden_dim, bias=False) if extra_dim else None
        self.layers = nn.ModuleList(make_layer(hidden_dim, edge_dim) for _ in range(depth))
        self.finishes = nn.ModuleList(
            nn.Sequential(
                make_norm(hidden_dim), nn.ReLU(), *[Linear(hidden_dim, hidden_dim)][:feed_forward]
            )
            for _ in range(depth)
        )
        self.summary = Linear(3 * hidden_dim + in_dim, 2 * hidden_dim) if per_graph else None
        self.head = Linear(2 * hidden_dim if per_graph else hidden_dim, out_dim)

    def forward(
        self,
        graph: Graph,
        x: ops.Features,
        edge_x: Tensor | None = None,
        weight: Tensor | None = None,
        extra: Tensor | None = None,
    ) -> Tensor:
        h = self.start(x, extra)
        for number in range(len(self.layers)):
            h = self.step(number, graph, h, edge_x, weight)
        if self.summary is not None:
            parts = [
                ops.pool(graph, h) / self.typical_size,
                *(ops.pool(graph, h, r) for r in ("mean", "max")),
            ]
            h = self.summary(
                torch.cat([*parts, ops.pool(graph, ops.dense(x), "mean")], dim=1)
            ).relu()
            h = ops.dropout(h, self.dropout, self.training)
        out = first = self.head(h)
        for _ in range(self.smoothing):
            out = self.smooth(graph, out, weight, first)
        return out

    def start(self, x: ops.Features, extra: Tensor | None = None) -> Tensor:
        h = self.input(ops.dropout(x, self.input_dropout, self.training))
        h = h if self.input_scale == 1 else h * self.input_scale
        return h if self.extra is None else self.extra(extra, plus=h)

    def step(
        self, number: int, graph: Graph, h: Tensor, edge_x: Tensor | None, weight: Tensor | None
    ) -> Tensor:
        """One block, on a graph or on a sample of one."""
        change, rate = self.layers[number](graph, h, edge_x, weight), self.dropout * self.training
        return ops.targets_of(graph, h) + run_steps(steps_of(self.finishes[number]), change, rate)

    def smooth(self, graph: Graph, out: Tensor, weight: Tensor | None, first: Tensor) -> Tensor:
        return ops.propagate(graph, out, weight, factor=1 - _RESTART, plus=_RESTART * first)
