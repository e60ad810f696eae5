"""The `Vector` type, and the means to write an intrinsic that works on it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

Element = Literal["float32", "int16", "int32"]
Typed = tuple[Any, Callable[..., Any]]
"""What the body of an intrinsic returns: its signature, and a function that emits its code."""

INT16 = ir.IntType(16)
INT32 = ir.IntType(32)
INT64 = ir.IntType(64)
FLOAT = ir.FloatType()
_SCALARS = {"float32": FLOAT, "int16": INT16, "int32": INT32}
_PIECE_LANES = {"float32": 16, "int16": 32, "int32": 16}


class Vector(types.Type):
    """`rows` of `lanes` numbers. A row usually holds the channels of one pixel.

    Each row is cut into pieces of at most 64 bytes, because LLVM keeps longer vectors in memory.
    """

    def __init__(self, lanes: int, rows: int = 1, element: Element = "float32") -> None:
        self.lanes = lanes
        self.rows = rows
        self.element = element
        most = _PIECE_LANES[element]
        self.pieces = {
            first: ir.VectorType(_SCALARS[element], min(most, lanes - first))
            for first in range(0, lanes, most)
        }
        """The pieces of one row, by their first lane."""
        self.llvm = ir.LiteralStructType([*self.pieces.values()] * rows)
        super().__init__(f"{element}x{lanes}x{rows}")

    def __reduce__(self) -> tuple[type[Vector], tuple[int, int, Element]]:
        return Vector, (self.lanes, self.rows, self.element)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


class Call:
    """The arguments of an intrinsic, by their position, while its code is being emitted."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context = context
        self.builder = builder
        self.values = values
        self.types = signature.args
        self.result = signature.return_type

    def cast(self, position: int, to: Any = types.int64) -> Any:
        return self.context.cast(self.builder, self.values[position], self.types[position], to)

    def pointer(self, position: int) -> Any:
        """To the start of an argument that is an array or a pointer."""
        kind = self.types[position]
        value = self.values[position]
        if isinstance(kind, types.Array):
            return self.context.make_array(kind)(self.context, self.builder, value).data
        return value

    def pieces(self, position: int, like: Vector | None = None) -> list[Any]:
        """Those of an argument. A scalar or a single row is repeated to fill `like`."""
        kind = self.types[position]
        like = like or kind
        if isinstance(kind, Vector):
            own = cgutils.unpack_tuple(self.builder, self.values[position], len(kind.llvm))
            return list(own) * (like.rows // kind.rows)
        scalar = self.cast(position, getattr(types, like.element))
        return [self.splat(scalar, piece.count) for piece in like.llvm]

    def join(self, pieces: Iterable[Any]) -> Any:
        return cgutils.make_anonymous_struct(self.builder, list(pieces))

    def splat(self, scalar: Any, lanes: int) -> Any:
        empty = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
        return self.pick(self.builder.insert_element(empty, scalar, INT32(0)), empty, [0] * lanes)

    def pick(self, first: Any, second: Any, lanes: Sequence[int]) -> Any:
        """These lanes of two pieces, which are numbered as if they lay end to end."""
        numbers = ir.VectorType(INT32, len(lanes))(list(lanes))
        return self.builder.shuffle_vector(first, second, numbers)

    def external(self, name: str, returns: Any, *values: Any, flags: tuple[str, ...] = ()) -> Any:
        kind = ir.FunctionType(returns, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, values, fastmath=flags)


def emits(signature: Any, emit: Callable[[Call], Any]) -> Typed:
    def generate(context: Any, builder: Any, typed: Any, values: Any) -> Any:
        result = emit(Call(context, builder, typed, values))
        return context.get_dummy_value() if signature.return_type is types.none else result

    return signature, generate


def _zeros(vector: Vector, *arguments: Any) -> Typed:
    return emits(vector(*arguments), lambda _: vector.llvm(None))


@intrinsic(prefer_literal=True)
def zeros(_: Any, lanes: Any) -> Typed:
    """One row of float32. The count of lanes must be a constant."""
    return _zeros(Vector(lanes.literal_value), lanes)


@intrinsic(prefer_literal=True)
def square_zeros(_: Any, side: Any) -> Typed:
    return _zeros(Vector(side.literal_value, side.literal_value), side)


@intrinsic(prefer_literal=True)
def int32_zeros(_: Any, lanes: Any) -> Typed:
    return _zeros(Vector(lanes.literal_value, element="int32"), lanes)


@intrinsic
def one_row(_: Any, like: Any) -> Typed:
    return _zeros(Vector(like.lanes, 1, like.element), like)


@intrinsic
def lane_count(_: Any, like: Any) -> Typed:
    return emits(types.int64(like), lambda _: INT64(like.lanes))


@intrinsic
def row_count(_: Any, like: Any) -> Typed:
    return emits(types.int64(like), lambda _: INT64(like.rows))


@intrinsic
def lane_numbers(_: Any, like: Any) -> Typed:
    """A row of 0, 1, 2 and so on."""

    def emit(call: Call) -> Any:
        pieces = like.pieces.items()
        return call.join(piece([*range(first, first + piece.count)]) for first, piece in pieces)

    return emits(like(like), emit)
