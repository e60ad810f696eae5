"""What compiled code needs for working in threads: atomic counters and a few system calls."""

from __future__ import annotations

import ctypes
import sys
import weakref
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from evsnn_core.lines.simd.vector import INT32, INT64, Call, Typed, emits

# CPython's locks exist on every system, need no GIL, and may be released by any thread.
_allocate_lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
_free_lock = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyThread_free_lock", ctypes.pythonapi))
_acquire_lock = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)(
    ("PyThread_acquire_lock", ctypes.pythonapi)
)
_WAIT_LOCK = 1

if sys.platform == "win32":
    _yield_function = ctypes.windll.kernel32.SwitchToThread
else:
    _yield_function = ctypes.CDLL(None).sched_yield

# Cached machine code refers to these by name, since their addresses differ between processes.
for _name, _function in {
    "evsnn_yield": _yield_function,
    "evsnn_acquire_lock": _acquire_lock,
    "evsnn_release_lock": ctypes.pythonapi.PyThread_release_lock,
}.items():
    binding.add_symbol(_name, ctypes.cast(_function, ctypes.c_void_p).value)


class NativeLock:
    """A lock, initially held, for `acquire_lock` and `release_lock` to use as a semaphore."""

    def __init__(self) -> None:
        self.address: int = _allocate_lock()
        if not self.address:
            raise MemoryError("PyThread_allocate_lock failed")
        _acquire_lock(self.address, _WAIT_LOCK)
        weakref.finalize(self, _free_lock, self.address).atexit = False


@intrinsic
def fetch_add(_: Any, counters: Any, index: Any, amount: Any) -> Typed:
    """Add to a counter in one indivisible step, and give what it held before."""

    def emit(call: Call) -> Any:
        counter = call.builder.gep(call.pointer(0), [call.cast(1)])
        return call.builder.atomic_rmw("add", counter, call.cast(2), "seq_cst")

    return emits(types.int64(counters, index, amount), emit)


@intrinsic
def atomic_exchange(_: Any, counters: Any, index: Any, value: Any) -> Typed:
    """Store `value` in `counters[index]` atomically, and return the previous value."""

    def emit(call: Call) -> Any:
        counter = call.builder.gep(call.pointer(0), [call.cast(1)])
        return call.builder.atomic_rmw("xchg", counter, call.cast(2), "seq_cst")

    return emits(types.int64(counters, index, value), emit)


@intrinsic
def fetch(_: Any, counters: Any, index: Any) -> Typed:
    """Read a counter that other threads change."""

    def emit(call: Call) -> Any:
        counter = call.builder.gep(call.pointer(0), [call.cast(1)])
        return call.builder.load_atomic(counter, "seq_cst", align=8)

    return emits(types.int64(counters, index), emit)


@intrinsic
def yield_processor(_: Any) -> Typed:
    return emits(types.int32(), lambda call: call.external("evsnn_yield", INT32))


@intrinsic
def acquire_lock(_: Any, address: Any) -> Typed:
    """Block until the `NativeLock` at `address` is acquired."""

    def emit(call: Call) -> Any:
        lock = call.builder.inttoptr(call.cast(0), cgutils.voidptr_t)
        return call.external("evsnn_acquire_lock", INT32, lock, INT32(_WAIT_LOCK))

    return emits(types.int32(address), emit)


@intrinsic
def release_lock(_: Any, address: Any) -> Typed:
    """Release the `NativeLock` at `address`, which must be held."""

    def emit(call: Call) -> None:
        lock = call.builder.inttoptr(call.cast(0), cgutils.voidptr_t)
        call.external("evsnn_release_lock", ir.VoidType(), lock)

    return emits(types.none(address), emit)


@intrinsic
def pointer_to(_: Any, address: Any, dtype: Any) -> Typed:
    pointer = types.CPointer(dtype.dtype)

    def emit(call: Call) -> Any:
        return call.builder.inttoptr(call.cast(0), call.context.get_value_type(pointer))

    return emits(pointer(address, dtype), emit)


@intrinsic
def prefetch(_: Any, memory: Any, index: Any) -> Typed:
    """Start to bring `memory[index]` into the cache, to be written. Any index is harmless."""

    def emit(call: Call) -> None:
        builder = call.builder
        place = builder.bitcast(builder.gep(call.pointer(0), [call.cast(1)]), cgutils.voidptr_t)
        for_writing = INT32(1)
        is_data = INT32(1)
        nearest_cache = INT32(3)
        call.external("llvm.prefetch.p0", ir.VoidType(), place, for_writing, nearest_cache, is_data)

    return emits(types.none(memory, index), emit)


@intrinsic
def run_operation(_: Any, operations: Any, index: Any, y: Any) -> Typed:
    """Call the function whose address begins a row of `operations`, with that row and `y`."""

    def emit(call: Call) -> None:
        builder = call.builder
        array = call.context.make_array(operations)(call.context, builder, call.values[0])
        row_length = builder.extract_value(array.shape, 1)
        words = builder.gep(array.data, [builder.mul(call.cast(1), row_length)])
        kind = ir.FunctionType(ir.VoidType(), [words.type, INT64])
        builder.call(
            builder.inttoptr(builder.load(words), kind.as_pointer()), [words, call.cast(2)]
        )

    return emits(types.none(operations, index, y), emit)
