"""Edge lists to and from SciPy, NetworkX and PyG, each imported only when it is used."""

from typing import Any

import numpy as np
import torch
from torch import Tensor


def read_scipy(matrix: Any) -> tuple[np.ndarray, np.ndarray, int]:
    import scipy.sparse

    entries = scipy.sparse.coo_array(matrix)
    if entries.ndim != 2 or entries.shape[0] != entries.shape[1]:
        raise ValueError(f"an adjacency matrix must be square, not of shape {entries.shape}")
    return entries.row, entries.col, entries.shape[0]


def read_networkx(graph: Any) -> tuple[np.ndarray, np.ndarray, Tensor]:
    """Sources, targets, and each one's place in `graph.edges`."""
    numbers = {node: number for number, node in enumerate(graph)}
    pairs = np.array([(numbers[u], numbers[v]) for u, v in graph.edges()], np.int64).reshape(-1, 2)
    places = np.arange(len(pairs))
    if not graph.is_directed():
        mirrored = places[pairs[:, 0] != pairs[:, 1]]
        pairs, places = np.concatenate([pairs, pairs[mirrored, ::-1]]), np.append(places, mirrored)
    return pairs[:, 0], pairs[:, 1], torch.from_numpy(places)


def read_pyg(data: Any) -> dict[str, Any]:
    edge_index = getattr(data, "edge_index", None)
    if edge_index is None:
        raise ValueError(f"this {type(data).__name__} has no edge_index")
    source, target = edge_index.as_tensor() if hasattr(edge_index, "as_tensor") else edge_index
    arguments = {"source": source, "target": target, "num_nodes": data.num_nodes}
    if data.batch is not None:
        arguments |= {"graph_index": data.batch, "num_graphs": getattr(data, "num_graphs", None)}
    return arguments


def _values(weight: Tensor, num_edges: int) -> np.ndarray:
    values = torch.as_tensor(weight).numpy(force=True).copy()
    if values.shape != (num_edges,):
        raise ValueError(f"weight must have shape [{num_edges}], not {list(values.shape)}")
    return values


def write_scipy(source: Tensor, target: Tensor, num_nodes: int, weight: Tensor | None) -> Any:
    import scipy.sparse

    values = np.ones(len(source), np.float32) if weight is None else _values(weight, len(source))
    ends = source.numpy(force=True), target.numpy(force=True)
    return scipy.sparse.coo_array((values, ends), shape=(num_nodes, num_nodes))


def write_networkx(source: Tensor, target: Tensor, num_nodes: int, weight: Tensor | None) -> Any:
    import networkx

    graph = networkx.empty_graph(num_nodes, networkx.MultiDiGraph)
    ends = source.tolist(), target.tolist()
    if weight is None:
        graph.add_edges_from(zip(*ends, strict=True))
    else:
        graph.add_weighted_edges_from(
            zip(*ends, _values(weight, len(source)).tolist(), strict=True)
        )
    return graph


def write_pyg(source: Tensor, target: Tensor, num_nodes: int, attributes: dict[str, Any]) -> Any:
    from torch_geometric.data import Data

    return Data(edge_index=torch.stack([source, target]), num_nodes=num_nodes, **attributes)
