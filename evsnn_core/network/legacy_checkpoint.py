"""Reads the non-zip format of `torch.save`, which was the default before PyTorch 1.6.

Torch 2.16 loads it only with `weights_only=False`, which lets the file execute code. The file has
five pickles (magic number, protocol version, system information, the object, the storage keys),
and then each storage as an int64 element count and its little-endian elements.
"""

from __future__ import annotations

import io
import math
import pickle
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from evsnn_core.arrays import Floats

_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
_PROTOCOL_VERSION = 1001
_STORAGE_DTYPES = {
    "DoubleStorage": "<f8",
    "FloatStorage": "<f4",
    "HalfStorage": "<f2",
    "BFloat16Storage": "<u2",  # NumPy has no bfloat16; `_read_storage` widens it.
    "LongStorage": "<i8",
    "IntStorage": "<i4",
    "ShortStorage": "<i2",
    "CharStorage": "i1",
    "ByteStorage": "u1",
    "BoolStorage": "?",
}


class _TensorView(NamedTuple):
    """A tensor's layout, in elements. Its storage comes later in the file."""

    storage_key: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _RestrictedUnpickler(pickle.Unpickler):
    """Imports nothing: each allowed global maps to a container or to a plain description."""

    def __init__(self, file: io.BytesIO, storage_types: dict[str, str]) -> None:
        super().__init__(file, encoding="latin1")  # For the strings of Python 2.
        self._storage_types = storage_types

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return lambda *arguments: _TensorView(*arguments[:4])
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *_: tensor
            case "torch", "Size":
                return tuple
            case "torch" | "torch.cuda", _ if name in _STORAGE_DTYPES:
                return name
        raise pickle.UnpicklingError(f"the global {module}.{name} is not allowed")

    def persistent_load(self, persistent_id: Any) -> Any:
        tag, storage_type, key, _device, _element_count, view_metadata = persistent_id
        if tag != "storage" or view_metadata is not None:
            raise pickle.UnpicklingError("a persistent id is not a plain storage")
        self._storage_types[key] = storage_type
        return key


def read_legacy_state_dict(data: bytes) -> dict[str, Floats]:
    """Return the float32 arrays of a state dict, or of a checkpoint's `state_dict` entry."""
    file = io.BytesIO(data)
    storage_types: dict[str, str] = {}

    def load_next() -> Any:
        return _RestrictedUnpickler(file, storage_types).load()

    if load_next() != _MAGIC_NUMBER or load_next() != _PROTOCOL_VERSION:
        raise ValueError("the magic number or the protocol version is not torch's")
    _system_information, contents, storage_keys = load_next(), load_next(), load_next()
    storages = {key: _read_storage(file, storage_types[key]) for key in storage_keys}
    views: Mapping[str, _TensorView] = contents.get("state_dict", contents)
    # With zero strides or shared storages, a small file could describe gigabytes of tensors.
    if sum(math.prod(view.shape) for view in views.values()) > 16 * len(data):
        raise ValueError(f"the tensors are too large for a file of {len(data)} bytes")
    return {name: _copy_tensor(view, storages[view.storage_key]) for name, view in views.items()}


def _read_storage(file: io.BytesIO, storage_type: str) -> Floats:
    dtype = np.dtype(_STORAGE_DTYPES[storage_type])
    element_count = int(np.frombuffer(file.read(8), "<u8", 1)[0])
    values = np.frombuffer(file.read(element_count * dtype.itemsize), dtype, element_count)
    if storage_type == "BFloat16Storage":
        values = (values.astype(np.uint32) << 16).view(np.float32)
    return values.astype(np.float32)


def _copy_tensor(view: _TensorView, storage: Floats) -> Floats:
    if 0 in view.shape:
        return np.zeros(view.shape, np.float32)
    steps = zip(view.shape, view.strides, strict=True)
    last_index = view.offset + sum((size - 1) * stride for size, stride in steps)
    if min((view.offset, *view.shape, *view.strides)) < 0 or last_index >= len(storage):
        raise ValueError(f"a tensor ends at element {last_index} of a storage of {len(storage)}")
    byte_strides = [stride * storage.itemsize for stride in view.strides]
    return np.lib.stride_tricks.as_strided(storage[view.offset :], view.shape, byte_strides).copy()
