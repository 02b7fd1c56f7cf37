"""Splitting a kernel's work: rows among threads, and wide rows into tiles that fit in registers."""

import functools
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import llvmlite.binding
import numpy as np
from numba import types
from torch import Tensor

from edgewise._kernels.cpu.arguments import Buffer, Tile, power_of_two, words_in
from edgewise._kernels.cpu.compiler import EDGES_PER_ROW, compiled_in_parts
from edgewise._kernels.cpu.outputs import empty
from edgewise._kernels.cpu.threads import parallel_for, thread_count

HAS_AVX512 = bool(llvmlite.binding.get_host_cpu_features().get("avx512f"))
TILE_BYTES = 512 if HAS_AVX512 else 256  # eight vector registers
# Waking a thread costs about as much as this many multiply-adds on gathered rows.
_WORK_PER_THREAD = 1 << 16
_SCALARS = {type(None): types.none, int: types.int64, float: types.float64}


class Split(NamedTuple):
    """Rows in parts of about equal work. With `offsets`, a row's work grows with its edges."""

    parts: int
    rows: int
    offsets: Any = None


def parts_for(work: int) -> int:
    return 1 if work < 2 * _WORK_PER_THREAD else min(thread_count(), work // _WORK_PER_THREAD)


def split_evenly(rows: int, work_per_row: int) -> Split:
    return Split(parts_for(rows * work_per_row), rows)


def split_rows(offsets: Any, edges: int, row_size: int) -> Split:
    rows = offsets.shape[0] - 1
    return Split(parts_for((edges + EDGES_PER_ROW * rows) * max(row_size, 16)), rows, offsets)


def launch(
    kernel: Callable[..., None],
    split: Split,
    shape: tuple[int, ...],
    *arguments: Any,
    whole_heads: bool = False,
    tile_bytes: int = TILE_BYTES,
    strip: int = 1 << 60,
) -> None:
    """Run `kernel(part, first_row, last_row, tile, *arguments)` for each part and tile.

    Args:
        shape: of a row: (heads, width), or (width,) where arrays have no dimension for heads.
        strip: so many rows get all their tiles before the next do.
    """
    kinds: list[Any] = []
    words: list[Any] = []
    copies: list[Any] = []
    for argument in split.offsets, *arguments:
        kind = type(argument)
        if kind in _SCALARS:
            kinds.append(kind)
            if argument is not None:
                words.append(argument)
        elif isinstance(argument, Tensor):
            strides, start = argument.stride(), argument.data_ptr()
            if strides[-1] != 1 or not start:  # a gradient that is all zeros may have no memory
                copies.append(argument := empty(argument, *argument.shape).copy_(argument.detach()))
                strides, start = argument.stride(), argument.data_ptr()
                if argument.numel() and not start:
                    raise ValueError(f"a {kind.__name__} has no memory for a kernel to read")
            kinds.append((argument.dtype, strides[1:]))
            words += start, argument.shape[0]
            words += strides
        else:
            copies.append(argument := np.ascontiguousarray(argument))
            kinds.append((argument.dtype, ()))
            words += argument.ctypes.data, len(argument), 1
    parts, rows, _ = split
    for callback, pack in _plan(kernel, shape, whole_heads, tile_bytes, *kinds):
        parallel_for(0, parts, 1, callback, pack(parts, rows, strip, *words))


@functools.lru_cache(maxsize=4096)
def _plan(
    kernel: Callable[..., None], shape: tuple[int, ...], whole_heads: bool, size: int, *kinds: Any
) -> list[tuple[int, Callable[..., bytes]]]:
    """For each shape of tile: the compiled kernel, and what packs its words."""
    (heads, width), is_flat = (1, *shape)[-2:], len(shape) == 1
    if not heads or not width:
        return []
    signature = tuple(map(_numba_type, kinds))
    floats = [t.dtype for t in signature if isinstance(getattr(t, "dtype", None), types.Float)]
    lanes = size * 8 // (floats[0].bitwidth if floats else 64)
    step = width if whole_heads else min(width, 1 << lanes.bit_length() - 1)
    head_strides = {kind[1][0] for kind in kinds if isinstance(kind, tuple) and len(kind[1]) == 2}
    layout = struct.Struct("q" * 9 + "".join(map(words_in, signature)))
    plan: list[tuple[int, Callable[..., bytes]]] = []
    for head, head_stop, count in _runs(heads, max(1, lanes // power_of_two(step))):
        for lane, lane_stop, used in _runs(width, step):
            is_packed = used == power_of_two(used) and (count == 1 or head_strides <= {0, used})
            tile = Tile(count, power_of_two(used), is_packed, is_flat)
            callback = compiled_in_parts(kernel, tile, signature).address
            header = used, head, lane, count, head_stop, lane_stop
            plan.append((callback, functools.partial(layout.pack, *header)))
    return plan


def _runs(total: int, step: int) -> list[tuple[int, int, int]]:
    """Start, stop and step: of the whole steps, and of what is left."""
    whole = total - total % step
    return [run for run in [(0, whole, step), (whole, total, total - whole)] if run[0] < run[1]]


def _numba_type(kind: Any) -> Any:
    if not isinstance(kind, tuple):
        return _SCALARS[kind]
    dtype, strides = kind
    name = str(dtype).removeprefix("torch.").replace("bool", "boolean")
    return Buffer(getattr(types, name), 1 + len(strides), strides[:-1] == (0,))
