"""Explicit vectors for Numba: a `Block` is one row's [heads, width] values, held in registers.

Blocks take arithmetic and comparison operators. A number, or a block with one value per head,
broadcasts. LLVM maps each block to the vector registers that the machine has.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.datamodel import default_manager, models
from numba.extending import intrinsic, lower_builtin, register_model, type_callable

# Allows fused multiply-add, and unlike fastmath keeps NaN and infinity.
_CONTRACT = ("contract",)


class Block(types.Type):
    def __init__(self, dtype: Any, heads: int, width: int) -> None:
        self.dtype, self.heads, self.width = dtype, heads, width
        super().__init__(f"Block({dtype}, {heads}, {width})")

    @property
    def llvm(self) -> Any:
        element = default_manager[self.dtype].get_value_type()
        return ir.VectorType(element, self.heads * self.width)


@register_model(Block)
class _BlockModel(models.PrimitiveModel):
    def __init__(self, manager: Any, block: Block) -> None:
        super().__init__(manager, block, block.llvm)


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def mangled(vector: Any) -> str:
    return f"v{vector.count}{vector.element.intrinsic_name}"


def shuffle(builder: Any, vector: Any, lanes: Sequence[int], second: Any = None) -> Any:
    picks = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, vector if second is None else second, picks)


def splat(builder: Any, scalar: Any, count: int) -> Any:
    single = ir.Constant(ir.VectorType(scalar.type, 1), None)
    return shuffle(builder, builder.insert_element(single, scalar, cgutils.int32_t(0)), [0] * count)


def _joint(*operands: Any) -> Block | None:
    """The block that these operands broadcast to."""
    blocks = [operand for operand in operands if isinstance(operand, Block)]
    return max(blocks, key=lambda block: block.width, default=None)


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, to: Block) -> Any:
    if not isinstance(kind, Block):
        return splat(builder, context.cast(builder, value, kind, to.dtype), to.llvm.count)
    if kind.width == to.width:
        return value
    return shuffle(builder, value, [lane // to.width for lane in range(to.llvm.count)])


def _define(function: Any, on_floats: Any, on_integers: Any, result: Any = None) -> None:
    @type_callable(function)
    def typing(context: Any) -> Callable[..., Any]:
        def typer(left: Any, right: Any) -> Block | None:
            joint = _joint(left, right)
            return joint and Block(result or joint.dtype, joint.heads, joint.width)

        return typer

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        joint = _joint(*signature.args)
        assert joint is not None
        pairs = zip(values, signature.args, strict=True)
        operands = [_broadcast(context, builder, value, kind, joint) for value, kind in pairs]
        emit = on_floats if isinstance(joint.dtype, types.Float) else on_integers
        return emit(builder, *operands)

    for operands in (Block, Block), (Block, types.Number), (types.Number, Block):
        lower_builtin(function, *operands)(lower)


_Builder = ir.IRBuilder
for _functions, _on_floats, _on_integers in [
    ((operator.add, operator.iadd), lambda b, x, y: b.fadd(x, y, flags=_CONTRACT), _Builder.add),
    ((operator.sub,), lambda b, x, y: b.fsub(x, y, flags=_CONTRACT), _Builder.sub),
    ((operator.mul, operator.imul), lambda b, x, y: b.fmul(x, y, flags=_CONTRACT), _Builder.mul),
    ((operator.truediv,), _Builder.fdiv, None),
    ((operator.xor,), None, _Builder.xor),
    ((operator.and_,), None, _Builder.and_),
    ((operator.or_,), None, _Builder.or_),
    ((operator.rshift,), None, _Builder.ashr),
]:
    for _function in _functions:
        _define(_function, _on_floats, _on_integers)
for _function, _sign in (operator.gt, ">"), (operator.lt, "<"), (operator.eq, "=="):
    _define(
        _function,
        lambda b, x, y, sign=_sign: b.fcmp_ordered(sign, x, y),
        lambda b, x, y, sign=_sign: b.icmp_signed(sign, x, y),
        types.boolean,
    )


@intrinsic
def where(typing: Any, condition: Any, then: Any, otherwise: Any) -> Any:
    """Choose lane by lane. One of the two choices must be a block."""
    choices, widest = _joint(then, otherwise), _joint(condition, then, otherwise)
    assert choices is not None and widest is not None
    result = Block(choices.dtype, widest.heads, widest.width)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return builder.select(*[_broadcast(context, builder, v, kind, result) for v, kind in pairs])

    return result(condition, then, otherwise), emit


@intrinsic
def full_like(typing: Any, block: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _broadcast(context, builder, values[1], signature.args[1], block)

    return block(block, number), emit


@intrinsic
def is_nan(typing: Any, block: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fcmp_unordered("uno", values[0], values[0])

    return Block(types.boolean, block.heads, block.width)(block), emit


def _over_lanes(operation: str) -> Any:
    @intrinsic
    def reduced(typing: Any, condition: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            name = f"llvm.vector.reduce.{operation}.{mangled(condition.llvm)}"
            return call_llvm(builder, name, ir.IntType(1), values[0])

        return types.boolean(condition), emit

    return reduced


any_lane, all_lanes = _over_lanes("or"), _over_lanes("and")


@intrinsic
def first_lane(typing: Any, block: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(values[0], cgutils.int32_t(0))

    return block.dtype(block), emit


@intrinsic
def head_sum(typing: Any, block: Any) -> Any:
    """Add up each head, by folding its halves. Widths are powers of two."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        total, half = values[0], block.width // 2
        while half:
            lower = [lane for lane in range(total.type.count) if not lane & half]
            upper = [lane + half for lane in lower]
            total = builder.fadd(shuffle(builder, total, lower), shuffle(builder, total, upper))
            half //= 2
        return total

    return Block(block.dtype, block.heads, 1)(block), emit


def _exp_float32(builder: Any, x: Any) -> Any:
    """2^n e^r with |r| <= ln(2) / 2, by Taylor's series. For x < 88; below -87 it gives 0."""
    integers = ir.VectorType(ir.IntType(32), x.type.count)

    def number(value: float, kind: Any = x.type) -> Any:
        return ir.Constant(kind, [value] * kind.count)

    def multiply_add(a: Any, b: Any, c: Any) -> Any:
        return builder.fadd(builder.fmul(a, b, flags=_CONTRACT), c, flags=_CONTRACT)

    # Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits, here with its bias.
    rounder = number(1.5 * 2**23 + 127)
    rounded = multiply_add(x, number(1.4426950408889634), rounder)
    n = builder.fsub(rounded, rounder)
    # ln 2 in two parts, so that the first product is exact.
    r = multiply_add(n, number(-0.693359375), x)
    r = multiply_add(n, number(0.693359375 - 0.6931471805599453), r)
    series = number(1 / 5040)
    for factorial in 720, 120, 24, 6, 2, 1, 1:
        series = multiply_add(series, r, number(1 / factorial))
    power = builder.shl(builder.bitcast(rounded, integers), number(23, integers))
    result = builder.fmul(series, builder.bitcast(power, x.type))
    return builder.select(builder.fcmp_ordered("<", x, number(-87.0)), number(0.0), result)


@intrinsic
def exp(typing: Any, block: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if block.dtype == types.float32:
            return _exp_float32(builder, values[0])
        return call_llvm(builder, f"llvm.exp.{mangled(block.llvm)}", block.llvm, values[0])

    return block(block), emit


@intrinsic
def sqrt(typing: Any, block: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return call_llvm(builder, f"llvm.sqrt.{mangled(block.llvm)}", block.llvm, values[0])

    return block(block), emit
