"""Defferrard, Bresson and Vandergheynst 2016, "Convolutional Neural Networks on Graphs with Fast
Localized Spectral Filtering"."""

import torch
from torch import Tensor

from edgewise import ops
from edgewise.graph import Graph
from edgewise.nn.polynomial import PolynomialLayer
from edgewise.ops.checks import check_at_least, check_rows, check_shape

_LEAST_EIGENVALUE = 1e-5  # below it L is 0, as where every edge is a loop, and any λmax gives -I


class Chebyshev(PolynomialLayer):
    """Σ Z_k W_k + b for k from 0 to `order`: Z_0 = X, Z_1 = L̂X, Z_k = 2 L̂ Z_(k-1) − Z_(k-2).

    L̂ = 2L/λmax − I and L = I − D^-½ A D^-½. PyG's `K` is `order + 1`.

    Shapes: x is [nodes, in_dim], dense or sparse; weight is [edges]; the result is
    [nodes, out_dim].

    Args:
        lambda_max: a number, or "solve" for each graph's own, which is cached on an unweighted
            graph. A call may give one for each graph instead.
    """

    three_terms = True

    def __init__(
        self,
        in_dim: int,
        out_dim: int,
        order: int = 2,
        *,
        lambda_max: float | str = 2.0,
        bias: bool = True,
    ) -> None:
        check_at_least(0, order=order)
        if lambda_max != "solve" and not (isinstance(lambda_max, int | float) and lambda_max > 0):
            raise ValueError(f"lambda_max must be a positive number or 'solve', not {lambda_max!r}")
        super().__init__(in_dim, out_dim, order, bias)
        self.lambda_max = lambda_max

    def forward(
        self,
        graph: Graph,
        x: ops.Features,
        weight: Tensor | None = None,
        *,
        lambda_max: Tensor | None = None,
    ) -> Tensor:
        stretch = self._stretch(graph, weight, lambda_max)

        def step(k: int, z: Tensor, plus: Tensor | None) -> Tensor:
            """L̂ = (stretch − 1) I − stretch D^-½ A D^-½."""
            times = min(k, 2)
            if isinstance(stretch, Tensor) or stretch != 1:
                own = (times * (stretch - 1) * ops.targets_of(graph, z)).to(z.dtype)
                plus = own if plus is None else plus + own
            factor = -times * stretch
            return ops.propagate(graph, z, weight, self_loops=False, factor=factor, plus=plus)

        return self._evaluate(graph, x, step)

    def _stretch(self, graph: Graph, weight: Tensor | None, given: Tensor | None) -> float | Tensor:
        """2 / λmax: a number, or [targets, 1]."""
        if given is not None:
            check_rows(graph, "lambda_max", given, "graph")
            check_shape("lambda_max", given, (graph.num_graphs,))
        elif isinstance(self.lambda_max, str):
            given = ops.largest_eigenvalue(graph, weight, next(self.parameters()).dtype)
        else:
            return 2 / self.lambda_max
        stretch = 2 / torch.where(given < _LEAST_EIGENVALUE, 2, given)
        return ops.targets_of(graph, ops.unpool(graph, stretch[:, None]))
