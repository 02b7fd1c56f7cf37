"""Moving blocks between arrays and registers.

A kernel sees one tile of its arrays. From a [rows, heads, width] array it loads whole blocks,
and from a [rows, heads] array one value per head. With a flat tile, arrays are [rows, width], or
[width] for one row that serves for all.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from edgewise._kernels.cpu.arguments import address, fields_of
from edgewise._kernels.cpu.outputs import CACHE_LINE
from edgewise._kernels.cpu.simd import Block, call_llvm, mangled, shuffle, splat


class _Row:
    """The addresses of one row of an array, given a call's (tile, array, row)."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        shape, kind, row_kind = signature.args[:3]
        tile, array = (fields_of(context, builder, signature.args[n], values[n]) for n in (0, 1))
        self.builder, self.used_width, self.block = builder, tile.used, shape.block_of(kind)
        self.strides, self.item_size = (
            cgutils.unpack_tuple(builder, array.strides),
            kind.dtype.bitwidth // 8,
        )
        self.is_whole = shape.packed or not shape.has_lanes(kind)
        # What lies in memory: no padded heads, and of shared ones just one.
        self.stored = Block(kind.dtype, 1 if kind.is_shared else shape.heads, self.block.width)

        place = tile.lane if shape.has_lanes(kind) else tile.head
        if kind.ndim == 3:
            place = builder.add(place, builder.mul(tile.head, self.strides[1]))
        self.start = builder.gep(array.data, [place])
        if kind.ndim > 1:
            row = context.cast(builder, values[2], row_kind, types.intp)
            self.start = builder.gep(self.start, [builder.mul(row, self.strides[0])])

    def whole(self) -> Any:
        return self.builder.bitcast(self.start, self.stored.llvm.as_pointer())

    def head(self, head: int) -> Any:
        if not head:
            return self.start
        return self.builder.gep(
            self.start, [self.builder.mul(self.strides[1], cgutils.intp_t(head))]
        )

    def masked(self, verb: str, head: int, vector: Any) -> Any:
        """LLVM's masked load (with `vector` as filler) or store of one head."""
        builder, width = self.builder, self.block.width
        used = splat(builder, builder.trunc(self.used_width, cgutils.int32_t), width)
        mask = builder.icmp_signed("<", _count_to(width), used)
        pointer = builder.bitcast(self.head(head), vector.type.as_pointer())
        place = pointer, cgutils.int32_t(self.item_size), mask
        name = f"llvm.masked.{verb}.{mangled(vector.type)}.p0"
        if verb == "load":
            return call_llvm(builder, name, vector.type, *place, vector)
        return call_llvm(builder, name, ir.VoidType(), vector, *place)


def _count_to(count: int) -> Any:
    return ir.Constant(ir.VectorType(cgutils.int32_t, count), list(range(count)))


@intrinsic
def lane_numbers(typing: Any, tile: Any) -> Any:
    """0, 1, 2 and so on, for a flat tile."""
    return Block(types.int32, 1, tile.width)(tile), lambda *_: _count_to(tile.width)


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
        lanes, filler = (
            range(block.llvm.count),
            ir.Constant(Block(block.dtype, 1, block.width).llvm, None),
        )
        again = [lane % block.width for lane in lanes]
        if row.is_whole or row.stored.heads == 1:
            stored = (
                builder.load(row.whole(), align=row.item_size)
                if row.is_whole
                else row.masked("load", 0, filler)
            )
            return shuffle(builder, stored, [lane % stored.type.count for lane in lanes])
        joined = ir.Constant(block.llvm, None)
        for head in range(row.stored.heads):
            picks = [lane + len(lanes) * (lane // block.width == head) for lane in lanes]
            repeated = shuffle(builder, row.masked("load", head, filler), again)
            joined = shuffle(builder, joined, picks, repeated)
        return joined

    return block(tile, array, row), emit


@intrinsic
def store(typing: Any, tile: Any, array: Any, row: Any, block: Any) -> Any:
    assert block == tile.block_of(array)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        row = _Row(context, builder, signature, values)
        if row.is_whole:
            kept = shuffle(builder, values[3], range(row.stored.llvm.count))
            builder.store(kept, row.whole(), align=row.item_size)
            return
        for head in range(row.stored.heads):
            lanes = range(head * block.width, (head + 1) * block.width)
            row.masked("store", head, shuffle(builder, values[3], lanes))

    return types.void(tile, array, row, block), emit


@intrinsic
def prefetch(typing: Any, tile: Any, array: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        row = _Row(context, builder, signature, values)
        heads, size = row.stored.heads, row.block.width * row.item_size
        starts = [row.start] if row.is_whole else [row.head(head) for head in range(heads)]
        for start in starts:
            for distance in range(0, size * heads // len(starts), CACHE_LINE):
                _prefetch_line(
                    builder, builder.gep(start, [cgutils.intp_t(distance // row.item_size)])
                )

    return types.void(tile, array, row), emit


@intrinsic
def prefetch_item(typing: Any, array: Any, place: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        _prefetch_line(builder, address(context, builder, signature.args, values))

    return types.void(array, place), emit


def _prefetch_line(builder: Any, pointer: Any) -> None:
    place = builder.bitcast(pointer, cgutils.voidptr_t)
    to_read_soon_as_data = [cgutils.int32_t(flag) for flag in (0, 3, 1)]
    call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), place, *to_read_soon_as_data)
