"""Vectors of 64 small integers, one lane for each box of a block. LLVM maps them to the processor's own vectors.

A *mask* is an integer with one bit for each lane.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from granum.boxes.kernels.compiling import api

LANES = 64


class Lanes(types.Type):
    def __init__(self, bits: int) -> None:
        self.bits = bits
        super().__init__(f"Lanes({bits})")


@api.register_model(Lanes)
class _LanesModel(api.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, _vector(kind.bits))


def _vector(bits: int) -> Any:
    return ir.VectorType(ir.IntType(bits), LANES)


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = values[0].type
    suffix = f"v{LANES}{kind.element}" if isinstance(kind, ir.VectorType) else str(kind)
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}"), values)


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), _vector(kind.dtype.bitwidth).as_pointer())


def _repeat(builder: Any, value: Any, kind: Any) -> Any:
    first = builder.insert_element(kind(ir.Undefined), builder.trunc(value, kind.element), ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _vector(32)(None))


def _lanewise(name: str) -> Any:
    def define(_: Any, one: Any, other: Any) -> Any:
        return one(one, one), lambda _, builder, __, values: _call(builder, name, values[0].type, *values)

    return api.intrinsic(define)


def _load(_: Any, array: Any, start: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=1)

    return Lanes(array.dtype.bitwidth)(array, types.intp), build


def _keep(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=1)
        return context.get_dummy_value()

    return types.none(array, types.intp, lanes), build


def _spread(_: Any, byte: Any) -> Any:
    return Lanes(8)(types.intp), lambda _, builder, __, values: _repeat(builder, values[0], _vector(8))


def _widen(_: Any, lanes: Any) -> Any:
    return Lanes(16)(lanes), lambda _, builder, __, values: builder.zext(values[0], _vector(16))


def _at_most(_: Any, lanes: Any, limit: Any) -> Any:
    def build(_: Any, builder: Any, __: Any, values: Any) -> Any:
        bits = builder.icmp_unsigned("<=", values[0], _repeat(builder, values[1], values[0].type))
        return builder.bitcast(bits, ir.IntType(LANES))

    return types.int64(lanes, types.intp), build


def _least(_: Any, lanes: Any, mask: Any) -> Any:
    def build(_: Any, builder: Any, __: Any, values: Any) -> Any:
        kind = values[0].type
        chosen = builder.select(builder.bitcast(values[1], _vector(1)), values[0], kind(-1))
        return builder.zext(_call(builder, "vector.reduce.umin", kind.element, chosen), ir.IntType(64))

    return types.int64(lanes, types.int64), build


def _prefetch(_: Any, array: Any, start: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        arguments = [_address(context, builder, array, *values), *map(ir.IntType(32), (0, 3, 1))]  # Read, keep, data.
        signature = ir.FunctionType(ir.VoidType(), [value.type for value in arguments])
        builder.call(cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0"), arguments)
        return context.get_dummy_value()

    return types.none(array, types.intp), build


def _first_lane(_: Any, mask: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, values: builder.cttz(values[0], ir.IntType(1)(0))


load = api.intrinsic(_load)  # (array, start): 64 elements from a flat position.
keep = api.intrinsic(_keep)  # (array, start, lanes): the reverse.
spread = api.intrinsic(_spread)  # (byte): in every lane.
widen = api.intrinsic(_widen)  # (lanes): from 8 bits to 16.
at_most = api.intrinsic(_at_most)  # (lanes, limit): a mask. The limit must fit a lane.
least = api.intrinsic(_least)  # (lanes, mask): the smallest value in those lanes.
prefetch = api.intrinsic(_prefetch)  # (array, start): asks for a cache line that will soon be loaded.
first_lane = api.intrinsic(_first_lane)  # (mask)
excess, total = _lanewise("usub.sat"), _lanewise("uadd.sat")  # Both stop at the ends of the range.
larger, smaller = _lanewise("umax"), _lanewise("umin")
