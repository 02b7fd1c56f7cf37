"""Graph neural networks on PyTorch. This is the whole public list; each part loads on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgewise import models, nn
    from edgewise.graph import Graph
    from edgewise.ops import (
        aggregate,
        at_sources,
        at_targets,
        backend,
        collect,
        dropout,
        edge_dot,
        edge_softmax,
        gat_attention,
        gatv2_attention,
        linear,
        pool,
        propagate,
        targets_of,
    )

__all__ = [
    "Graph",
    "aggregate",
    "at_sources",
    "at_targets",
    "backend",
    "collect",
    "dropout",
    "edge_dot",
    "edge_softmax",
    "gat_attention",
    "gatv2_attention",
    "linear",
    "models",
    "nn",
    "pool",
    "propagate",
    "targets_of",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'edgewise' has no attribute {name!r}")
    if name in ("models", "nn"):
        return import_module(f"edgewise.{name}")
    # All at once, so that `torch.compile` never meets an import.
    ops = import_module("edgewise.ops")
    globals().update({public: getattr(ops, public) for public in __all__ if public in ops.__all__})
    globals()["Graph"] = import_module("edgewise.graph").Graph
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
