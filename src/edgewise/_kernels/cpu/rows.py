"""Building CSR on the CPU, and walking it."""

import math
from typing import Any

import torch
from torch import Tensor

from edgewise._kernels.cpu.compiler import inlined, run_whole
from edgewise._kernels.cpu.launch import Split, launch, split_rows
from edgewise._kernels.structure import Csr, Edges, Side

_PREFETCH_DISTANCE = 8


def _counting_sort(index: Any, offsets: Any, edge_ids: Any) -> None:
    # Row u counts in slot u + 2, so that slot u + 1 is its cursor and ends as the next start.
    for edge in range(len(index)):
        offsets[index[edge] + 2] += 1
    for slot in range(2, len(offsets)):
        offsets[slot] += offsets[slot - 1]
    for edge in range(len(index)):
        cursor = index[edge] + 1
        edge_ids[offsets[cursor]] = edge
        offsets[cursor] += 1


def _group(side: Side) -> tuple[Tensor, Tensor]:
    index = side.index
    offsets = index.new_zeros(side.size + 2, dtype=torch.int64)
    edge_ids = torch.empty_like(index, dtype=side.id_dtype)
    run_whole(_counting_sort, index.numpy(), offsets.numpy(), edge_ids.numpy())
    return offsets[:-1], edge_ids


def csr_of(edges: Edges) -> Csr:
    return edges.csr(_group)


def over_rows(
    kernel: Any, csr: Csr, shape: tuple[int, ...], *arguments: Any, **tiling: Any
) -> None:
    """Launch a kernel whose arguments begin with the CSR arrays. `shape` is that of a row."""
    launch(kernel, split_of(csr, math.prod(shape)), shape, *csr, *arguments, **tiling)


def split_of(csr: Csr, row_size: int) -> Split:
    return split_rows(csr.offsets, csr.columns.shape[0], row_size)


@inlined
def upcoming(array: Any, position: int) -> Any:
    """The entry that is needed a few edges from now, to prefetch its row."""
    return array[min(position + _PREFETCH_DISTANCE, len(array) - 1)]
