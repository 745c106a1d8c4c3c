"""Machine instructions that numba has no name for. They are LLVM's, which lowers them to what each processor has."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

BLOCK = 8  # a bitmap is int64 words, and a whole number of blocks of this many
_BLOCK = ir.VectorType(ir.IntType(64), BLOCK)
LANES = 16  # int32 values that are handled as one
_LANES = ir.VectorType(ir.IntType(32), LANES)


def _instruction(typing: Callable[..., Any]) -> Callable[..., int]:
    return cast(Callable[..., int], intrinsic(typing))


@_instruction
def lowest_bit(_context: Any, _mask: Any) -> Any:
    """The index of the lowest set bit of a mask that is not 0."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.int64(types.int64), emit


@_instruction
def highest_bit(_context: Any, _mask: Any) -> Any:
    """The index of the highest set bit of a mask that is not 0."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.sub(ir.Constant(ir.IntType(64), 63), builder.ctlz(values[0], cgutils.true_bit))

    return types.int64(types.int64), emit


def _over_blocks(context: Any, builder: Any, signature: Any, values: Any, emit: Callable[..., None]) -> None:
    """Loop over bitmaps that are given as (array, first word) pairs and then a number of words."""
    starts = [
        builder.gep(context.make_array(array_type)(context, builder, array).data, [offset])
        for array_type, array, offset in zip(signature.args[:-1:2], values[:-1:2], values[1::2], strict=True)
    ]
    with cgutils.for_range(builder, builder.udiv(values[-1], ir.Constant(ir.IntType(64), BLOCK))) as loop:
        emit(*(builder.gep(builder.bitcast(start, _BLOCK.as_pointer()), [loop.index]) for start in starts))


@_instruction
def count_both(_context: Any, a: Any, _i: Any, b: Any, _j: Any, _words: Any) -> Any:
    """How many bits are set in both a[i:i + words] and b[j:j + words]. LLVM uses the widest instructions there are."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def call(name: str, returns: Any, block: Any) -> Any:
            function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(returns, [_BLOCK]), name)
            return builder.call(function, [block])

        def add(left: Any, right: Any) -> None:
            both = builder.and_(builder.load(left, align=8), builder.load(right, align=8))
            builder.store(builder.add(builder.load(sums), call(f"llvm.ctpop.v{BLOCK}i64", _BLOCK, both)), sums)

        sums = cgutils.alloca_once_value(builder, ir.Constant(_BLOCK, None))
        _over_blocks(context, builder, signature, values, add)
        return call(f"llvm.vector.reduce.add.v{BLOCK}i64", ir.IntType(64), builder.load(sums))

    return types.int64(a, types.int64, b, types.int64, types.int64), emit


@_instruction
def store_both(_context: Any, out: Any, _k: Any, a: Any, _i: Any, b: Any, _j: Any, _words: Any) -> Any:
    """out[k:k + words] = a[i:i + words] & b[j:j + words]"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def store(target: Any, left: Any, right: Any) -> None:
            builder.store(builder.and_(builder.load(left, align=8), builder.load(right, align=8)), target, align=8)

        _over_blocks(context, builder, signature, values, store)
        return context.get_dummy_value()

    return types.void(out, types.int64, a, types.int64, b, types.int64, types.int64), emit


def _lanes_at(context: Any, builder: Any, array_type: Any, array: Any, at: Any) -> Any:
    return builder.bitcast(
        builder.gep(context.make_array(array_type)(context, builder, array).data, [at]), _LANES.as_pointer()
    )


def _in_every_lane(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.Constant(_LANES, None), value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.Constant(_LANES, None))


@_instruction
def copy_lanes(_context: Any, out: Any, _k: Any, source: Any, _i: Any) -> Any:
    """out[k:k + LANES] = source[i:i + LANES]"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = builder.load(_lanes_at(context, builder, signature.args[2], *values[2:]), align=4)
        builder.store(lanes, _lanes_at(context, builder, signature.args[0], *values[:2]), align=4)
        return context.get_dummy_value()

    return types.void(out, types.int64, source, types.int64), emit


@_instruction
def count_below(_context: Any, array: Any, _i: Any, _value: Any) -> Any:
    """How many of array[i:i + LANES] are below the value."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = builder.load(_lanes_at(context, builder, signature.args[0], *values[:2]), align=4)
        below = builder.icmp_signed("<", lanes, _in_every_lane(builder, values[2]))
        return builder.zext(builder.ctpop(builder.bitcast(below, ir.IntType(LANES))), ir.IntType(64))

    return types.int64(array, types.int64, types.int32), emit


@_instruction
def insert_lanes(_context: Any, array: Any, _k: Any, _i: Any, _value: Any) -> Any:
    """array[k + n] = the median of array[i + n - 1], the value and array[i + n]: an insertion into ascending values."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def lanes(at: Any) -> Any:
            return _lanes_at(context, builder, signature.args[0], values[0], at)

        before = builder.load(lanes(builder.sub(values[2], ir.Constant(ir.IntType(64), 1))), align=4)
        own, value = builder.load(lanes(values[2]), align=4), _in_every_lane(builder, values[3])
        lower = builder.select(builder.icmp_signed("<", own, value), own, value)
        builder.store(builder.select(builder.icmp_signed(">", before, lower), before, lower), lanes(values[1]), align=4)
        return context.get_dummy_value()

    return types.void(array, types.int64, types.int64, types.int32), emit


@_instruction
def prefetch(_context: Any, array: Any, _at: Any) -> Any:
    """Start loading array[at] into the cache."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.gep(context.make_array(signature.args[0])(context, builder, values[0]).data, [values[1]])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), *map(cgutils.int32_t, (0, 3, 1))])
        return context.get_dummy_value()

    return types.void(array, types.int64), emit


@_instruction
def product_at_least(_context: Any, _a: Any, _b: Any, _c: Any, _x: Any, _y: Any, _z: Any) -> Any:
    """Whether a * b * c >= x * y * z for numbers that are not negative, in 192 bits so that it is exact."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        a, b, c, x, y, z = (builder.zext(value, ir.IntType(192)) for value in values)
        return builder.icmp_unsigned(">=", builder.mul(builder.mul(a, b), c), builder.mul(builder.mul(x, y), z))

    return types.boolean(*[types.int64] * 6), emit


@_instruction
def add_pair(_context: Any, out: Any, _k: Any, _first: Any, _second: Any) -> Any:
    """out[k] += first; out[k + 1] += second, as one addition."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.VectorType(ir.IntType(64), 2)
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        address, pair = builder.bitcast(builder.gep(data, [values[1]]), kind.as_pointer()), ir.Constant(kind, None)
        for lane in (0, 1):
            pair = builder.insert_element(pair, values[2 + lane], cgutils.int32_t(lane))
        builder.store(builder.add(builder.load(address, align=8), pair), address, align=8)
        return context.get_dummy_value()

    return types.void(out, types.int64, types.int64, types.int64), emit
