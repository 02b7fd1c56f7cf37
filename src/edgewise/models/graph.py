"""A model that gives a vector for each graph."""

from typing import Any

import torch
from torch import Tensor, nn

from edgewise import ops
from edgewise.graph import Graph
from edgewise.models.hierarchy import Hierarchy
from edgewise.models.layers import LAYERS, choose
from edgewise.models.stack import Stack
from edgewise.nn import Linear, Set2Set

_READOUTS = dict.fromkeys(["sum", "mean", "max", "set2set", "virtual"])


class _Flat(nn.Module):
    """A stack of layers and one readout."""

    def __init__(
        self,
        layer: str,
        in_dim: int,
        hidden_dim: int,
        depth: int,
        *,
        readout: str | None = None,
        all_layers: bool | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        self.readout = readout or ("set2set" if layer == "mpnn" else "sum")
        self.all_layers = layer in ("gin", "mpnn") if all_layers is None else all_layers
        choose("readout", self.readout, _READOUTS)
        if self.readout == "virtual":
            self.all_layers, options["virtual_node"] = False, True
        self.stack = Stack(layer, in_dim, hidden_dim, None, depth, **options)
        width = in_dim + depth * hidden_dim if self.all_layers else hidden_dim
        self.set2set = Set2Set(width) if self.readout == "set2set" else None
        self.out_dim = width if self.set2set is None else 2 * width

    def forward(
        self, graph: Graph, x: ops.Features, edge_x: Tensor | None, weight: Tensor | None
    ) -> tuple[Any, Tensor]:
        states, out = self.stack.states(graph, x, edge_x, weight, self.all_layers)
        read = [ops.dense(h) for h in states]
        if self.set2set is not None:
            out = self.set2set(graph, torch.cat(read, dim=1))
        elif self.readout != "virtual":
            out = torch.cat([ops.pool(graph, h, self.readout) for h in read], dim=1)
        return out, read[-1].new_zeros(())


class GraphModel(nn.Module):
    """`depth` layers, each with its norm and activation, then a readout and a small MLP.

    Called as `model(graph, x, edge_x=None, weight=None)` on a batch. Dropout acts between layers
    and in the MLP.

    Args:
        layer: a name from `LAYERS`, or "diffpool".
        options: those of `Stack`, and these.
        readout: "sum", "mean", "max", "set2set" (MPNN's default) or "virtual".
        all_layers: read out the input and every layer, joined (GIN's and MPNN's default).
        clusters: for DiffPool, the number at each level. `depth` is then that of each GNN.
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
        **options: Any,
    ) -> None:
        super().__init__()
        choose("layer", layer, {**LAYERS, "diffpool": None})
        options |= {"dropout": dropout, "norm": norm, "residual": residual}
        if layer != "diffpool" and "clusters" in options:
            raise ValueError(f"the layer {layer!r} has no option 'clusters'")
        self.body = (
            Hierarchy(in_dim, hidden_dim, depth, **options)
            if layer == "diffpool"
            else _Flat(layer, in_dim, hidden_dim, depth, **options)
        )
        hidden = Linear(self.body.out_dim, hidden_dim), nn.ReLU(), nn.Dropout(dropout)
        self.head = nn.Sequential(*hidden, Linear(hidden_dim, out_dim))

    def forward(
        self,
        graph: Graph,
        x: ops.Features,
        edge_x: Tensor | None = None,
        weight: Tensor | None = None,
    ) -> Tensor:
        return self.with_side_loss(graph, x, edge_x, weight)[0]

    def with_side_loss(
        self,
        graph: Graph,
        x: ops.Features,
        edge_x: Tensor | None = None,
        weight: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The result, and what to add to the task's loss: DiffPool's two terms, or else 0."""
        summary, loss = self.body(graph, x, edge_x, weight)
        return self.head(summary), loss
