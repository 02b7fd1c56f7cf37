"""Calling the modules that users hand to a layer.

A module or function that takes one argument gets its inputs joined end to end, and one that takes
several gets them apart. Inputs that are None are left out.

A plain `Linear` at either end of a plain `Sequential` is moved to where it costs least: the first
acts on nodes before they are gathered, and the last on messages after they are summed.
"""

import inspect
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from edgewise import ops
from edgewise.graph import Graph
from edgewise.nn.steps import Module, begins, is_linear, run_steps, steps_of

Inputs = Sequence[tuple[str, ops.Features]]


def _takes_one_argument(module: Module) -> bool:
    module = getattr(module, "_orig_mod", module)  # inside torch.compile's wrapper
    if isinstance(module, nn.Sequential | nn.Linear):
        return True
    if inspect.isbuiltin(module):  # such as torch.sub, which has no signature
        return False
    parameters = inspect.signature(getattr(module, "forward", module)).parameters.values()
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return sum(p.default is p.empty for p in positional) == 1


def _columns_for(first: Any, inputs: Sequence[ops.Features]) -> Sequence[Tensor] | None:
    """If the first step is linear, the part of its weight that each input meets."""
    if not is_linear(first) or any(len(x.shape) != 2 for x in inputs):
        return None
    widths = [x.shape[1] for x in inputs]
    if sum(widths) != first.in_features:
        raise ValueError(
            f"{first} takes {first.in_features} columns, "
            f"but its inputs have {' + '.join(map(str, widths))}"
        )
    return first.weight.split(widths, dim=1) if len(widths) > 1 else [first.weight]


def _run_joined(steps: Sequence[Any], *inputs: Tensor) -> Tensor:
    if len(inputs) == 1:
        return run_steps(steps, inputs[0])
    if len({x.ndim for x in inputs}) > 1:
        raise ValueError(
            f"inputs of shapes {[list(x.shape) for x in inputs]} cannot be joined end to end; "
            "give features a second dimension, as in edge_x[:, None]"
        )
    try:
        return run_steps(steps, torch.cat(inputs, dim=-1))
    except (RuntimeError, ValueError) as error:
        widths = " + ".join(str(x.shape[-1]) for x in inputs)
        error.add_note(f"The module needs one argument, so it got {widths} columns, joined.")
        raise


def call(module: Module, *inputs: ops.Features | None) -> Tensor:
    given = [x for x in inputs if x is not None]
    if not _takes_one_argument(module):
        return module(*map(ops.dense, given))
    steps = steps_of(module)
    columns = _columns_for(steps[0], given)
    if columns is None:
        return _run_joined(steps, *map(ops.dense, given))
    total = steps[0].bias
    for x, weight in zip(given, columns, strict=True):
        total = ops.linear(x, weight, total)
    return run_steps(steps[1:], total)


def call_on_edges(
    graph: Graph,
    module: Module,
    inputs: Sequence[tuple[str, ops.Features | None]],
    reduce: str | None = None,
    chunk_size: int | None = None,
) -> Tensor:
    """`map_edges` for a user's module."""
    given = [(per, x) for per, x in inputs if x is not None]
    steps, last = steps_of(module), None
    if reduce in ("sum", "mean") and len(steps) > 1 and is_linear(steps[-1]):
        last = steps.pop()
    columns = _columns_for(steps[0], [x for _, x in given])
    if columns is not None and chunk_size is None and _is_one_hidden_layer(given, steps, reduce):
        out = _with_one_hidden_layer(graph, given, columns, steps, reduce)
    else:
        if columns is None:
            tables = [(per, ops.dense(x)) for per, x in given]
            function = partial(_run_joined, steps) if _takes_one_argument(module) else module
        else:
            tables, function = _projected_first(given, columns, steps)
        owner = module if isinstance(module, nn.Module) else None
        out = ops.map_edges(graph, function, tables, reduce, chunk_size=chunk_size, owner=owner)
    if last is None:
        return out
    biases = None
    if last.bias is not None:
        times = graph.in_degree() if reduce == "sum" else graph.in_degree() > 0
        times = times.view(-1, *[1] * (out.ndim - 1)).to(last.bias.dtype)
        biases = times * last.bias
    if out.ndim == 2:
        return ops.linear(out, last.weight, biases)
    out = nn.functional.linear(out, last.weight)
    return out if biases is None else (out + biases).to(out.dtype)


def _is_one_hidden_layer(inputs: Inputs, steps: Sequence[Any], reduce: str | None) -> bool:
    kinds = [nn.Linear, nn.ReLU, nn.Linear][: 2 if reduce else 3]
    ends = [per for per, _ in inputs]
    is_usual = "source" in ends and "target" in ends and reduce in (None, "sum", "mean")
    return is_usual and len(steps) == len(kinds) and begins(steps, *kinds)


def _with_one_hidden_layer(
    graph: Graph, inputs: Inputs, columns: Sequence[Tensor], steps: Sequence[Any], reduce: Any
) -> Tensor:
    at_nodes, at_edges, _ = _projected(inputs, columns, steps[0].bias)
    last = (None, None) if reduce else (steps[2].weight, steps[2].bias)
    edge = at_edges[0] if at_edges else (None, None)
    ends = at_nodes["source"], at_nodes["target"]
    return ops.edge_mlp(graph, *ends, *edge, *last, mean=reduce == "mean")


def _projected(
    inputs: Inputs, columns: Sequence[Tensor], bias: Any
) -> tuple[dict[str, Tensor], list[tuple[Tensor, Tensor]], Any]:
    """The first step's result at each end, each edge input with its weight, and any bias left."""
    at_nodes: dict[str, Tensor] = {}
    at_edges = []
    for (per, x), weight in zip(inputs, columns, strict=True):
        if per == "edge":
            at_edges.append((ops.dense(x), weight))
        else:
            at_nodes[per], bias = ops.linear(x, weight, at_nodes.get(per, bias)), None
    return at_nodes, at_edges, bias


def _projected_first(
    inputs: Inputs, columns: Sequence[Tensor], steps: Sequence[Any]
) -> tuple[list[tuple[str, Tensor]], Module]:
    """What to gather once the first step has acted on the nodes, and what is left to do."""
    at_nodes, at_edges, bias = _projected(inputs, columns, steps[0].bias)
    count, weights = len(at_nodes), [weight for _, weight in at_edges]

    def finish(*rows: Tensor) -> Tensor:
        total = sum(rows[1:count], rows[0]) if count else bias
        for edge_x, weight in zip(rows[count:], weights, strict=True):
            total = ops.linear(edge_x, weight, total)
        return run_steps(steps[1:], total)

    return [*at_nodes.items(), *(("edge", x) for x, _ in at_edges)], finish
