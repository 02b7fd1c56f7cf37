"""The Numba back end."""

from edgewise._kernels.cpu.attention import attend, attend_backward
from edgewise._kernels.cpu.batch_norm import batch_norm_relu, batch_norm_relu_backward
from edgewise._kernels.cpu.edge_mlp import edge_mlp, edge_mlp_backward
from edgewise._kernels.cpu.elementwise import add, dropout, relu_backward
from edgewise._kernels.cpu.extremes import extreme, extreme_backward
from edgewise._kernels.cpu.gaussians import gaussians, gaussians_backward
from edgewise._kernels.cpu.mixtures import mixture, mixture_backward
from edgewise._kernels.cpu.outputs import empty_cache
from edgewise._kernels.cpu.products import product, product_backward
from edgewise._kernels.cpu.reductions import edge_dot, gather, softmax, weighted_sum
from edgewise._kernels.cpu.sparse_products import sparse_product, transposed_sparse_product

__all__ = [
    "add",
    "attend",
    "attend_backward",
    "batch_norm_relu",
    "batch_norm_relu_backward",
    "dropout",
    "edge_dot",
    "edge_mlp",
    "edge_mlp_backward",
    "empty_cache",
    "extreme",
    "extreme_backward",
    "gather",
    "gaussians",
    "gaussians_backward",
    "mixture",
    "mixture_backward",
    "product",
    "product_backward",
    "relu_backward",
    "softmax",
    "sparse_product",
    "transposed_sparse_product",
    "weighted_sum",
]
