"""The base class of settings, recipes and other records whose fields have checked types."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

import msgspec
import msgspec.inspect

from evsnn_core.errors import SettingsError


class Schema(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Immutable, and checked when decoded. A misspelt field is an error, not a silent default."""


class Field(NamedTuple):
    """What a command-line option or a ROS parameter needs to know of a field."""

    name: str
    default: Any
    description: str
    bounds: tuple[float, float] | None


AnySchema = TypeVar("AnySchema", bound=Schema)


def checked(record: AnySchema) -> AnySchema:
    """Check the types and ranges of a record that was built in Python, as decoding would."""
    # The hook turns NumPy's numbers into Python's.
    given = msgspec.to_builtins(record, enc_hook=lambda scalar: scalar.item())
    values = {}
    for field in _fields_of(type(record)):
        value = given[field.name]
        try:
            values[field.name] = msgspec.convert(value, field.type)
        except msgspec.ValidationError as error:
            raise SettingsError(f"{field.name} cannot be {value!r}. {error}") from None
    return type(record)(**values)


@functools.cache
def _fields_of(schema: type) -> tuple[msgspec.structs.FieldInfo, ...]:
    """Cached, because msgspec evaluates the annotations anew each time."""
    return msgspec.structs.fields(schema)


def described_fields(schema: type[Schema]) -> Iterator[Field]:
    """List the fields of a record, each of which must have a description in its `Meta`."""
    struct: Any = msgspec.inspect.type_info(schema)
    for field in struct.fields:
        description = field.type.extra_json_schema["description"]
        value_type = field.type.type
        bounds = (value_type.ge, value_type.le) if hasattr(value_type, "ge") else None
        yield Field(field.name, field.default, description, bounds)
