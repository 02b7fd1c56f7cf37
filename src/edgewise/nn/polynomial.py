"""What MultiHop and Chebyshev share: a polynomial of a graph operator, with matrix coefficients."""

from collections.abc import Callable

from torch import Tensor, nn

from edgewise import ops
from edgewise.graph import Graph
from edgewise.nn.linear import Linear, is_cheaper_first
from edgewise.ops.checks import check_reach

# step(k, z, plus) is M_k z + plus.
Step = Callable[[int, Tensor, Tensor | None], Tensor]


class PolynomialLayer(nn.Module):
    """Σ Z_k W_k + b, where Z_0 = X and Z_k = M_k Z_(k-1), less Z_(k-2) if `three_terms`."""

    three_terms = False

    def __init__(self, in_dim: int, out_dim: int, degree: int, bias: bool) -> None:
        super().__init__()
        maps = (Linear(in_dim, out_dim, bias and k == 0) for k in range(degree + 1))
        self.linears = nn.ModuleList(maps)

    def _evaluate(self, graph: Graph, x: ops.Features, step: Step) -> Tensor:
        linears: list[Linear] = list(self.linears)  # type: ignore[arg-type]
        check_reach(graph, len(linears) - 1)
        if is_cheaper_first(graph, linears[0], x):
            # Horner's rule, or with three terms Clenshaw's: only out_dim columns cross the edges.
            total, later = linears[-1](x), None
            for k in reversed(range(1, len(linears))):
                term = ops.targets_of(graph, linears[k - 1](x))
                term = term - later if self.three_terms and later is not None else term
                total, later = step(k, total, term), total
            return total if len(linears) > 1 else ops.targets_of(graph, total)

        z, earlier = ops.dense(x), None
        total = linears[0](ops.targets_of(graph, z))
        for k in range(1, len(linears)):
            less = -earlier if self.three_terms and earlier is not None else None
            z, earlier = step(k, z, less), z
            total = linears[k](z, plus=total)
        return total
