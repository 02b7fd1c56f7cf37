"""Graph neural networks on PyTorch. This is the whole public list; each part loads on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgewise import models, nn, wl
    from edgewise.data import Data, GraphLoader, load_dataset, prepare, read
    from edgewise.data.neighbor_loader import NeighborLoader
    from edgewise.graph import Graph
    from edgewise.graph.sampler import NeighborSampler
    from edgewise.ops import (
        aggregate,
        at_sources,
        at_targets,
        backend,
        collect,
        dropout,
        edge_dot,
        edge_softmax,
        empty_cache,
        gat_attention,
        gatv2_attention,
        linear,
        map_edges,
        mix,
        node_dot,
        node_softmax,
        pool,
        pool_edges,
        pool_outer,
        propagate,
        targets_of,
        unpool,
    )
    from edgewise.tasks.fitting import fit
    from edgewise.tasks.predictor import Predictor, load

__all__ = [
    "Data",
    "Graph",
    "GraphLoader",
    "NeighborLoader",
    "NeighborSampler",
    "Predictor",
    "aggregate",
    "at_sources",
    "at_targets",
    "backend",
    "collect",
    "dropout",
    "edge_dot",
    "edge_softmax",
    "empty_cache",
    "fit",
    "gat_attention",
    "gatv2_attention",
    "linear",
    "load",
    "load_dataset",
    "map_edges",
    "mix",
    "models",
    "nn",
    "node_dot",
    "node_softmax",
    "pool",
    "pool_edges",
    "pool_outer",
    "prepare",
    "propagate",
    "read",
    "targets_of",
    "unpool",
    "wl",
]
_HOMES = {
    "Graph": "graph",
    "NeighborSampler": "graph.sampler",
    "NeighborLoader": "data.neighbor_loader",
    **dict.fromkeys(["Data", "GraphLoader", "load_dataset", "prepare", "read"], "data"),
    **dict.fromkeys(["Predictor", "load"], "tasks.predictor"),
    "fit": "tasks.fitting",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'edgewise' has no attribute {name!r}")
    # All operations at once, so that `torch.compile` never meets an import.
    ops = import_module("edgewise.ops")
    globals().update({public: getattr(ops, public) for public in __all__ if public in ops.__all__})
    if name not in globals():
        module = import_module(f"edgewise.{_HOMES.get(name, name)}")
        globals()[name] = getattr(module, name) if name in _HOMES else module
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
