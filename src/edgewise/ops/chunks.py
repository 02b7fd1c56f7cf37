"""Running any function on every edge, a chunk of edges at a time.

Each chunk is a checkpoint, so backward recomputes it and replays its random draws.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.autograd import Function
from torch.utils.checkpoint import checkpoint, set_checkpoint_early_stop

from edgewise._kernels.structure import is_tracing, per_row, wide_dtype
from edgewise.graph import Graph
from edgewise.ops.backends import widened
from edgewise.ops.checks import check_graph, check_reduce, check_row_count, check_rows
from edgewise.ops.per_edge import at_sources, at_targets
from edgewise.ops.probing import SAMPLE_EDGES, probe
from edgewise.ops.reductions import collect
from edgewise.ops.replay import Replay

EdgeInputs = Sequence[tuple[str, Tensor]]
_ROWS_PER = {"source": "node", "target": "target", "edge": "edge"}
_GATHERS = {"source": at_sources, "target": at_targets, "edge": lambda graph, x: x}

# A CPU's chunk stays in its cache, and a GPU's keeps it busy.
_CHUNK_VALUES = {"cpu": 1 << 19, "other": 1 << 25}
_NARROWEST = 64  # the function may widen its rows
_FEWEST_CHUNKS = 8  # below this, recomputing costs more than it saves


def map_edges(
    graph: Graph,
    function: Callable[..., Tensor],
    inputs: EdgeInputs,
    reduce: str | None = None,
    *,
    chunk_size: int | None = None,
    owner: nn.Module | None = None,
) -> Tensor:
    """`function(*rows)` for every edge, in bounded memory, reduced at the targets if asked.

    The result does not depend on `chunk_size`. A function that mixes rows or changes its buffers,
    as batch norm does in training, gets all edges at once. One that draws random numbers, as
    dropout does, always gets chunks of the default size.

    Args:
        inputs: one pair for each argument: ("source", x) gives `x[graph.source]`,
            ("target", x) gives `x[graph.target]`, and ("edge", e) gives e.
        reduce: None for a row per edge, or "sum", "mean", "max" or "min" for a row per target.
        chunk_size: the most edges at a time. By default it suits the device and the widths.
        owner: a module whose weights the function reads without calling it. Backward sees it,
            and the modules that are called, as they were in forward.
    """
    _check_arguments(graph, inputs, reduce, chunk_size)
    plan = _plan(graph, function, inputs, chunk_size, owner)
    if plan is None:
        messages = _one_row_each(function, *(_GATHERS[per](graph, x) for per, x in inputs))
        return messages if reduce is None else collect(graph, messages, reduce)
    if reduce is None:
        return torch.cat([*_chunks(graph, function, inputs, plan)])
    if reduce in ("max", "min"):
        return _extreme(graph, function, inputs, plan, reduce)
    total, dtype = _sum(graph, _chunks(graph, function, inputs, plan), plan.size)
    if reduce == "mean":
        total = total / per_row(graph.in_degree().clamp(min=1), total)
    return total.to(dtype)


def _check_arguments(graph: Graph, inputs: EdgeInputs, reduce: Any, size: int | None) -> None:
    check_graph(graph)
    if not inputs:
        raise ValueError("a function of edges needs at least one input")
    for per, x in inputs:
        if per not in _ROWS_PER:
            raise ValueError(f"an input is per 'source', 'target' or 'edge', not {per!r}")
        # Only edge inputs may be integers, such as types to embed.
        check = check_row_count if per == "edge" else check_rows
        check(graph, f"the {per} input", x, _ROWS_PER[per])
    if reduce is not None:
        check_reduce(reduce)
    if size is not None and size < 1:
        raise ValueError(f"chunk_size must be at least 1, not {size}")


def _one_row_each(function: Callable[..., Tensor], *rows: Tensor) -> Tensor:
    out = function(*rows)
    if not isinstance(out, Tensor) or out.shape[:1] != rows[0].shape[:1]:
        found = f"shape {tuple(out.shape)}" if isinstance(out, Tensor) else type(out).__name__
        raise ValueError(
            f"a function of edges must give a row for each, but for {len(rows[0])} it gave {found}"
        )
    return out


def _end(graph: Graph, per: str) -> Tensor:
    return graph._source.index if per == "source" else graph._edges.target.index


class _Plan(NamedTuple):
    size: int
    modules: set[nn.Module]


def _plan(
    graph: Graph,
    function: Callable[..., Tensor],
    inputs: EdgeInputs,
    asked: int | None,
    owner: nn.Module | None,
) -> _Plan | None:
    """None for all edges at once."""
    if is_tracing():
        return None
    values = _CHUNK_VALUES.get(graph.device.type, _CHUNK_VALUES["other"])
    width = max(_NARROWEST, sum(math.prod(x.shape[1:]) for _, x in inputs))
    is_small = graph.num_edges * width <= _FEWEST_CHUNKS * values
    if is_small and graph.num_edges <= (asked or graph.num_edges):
        return None
    some = slice(None, None, max(1, graph.num_edges // SAMPLE_EDGES))
    sample = [x[some] if per == "edge" else x[_end(graph, per)[some]] for per, x in inputs]
    found = probe(partial(_one_row_each, function), sample)
    if not found.is_rowwise or (found.is_random and is_small):
        return None
    size = asked if asked and not found.is_random else max(1, values // max(width, found.width))
    modules = {*found.modules, *([] if owner is None else owner.modules())}
    return _Plan(size, modules) if size < graph.num_edges else None


def _add_rows(total: Tensor, index: Tensor, rows: Tensor) -> Tensor:
    if total.is_cuda:  # where index_add_ uses atomics, and would not repeat
        return total.index_put_((index,), rows, accumulate=True)
    return total.index_add_(0, index.long(), rows)


class _Gather(Function):
    """`table[index]`, and the table again for the next chunk.

    Backward hands one gradient table down that chain, where indexing would make one per chunk.
    """

    @staticmethod
    def forward(ctx: Any, table: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
        ctx.index, ctx.shape = index, table.shape
        ctx.set_materialize_grads(False)
        return table.index_select(0, index), table

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None, total: Tensor | None) -> tuple[Any, None]:
        if grad is None:
            return total, None
        total = grad.new_zeros(ctx.shape) if total is None else total
        return _Scatter.apply(total, ctx.index, grad), None


class _Scatter(Function):
    """`total[index] += rows`. Torch's own would keep the rows for backward."""

    @staticmethod
    def forward(ctx: Any, total: Tensor, index: Tensor, rows: Tensor) -> Tensor:
        ctx.index = index
        ctx.mark_dirty(total)
        return _add_rows(total, index, rows)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, Tensor]:
        return grad, None, grad.index_select(0, ctx.index)


def _chunks(
    graph: Graph, function: Callable[..., Tensor], inputs: EdgeInputs, plan: _Plan
) -> Iterator[Tensor]:
    # Tables are widened so that their gradients add up in float32.
    tables = [None if per == "edge" else widened(x).contiguous() for per, x in inputs]
    pieces = [(x if per == "edge" else _end(graph, per)).split(plan.size) for per, x in inputs]
    replay = Replay(partial(_one_row_each, function), plan.modules)

    def run(number: int, tables: list[Any], *chunk: Tensor) -> tuple[Tensor, list[Any]]:
        rows, passed_on = list(chunk), list(tables)
        for place, table in enumerate(tables):
            if table is not None:
                gathered, passed_on[place] = _Gather.apply(table, chunk[place])
                rows[place] = gathered.to(inputs[place][1].dtype)
        return replay(number, *rows), passed_on

    saving = partial(checkpoint, run, use_reentrant=False)
    for number, chunk in enumerate(zip(*pieces, strict=True)):
        with set_checkpoint_early_stop(False):  # so that Replay sees the result
            messages, tables = (saving if torch.is_grad_enabled() else run)(number, tables, *chunk)
        yield messages


def _sum(graph: Graph, chunks: Iterator[Tensor], size: int) -> tuple[Tensor, torch.dtype]:
    """The wide total at each target, and the messages' own dtype."""
    total: Any = None
    for messages, target in zip(chunks, _end(graph, "target").split(size), strict=True):
        if total is None:
            shape = graph.num_targets, *messages.shape[1:]
            total = messages.new_zeros(shape, dtype=wide_dtype(messages.dtype))
        total = _Scatter.apply(total, target, widened(messages))
    return total, messages.dtype


def _extreme(
    graph: Graph, function: Callable[..., Tensor], inputs: EdgeInputs, plan: _Plan, reduce: str
) -> Tensor:
    """One pass finds each extreme. For the gradient, a second averages the messages equal to it."""
    best: Any = None
    has_grad, targets = torch.is_grad_enabled(), _end(graph, "target").split(plan.size)
    gpus = [graph.device] if graph.device.type == "cuda" else []
    # With gradients on, if the second pass has them: some modules round another way without.
    with torch.random.fork_rng(gpus, enabled=has_grad):
        for messages, target in zip(_chunks(graph, function, inputs, plan), targets, strict=True):
            if best is None:
                worst = -torch.inf if reduce == "max" else torch.inf
                best = messages.new_full((graph.num_targets, *messages.shape[1:]), worst)
            places = per_row(target.long(), messages).expand_as(messages)
            best.scatter_reduce_(0, places, messages.detach(), f"a{reduce}")
    if not has_grad:
        return torch.where(per_row(graph.in_degree() > 0, best), best, 0)

    def winners(best: Tensor, *rows: Tensor) -> Tensor:
        messages = function(*rows)
        wins = (messages == best) | messages.isnan()
        return torch.stack([torch.where(wins, messages, 0), wins.to(messages.dtype)], dim=1)

    total, dtype = _sum(
        graph, _chunks(graph, winners, [("target", best), *inputs], plan), plan.size
    )
    if ((total[:, 1] == 0) & per_row(graph.in_degree() > 0, best)).any():
        raise RuntimeError(
            f"a function of edges must repeat its values exactly for a {reduce} in chunks; "
            f"pass chunk_size={graph.num_edges} to take all edges at once"
        )
    return (total[:, 0] / total[:, 1].detach().clamp(min=1)).to(dtype)
