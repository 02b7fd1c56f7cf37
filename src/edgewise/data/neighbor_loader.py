"""Sampled batches of one large graph, each prepared while the last is in use."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from edgewise.data.inputs import sparse_tensor
from edgewise.graph import Graph
from edgewise.graph.indices import Indices, checked_indices
from edgewise.graph.sampler import NeighborSampler, alone
from edgewise.graph.transfer import send, sent
from edgewise.ops.checks import check_at_least

T = TypeVar("T")
U = TypeVar("U")


def one_ahead(make: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """`map`, with the next result made in a thread meanwhile."""
    with ThreadPoolExecutor(1, "edgewise-loader", initializer=alone) as pool:
        coming = None
        for item in items:
            ready, coming = coming, pool.submit(make, item)
            if ready is not None:
                yield ready.result()
        if coming is not None:
            yield coming.result()


def rows_of(table: Any, rows: Tensor) -> Tensor:
    """From a tensor, dense or CSR, or from a NumPy array, which may be mapped from disk."""
    if isinstance(table, Tensor):
        if table.is_sparse_csr:
            parts = (
                part.cpu().numpy()
                for part in (table.values(), table.col_indices(), table.crow_indices())
            )
            return sparse_tensor(
                scipy.sparse.csr_array(tuple(parts), table.shape)[rows.cpu().numpy()]
            ).to(table.device)
        if table.requires_grad or not table.is_cpu or table.dtype == torch.bfloat16:
            return table.index_select(0, sent(rows, table.device))
        if threading.current_thread() is threading.main_thread():
            # NumPy's memory comes in huge pages.
            out = torch.from_numpy(np.empty((len(rows), *table.shape[1:]), table.numpy().dtype))
            return torch.index_select(table, 0, rows.cpu(), out=out)
        table = table.numpy()  # torch would start a second pool of threads
    return torch.from_numpy(np.asarray(table).take(rows.cpu().numpy(), 0, mode="clip"))


def start_reading(table: Any, rows: Tensor) -> Callable[[], Tensor]:
    """Reads now if a core is spare. Otherwise all of torch's threads do it later, and quicker."""
    is_learnt = getattr(table, "requires_grad", False)  # and so to be read after the step before
    if is_learnt or (
        isinstance(table, Tensor) and (os.cpu_count() or 1) <= torch.get_num_threads()
    ):
        return partial(rows_of, table, rows)
    found = rows_of(table, rows)
    return lambda: found


class NodeBatch(NamedTuple):
    blocks: list[Graph]
    x: Any  # for `blocks[0].parent_nodes`; None if the loader has none
    y: Any  # for `nodes`, likewise
    nodes: Tensor  # the targets

    def to(self, device: torch.device | str) -> "NodeBatch":
        """To a GPU it goes through pinned memory, while the last batch computes."""
        blocks = [send(block, device) for block in self.blocks]
        return NodeBatch(blocks, *(send(part, device) for part in self[1:]))


class NeighborLoader:
    """Batches of nodes with their sampled blocks, newly shuffled and drawn for each pass.

    Args:
        nodes: the targets, such as a training set.
        x, y: a row for each node of the graph. x may be sparse, or a NumPy array on disk.
        seed: for the order. By default it follows `torch.manual_seed`.
    """

    def __init__(
        self,
        sampler: NeighborSampler,
        nodes: Indices,
        x: Any = None,
        y: Any = None,
        *,
        batch_size: int = 1024,
        shuffle: bool = True,
        seed: int | None = None,
    ) -> None:
        check_at_least(1, batch_size=batch_size)
        count = sampler.adjacency.num_nodes
        for name, table in {"x": x, "y": y}.items():
            if table is not None and table.shape[:1] != (count,):
                raise ValueError(
                    f"{name} must have one row per node, {count} in all, "
                    f"but has shape {tuple(table.shape)}"
                )
        self._nodes = checked_indices("nodes", nodes, count).long().cpu()
        if scipy.sparse.issparse(x):
            x = sparse_tensor(scipy.sparse.csr_array(x, dtype=np.float32, copy=True))
        elif getattr(x, "is_sparse", False):
            x = x.to_sparse_csr()
        self._x, self._y = x, y
        self.sampler, self.batch_size, self.shuffle = sampler, batch_size, shuffle
        self._generator = None if seed is None else torch.Generator().manual_seed(seed)

    def __len__(self) -> int:
        return -(-len(self._nodes) // self.batch_size)

    def __iter__(self) -> Iterator[NodeBatch]:
        nodes = self._nodes
        if self.shuffle:
            nodes = nodes[torch.randperm(len(nodes), generator=self._generator)]
        draws = [
            (part, self.sampler.new_draw()) for part in nodes.split(self.batch_size)[: len(self)]
        ]
        return (finish() for finish in one_ahead(self._start, draws))

    def _start(self, draw: tuple[Tensor, int]) -> Callable[[], NodeBatch]:
        nodes, sample = draw[0], self.sampler.sample(draw[0], draw=draw[1])
        x = None if self._x is None else start_reading(self._x, sample.nodes)
        y = None if self._y is None else rows_of(self._y, nodes)
        return lambda: NodeBatch(sample.blocks, x and x(), y, nodes)
