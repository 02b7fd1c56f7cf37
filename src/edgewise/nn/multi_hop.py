"""The polynomial filter of Du et al. 2017, "Topology Adaptive Graph Convolutional Networks"."""

from torch import Tensor

from edgewise import ops
from edgewise.graph import Graph
from edgewise.nn.polynomial import PolynomialLayer
from edgewise.ops.checks import check_at_least


class MultiHop(PolynomialLayer):
    """Σ P^k X W_k + b for k from 0 to `hops`. P is D^-½ A D^-½, or A without `normalize`.

    Shapes: x is [nodes, in_dim], dense or sparse; weight is [edges]; the result is
    [nodes, out_dim].
    """

    def __init__(
        self, in_dim: int, out_dim: int, hops: int = 2, *, normalize: bool = True, bias: bool = True
    ) -> None:
        check_at_least(0, hops=hops)
        super().__init__(in_dim, out_dim, hops, bias)
        self.normalize = normalize

    def forward(self, graph: Graph, x: ops.Features, weight: Tensor | None = None) -> Tensor:
        def hop(k: int, z: Tensor, plus: Tensor | None) -> Tensor:
            if self.normalize:
                return ops.propagate(graph, z, weight, self_loops=False, plus=plus)
            return ops.aggregate(graph, z, weight, plus=plus)

        return self._evaluate(graph, x, hop)
