"""Wu et al. 2019, "Simplifying Graph Convolutional Networks"."""

from torch import Tensor, nn

from edgewise import ops
from edgewise.graph import Graph
from edgewise.nn.linear import Linear, is_cheaper_first
from edgewise.ops.checks import check_at_least, check_reach


class SGC(nn.Module):
    """S^K X W + b, where S is GCN's D^-½ Ã D^-½ and K is `hops`.

    Nothing is kept between calls. Where x never changes, compute `layer.smooth(graph, x)` once
    and train `layer.linear` on it, as `edgewise train` does.

    Shapes: x is [nodes, in_dim], dense or sparse; weight is [edges]; the result is
    [nodes, out_dim].
    """

    def __init__(self, in_dim: int, out_dim: int, hops: int = 2, *, bias: bool = True) -> None:
        super().__init__()
        check_at_least(0, hops=hops)
        self.hops, self.linear = hops, Linear(in_dim, out_dim, bias)

    def smooth(self, graph: Graph, x: ops.Features, weight: Tensor | None = None) -> Tensor:
        """S^K X."""
        check_reach(graph, self.hops)
        x = ops.dense(x)
        for _ in range(self.hops):
            x = ops.propagate(graph, x, weight)
        return x if self.hops else ops.targets_of(graph, x)

    def forward(self, graph: Graph, x: ops.Features, weight: Tensor | None = None) -> Tensor:
        if is_cheaper_first(graph, self.linear, x):
            smoothed = self.smooth(graph, self.linear(x, biased=False), weight)
            return ops.add_bias(smoothed, self.linear.bias)
        return self.linear(self.smooth(graph, x, weight))
