"""Layers with norm, activation and dropout between them: the body of every model."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from edgewise import ops
from edgewise.graph import Graph
from edgewise.models.layers import LAYERS, choose
from edgewise.nn import GraphState, Linear, VirtualNode
from edgewise.nn.steps import run_steps
from edgewise.ops.checks import check_at_least, check_rate

NORMS = {None: nn.Identity, "batch": nn.BatchNorm1d, "layer": nn.LayerNorm}
_ACTIVATIONS = {"relu": nn.ReLU, "elu": nn.ELU, "gelu": nn.GELU, "tanh": nn.Tanh}


class Stack(nn.Module):
    """`depth` layers. With `out_dim` the last is an output layer, which nothing follows.

    Args:
        layer: a name from `LAYERS`.
        norm: None, "batch" or "layer".
        residual: add each hidden layer's input to its output, projected if the widths differ.
        heads, output_heads: for attention. Hidden heads are joined and output heads averaged.
        edge_dim: the width of `edge_x`, for the layers that read edge features.
        input_dropout: dropout on x.
        l2_normalize: scale hidden rows to unit length after the activation, as GraphSAGE does.
        virtual_node: a `VirtualNode` after each hidden layer, with one state handed along.
        layer_options: passed to every layer, such as `{"dropout": 0.6}` for attention dropout.
    """

    def __init__(
        self,
        layer: str,
        in_dim: int,
        hidden_dim: int,
        out_dim: int | None,
        depth: int = 2,
        dropout: float = 0.0,
        norm: str | None = None,
        residual: bool = False,
        *,
        heads: int = 1,
        output_heads: int = 1,
        edge_dim: int = 0,
        activation: str = "relu",
        input_dropout: float = 0.0,
        l2_normalize: bool = False,
        virtual_node: bool = False,
        layer_options: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        kind, make_norm = choose("layer", layer, LAYERS), choose("norm", norm, NORMS)
        check_at_least(1, depth=depth)
        check_rate(dropout)
        check_rate(input_dropout)
        if (heads, output_heads) != (1, 1) and "heads" not in kind.takes:
            raise ValueError(f"the layer {layer!r} has no heads")
        if edge_dim and "edge_dim" not in kind.takes:
            raise ValueError(f"the layer {layer!r} reads no edge features")
        self.dropout, self.input_dropout, self.l2_normalize = dropout, input_dropout, l2_normalize
        self.edge_dim, self.is_weighted = edge_dim, kind.is_weighted
        self.activation = choose("activation", activation, _ACTIVATIONS)()

        widths = [in_dim] + [hidden_dim] * (depth if out_dim is None else depth - 1)
        self.layers = nn.ModuleList()
        for number, pair in enumerate(pairwise(widths if out_dim is None else [*widths, out_dim])):
            is_output = number == len(widths) - 1
            known = {
                "heads": output_heads if is_output else heads,
                "average_heads": is_output and output_heads > 1,
                "hidden_dim": hidden_dim,
                "edge_dim": edge_dim,
                "place": (number, depth),
            }
            options = {name: known[name] for name in kind.takes} | dict(layer_options or {})
            self.layers.append(kind.build(*pair, **options))
        self.norms = nn.ModuleList(make_norm(width) for width in widths[1:])
        self.skips = nn.ModuleList(
            nn.Identity() if before == after else Linear(before, after, bias=False)
            for before, after in pairwise(widths if residual else [])
        )
        self.virtual_nodes = nn.ModuleList(VirtualNode(w) for w in widths[1:] if virtual_node)
        for later in self.virtual_nodes[1:]:
            later.start.requires_grad_(False)  # it is handed the state instead

    def states(
        self,
        graph: Graph | Sequence[Graph],
        x: ops.Features,
        edge_x: Tensor | None,
        weight: Tensor | None = None,
        every: bool = False,
    ) -> tuple[list[Any], Tensor | None]:
        """The last layer's result, after the input and the others' if `every` one is wanted.

        Also the virtual node's last state.
        """
        if (edge_x is None) == bool(self.edge_dim):
            given = "needs" if edge_x is None else "takes no"
            raise ValueError(
                f"this model was built with edge_dim={self.edge_dim}, and {given} edge_x"
            )
        if weight is not None and not self.is_weighted:
            raise ValueError("this model's layers take no edge weights")
        per_edge = weight if edge_x is None else edge_x  # no layer takes both
        is_blocks = isinstance(graph, list | tuple)
        graphs: Any = graph if is_blocks else [graph] * len(self.layers)
        if len(graphs) != len(self.layers):
            raise ValueError(f"{len(self.layers)} layers need as many blocks, not {len(graphs)}")
        states, virtual, is_dropped = [x], None, False
        carried = [] if per_edge is None else [per_edge]
        for number in range(len(self.layers)):
            block = graphs[number]
            if is_blocks and per_edge is not None and block.parent_edges is not None:
                carried = [per_edge[block.parent_edges]]
            h = states[-1] if is_dropped else self._dropped(number, states[-1])
            # Where only the next layer reads the result, its dropout joins the activation's pass.
            is_dropped = not (every or self.virtual_nodes or number + 1 == len(self.layers))
            h, carried = self._applied(number, block, h, carried, is_dropped)
            if number < len(self.virtual_nodes):
                h, virtual = self.virtual_nodes[number](block, h, virtual)
            states = [*states, h] if every else [h]
        return states, virtual

    def step(
        self,
        number: int,
        block: Graph,
        x: ops.Features,
        edge_x: Tensor | None = None,
        weight: Tensor | None = None,
    ) -> Tensor:
        """One layer with what follows it, for those who run them apart. Edges are the block's."""
        carried = [t for t in (edge_x, weight) if t is not None]
        return self._applied(number, block, self._dropped(number, x), carried, False)[0]

    def _dropped(self, number: int, x: ops.Features) -> ops.Features:
        return ops.dropout(x, self.dropout if number else self.input_dropout, self.training)

    def _applied(
        self, number: int, graph: Graph, x: ops.Features, carried: list[Any], drops: bool
    ) -> tuple[Tensor, list[Any]]:
        h = self.layers[number](graph, x, *carried)
        if isinstance(h, GraphState):
            h, *carried = h
        if number == len(self.norms):
            return h, carried
        if self.skips:
            h = h + ops.targets_of(graph, ops.dense(self.skips[number](x)))
        steps: list[Any] = [self.norms[number], self.activation]
        steps += [functional.normalize] if self.l2_normalize else []
        return run_steps(steps, h, self.dropout if drops and self.training else 0.0), carried
