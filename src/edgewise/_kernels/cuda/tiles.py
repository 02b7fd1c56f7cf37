"""What every kernel starts and ends with. A tile is [pieces, heads, lanes], of whole heads."""

import functools
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from edgewise._kernels.cuda.pieces import Pieces
from edgewise._kernels.structure import wide_dtype

_VALUES_PER_WARP = 256
_WARPS = 2
_WIDEST_ROW = 256


@functools.cache
def _tiling(heads: int, width: int, dtype: torch.dtype) -> dict[str, Any]:
    lanes = triton.next_power_of_2(width)
    together = min(triton.next_power_of_2(heads), max(1, _WIDEST_ROW // lanes))
    warps = min(max(_WARPS, lanes // 512), 16)
    pieces = min(max(1, warps * _VALUES_PER_WARP // (together * lanes)), 32 * warps)
    return {
        "SHAPE": tuple(map(tl.constexpr, (heads, width))),
        "TILE": tuple(map(tl.constexpr, (pieces, together, lanes))),
        "WIDE": tl.float64 if dtype == torch.float64 else tl.float32,
        "num_warps": warps,
    }


def grid_of(pieces: Pieces, like: Tensor) -> tuple[int, int]:
    tile = _tiling(*like.shape[1:], like.dtype)["TILE"]
    return -(-pieces.table.shape[1] // tile[0].value), -(-like.shape[1] // tile[1].value)


def launch(kernel: Any, pieces: Pieces, like: Tensor, *arguments: Any) -> None:
    """Run a kernel on all pieces, for rows with the heads, width and dtype of `like`."""
    count = pieces.table.shape[1]
    if count and like.shape[1] and like.shape[2]:
        with torch.cuda.device_of(like):
            kernel[grid_of(pieces, like)](
                pieces.table, count, pieces.columns, pieces.edge_ids, *arguments,
                **_tiling(*like.shape[1:], like.dtype),
            )  # fmt: skip


def scratch_for(pieces: Pieces, out: Tensor) -> Tensor:
    return out.new_empty((pieces.num_slots, *out.shape[1:]), dtype=wide_dtype(out.dtype))


def dense(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else tensor.contiguous()


def shared_or_dense(x: Tensor) -> tuple[Tensor, bool]:
    """Rows to load, and whether all heads share one, as they do after `expand`."""
    is_shared = x.shape[1] > 1 and x.stride(1) == 0
    return (x[:, :1] if is_shared else x).contiguous(), is_shared


@triton.jit
def open_pieces(table, count, TILE: tl.constexpr):
    """This program's rows, first positions, lengths, slots, and which pieces open their row."""
    piece = (tl.program_id(0).to(tl.int64) * TILE[0] + tl.arange(0, TILE[0]))[:, None, None]
    exists = piece < count
    stride = tl.cast(count, tl.int64)
    row = tl.load(table + piece, exists, -1)
    start = tl.load(table + stride + piece, exists, 0)
    length = tl.load(table + 2 * stride + piece, exists, 0).to(tl.int32)
    slot = tl.load(table + 3 * stride + piece, exists, -1)
    return row, start, length, slot, tl.load(table + 4 * stride + piece, exists, 0) != 0


@triton.jit
def heads_of(TILE: tl.constexpr):
    return (tl.program_id(1) * TILE[1] + tl.arange(0, TILE[1]))[None, :, None]


@triton.jit
def _places(row, wanted, SHAPE: tl.constexpr, TILE: tl.constexpr, FULL: tl.constexpr):
    """Offsets and mask of whole rows (FULL), or of one value per head."""
    head = heads_of(TILE)
    place = row.to(tl.int64) * SHAPE[0] + head
    if SHAPE[0] % TILE[1] != 0:
        wanted = wanted & (head < SHAPE[0])
    if FULL:
        lane = tl.arange(0, TILE[2])[None, None, :]
        place = place * SHAPE[1] + lane
        if SHAPE[1] != TILE[2]:
            wanted = wanted & (lane < SHAPE[1])
    return place, wanted


@triton.jit
def load(array, row, wanted, SHAPE: tl.constexpr, TILE: tl.constexpr, FULL: tl.constexpr = True):
    """Half precision is widened, and what is not wanted is 0."""
    place, mask = _places(row, wanted, SHAPE, TILE, FULL)
    values = tl.load(array + place, mask, 0)
    if values.dtype.primitive_bitwidth == 16:
        values = values.to(tl.float32)
    return values


@triton.jit
def load_sent(x, row, wanted, SHARED: tl.constexpr, SHAPE: tl.constexpr, TILE: tl.constexpr):
    """As `load`, for the result of `shared_or_dense`."""
    if SHARED:
        lane = tl.arange(0, TILE[2])[None, None, :]
        return tl.load(x + row.to(tl.int64) * SHAPE[1] + lane, wanted & (lane < SHAPE[1]), 0)
    else:
        return load(x, row, wanted, SHAPE, TILE)


@triton.jit
def store(array, row, wanted, values, SHAPE: tl.constexpr, TILE: tl.constexpr,
          FULL: tl.constexpr = True):  # fmt: skip
    place, mask = _places(row, wanted, SHAPE, TILE, FULL)
    tl.store(array + place, values, mask)


@triton.jit
def finish(out, scratch, row, slot, values, SHAPE: tl.constexpr, TILE: tl.constexpr,
           FULL: tl.constexpr = True):  # fmt: skip
    """Whole rows go to the output, and the pieces of hubs to their slots."""
    store(out, row, (row >= 0) & (slot < 0), values, SHAPE, TILE, FULL)
    store(scratch, slot, slot >= 0, values, SHAPE, TILE, FULL)


@triton.jit
def head_sum(values):
    return tl.sum(values, 2, keep_dims=True)


@triton.jit
def reciprocal(mass):
    return tl.where(mass == 0, 0, 1 / tl.where(mass == 0, 1, mass))


@triton.jit
def finite(peak):
    """A peak to subtract: where every score is -inf, any finite number does."""
    return tl.where(peak == -float("inf"), 0, peak)
