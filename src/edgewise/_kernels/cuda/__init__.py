"""The Triton back end."""

from edgewise._kernels.cuda.attention import attend, attend_backward
from edgewise._kernels.cuda.mixtures import mixture, mixture_backward
from edgewise._kernels.cuda.reductions import (
    edge_dot,
    extreme,
    extreme_backward,
    weighted_sum,
)
from edgewise._kernels.cuda.softmax import softmax
from edgewise._kernels.reference import gather

__all__ = [
    "attend",
    "attend_backward",
    "edge_dot",
    "extreme",
    "extreme_backward",
    "gather",
    "mixture",
    "mixture_backward",
    "softmax",
    "weighted_sum",
]
