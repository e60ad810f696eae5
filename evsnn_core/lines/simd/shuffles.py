"""Rearranges the lanes of vectors whose rows have up to 16 of them."""

from __future__ import annotations

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from evsnn_core.lines.simd.vector import Call, Typed, Vector, emits

_EVEN = 0
_ODD = 1


def _every_second(call: Call, pieces: list[Any], parity: int) -> list[Any]:
    """The even or the odd lanes of all the pieces, in half as many pieces or half of one."""
    lanes = pieces[0].type.count
    if len(pieces) == 1:
        return [call.pick(pieces[0], pieces[0], range(parity, lanes, 2))]
    pairs = zip(pieces[::2], pieces[1::2], strict=True)
    return [call.pick(first, second, range(parity, 2 * lanes, 2)) for first, second in pairs]


@intrinsic
def evens(_: Any, vector: Any) -> Typed:
    """Lanes 0, 2, 4 and so on, of one row of up to 32."""
    signature = Vector(vector.lanes // 2)(vector)
    return emits(signature, lambda call: call.join(_every_second(call, call.pieces(0), _EVEN)))


@intrinsic
def odds(_: Any, vector: Any) -> Typed:
    signature = Vector(vector.lanes // 2)(vector)
    return emits(signature, lambda call: call.join(_every_second(call, call.pieces(0), _ODD)))


@intrinsic
def interleave(_: Any, first: Any, second: Any) -> Typed:
    """A row whose even lanes are `first` and whose odd lanes are `second`, each of up to 8."""
    order = [lane + side * first.lanes for lane in range(first.lanes) for side in range(2)]

    def emit(call: Call) -> Any:
        (even,) = call.pieces(0)
        (odd,) = call.pieces(1)
        return call.join([call.pick(even, odd, order)])

    return emits(Vector(2 * first.lanes)(first, second), emit)


@intrinsic
def rows_twice(_: Any, vector: Any) -> Typed:
    """Rows a, b become a, a, b, b."""
    signature = Vector(vector.lanes, 2 * vector.rows, vector.element)(vector)
    return emits(signature, lambda call: call.join(row for row in call.pieces(0) for _ in "12"))


@intrinsic
def row_totals(_: Any, vector: Any) -> Typed:
    """One lane for each row, with that row's sum. Both counts must be powers of two."""

    def emit(call: Call) -> Any:
        pieces = call.pieces(0)
        for _ in range(vector.lanes.bit_length() - 1):
            halves = _every_second(call, pieces, _EVEN), _every_second(call, pieces, _ODD)
            pieces = list(map(call.builder.fadd, *halves))
        return call.join(pieces)

    return emits(Vector(vector.rows)(vector), emit)


@intrinsic
def columns(_: Any, square: Any) -> Typed:
    """A tuple with a vector for each column. The side must be a power of two."""

    def emit(call: Call) -> Any:
        pieces = call.pieces(0)
        for _ in range(square.lanes.bit_length() - 1):
            pieces = _every_second(call, pieces, _EVEN) + _every_second(call, pieces, _ODD)
        return cgutils.pack_array(call.builder, [call.join([piece]) for piece in pieces])

    return emits(types.UniTuple(Vector(square.rows), square.lanes)(square), emit)
