"""DiffPool's levels, from a graph down to one vector."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from edgewise import ops
from edgewise.graph import Graph
from edgewise.models.stack import Stack
from edgewise.nn import DiffPool
from edgewise.ops.checks import check_at_least

_NO_EDGE_FEATURES = "the layer 'diffpool' reads no edge features"


class _MeanNetwork(Stack):
    """GraphSAGE's mean layers, as in the paper, on a graph that may have weights."""

    def __init__(self, *widths: Any, **options: Any) -> None:
        super().__init__("convolutional", *widths, layer_options={"reduce": "sum"}, **options)

    def forward(self, graph: Graph, x: ops.Features, weight: Tensor | None = None) -> Tensor:
        weight = next(self.parameters()).new_ones(graph.num_edges) if weight is None else weight
        # Dividing by a nearly empty cluster's degree would make its gradient explode.
        shares = weight / ops.at_targets(graph, ops.collect(graph, weight).clamp(min=1))
        return self.states(graph, x, None, shares)[0][-1]


class Hierarchy(nn.Module):
    """Each level's embeddings are read out by their maximum, and the last level is one cluster.

    Args:
        link_weight, entropy_weight: of the two side losses, which are summed over the levels.
    """

    def __init__(
        self,
        in_dim: int,
        hidden_dim: int,
        depth: int,
        *,
        clusters: int | Sequence[int] = 16,
        link_weight: float = 1.0,
        entropy_weight: float = 1.0,
        **options: Any,
    ) -> None:
        super().__init__()
        if unknown := {"readout", "all_layers", "layer_options"} & set(options):
            raise ValueError(f"the layer 'diffpool' has no option {min(unknown)!r}")
        if options.get("edge_dim"):
            raise ValueError(_NO_EDGE_FEATURES)
        self.link_weight, self.entropy_weight = link_weight, entropy_weight
        self.levels, width = nn.ModuleList(), in_dim
        for count in clusters if isinstance(clusters, Sequence) else [clusters]:
            check_at_least(1, clusters=count)
            networks = (
                _MeanNetwork(width, hidden_dim, out, depth, **options) for out in (None, count)
            )
            self.levels.append(DiffPool(*networks))
            width = hidden_dim
        self.last = _MeanNetwork(width, hidden_dim, None, depth, **options)
        self.out_dim = (len(self.levels) + 1) * hidden_dim

    def forward(
        self, graph: Graph, x: ops.Features, edge_x: Tensor | None, weight: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        if edge_x is not None:
            raise ValueError(_NO_EDGE_FEATURES)
        summaries, loss = [], next(self.parameters()).new_zeros(())
        for level in self.levels:
            coarse = level(graph, x, weight)
            summaries.append(ops.pool(graph, coarse.embedding, "max"))
            loss = (
                loss
                + self.link_weight * coarse.link_loss
                + self.entropy_weight * coarse.entropy_loss
            )
            graph, x, weight = coarse.graph, coarse.x, coarse.weight
        summaries.append(ops.pool(graph, self.last(graph, x, weight)))
        return torch.cat(summaries, dim=1), loss
