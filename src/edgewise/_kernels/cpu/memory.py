"""Moving blocks between arrays and registers.

A kernel sees one tile of its arrays. From a [rows, heads, width] array it loads whole blocks,
and from a [rows, heads] array one value per head.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.datamodel import models
from numba.extending import NativeValue, intrinsic, register_model, unbox

from edgewise._kernels.cpu.simd import Block, call_llvm, mangled, shuffle, splat

CACHE_LINE = 64


class Tile(types.Type):
    """The shape that a kernel is compiled for. Its run-time value is the width in use.

    `width` is a power of two, so that one compilation serves many widths. Where a tile is
    `packed`, all of it is in use and its heads lie end to end, so it needs no masks.
    """

    def __init__(self, heads: int, width: int, packed: bool) -> None:
        self.heads, self.width, self.packed = heads, width, packed
        super().__init__(f"Tile({heads}, {width}, {packed})")

    def block_of(self, array: Any) -> Block:
        return Block(array.dtype, self.heads, self.width if array.ndim == 3 else 1)


@register_model(Tile)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, tile: Tile) -> None:
        super().__init__(manager, tile, cgutils.int32_t)


@unbox(Tile)
def _unbox_tile(tile: Tile, width: Any, boxing: Any) -> Any:
    return NativeValue(boxing.unbox(types.int32, width).value)


class _Row:
    """The addresses of one row of an array, given a call's (tile, array, row)."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        tile, kind, row_kind = signature.args[:3]
        array = context.make_array(kind)(context, builder, values[1])
        row = context.cast(builder, values[2], row_kind, types.intp)
        self.builder, self.used_width, self.block = builder, values[0], tile.block_of(kind)
        self.strides = cgutils.unpack_tuple(builder, array.strides)
        self.start = self.advanced(array.data, builder.mul(row, self.strides[0]))
        self.is_whole = tile.packed or kind.ndim == 2
        self.item_size = kind.dtype.bitwidth // 8

    def advanced(self, pointer: Any, distance: Any) -> Any:
        return self.builder.gep(self.builder.bitcast(pointer, cgutils.voidptr_t), [distance])

    def whole(self) -> Any:
        return self.builder.bitcast(self.start, self.block.llvm.as_pointer())

    def head(self, head: int) -> Any:
        return self.advanced(self.start, self.builder.mul(self.strides[1], cgutils.intp_t(head)))

    def masked(self, verb: str, head: int, vector: Any) -> Any:
        """LLVM's masked load (with `vector` as filler) or store of one head."""
        builder, width = self.builder, self.block.width
        lanes = ir.Constant(ir.VectorType(cgutils.int32_t, width), list(range(width)))
        mask = builder.icmp_signed("<", lanes, splat(builder, self.used_width, width))
        pointer = builder.bitcast(self.head(head), vector.type.as_pointer())
        place = pointer, cgutils.int32_t(self.item_size), mask
        name = f"llvm.masked.{verb}.{mangled(vector.type)}.p0"
        if verb == "load":
            return call_llvm(builder, name, vector.type, *place, vector)
        return call_llvm(builder, name, ir.VoidType(), vector, *place)


@intrinsic
def zeros(typing: Any, tile: Any, array: Any) -> Any:
    """A block like those of this array."""
    block = tile.block_of(array)
    return block(tile, array), lambda *_: ir.Constant(block.llvm, None)


@intrinsic
def load(typing: Any, tile: Any, array: Any, row: Any) -> Any:
    """Lanes past the width in use are 0."""
    block = tile.block_of(array)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        row = _Row(context, builder, signature, values)
        if row.is_whole:
            return builder.load(row.whole(), align=row.item_size)
        lanes, joined = range(block.llvm.count), ir.Constant(block.llvm, None)
        filler = ir.Constant(Block(block.dtype, 1, block.width).llvm, None)
        for head in range(block.heads):
            repeated = shuffle(
                builder, row.masked("load", head, filler), [lane % block.width for lane in lanes]
            )
            picks = [lane + len(lanes) * (lane // block.width == head) for lane in lanes]
            joined = shuffle(builder, joined, picks, repeated)
        return joined

    return block(tile, array, row), emit


@intrinsic
def store(typing: Any, tile: Any, array: Any, row: Any, block: Any) -> Any:
    assert block == tile.block_of(array)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        row = _Row(context, builder, signature, values)
        if row.is_whole:
            builder.store(values[3], row.whole(), align=row.item_size)
            return
        for head in range(block.heads):
            lanes = range(head * block.width, (head + 1) * block.width)
            row.masked("store", head, shuffle(builder, values[3], lanes))

    return types.void(tile, array, row, block), emit


@intrinsic
def prefetch(typing: Any, tile: Any, array: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        row = _Row(context, builder, signature, values)
        heads, size = row.block.heads, row.block.width * row.item_size
        starts = [row.start] if row.is_whole else [row.head(head) for head in range(heads)]
        for start in starts:
            for distance in range(0, size * heads // len(starts), CACHE_LINE):
                _prefetch_line(builder, row.advanced(start, cgutils.intp_t(distance)))

    return types.void(tile, array, row), emit


@intrinsic
def prefetch_item(typing: Any, array: Any, place: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start = context.make_array(array)(context, builder, values[0]).data
        address = builder.gep(start, [context.cast(builder, values[1], place, types.intp)])
        _prefetch_line(builder, builder.bitcast(address, cgutils.voidptr_t))

    return types.void(array, place), emit


def _prefetch_line(builder: Any, address: Any) -> None:
    to_read_soon_as_data = [cgutils.int32_t(flag) for flag in (0, 3, 1)]
    call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, *to_read_soon_as_data)
