"""Hamilton, Ying and Leskovec 2017, "Inductive Representation Learning on Large Graphs"."""

from torch import Tensor, nn

from edgewise import ops
from edgewise.graph import Graph
from edgewise.nn.linear import Linear, is_cheaper_first


class SAGE(nn.Module):
    """W [x_u ‖ n_u] + b, where n_u is mean x_v ("mean") or max ReLU(W_p x_v + b_p) ("pool").

    The paper's activation and L2 norm belong to the model.

    Shapes: x is [nodes, in_dim], dense or sparse; the result is [nodes, out_dim]. `pool_dim`,
    the width of W_p's output, is `in_dim` by default.
    """

    def __init__(
        self,
        in_dim: int,
        out_dim: int,
        aggregator: str = "mean",
        *,
        pool_dim: int | None = None,
        bias: bool = True,
    ) -> None:
        super().__init__()
        if aggregator not in ("mean", "pool"):
            raise ValueError(f"aggregator must be 'mean' or 'pool', not {aggregator!r}")
        self.pool = Linear(in_dim, pool_dim or in_dim) if aggregator == "pool" else None
        self.own = Linear(in_dim, out_dim, bias)
        self.neighbours = Linear(self.pool.out_features if self.pool else in_dim, out_dim, False)

    def forward(self, graph: Graph, x: ops.Features) -> Tensor:
        if isinstance(x, Tensor) and not ops.is_sparse(x):
            x, own = ops.with_targets(graph, x)
            own = self.own(own)
        else:
            own = ops.targets_of(graph, self.own(x))
        if self.pool is not None:
            # ReLU commutes with max, and applied first it would make many ties at 0.
            most = ops.aggregate(graph, self.pool(x), reduce="max")
            return self.neighbours(most, plus=own, relu=True)
        if is_cheaper_first(graph, self.neighbours, x):
            return ops.aggregate(graph, self.neighbours(x), reduce="mean", plus=own)
        return self.neighbours(ops.aggregate(graph, ops.dense(x), reduce="mean"), plus=own)
