"""The Numba back end."""

from edgewise._kernels.cpu.attention import attend, attend_backward
from edgewise._kernels.cpu.reductions import (
    edge_dot,
    extreme,
    extreme_backward,
    softmax,
    weighted_sum,
)
from edgewise._kernels.reference import gather

__all__ = [
    "attend",
    "attend_backward",
    "edge_dot",
    "extreme",
    "extreme_backward",
    "gather",
    "softmax",
    "weighted_sum",
]
