"""Ying et al. 2018, "Hierarchical Graph Representation Learning with Differentiable Pooling"."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from edgewise import ops
from edgewise.graph import Graph
from edgewise.ops.checks import check_rows


class Coarsened(NamedTuple):
    """One node for each cluster. A layer that takes weights runs on `(graph, x, weight)`."""

    graph: Graph  # for each graph of the batch, a complete graph with loops
    x: Tensor  # CᵀZ, [graphs * clusters, width]
    weight: Tensor  # CᵀAC, for each edge of `graph`
    embedding: Tensor  # Z, [nodes, width]
    assignment: Tensor  # C, [nodes, clusters]
    link_loss: Tensor  # ‖A − CCᵀ‖_F, averaged over graphs
    entropy_loss: Tensor  # the mean entropy of C's rows, averaged over graphs


class DiffPool(nn.Module):
    """Z = embed(A, X) and C = softmax(assign(A, X)) give X' = CᵀZ and A' = CᵀAC for each graph.

    A stays sparse, and no graph is padded to the largest. Add both losses to the task's own.

    Args:
        embed, assign: called as `module(graph, x)`, with `weight` third if there is one. The
            width that `assign` gives is the number of clusters.
    """

    def __init__(self, embed: Callable[..., Tensor], assign: Callable[..., Tensor]) -> None:
        super().__init__()
        self.embed, self.assign = embed, assign

    def forward(self, graph: Graph, x: ops.Features, weight: Tensor | None = None) -> Coarsened:
        inputs = (graph, x) if weight is None else (graph, x, weight)
        z, logits = self.embed(*inputs), self.assign(*inputs)
        check_rows(graph, "the result of assign", logits, "node")
        logs = logits.log_softmax(1, dtype=torch.promote_types(logits.dtype, torch.float32))
        c, clusters = logs.exp(), logs.shape[1]
        # The link loss is a difference of large sums, which half precision would drown.
        with torch.autocast(graph.device.type, enabled=False):
            right = torch.cat([z, ops.aggregate(graph, c, weight), c], dim=1)
            pooled, adjacency, overlap = ops.pool_outer(graph, c, right).split(
                [z.shape[1], clusters, clusters], dim=2
            )
        # ‖A − CCᵀ‖² = ‖A‖² − 2 tr(CᵀAC) + ‖CᵀC‖²
        squared = ops.squared_norm(graph, weight, c.dtype) + overlap.square().sum((1, 2))
        squared = squared - 2 * adjacency.diagonal(dim1=1, dim2=2).sum(1)
        link = torch.where(squared <= 0, 0, torch.where(squared <= 0, 1, squared).sqrt())
        entropy = ops.pool(graph, -(c * logs.clamp(min=torch.finfo(c.dtype).min)).sum(1), "mean")
        count = torch.sym_max(graph.num_graphs, 1)
        complete = Graph.complete if ops.is_tracing() else _remembered
        coarse = complete(clusters, graph.num_graphs, loops=True, device=graph.device)
        pooled, weight = pooled.flatten(0, 1).to(z.dtype), adjacency.flatten().to(z.dtype)
        return Coarsened(coarse, pooled, weight, z, c, link.sum() / count, entropy.sum() / count)


_remembered = functools.lru_cache(maxsize=16)(Graph.complete)
