"""A graph as its tensors, so that `torch.export` takes one as an argument.

Every size is the length of a tensor, which is what an export can leave dynamic.
"""

from typing import Any
from weakref import WeakValueDictionary

import torch
from torch import Tensor
from torch.utils import _pytree

from edgewise._kernels.structure import Side, is_stand_in, is_transforming
from edgewise.graph.core import Graph, _Parent
from edgewise.graph.indices import check_ends, checked_indices

_FLATTENED: WeakValueDictionary[int, Graph] = WeakValueDictionary()  # by their `source`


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
    if torch.compiler.is_compiling():
        found = _tensors(graph)
    else:
        with torch._C._DisableFuncTorch():  # or what is derived here would be wrapped twice
            found = _tensors(graph)
        _FLATTENED[id(found["source"])] = graph
    return list(found.values()), list(found)


def _flatten_with_keys(graph: Graph) -> tuple[list[Any], list[str]]:
    tensors, names = _flatten(graph)
    return [*zip(map(_pytree.GetAttrKey, names), tensors, strict=True)], names


def _unflatten(tensors: Any, names: list[str]) -> Graph:
    found = dict(zip(names, tensors, strict=True))
    # Torch also fills the layout with other things, such as `torch.vmap`'s dimensions.
    if not all(isinstance(leaf, Tensor) for leaf in found.values()):
        holder = Graph.__new__(Graph)
        vars(holder)["_leaves"] = found
        return holder
    known = None if torch.compiler.is_compiling() else _FLATTENED.get(id(found["source"]))
    if known is not None and [*map(id, _flatten(known)[0])] == [*map(id, found.values())]:
        return known

    def trusted(name: str, size: int) -> Tensor:
        """Torch hands back the same tensors or stand-ins, but `tree_map` may do anything."""
        index = found[name]
        return (
            index if is_stand_in(index) or is_transforming() else checked_indices(name, index, size)
        )

    nodes = found["graph_index"].shape[0]
    targets = found.get("in_degree", found["graph_index"]).shape[0]
    source, target = trusted("source", nodes), trusted("target", targets)
    check_ends(source, target)
    graph = Graph.__new__(Graph)._connect(source, target, nodes, targets)
    if "graph_sizes" in found:
        count = found["graph_sizes"].shape[0]
        graph._batch = Side.shared(trusted("graph_index", count), count)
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
