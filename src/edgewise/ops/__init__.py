"""The operations that layers are written with. Checks and gradients live here."""

from edgewise._kernels.structure import is_tracing
from edgewise.ops.attention import gat_attention, gatv2_attention
from edgewise.ops.backends import backend, empty_cache
from edgewise.ops.chunks import map_edges
from edgewise.ops.edge_mlp import edge_mlp
from edgewise.ops.features import (
    add_bias,
    batch_norm_relu,
    dense,
    dropout,
    linear,
    relu,
    targets_of,
    with_targets,
)
from edgewise.ops.gaussians import gaussians
from edgewise.ops.mixtures import mix
from edgewise.ops.per_edge import at_sources, at_targets, edge_dot, edge_softmax
from edgewise.ops.per_graph import node_dot, node_softmax, pool, pool_edges, pool_outer, unpool
from edgewise.ops.propagation import degree_scale, propagate
from edgewise.ops.reductions import aggregate, collect
from edgewise.ops.sparse import Features, is_sparse
from edgewise.ops.spectrum import largest_eigenvalue, squared_norm

__all__ = [
    "Features",
    "add_bias",
    "aggregate",
    "at_sources",
    "at_targets",
    "backend",
    "batch_norm_relu",
    "collect",
    "degree_scale",
    "dense",
    "dropout",
    "edge_dot",
    "edge_mlp",
    "edge_softmax",
    "empty_cache",
    "gat_attention",
    "gatv2_attention",
    "gaussians",
    "is_sparse",
    "is_tracing",
    "largest_eigenvalue",
    "linear",
    "map_edges",
    "mix",
    "node_dot",
    "node_softmax",
    "pool",
    "pool_edges",
    "pool_outer",
    "propagate",
    "relu",
    "squared_norm",
    "targets_of",
    "unpool",
    "with_targets",
]
