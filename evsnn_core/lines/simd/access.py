"""Moves vectors to and from memory, which is an array or a pointer.

Floats are converted on the way. Memory of `HALF` holds float16, and memory of `BITS` holds a 0 or
a 1 in each bit. An index counts values, so in `BITS` it must be a multiple of eight.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from evsnn_core.lines.simd.vector import INT64, Call, Typed, Vector, emits

HALF = types.uint16
"""Numba has no float16, so such memory is declared as this."""
BITS = types.uint8


class _Memory:
    """The memory argument of an intrinsic, with the index that follows it."""

    def __init__(self, call: Call, position: int) -> None:
        self._call = call
        self._builder = call.builder
        self._dtype = call.types[position].dtype
        self._start = call.pointer(position)
        self._index = call.cast(position + 1)

    def address(self, offset: Any, pointee: Any) -> Any:
        index = self._builder.add(self._index, offset)
        if self._dtype == BITS:
            index = self._builder.ashr(index, INT64(3))
        return self._builder.bitcast(self._builder.gep(self._start, [index]), pointee.as_pointer())

    def read(self, offset: Any, piece: Any) -> Any:
        builder = self._builder
        if self._dtype == BITS:
            bits = builder.load(self.address(offset, ir.IntType(piece.count)), align=1)
            flags = builder.bitcast(bits, ir.VectorType(ir.IntType(1), piece.count))
            return builder.select(flags, piece(1.0), piece(0.0))
        if self._dtype == HALF:
            halves = ir.VectorType(ir.HalfType(), piece.count)
            return builder.fpext(builder.load(self.address(offset, halves), align=2), piece)
        return builder.load(self.address(offset, piece), align=2)

    def write(self, offset: Any, value: Any) -> None:
        if self._dtype == HALF:
            value = self._builder.fptrunc(value, ir.VectorType(ir.HalfType(), value.type.count))
        self._builder.store(value, self.address(offset, value.type), align=2)


def _places(call: Call, like: Vector, row_start: Callable[[int], Any]) -> Iterator[tuple[Any, Any]]:
    """The offset and the type of each piece."""
    for row in range(like.rows):
        start = row_start(row)
        for first, piece in like.pieces.items():
            yield call.builder.add(start, INT64(first)), piece


def _read(call: Call, like: Vector, row_start: Callable[[int], Any]) -> Any:
    memory = _Memory(call, 1)
    return call.join(memory.read(*place) for place in _places(call, like, row_start))


def _write(call: Call, vector: Vector, row_start: Callable[[int], Any]) -> None:
    memory = _Memory(call, 0)
    for (offset, _), value in zip(_places(call, vector, row_start), call.pieces(2), strict=True):
        memory.write(offset, value)


def _end_to_end(like: Vector) -> Callable[[int], Any]:
    return lambda row: INT64(row * like.lanes)


def _steps_of(call: Call, position: int) -> Callable[[int], Any]:
    return lambda row: call.builder.mul(call.cast(position), INT64(row))


@intrinsic
def load(_: Any, like: Any, memory: Any, index: Any) -> Typed:
    return emits(like(like, memory, index), lambda call: _read(call, like, _end_to_end(like)))


@intrinsic
def store(_: Any, memory: Any, index: Any, vector: Any) -> Typed:
    signature = types.none(memory, index, vector)
    return emits(signature, lambda call: _write(call, vector, _end_to_end(vector)))


@intrinsic
def load_rows(_: Any, like: Any, memory: Any, index: Any, step: Any) -> Typed:
    """Each row starts `step` after the one before."""
    signature = like(like, memory, index, step)
    return emits(signature, lambda call: _read(call, like, _steps_of(call, 3)))


@intrinsic
def store_rows(_: Any, memory: Any, index: Any, vector: Any, step: Any) -> Typed:
    signature = types.none(memory, index, vector, step)
    return emits(signature, lambda call: _write(call, vector, _steps_of(call, 3)))


@intrinsic
def spread_rows(_: Any, like: Any, memory: Any, index: Any, step: Any) -> Typed:
    """All lanes of row r are `memory[index + r * step]`."""

    def emit(call: Call) -> Any:
        source = _Memory(call, 1)
        offsets = map(_steps_of(call, 3), range(like.rows))
        kind = like.pieces[0].element
        scalars = [call.builder.load(source.address(offset, kind)) for offset in offsets]
        pieces = like.pieces.values()
        return call.join(call.splat(one, piece.count) for one in scalars for piece in pieces)

    return emits(like(like, memory, index, step), emit)


@intrinsic
def look_up(_: Any, like: Any, table: Any, index: Any, entry: Any, keys: Any, step: Any) -> Typed:
    """Row r starts at `table[index + keys[r * step] * entry]`. The keys are bytes."""

    def emit(call: Call) -> Any:
        builder = call.builder

        def row_start(row: int) -> Any:
            key = builder.load(builder.gep(call.pointer(4), [_steps_of(call, 5)(row)]))
            return builder.mul(builder.zext(key, INT64), call.cast(3))

        return _read(call, like, row_start)

    return emits(like(like, table, index, entry, keys, step), emit)


@intrinsic
def store_reached(_: Any, bits: Any, index: Any, values: Any, limit: Any) -> Typed:
    """Set a bit for each lane that reaches `limit`, and clear the others. Gives how many did."""

    def emit(call: Call) -> Any:
        builder = call.builder
        (piece,) = call.pieces(2)
        (limits,) = call.pieces(3, values)
        reached = builder.fcmp_ordered(">=", piece, limits)
        packed = builder.bitcast(reached, ir.IntType(values.lanes))
        builder.store(packed, _Memory(call, 0).address(INT64(0), packed.type), align=1)
        return builder.ctpop(builder.zext(packed, INT64))

    return emits(types.int64(bits, index, values, limit), emit)


@intrinsic
def shifted(_: Any, memory: Any, elements: Any) -> Typed:
    """A pointer to `memory[elements]`."""
    signature = types.CPointer(memory.dtype)(memory, elements)
    return emits(signature, lambda call: call.builder.gep(call.pointer(0), [call.cast(1)]))
