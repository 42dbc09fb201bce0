"""Vectors of 64 small integers, one lane for each box of a block. LLVM maps them to the processor's own vectors.

A *mask* is an integer with one bit for each lane. The Python body of each function says what its instruction does,
and runs under `NUMBA_DISABLE_JIT=1`.

`python benchmarks/kernels.py index` shows what the index on these vectors buys. By CPU time, it finds a row's best box
32 times as fast as a compiled loop among 2,700 boxes of 4 features, and 77 times among 20,000 of 16.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from granum.boxes.kernels.compiling import Function, api, declare

Vector = np.ndarray
LANES = 64
BITS = 1 << np.arange(LANES)  # The mask of each lane.
FIRST = object()  # Stands for the type of lanes that the first argument has, or holds.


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
    suffix = f"v{LANES}{kind.element}" if isinstance(kind, ir.VectorType) else "p0"
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}"), values)


def _repeat(builder: Any, value: Any, kind: Any) -> Any:
    first = builder.insert_element(kind(ir.Undefined), builder.trunc(value, kind.element), ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _vector(32)(None))


def _instruction(result: Any, build: Callable[..., Any]) -> Callable[[Function], Function]:
    """Return a decorator under which a function compiles to what `build` makes of LLVM's builder and the arguments.

    `result` is the type that it returns, or `FIRST`. An array and a position reach `build` as one address.
    """

    def find_signature(kinds: Any) -> Any:
        first = Lanes(kinds[0].dtype.bitwidth) if isinstance(kinds[0], types.Array) else kinds[0]
        arguments = [types.int64 if isinstance(kind, types.Integer) else kind for kind in kinds]
        return (first if result is FIRST else result)(*arguments)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if isinstance(kind := signature.args[0], types.Array):
            start = builder.gep(context.make_array(kind)(context, builder, values[0]).data, [values[1]])
            values = builder.bitcast(start, _vector(kind.dtype.bitwidth).as_pointer()), *values[2:]
        built = build(builder, *values)
        return context.get_dummy_value() if result is types.none else built

    return lambda function: declare(function, find_signature, lower)


def _lanewise(name: str, function: Callable[[Vector, Vector], Vector]) -> Callable[[Vector, Vector], Vector]:
    return _instruction(FIRST, lambda builder, one, other: _call(builder, name, one.type, one, other))(function)


def _build_at_most(builder: Any, lanes: Any, limit: Any) -> Any:
    return builder.bitcast(builder.icmp_unsigned("<=", lanes, _repeat(builder, limit, lanes.type)), ir.IntType(LANES))


def _build_least(builder: Any, lanes: Any, mask: Any) -> Any:
    chosen = builder.select(builder.bitcast(mask, _vector(1)), lanes, lanes.type(-1))
    return builder.zext(_call(builder, "vector.reduce.umin", lanes.type.element, chosen), ir.IntType(64))


def _build_prefetch(builder: Any, address: Any) -> None:
    _call(builder, "prefetch", ir.VoidType(), address, *map(ir.IntType(32), (0, 3, 1)))  # Read, keep, data.


@_instruction(FIRST, lambda builder, address: builder.load(address, align=1))
def load(array: Vector, start: int) -> Vector:
    """Return the 64 elements from `start` on."""
    return array[start : start + LANES].copy()


@_instruction(types.none, lambda builder, address, lanes: builder.store(lanes, address, align=1))
def keep(array: Vector, start: int, lanes: Vector) -> None:
    """Write the lanes to the 64 elements from `start` on."""
    array[start : start + LANES] = lanes


@_instruction(Lanes(8), lambda builder, byte: _repeat(builder, byte, _vector(8)))
def spread(byte: int) -> Vector:
    """Return the byte in every lane."""
    return np.full(LANES, byte, np.uint8)


@_instruction(Lanes(16), lambda builder, lanes: builder.zext(lanes, _vector(16)))
def widen(lanes: Vector) -> Vector:
    """Return lanes of 8 bits as lanes of 16."""
    return lanes.astype(np.uint16)


@_instruction(types.int64, _build_at_most)
def at_most(lanes: Vector, limit: int) -> Any:
    """Return a mask of the lanes that are within the limit, which must fit a lane."""
    return BITS[lanes <= limit].sum()


@_instruction(types.int64, _build_least)
def least(lanes: Vector, mask: int) -> Any:
    """Return the smallest value in the lanes of the mask."""
    return np.int64(lanes[BITS & mask != 0].min())


@_instruction(types.none, _build_prefetch)
def prefetch(array: Vector, start: int) -> None:
    """Ask for the cache line at `start`, which will soon be loaded."""


@_instruction(types.int64, lambda builder, mask: builder.cttz(mask, ir.IntType(1)(0)))
def first_lane(mask: int) -> Any:
    """Return the position of the mask's lowest lane, or 64 if it has none."""
    return np.append(BITS & mask != 0, True).argmax()


# The difference and the sum stop at the ends of a lane's range.
excess = _lanewise("usub.sat", lambda one, other: np.maximum(one, other) - other)
total = _lanewise("uadd.sat", lambda one, other: one + np.minimum(other, ~one))
larger = _lanewise("umax", lambda one, other: np.maximum(one, other))
smaller = _lanewise("umin", lambda one, other: np.minimum(one, other))
