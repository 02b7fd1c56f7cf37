"""The operations that layers are written with. Checks and gradients live here."""

from edgewise.ops.attention import gat_attention, gatv2_attention
from edgewise.ops.backends import backend
from edgewise.ops.features import add_bias, dense, dropout, linear, targets_of
from edgewise.ops.per_edge import at_sources, at_targets, edge_dot, edge_softmax
from edgewise.ops.propagation import propagate
from edgewise.ops.reductions import aggregate, collect, pool
from edgewise.ops.sparse import Features, is_sparse

__all__ = [
    "Features",
    "add_bias",
    "aggregate",
    "at_sources",
    "at_targets",
    "backend",
    "collect",
    "dense",
    "dropout",
    "edge_dot",
    "edge_softmax",
    "gat_attention",
    "gatv2_attention",
    "is_sparse",
    "linear",
    "pool",
    "propagate",
    "targets_of",
]
