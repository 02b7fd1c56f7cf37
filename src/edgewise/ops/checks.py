"""What an operation checks before a kernel, which checks nothing, sees its arguments."""

import torch
from torch import Tensor

from edgewise.graph import Graph

_FLOATS = torch.float32, torch.float64, torch.float16, torch.bfloat16


def check_graph(graph: Graph) -> None:
    if not isinstance(graph, Graph):
        raise TypeError(
            f"the first argument must be an edgewise.Graph, not {type(graph).__name__}; "
            "build one with Graph(source, target, num_nodes)"
        )


def check_floats(name: str, x: Tensor, device: torch.device, owner: str = "the graph") -> None:
    if not isinstance(x, Tensor):
        raise TypeError(f"{name} must be a torch.Tensor, not {type(x).__name__}")
    if x.layout != torch.strided:
        raise ValueError(f"{name} must be a dense tensor, not {x.layout}")
    if x.dtype not in _FLOATS:
        raise ValueError(f"{name} must have a floating-point dtype, not {x.dtype}")
    if x.device != device:
        raise ValueError(
            f"{name} is on device {x.device} but {owner} is on {device}; move one with .to(device)"
        )


def check_rows(graph: Graph, name: str, x: Tensor, per: str) -> None:
    """That x has one row for each "node", "target" or "edge" of the graph."""
    check_graph(graph)
    check_floats(name, x, graph.device)
    count = (
        graph.num_edges
        if per == "edge"
        else graph.num_nodes
        if per == "node"
        else graph.num_targets
    )
    if x.ndim == 0 or x.shape[0] != count:
        raise ValueError(
            f"{name} must have one row per {per}, {count} in all, but has shape {tuple(x.shape)}"
        )


def check_shape(name: str, x: Tensor, shape: tuple[int, ...]) -> None:
    if x.shape != shape:
        raise ValueError(f"{name} must have shape {tuple(shape)}, not {tuple(x.shape)}")


def check_same_precision(name: str, x: Tensor, other_name: str, other: Tensor) -> None:
    """float32 may meet half precision, as it does under autocast."""
    if x.dtype != other.dtype and x.dtype.itemsize + other.dtype.itemsize != 6:
        raise ValueError(f"{name} has dtype {x.dtype} but {other_name} has dtype {other.dtype}")


def check_plus(plus: Tensor, x: Tensor, shape: tuple[int, ...]) -> None:
    """That `plus` has the result's shape, or one row's."""
    check_floats("plus", plus, x.device, "x")
    check_same_precision("plus", plus, "x", x)
    if plus.shape != shape[1:] and plus.shape != shape:
        raise ValueError(f"plus must have shape {shape} or {shape[1:]}, not {tuple(plus.shape)}")


def check_rate(rate: float) -> None:
    if not 0 <= rate <= 1:
        raise ValueError(f"dropout must be between 0 and 1, not {rate}")
