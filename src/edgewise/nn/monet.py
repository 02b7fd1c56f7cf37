"""Monti et al. 2017, "Geometric deep learning on graphs and manifolds using mixture model CNNs"."""

import torch
from torch import Tensor, nn

from edgewise import ops
from edgewise.graph import Graph
from edgewise.nn.linear import Linear
from edgewise.nn.steps import is_linear
from edgewise.ops.checks import check_at_least, check_features, check_graph


class MoNet(nn.Module):
    """Σ_j Σ_v w_j(e_uv) W_j x_v + b, with w_j(e) = exp(−½ ‖(e − μ_j) / σ_j‖²).

    With coordinates e, the graph is taken as it is. Without them, each node that has no loop gets
    one, and e = tanh(B [d_u^-½, d_v^-½] + c).

    Shapes: x is [nodes, in_dim], dense or sparse; coordinates is [edges, coordinate_dim]; the
    result is [nodes, out_dim]. The rows of `linear.weight` are W_0, W_1 and so on.
    """

    def __init__(
        self,
        in_dim: int,
        out_dim: int,
        kernels: int = 3,
        coordinate_dim: int = 2,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__()
        check_at_least(1, out_dim=out_dim, kernels=kernels, coordinate_dim=coordinate_dim)
        self.kernels, self.out_dim = kernels, out_dim
        self.linear = Linear(in_dim, kernels * out_dim, bias=False)
        self.mean = nn.Parameter(0.1 * torch.randn(kernels, coordinate_dim))
        self.inverse_sigma = nn.Parameter(torch.ones(kernels, coordinate_dim))
        self.from_degrees = Linear(2, coordinate_dim)
        self.bias = nn.Parameter(torch.zeros(out_dim)) if bias else None

    def forward(self, graph: Graph, x: ops.Features, coordinates: Tensor | None = None) -> Tensor:
        if coordinates is None:
            check_graph(graph)
            graph = graph.with_self_loops()
            coordinates = self._degree_coordinates(graph)
        check_features(graph, "coordinates", coordinates, "edge", self.mean.shape[1], self.mean)
        weight = ops.gaussians(coordinates, self.mean, self.inverse_sigma.square())
        return ops.add_bias(self._mixed(graph, x, weight), self.bias)

    def _degree_coordinates(self, graph: Graph) -> Tensor:
        scale = ops.degree_scale(graph, None, self.mean.dtype)
        ends = ops.at_targets(graph, ops.targets_of(graph, scale)), ops.at_sources(graph, scale)
        return self.from_degrees(torch.stack(ends, dim=1)).tanh()

    def _mixed(self, graph: Graph, x: ops.Features, weight: Tensor) -> Tensor:
        shape, in_dim = (self.kernels, self.out_dim), self.linear.in_features
        if ops.is_sparse(x) or in_dim > self.kernels * self.out_dim or not is_linear(self.linear):
            return ops.aggregate(graph, self.linear(x).unflatten(1, shape), weight).sum(1)
        x = ops.dense(x)
        check_features(graph, "x", x, "node", in_dim, self.mean)
        return ops.mix(graph, x, weight, self.linear.weight.unflatten(0, shape).mT)
