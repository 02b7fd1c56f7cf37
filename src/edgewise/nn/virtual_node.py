"""The master node of Gilmer et al. 2017, "Neural Message Passing for Quantum Chemistry"."""

import torch
from torch import Tensor, nn

from edgewise import ops
from edgewise.graph import Graph
from edgewise.nn.linear import mlp
from edgewise.nn.steps import Module
from edgewise.nn.user_modules import call
from edgewise.ops.checks import check_features, check_graph, check_reduce


class VirtualNode(nn.Module):
    """s' = update(s + ⊕ x_u) for each graph, and x_u' = x_u + s'. No edge or degree changes.

    Put it between layers for long range, and hand its state on; the last state is a readout.

    Shapes: x is [nodes, dim] and `state` is [graphs, dim], learnt if not given. It returns both.

    Args:
        update: by default an MLP with layer norm.
    """

    def __init__(self, dim: int, update: Module | None = None, reduce: str = "sum") -> None:
        super().__init__()
        check_reduce(reduce)
        self.update = mlp(dim, dim, dim, nn.LayerNorm(dim)) if update is None else update
        self.start, self.reduce = nn.Parameter(torch.zeros(dim)), reduce

    def forward(
        self, graph: Graph, x: ops.Features, state: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        check_graph(graph)
        graph._refuse_block("a virtual node")
        x = ops.dense(x)
        check_features(graph, "x", x, "node", len(self.start), self.start)
        if state is not None:
            check_features(graph, "state", state, "graph", len(self.start), self.start)
        heard = ops.pool(graph, x, self.reduce)
        state = call(self.update, heard + (self.start if state is None else state))
        return ops.unpool(graph, state, plus=x), state
