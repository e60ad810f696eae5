"""The one way in which this package compiles a function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event, sigutils
from numba.core.ccallback import CFunc

from evsnn_core import signals
from evsnn_core.jit_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}


class _CompilationListener(event.Listener):
    def on_start(self, _: object) -> None:
        signals.begin_compilation()

    def on_end(self, _: object) -> None:
        signals.end_compilation()


event.register("numba:compiler_lock", _CompilationListener())


def kernel(function: Function) -> Function:
    """Compile for calls from Python: without the GIL, and cached on disk."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)  # Numba has no public way to replace its cache.
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """Compile for calls from kernels only, which is quicker to compile."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_OPTIONS}
    return cast(Function, numba.njit(**options)(function))


def inlined(function: Function) -> Function:
    """A helper that is compiled anew inside each caller, and so knows the caller's constants."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


def callback(function: Callable[..., Any], signature: Any) -> Any:
    """Compile now, for calls through the result's `address`. It is cached as a kernel is."""
    compiled = CFunc(
        function, sigutils.normalize_signature(signature), {}, {"error_model": "numpy"}
    )
    compiled._cache = KernelCache(function)
    compiled.compile()
    return compiled
