"""The Numba back end."""

from edgewise._kernels.cpu.attention import attend, attend_backward
from edgewise._kernels.cpu.batch_norm import batch_norm_relu, batch_norm_relu_backward
from edgewise._kernels.cpu.elementwise import add, dropout, relu, relu_backward
from edgewise._kernels.cpu.extremes import extreme, extreme_backward
from edgewise._kernels.cpu.mixtures import mixture, mixture_backward
from edgewise._kernels.cpu.products import product, transposed_product
from edgewise._kernels.cpu.reductions import edge_dot, softmax, weighted_sum
from edgewise._kernels.reference import gather

__all__ = [
    "add",
    "attend",
    "attend_backward",
    "batch_norm_relu",
    "batch_norm_relu_backward",
    "dropout",
    "edge_dot",
    "extreme",
    "extreme_backward",
    "gather",
    "mixture",
    "mixture_backward",
    "product",
    "relu",
    "relu_backward",
    "softmax",
    "transposed_product",
    "weighted_sum",
]
