"""Arithmetic on vectors, lane by lane.

The first operand gives the result's shape. Any other may be a scalar or a single row instead.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, type_callable

from evsnn_core.jit import inlined
from evsnn_core.lines.simd.vector import FLOAT, INT16, INT32, Call, Typed, Vector, emits


def _lane_by_lane(call: Call, combine: Callable[..., Any]) -> Any:
    operands = (call.pieces(position, call.result) for position in range(len(call.values)))
    return call.join(map(combine, *operands))


def _define_operator(python_operator: Callable[[Any, Any], Any], instruction: str) -> None:
    @type_callable(python_operator)
    def _(_: Any) -> Callable[[Any, Any], Any]:
        return lambda left, right: left if isinstance(left, Vector) else None

    @lower_builtin(python_operator, Vector, Vector)
    @lower_builtin(python_operator, Vector, types.Number)
    def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def combine(left: Any, right: Any) -> Any:
            if left.type.element != FLOAT:
                return getattr(builder, instruction)(left, right)
            # This lets a product and a sum become one instruction.
            return getattr(builder, f"f{instruction}")(left, right, flags=("contract",))

        return _lane_by_lane(Call(context, builder, signature, values), combine)


_define_operator(operator.add, "add")
_define_operator(operator.iadd, "add")
_define_operator(operator.sub, "sub")
_define_operator(operator.mul, "mul")
_define_operator(operator.truediv, "div")


def _choose(comparison: str) -> Callable[[Call], Any]:
    """With two operands, one of them is the result. With four, one of the last two is."""

    def emit(call: Call) -> Any:
        def choose(*operands: Any) -> Any:
            holds = call.builder.fcmp_ordered(comparison, *operands[:2])
            return call.builder.select(holds, *operands[-2:])

        return _lane_by_lane(call, choose)

    return emit


@intrinsic
def maximum(_: Any, values: Any, others: Any) -> Typed:
    return emits(values(values, others), _choose(">"))


@intrinsic
def minimum(_: Any, values: Any, others: Any) -> Typed:
    return emits(values(values, others), _choose("<"))


@inlined
def clip(values: Any, low: Any, high: Any) -> Any:
    return minimum(maximum(values, low), high)


@intrinsic
def where_reached(_: Any, values: Any, limit: Any, then: Any, otherwise: Any) -> Typed:
    """`then if values >= limit else otherwise`."""
    return emits(values(values, limit, then, otherwise), _choose(">="))


@intrinsic
def products(_: Any, values: Any, others: Any) -> Typed:
    """Floats are multiplied. A lane of int32 counts as two int16, and gets their dot product."""

    def emit(call: Call) -> Any:
        builder = call.builder

        def multiply(*operands: Any) -> Any:
            if values.element == "float32":
                return builder.fmul(*operands, flags=("contract",))
            count = 2 * operands[0].type.count
            halves = [builder.bitcast(one, ir.VectorType(INT16, count)) for one in operands]
            wide = builder.mul(*(builder.sext(one, ir.VectorType(INT32, count)) for one in halves))
            return builder.add(*(call.pick(wide, wide, range(side, count, 2)) for side in (0, 1)))

        return _lane_by_lane(call, multiply)

    return emits(values(values, others), emit)


@intrinsic
def absolute(_: Any, values: Any) -> Typed:
    def emit(call: Call) -> Any:
        def of_piece(piece: Any) -> Any:
            return call.external(f"llvm.fabs.v{piece.type.count}f32", piece.type, piece)

        return _lane_by_lane(call, of_piece)

    return emits(values(values), emit)


@intrinsic
def as_floats(_: Any, vector: Any) -> Typed:
    floats = Vector(vector.lanes, vector.rows)

    def emit(call: Call) -> Any:
        if vector == floats:
            return call.values[0]
        most = floats.pieces[0].count
        parts = [
            call.pick(piece, piece, range(first, min(first + most, piece.type.count)))
            for piece in call.pieces(0)
            for first in range(0, piece.type.count, most)
        ]
        return call.join(map(call.builder.sitofp, parts, floats.llvm))

    return emits(floats(vector), emit)


@intrinsic
def total(_: Any, vector: Any) -> Typed:
    """The sum of up to 16 lanes."""

    def emit(call: Call) -> Any:
        (piece,) = call.pieces(0)
        name = f"llvm.vector.reduce.fadd.v{vector.lanes}f32"
        return call.external(name, FLOAT, FLOAT(-0.0), piece, flags=("reassoc",))

    return emits(types.float32(vector), emit)


@intrinsic
def largest(_: Any, vector: Any) -> Typed:
    """Of up to 16 lanes."""

    def emit(call: Call) -> Any:
        (piece,) = call.pieces(0)
        name = f"llvm.vector.reduce.fmax.v{vector.lanes}f32"
        return call.external(name, FLOAT, piece, flags=("nnan",))

    return emits(types.float32(vector), emit)


@intrinsic
def count_bits(_: Any, number: Any) -> Typed:
    return emits(types.int64(number), lambda call: call.builder.ctpop(call.cast(0)))
