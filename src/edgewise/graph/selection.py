"""The index arithmetic behind batches, subgraphs and blocks."""

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.structure import Side
from edgewise.graph.indices import (
    MOST_NODES,
    Indices,
    check_distinct,
    checked_count,
    checked_indices,
)


def checked_members(
    graph_index: Indices | None, num_graphs: int | None, source: Tensor, target: Tensor, size: int
) -> Side:
    if graph_index is None:
        raise ValueError("num_graphs needs graph_index, the graph that each node belongs to")
    bound = MOST_NODES if num_graphs is None else checked_count("num_graphs", num_graphs)
    members = checked_indices("graph_index", graph_index, bound, "graphs").to(source.device)
    if members.shape[0] != size:
        raise ValueError(f"graph_index has length {len(members)} but there are {size} nodes")
    crossing = members.index_select(0, source) != members.index_select(0, target)
    if torch.compiler.is_compiling():
        if num_graphs is None:
            raise ValueError(
                "a batch that is built while torch compiles or exports needs num_graphs"
            )
        torch._assert_async(~crossing.any(), "an edge joins nodes of two different graphs")
    elif crossing.any():
        raise ValueError(f"edge {int(crossing.nonzero()[0])} joins nodes of two different graphs")
    if num_graphs is None:
        bound = int(members.max()) + 1 if size else 0
    return Side.shared(members, bound)


def join(parts: list[Tensor], shifts: list[int]) -> Tensor:
    """The parts end to end, each with its shift added."""
    # For a long result, torch wakes its threads once for each part, however small.
    joined = torch.cat([torch.cat(parts[n : n + 128]) for n in range(0, len(parts), 128)])
    added = np.repeat(np.array(shifts, np.int32), [part.numel() for part in parts])
    return joined + torch.from_numpy(added).to(joined.device)


def numbering(nodes: Tensor, num_nodes: int) -> Tensor:
    """Each node's place in `nodes`, or -1."""
    numbers = nodes.new_full((num_nodes,), -1)
    numbers[nodes] = torch.arange(len(nodes), device=nodes.device)
    return numbers


def without_reverse(source: Tensor, target: Tensor, num_nodes: int) -> Tensor:
    """The edges that are left when each is matched with at most one in the other direction."""
    pairs, order = (source * num_nodes + target).sort(stable=True)
    opposite = (target * num_nodes + source)[order]
    repeat = torch.arange(len(pairs), device=pairs.device) - torch.searchsorted(pairs, pairs)
    matches = torch.searchsorted(pairs, opposite, right=True) - torch.searchsorted(pairs, opposite)
    return order[repeat >= matches].sort().values


def senders_of(
    targets: Tensor, edges: Indices | None, source: Tensor, target: Tensor, num_nodes: int
) -> tuple[Tensor, Tensor]:
    """A block's nodes and edges."""
    is_target = numbering(targets, num_nodes) >= 0
    if edges is None:
        (edges,) = is_target[target].nonzero(as_tuple=True)
    else:
        edges = checked_indices("edges", edges, len(source), "edges").to(source)
        check_distinct("edges", edges)
        strays = edges[~is_target[target[edges]]]
        if len(strays):
            raise ValueError(f"edge {int(strays[0])} does not end at one of the targets")
    senders = source[edges].unique()
    return torch.cat([targets, senders[~is_target[senders]]]), edges


def weighted_degree(weight: Tensor, targets: Side) -> Tensor:
    if weight.shape != targets.index.shape:
        raise ValueError(f"weight must have shape [{len(targets.index)}], not {list(weight.shape)}")
    weight = weight.detach().to(torch.promote_types(weight.dtype, torch.float32))
    return weight.new_zeros(targets.size).index_add(0, targets.index, weight)
