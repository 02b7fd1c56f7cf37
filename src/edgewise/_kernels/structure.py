"""Edge lists as the back ends see them, and the cache of all that derives from them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar
from weakref import WeakValueDictionary

import torch
from torch import Tensor
from torch.autograd import forward_ad

T = TypeVar("T")


def is_transforming() -> bool:
    """Whether `torch.vmap`, `torch.func.grad`, forward-mode autograd or a JIT trace is running."""
    return (
        torch._C._are_functorch_transforms_active()
        or forward_ad._current_level >= 0
        or torch._C._get_tracing_state() is not None
    )


def is_tracing() -> bool:
    """Whether new tensors are stand-ins, which must not be kept."""
    return torch.compiler.is_compiling() or is_transforming()


def is_stand_in(tensor: Tensor) -> bool:
    """Whether its values cannot be read now, as while torch compiles or exports."""
    return torch.compiler.is_compiling() or type(tensor) is not Tensor


def wide_dtype(dtype: torch.dtype) -> torch.dtype:
    """What sums are kept in."""
    return torch.float64 if dtype == torch.float64 else torch.float32


def per_row(values: Tensor, like: Tensor) -> Tensor:
    return values.view(-1, *[1] * (like.ndim - 1))


class Side:
    """One end of every edge: `index[e]` is a row of a table that has `size` rows."""

    def __init__(self, index: Tensor, size: int) -> None:
        self.index = index
        self.size = size
        self._cache: dict[Any, Any] = {}

    @staticmethod
    def shared(index: Tensor, size: int) -> Side:
        """The one live Side over this tensor, which must never change.

        A compiled graph can hand an operator tensors only. This is how the operator finds the
        cache again.
        """
        if is_stand_in(index) or is_transforming() or not index.numel():
            return Side(index, size)  # it has no address of its own
        key = (index.data_ptr(), index.shape[0], size, index.device)
        side = _LIVE.get(key)
        # Sending a tensor to another process moves it, and frees its address for the next.
        if side is None or side.index.data_ptr() != key[0]:
            side = _LIVE[key] = Side(index, size)
        return side

    def __reduce__(self) -> tuple[Any, ...]:
        return Side.shared, (self.index, self.size)

    def cached(self, name: Any, build: Callable[[], T]) -> T:
        """Build something once. While torch traces, tensors are stand-ins and are not kept."""
        if is_tracing():
            return build()
        if name not in self._cache:
            # A tensor made in inference mode could never take part in training.
            with torch.inference_mode(False):
                self._cache[name] = build()
        return self._cache[name]

    @property
    def id_dtype(self) -> torch.dtype:
        return torch.int32 if self.index.shape[0] < 2**31 else torch.int64

    def total(self, values: Tensor) -> Tensor:
        """The sum of each row's values, in plain torch."""
        zeros = values.new_zeros(self.size, *values.shape[1:])
        if torch.compiler.is_exporting():  # ONNX Runtime's threads race on what index_add becomes
            return zeros.scatter_add(0, self.spread_over(values), values)
        return zeros.index_add(0, self.index, values)

    def spread_over(self, values: Tensor) -> Tensor:
        return per_row(self.index.long(), values).expand_as(values)

    def counts(self) -> Tensor:
        """How many edges each row has."""

        def count() -> Tensor:
            return self.total(torch.ones_like(self.index, dtype=torch.int64))

        return self.cached("counts", count)


_LIVE: WeakValueDictionary[tuple[Any, ...], Side] = WeakValueDictionary()


def group_by_sorting(side: Side) -> tuple[Tensor, Tensor]:
    """Where each row's edges begin, and the edges in a stable order by row."""
    index, edge_ids = side.index.sort(stable=True)
    rows = torch.arange(side.size + 1, dtype=index.dtype, device=index.device)
    return torch.searchsorted(index, rows), edge_ids.to(side.id_dtype)


class Csr(NamedTuple):
    """Edges grouped by target: row u has the positions `offsets[u]` to `offsets[u + 1]`."""

    offsets: Tensor
    columns: Tensor  # the source at each position
    edge_ids: Tensor  # its place in the caller's edge order


class Edges(NamedTuple):
    """Who sends to whom. Without a source, edge e sends row e of its input.

    A Side is only ever paired with one other, so it can hold what derives from the pair.
    """

    source: Side | None
    target: Side

    @property
    def num_edges(self) -> int:
        return self.target.index.shape[0]

    def reversed(self) -> Edges:
        assert self.source is not None
        return Edges(self.target, self.source)

    def adopt(self, csr: Csr, counts: Tensor | None = None) -> None:
        """Take a CSR that is already known, so that none is built."""
        self.target._cache |= {"groups": (csr.offsets, csr.edge_ids), "columns": csr.columns}
        self.target._cache |= {} if counts is None else {"counts": counts}

    def csr(self, group: Callable[[Side], tuple[Tensor, Tensor]]) -> Csr:
        """`group` is a back end's `group_by_sorting`."""
        source, target = self
        key = "rows" if source is None else "pairs"
        found = target._cache.get(key)  # the usual case, with no more Python than this
        if found is None:
            offsets, edge_ids = target.cached("groups", lambda: group(target))
            columns = (
                edge_ids
                if source is None
                else target.cached("columns", lambda: source.index.index_select(0, edge_ids))
            )
            found = target.cached(key, lambda: Csr(offsets, columns, edge_ids))
        return found
