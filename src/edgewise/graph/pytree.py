"""A graph as its tensors, so that `torch.export` takes one as an argument.

Every size is the length of a tensor, which is what an export can leave dynamic.
"""

from typing import Any

from torch import Tensor
from torch.utils import _pytree

from edgewise._kernels.structure import Side, is_stand_in, is_transforming
from edgewise.graph.core import Graph, _Parent
from edgewise.graph.indices import check_ends, checked_indices


def _tensors(graph: Graph) -> dict[str, Any]:
    if hasattr(graph, "_leaves"):
        return graph._leaves
    members = graph._members
    found: dict[str, Any] = {
        "source": graph._source.index,
        "target": graph._edges.target.index,
        "graph_index": members.index,
    }
    if graph._batch is not None:
        found["graph_sizes"] = members.counts()
    if graph._parent is not None:
        found |= {"in_degree": graph._edges.target.counts(), **graph._parent._asdict()}
    found |= {"parent_nodes": graph._parent_nodes, "parent_edges": graph._parent_edges}
    return {name: tensor for name, tensor in found.items() if tensor is not None}


def _flatten(graph: Graph) -> tuple[list[Tensor], list[str]]:
    found = _tensors(graph)
    return list(found.values()), list(found)


def _flatten_with_keys(graph: Graph) -> tuple[list[Any], list[str]]:
    tensors, names = _flatten(graph)
    return [*zip(map(_pytree.GetAttrKey, names), tensors, strict=True)], names


def _trusted(name: str, index: Tensor, size: int) -> Tensor:
    """Torch hands back the same tensors or stand-ins for them, but `tree_map` may do anything."""
    is_same = is_stand_in(index) or is_transforming() or Side.known(index, size)
    return index if is_same else checked_indices(name, index, size)


def _unflatten(tensors: Any, names: list[str]) -> Graph:
    found = dict(zip(names, tensors, strict=True))
    if not all(
        isinstance(leaf, Tensor) for leaf in found.values()
    ):  # such as `torch.vmap`'s dimensions
        holder = Graph.__new__(Graph)
        vars(holder)["_leaves"] = found
        return holder
    nodes = found["graph_index"].shape[0]
    targets = found.get("in_degree", found["graph_index"]).shape[0]
    source, target = (
        _trusted("source", found["source"], nodes),
        _trusted("target", found["target"], targets),
    )
    check_ends(source, target)
    graph = Graph.__new__(Graph)._connect(source, target, nodes, targets)
    if "graph_sizes" in found:
        count = found["graph_sizes"].shape[0]
        graph._batch = Side.shared(_trusted("graph_index", found["graph_index"], count), count)
    if "in_degree" in found:
        graph._parent = _Parent(*map(found.get, _Parent._fields))  # type: ignore[arg-type]
    graph._parent_nodes, graph._parent_edges = found.get("parent_nodes"), found.get("parent_edges")
    return graph


_pytree.register_pytree_node(
    Graph,
    _flatten,
    _unflatten,
    serialized_type_name="edgewise.Graph",
    flatten_with_keys_fn=_flatten_with_keys,
)
