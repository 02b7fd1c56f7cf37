"""Splitting a kernel's work: rows among threads, and wide rows into tiles that fit in registers."""

import functools
import math
from bisect import bisect_left
from collections.abc import Callable
from typing import Any

import llvmlite.binding
import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.cpu.compiler import compiled_in_parts, kind_of
from edgewise._kernels.cpu.memory import CACHE_LINE
from edgewise._kernels.cpu.threads import thread_count

HAS_AVX512 = bool(llvmlite.binding.get_host_cpu_features().get("avx512f"))
TILE_BYTES = 512 if HAS_AVX512 else 256  # eight vector registers
# Waking a thread costs about as much as this many multiply-adds on gathered rows.
_WORK_PER_THREAD = 1 << 16
_EDGES_PER_ROW = 4  # what starting and storing a row costs
_HUGE_PAGE_BYTES = 1 << 22  # from here NumPy asks Linux for huge pages


def empty(like: Tensor, *shape: int) -> Tensor:
    """An output. Huge pages spare a large one most of its page faults and TLB misses."""
    size = math.prod(shape) * like.element_size()
    if size < _HUGE_PAGE_BYTES:
        return like.new_empty(shape)
    buffer = np.empty(size + CACHE_LINE, np.uint8)
    start = -buffer.ctypes.data % CACHE_LINE
    dtype = np.float32 if like.dtype == torch.float32 else np.float64
    return torch.from_numpy(buffer[start : start + size].view(dtype).reshape(shape))


def contiguous(x: Tensor) -> Tensor:
    return x if x.is_contiguous() else empty(x, *x.shape).copy_(x)


def parts_for(work: int) -> int:
    return max(1, min(thread_count(), work // _WORK_PER_THREAD))


def split_evenly(rows: int, work_per_row: int) -> list[int]:
    parts = parts_for(rows * work_per_row)
    return [rows * part // parts for part in range(parts + 1)]


def split_rows(offsets: Tensor, row_size: int) -> list[int]:
    """Where each thread's rows begin and end, so that all have about the same work."""
    starts = offsets.numpy()
    rows = len(starts) - 1

    def work_before(row: int) -> int:
        return int(starts[row] - starts[0]) + _EDGES_PER_ROW * row

    total = work_before(rows)
    parts = parts_for(total * max(row_size, 16))
    cuts = (total * part // parts for part in range(1, parts))
    return [0, *(bisect_left(range(rows), cut, key=work_before) for cut in cuts), rows]


@functools.cache
def _tiles(heads: int, width: int, lanes: int, whole_heads: bool) -> list[tuple[slice, slice]]:
    step = width if whole_heads else min(width, lanes)
    together = max(1, lanes // _power_of_two(step))
    return [
        (slice(head, min(head + together, heads)), slice(lane, min(lane + step, width)))
        for head in range(0, heads, together)
        for lane in range(0, width, step)
    ]


def _power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()


def _as_array(tensor: Tensor) -> np.ndarray:
    if tensor.stride(-1) != 1 and not tensor.is_contiguous():
        tensor = contiguous(tensor.detach()) if tensor.is_floating_point() else tensor.contiguous()
    return tensor.numpy(force=True)


def _cut(argument: Any, head: slice, lane: slice) -> Any:
    if isinstance(argument, np.ndarray) and argument.ndim > 1:
        return argument[(slice(None), head, lane)[: argument.ndim]]
    return argument


def launch(
    kernel: Callable[..., None],
    bounds: list[int],
    shape: tuple[int, ...],
    *arguments: Any,
    whole_heads: bool = False,
    tile_bytes: int = TILE_BYTES,
) -> None:
    """For each tile, run `kernel(part, first_row, last_row, *rest)` on each part of the rows.

    `shape` ends in (heads, width). The rest is the tile and then the arguments, with arrays of
    two or three dimensions cut to the tile.
    """
    heads, width = shape[-2:]
    if not heads or not width:
        return
    arrays = [_as_array(a) if isinstance(a, Tensor) else a for a in arguments]
    kinds = tuple(map(kind_of, arrays))
    wide = [a for a in arrays if type(a) is np.ndarray and a.ndim == 3]
    item_size = wide[0].itemsize if wide else 8
    tiles = _tiles(heads, width, tile_bytes // item_size, whole_heads)

    cuts = np.array(bounds, np.int64)
    for head, lane in tiles:
        count, used = head.stop - head.start, lane.stop - lane.start
        padded = _power_of_two(used)
        end_to_end = count == 1 or all(a.strides[1] == used * item_size for a in wide)
        tile = count, padded, used == padded and end_to_end
        cut = arrays if len(tiles) == 1 else [_cut(a, head, lane) for a in arrays]
        compiled_in_parts(kernel, (tile, *kinds))(cuts, (used, *cut))
