"""Compiles an operation, and writes its arguments as the words that the compiled code reads.

An operation is a `NamedTuple` of its arguments, with a method `run(self, y)` that computes line y.
The method is compiled by numba, in which the fields become these:

    a Plane     the same, with pointers for `start` and `line(y)`
    an array    a pointer to its first element
    a Vector    zeros of that shape
    a float     a float32
    an int      an int64

It is compiled once for each combination of the fields' types and of their `Fixed` values.
"""

from __future__ import annotations

import functools
import logging
import types as python_types
import zlib
from typing import Annotated, Any, NamedTuple, Protocol, get_type_hints

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import lower_getattr_generic, models, overload_method, register_model

from evsnn_core.jit import callback
from evsnn_core.lines.planes import Plane
from evsnn_core.lines.simd.access import HALF, shifted
from evsnn_core.lines.simd.vector import INT64, Vector

Fixed = Annotated[int, "compiled in"]
"""A whole number that the compiler may rely on, for example to unroll a loop."""

_MOST_FIXED = 8
"""A larger number gains little by being known, and each value would be compiled anew."""


class Operation(Protocol):
    def run(self, y: int) -> None: ...

    def _asdict(self) -> dict[str, Any]: ...


class _Field(NamedTuple):
    type: Any
    first_word: int
    constant: int | None


class _OperationType(types.Type):
    """A pointer to an operation's words."""

    def __init__(self, name: str, fields: dict[str, _Field]) -> None:
        self.fields = fields
        super().__init__(name)


register_model(_OperationType)(models.OpaqueModel)


@infer_getattr
class _Fields(AttributeTemplate):
    key = _OperationType

    def generic_resolve(self, operation: _OperationType, name: str) -> Any:
        return operation.fields[name].type


@lower_getattr_generic(_OperationType)
def _read_field(context: Any, builder: Any, operation: Any, pointer: Any, name: str) -> Any:
    field = operation.fields[name]
    if isinstance(field.type, Vector):
        return field.type.llvm(None)
    if field.constant is not None:
        return INT64(field.constant)
    words = builder.bitcast(pointer, INT64.as_pointer())

    def read(word: int, kind: Any) -> Any:
        place = builder.gep(words, [INT64(field.first_word + word)])
        value = builder.load(builder.bitcast(place, context.get_value_type(kind).as_pointer()))
        # Otherwise every store in a loop would force the field to be read again.
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if isinstance(field.type, types.NamedTuple):
        parts = [read(word, kind) for word, kind in enumerate(field.type)]
        return cgutils.make_anonymous_struct(builder, parts)
    return read(0, field.type)


@overload_method(types.NamedTuple, "line", inline="never")
def _line(plane, y):  # type: ignore[no-untyped-def]  # Numba compares the two signatures.
    return lambda plane, y: shifted(plane.start, (y & plane.ring) * plane.pitch)


def _pointer_type(array: np.ndarray) -> Any:
    return types.CPointer(HALF if array.dtype == np.float16 else numba.from_dtype(array.dtype))


def _type_and_words(value: Any) -> tuple[Any, list[int]]:
    if isinstance(value, Vector):
        return value, []
    if isinstance(value, Plane):
        numbers = value[1:]
        kinds = _pointer_type(value.start), *[types.int64] * len(numbers)
        return types.NamedTuple(kinds, Plane), [value.start.ctypes.data, *numbers]
    if isinstance(value, np.ndarray):
        return _pointer_type(value), [value.ctypes.data]
    if isinstance(value, float):
        return types.float32, [int(np.float32(value).view(np.uint32))]
    return types.int64, [int(value)]


class Encoded(NamedTuple):
    words: list[int]
    """The address of the compiled `run`, and then the arguments."""
    arguments: list[tuple[int, Any]]
    """Each argument, after the index of its first word."""


def encode(operation: Operation) -> Encoded:
    words = [0]
    arguments = []
    fields = {}
    for name, value in operation._asdict().items():
        kind, own_words = _type_and_words(value)
        is_fixed = name in _fixed_names(type(operation)) and value <= _MOST_FIXED
        fields[name] = _Field(kind, len(words), int(value) if is_fixed else None)
        arguments.append((len(words), value))
        words += own_words
    words[0] = _compiled(type(operation), tuple(fields.items())).address
    return Encoded(words, arguments)


@functools.cache
def _fixed_names(kind: type) -> set[str]:
    hints = get_type_hints(kind, include_extras=True)
    return {name for name, hint in hints.items() if hint == Fixed}


@functools.cache
def _compiled(kind: Any, fields: tuple[tuple[str, _Field], ...]) -> Any:
    variant = f"{kind.__name__}_{zlib.crc32(repr(fields).encode()):08x}"
    operation_type = _OperationType(variant, dict(fields))
    # A name of its own gives each variant its own symbol and its own entry in the cache.
    run = python_types.FunctionType(kind.run.__code__, kind.run.__globals__)
    run.__qualname__ = variant
    compiled = callback(run, types.void(operation_type, types.int64))
    if not compiled.cache_hits:
        _announce_compiling()
    return compiled


@functools.cache
def _announce_compiling() -> None:
    logging.getLogger(__name__).info("compiling the engine for this machine, once")
