"""The 1-dimensional Weisfeiler-Lehman test, exact and run until stable.

A node is recoloured by its own colour and the multiset of its senders' colours. What 1-WL cannot
tell apart, no layer that sees only anonymous neighbours can. Equal colours prove no isomorphism.
"""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.cpu.refinement import refine
from edgewise.graph import Graph
from edgewise.graph.packed import joined_graphs, joined_rows

__all__ = ["classes", "colors"]


def colors(
    graphs: Graph | Iterable[Graph], labels: Tensor | Iterable[Tensor] | None = None
) -> Tensor:
    """An integer for each node of a graph, a batch or several graphs, from one table for all.

    Args:
        labels: integers to start from, one or one row for each node. Give a tensor for each
            graph, or one for all nodes.
    """
    return _by_first_appearance(_refined(graphs, labels)[0])


def classes(
    graphs: Graph | Iterable[Graph], labels: Tensor | Iterable[Tensor] | None = None
) -> Tensor:
    """An integer for each graph, equal exactly where 1-WL cannot tell two apart.

    The arguments are those of `colors`. Classes are numbered in order of first appearance.
    """
    return _by_first_appearance(_refined(graphs, labels)[1])


def _refined(
    graphs: Graph | Iterable[Graph], labels: Tensor | Iterable[Tensor] | None
) -> list[Tensor]:
    """Each graph gets one more node, which hears all the others. Its colour is the class."""
    graph = joined_graphs(graphs)
    graph._refuse_block("the Weisfeiler-Lehman test")
    nodes = graph.num_nodes
    source = torch.cat([graph.source.cpu(), torch.arange(nodes)])
    target = torch.cat([graph.target, nodes + graph.graph_index]).cpu()
    start = np.concatenate([_first_colors(graph, labels), np.full(graph.num_graphs, -1)])
    found = refine(Graph(source, target, len(start))._edges, start)
    return list(torch.from_numpy(found.astype(np.int64)).to(graph.device).tensor_split([nodes]))


def _first_colors(graph: Graph, labels: Tensor | Iterable[Tensor] | None) -> np.ndarray:
    if labels is None or not graph.num_nodes:
        return np.zeros(graph.num_nodes, np.int64)
    rows = joined_rows(graph, "labels", labels, "node")
    if rows.is_floating_point() or rows.is_complex():
        raise ValueError(f"labels must be integers, not dtype {rows.dtype}")
    axis = None if rows.ndim == 1 else 0
    return np.unique(rows.numpy(force=True), return_inverse=True, axis=axis)[1].ravel()


def _by_first_appearance(values: Tensor) -> Tensor:
    _, firsts, inverse = np.unique(values.cpu().numpy(), return_index=True, return_inverse=True)
    return torch.from_numpy(firsts.argsort().argsort()[inverse]).to(values.device)
