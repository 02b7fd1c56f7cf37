"""What a kernel is handed: its tile, and arrays that are little more than addresses.

A launch packs all arguments into 64-bit words. That is several times quicker than making NumPy
arrays of tensors, and unlike Numba's own arrays these test no index for being negative.
"""

import operator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.datamodel import models
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, make_attribute_wrapper, register_model

from edgewise._kernels.cpu.simd import Block


def power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()


class Buffer(types.Type):
    """An array whose last stride is 1. If it `is_shared`, all its heads are one and the same."""

    def __init__(self, dtype: Any, ndim: int, is_shared: bool = False) -> None:
        self.dtype, self.ndim, self.is_shared = dtype, ndim, is_shared
        super().__init__(f"Buffer({dtype}, {ndim}, {is_shared})")


class Tile(types.Type):
    """The part of each row that a kernel works on: `used` lanes from `lane`, in heads from `head`.

    `width` is a power of two, so that one compilation serves many widths. Where a tile is
    `packed`, all of it is in use and its heads lie end to end, so it needs no masks. Where it is
    `flat`, arrays have no dimension for heads.
    """

    def __init__(self, heads: int, width: int, packed: bool, flat: bool) -> None:
        self.heads, self.width, self.packed, self.flat = heads, width, packed, flat
        super().__init__(f"Tile({heads}, {width}, {packed}, {flat})")

    def has_lanes(self, array: Buffer) -> bool:
        return self.flat or array.ndim == 3

    def block_of(self, array: Buffer) -> Block:
        """Its heads are padded, as LLVM takes apart a vector whose length is no power of two."""
        width = self.width if self.has_lanes(array) else 1
        return Block(array.dtype, power_of_two(self.heads), width)


@register_model(Buffer)
class _BufferModel(models.StructModel):
    def __init__(self, manager: Any, buffer: Buffer) -> None:
        strides = types.UniTuple(types.int64, buffer.ndim)
        fields = [
            ("data", types.CPointer(buffer.dtype)),
            ("rows", types.int64),
            ("strides", strides),
        ]
        super().__init__(manager, buffer, fields)


@register_model(Tile)
class _TileModel(models.StructModel):
    def __init__(self, manager: Any, tile: Tile) -> None:
        super().__init__(manager, tile, [(name, types.int64) for name in ("used", "head", "lane")])


for _name in "used", "head", "lane":
    make_attribute_wrapper(Tile, _name, _name)


def fields_of(context: Any, builder: Any, kind: Any, value: Any = None) -> Any:
    return cgutils.create_struct_proxy(kind)(context, builder, value)


def _declare(function: Any, result: Any) -> None:
    @infer_global(function)
    class Template(AbstractTemplate):
        def generic(self, arguments: Any, options: Any) -> Any:
            return result(arguments[0])(*arguments) if isinstance(arguments[0], Buffer) else None


_declare(len, lambda buffer: types.int64)
_declare(operator.getitem, lambda buffer: buffer.dtype)
_declare(operator.setitem, lambda buffer: types.none)


def address(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    """Of `array[index]`, where the index is an integer or one for each dimension."""
    array, is_single = fields_of(context, builder, kinds[0], values[0]), kinds[0].ndim == 1
    parts = [values[1]] if is_single else cgutils.unpack_tuple(builder, values[1])
    *outer, place = (
        context.cast(builder, part, kind, types.int64)
        for part, kind in zip(parts, [kinds[1]] if is_single else kinds[1], strict=True)
    )
    for dimension, index in enumerate(outer):
        place = builder.add(
            place, builder.mul(index, builder.extract_value(array.strides, dimension))
        )
    return builder.gep(array.data, [place])


@lower_builtin(len, Buffer)
def _length(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return fields_of(context, builder, signature.args[0], values[0]).rows


@lower_builtin(operator.getitem, Buffer, types.Any)
def _get(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    place = address(context, builder, signature.args, values)
    return context.unpack_value(builder, signature.return_type, place)


@lower_builtin(operator.setitem, Buffer, types.Any, types.Any)
def _set(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    dtype = signature.args[0].dtype
    value = context.cast(builder, values[2], signature.args[2], dtype)
    context.pack_value(builder, dtype, value, address(context, builder, signature.args, values))
    return context.get_dummy_value()


def words_in(kind: Any) -> str:
    """An argument's format for `struct`."""
    if isinstance(kind, Buffer):
        return "q" * (2 + kind.ndim)
    return (
        "qqq"
        if isinstance(kind, Tile)
        else {types.none: "", types.int64: "q", types.float64: "d"}[kind]
    )


def unpacker(*groups: tuple[Any, ...]) -> Any:
    """Compiled code's way from the words to a tuple of arguments for each group of types."""
    result = types.Tuple([types.Tuple(group) for group in groups])

    @intrinsic
    def unpacked(typing: Any, words: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            places = iter(range(sum(len(words_in(kind)) for group in groups for kind in group)))

            def word(kind: Any = types.int64) -> Any:
                place = builder.gep(values[0], [cgutils.intp_t(8 * next(places))])
                return builder.load(
                    builder.bitcast(place, context.get_data_type(kind).as_pointer())
                )

            def argument(kind: Any) -> Any:
                if isinstance(kind, Tile):
                    return cgutils.make_anonymous_struct(builder, [word() for _ in range(3)])
                if not isinstance(kind, Buffer):
                    return context.get_dummy_value() if kind == types.none else word(kind)
                array = fields_of(context, builder, kind)
                array.data, array.rows = word(types.CPointer(kind.dtype)), word()
                array.strides = cgutils.pack_array(builder, [word() for _ in range(kind.ndim)])
                return array._getvalue()

            tuples = [
                context.make_tuple(builder, group, [*map(argument, group)]) for group in result
            ]
            return context.make_tuple(builder, result, tuples)

        return result(words), emit

    return unpacked


@intrinsic
def moved(typing: Any, tile: Any, head: Any, lane: Any) -> Any:
    """A tile of the same shape in another place."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        fields = fields_of(context, builder, tile, values[0])
        fields.head, fields.lane = values[1:]
        return fields._getvalue()

    return tile(tile, types.int64, types.int64), emit
