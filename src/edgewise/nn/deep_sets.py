"""Zaheer et al. 2017, "Deep Sets"."""

from torch import Tensor, nn

from edgewise import ops
from edgewise.graph import Graph
from edgewise.nn.steps import Module
from edgewise.nn.user_modules import call
from edgewise.ops.checks import check_reduce


class DeepSets(nn.Module):
    """ρ(⊕ φ(x_i)) over the nodes of each graph. Edges play no part.

    Shapes: x is [nodes, width]; the result has a row per graph.
    """

    def __init__(self, phi: Module, rho: Module, reduce: str = "sum") -> None:
        super().__init__()
        check_reduce(reduce)
        self.phi, self.rho, self.reduce = phi, rho, reduce

    def forward(self, graph: Graph, x: ops.Features) -> Tensor:
        return call(self.rho, ops.pool(graph, call(self.phi, x), self.reduce))
