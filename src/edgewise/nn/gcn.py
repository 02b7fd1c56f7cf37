"""Kipf and Welling 2017, "Semi-Supervised Classification with Graph Convolutional Networks"."""

from torch import Tensor, nn

from edgewise import ops
from edgewise.graph import Graph
from edgewise.nn.linear import Linear, is_cheaper_first


class GCN(nn.Module):
    """D^-½ Ã D^-½ X W + b, where Ã is A with a unit loop on each node that has none.

    Shapes: x is [nodes, in_dim], dense or sparse; weight is [edges]; the result is
    [nodes, out_dim].
    """

    def __init__(self, in_dim: int, out_dim: int, *, bias: bool = True) -> None:
        super().__init__()
        self.linear = Linear(in_dim, out_dim, bias)

    def forward(self, graph: Graph, x: ops.Features, weight: Tensor | None = None) -> Tensor:
        if is_cheaper_first(graph, self.linear, x):
            projected = self.linear(x, biased=False)
            return ops.propagate(graph, projected, weight, plus=self.linear.bias)
        return self.linear(ops.propagate(graph, ops.dense(x), weight))
