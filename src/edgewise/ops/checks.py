"""What an operation checks before a kernel, which checks nothing, sees its arguments."""

from numbers import Integral

import torch
from torch import Tensor, nn

from edgewise.graph import Graph

_FLOATS = torch.float32, torch.float64, torch.float16, torch.bfloat16
_COUNTS = {per: f"num_{per}s" for per in ("node", "target", "edge", "graph")}


def check_graph(graph: Graph) -> None:
    if not isinstance(graph, Graph):
        raise TypeError(
            f"the first argument must be an edgewise.Graph, not {type(graph).__name__}; "
            "build one with Graph(source, target, num_nodes), and pass it before x"
        )


def _check_tensor(name: str, x: Tensor, device: torch.device, owner: str) -> None:
    if not isinstance(x, Tensor):
        raise TypeError(f"{name} must be a torch.Tensor, not {type(x).__name__}")
    if x.layout != torch.strided:
        raise ValueError(f"{name} must be a dense tensor, not {x.layout}")
    if x.device != device:
        raise ValueError(
            f"{name} is on device {x.device} but {owner} is on {device}; move one with .to(device)"
        )


def _check_dtype(name: str, x: Tensor) -> None:
    if x.dtype not in _FLOATS:
        raise ValueError(f"{name} must have a floating-point dtype, not {x.dtype}")


def _is_floats_on(x: Tensor, device: torch.device) -> bool:
    """All is well, as nearly always. The slower checks then need not look for the fault."""
    return (
        isinstance(x, Tensor)
        and x.dtype in _FLOATS
        and x.layout is torch.strided
        and x.device == device
    )


def check_floats(name: str, x: Tensor, device: torch.device, owner: str = "the graph") -> None:
    if not _is_floats_on(x, device):
        _check_tensor(name, x, device, owner)
        _check_dtype(name, x)


def check_count(graph: Graph, name: str, shape: tuple[int, ...], per: str) -> None:
    """That a shape has one row for each "node", "target", "edge" or "graph"."""
    count = getattr(graph, _COUNTS[per])
    if not shape or shape[0] != count:
        raise ValueError(
            f"{name} must have one row per {per}, {count} in all, but has shape {tuple(shape)}"
        )


def check_row_count(graph: Graph, name: str, x: Tensor, per: str) -> None:
    check_graph(graph)
    _check_tensor(name, x, graph.device, "the graph")
    check_count(graph, name, x.shape, per)


def check_rows(graph: Graph, name: str, x: Tensor, per: str) -> None:
    if not (isinstance(graph, Graph) and _is_floats_on(x, graph.device)):
        check_row_count(graph, name, x, per)
        _check_dtype(name, x)
    check_count(graph, name, x.shape, per)


def check_weight(graph: Graph, weight: Tensor) -> None:
    check_rows(graph, "weight", weight, "edge")
    check_shape("weight", weight, (graph.num_edges,))


def check_input(name: str, x: Tensor, shape: tuple[int, ...], width: int, like: Tensor) -> None:
    """That a matrix of this shape, with x's values, suits a layer that has the parameter `like`."""
    check_floats(name, x, like.device, "the layer")
    if len(shape) != 2 or shape[1] != width:
        raise ValueError(f"{name} must have shape [rows, {width}], not {list(shape)}")
    if x.dtype != like.dtype and not torch.is_autocast_enabled(like.device.type):
        raise ValueError(f"{name} has dtype {x.dtype} but the layer has dtype {like.dtype}")


def check_features(graph: Graph, name: str, x: Tensor, per: str, width: int, like: Tensor) -> None:
    check_rows(graph, name, x, per)
    check_input(name, x, x.shape, width, like)


def check_edge_features(graph: Graph, edge_x: Tensor | None, reader: nn.Linear | None) -> None:
    """That there are edge features exactly if a layer has a map to read them."""
    if reader is None and edge_x is not None:
        raise ValueError("edge_x was given, but this layer was built without edge_dim")
    if reader is not None and edge_x is None:
        raise ValueError(
            f"this layer was built with edge_dim={reader.in_features}, and needs edge_x"
        )
    if reader is not None and edge_x is not None:
        check_features(graph, "edge_x", edge_x, "edge", reader.in_features, reader.weight)


def check_reach(graph: Graph, hops: int) -> None:
    check_graph(graph)
    if hops > 1:
        graph._refuse_block(f"a layer that reaches {hops} hops")


def check_reduce(reduce: str, *more: str) -> None:
    choices = "sum", "mean", "max", "min", *more
    if reduce not in choices:
        raise ValueError(f"reduce must be one of {', '.join(map(repr, choices))}, not {reduce!r}")


def check_at_least(least: int, **counts: int) -> None:
    for name, count in counts.items():
        if not isinstance(count, Integral) or count < least:
            raise ValueError(f"{name} must be an integer of at least {least}, not {count!r}")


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
    if plus.shape != (shape if plus.ndim == len(shape) else shape[1:]):
        raise ValueError(f"plus must have shape {shape} or {shape[1:]}, not {tuple(plus.shape)}")


def check_rate(rate: float) -> None:
    if not 0 <= rate <= 1:
        raise ValueError(f"dropout must be between 0 and 1, not {rate}")
