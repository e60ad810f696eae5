"""The on-disk cache of compiled kernels. Any fault in it costs only a recompilation.

Numba's own cache watches only a function's own file, and raises on a damaged one. Here a directory
is named by a hash of all that affects machine code, and has one file for each function and
signature. A file starts with a checksum, so a torn or concurrent write is a miss and needs no lock.
"""

from __future__ import annotations

import functools
import hashlib
import logging
import os
import pickle
import re
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core import serialize, sigutils
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

MAX_BUILD_COUNT = 8
"""The directories kept in a cache root, so that several versions can share it."""

_PACKAGE_DIRECTORY = Path(__file__).parent
_ROOT_NAME = "evsnn-jit"
_CHECKSUM_SIZE = hashlib.sha256().digest_size
_IRRELEVANT_OPTION = re.compile("CACHE|THREAD|CUDA|COLOR")
"""Any other option in `numba.config` is assumed to change machine code."""
_log = logging.getLogger(__name__)


def _compute_hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _hash_package_source() -> str:
    """Hash names and contents but no location, so that copies of one source share entries."""
    digest = hashlib.sha256()
    for path in sorted(_PACKAGE_DIRECTORY.rglob("*.py")):
        with suppress(OSError):  # Such as an editor's dangling lock link.
            source_digest = hashlib.sha256(path.read_bytes()).digest()
            digest.update(os.fsencode(path.relative_to(_PACKAGE_DIRECTORY)) + source_digest)
    return digest.hexdigest()


_IMPORTED_SOURCE_HASH = _hash_package_source()


def _compute_build_key(codegen: Any) -> str:
    options = {
        name: value
        for name, value in sorted(vars(numba.config).items())
        if name.isupper()
        and isinstance(value, int | float | str | tuple)
        and not _IRRELEVANT_OPTION.search(name)
    }
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    processor = codegen.magic_tuple()
    return _compute_hash(_IMPORTED_SOURCE_HASH, processor, versions, sys.flags.optimize, options)


def _list_cache_roots() -> list[Path]:
    """Entries are read from any of these, and written to the first that accepts them."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, _ROOT_NAME)]
    roots = [_PACKAGE_DIRECTORY / "__pycache__" / _ROOT_NAME]
    with suppress(KeyError, OSError, RuntimeError):  # A container's user may have no home.
        roots.append(platformdirs.user_cache_path(_ROOT_NAME, appauthor=False))
    return [root for root in roots if root.is_absolute()]


def _compute_checksum(path: Path, payload: bytes) -> bytes:
    """It covers the keys in the path too, so that another entry's bytes do not pass."""
    return hashlib.sha256(f"{path.parent.name}/{path.name}".encode() + payload).digest()


def _read_entry(path: Path) -> bytes:
    data = path.read_bytes()
    checksum, payload = data[:_CHECKSUM_SIZE], data[_CHECKSUM_SIZE:]
    if checksum != _compute_checksum(path, payload):
        raise ValueError(f"{path} has a wrong checksum")
    with suppress(OSError):
        os.utime(path.parent)  # For `_evict_old_builds`.
    return payload


def _write_entry(path: Path, payload: bytes) -> None:
    if not path.parent.is_dir():
        _evict_old_builds(path.parent.parent)
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        path.write_bytes(_compute_checksum(path, payload) + payload)
    except OSError:
        path.unlink(missing_ok=True)  # A full disk needs the space back.
        raise


def _evict_old_builds(root: Path) -> None:
    """Remove the least recently used directories, leaving room for one more."""
    with suppress(OSError):  # The root may be absent, or another process may be evicting too.
        builds = sorted(root.iterdir(), key=lambda build: build.stat().st_mtime_ns, reverse=True)
        for build in builds[MAX_BUILD_COUNT - 1 :]:
            shutil.rmtree(build, ignore_errors=True)


@functools.cache
def _warn_unwritable(reason: str) -> None:
    _log.warning(
        "cannot write the JIT cache (%s), so kernels will compile at every start; "
        "set NUMBA_CACHE_DIR to a writable directory",
        reason,
    )


class KernelCache(NullCache):
    """Implements numba's cache interface for one function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._file_hash: str | None = None
        """Of the function's own file, which may lie outside the package. None disables caching."""
        with suppress(OSError):
            self._file_hash = _compute_hash(Path(function.__code__.co_filename).read_bytes())

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        target_context.refresh()
        for path in self._list_entry_paths(signature, target_context.codegen()):
            with suppress(OSError, ValueError):
                return CompileResult._rebuild(target_context, *pickle.loads(_read_entry(path)))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        # Dynamic globals are addresses in this process. After an edit or an upgrade, this process
        # may have imported a mix of old and new modules, which no key describes.
        if result.library.has_dynamic_globals or _hash_package_source() != _IMPORTED_SOURCE_HASH:
            return
        payload = serialize.dumps(result._reduce())
        reasons = []
        for path in self._list_entry_paths(signature, result.codegen):
            try:
                _write_entry(path, payload)
                return
            except OSError as error:
                reasons.append(f"{path.parent.parent}: {error.strerror}")
        if reasons:
            _warn_unwritable("; ".join(reasons))

    def _list_entry_paths(self, signature: Any, codegen: Any) -> list[Path]:
        if self._file_hash is None:
            return []
        function = self._function
        argument_types, return_type = sigutils.normalize_signature(signature)
        entry_key = _compute_hash(
            self._file_hash,
            function.__module__,
            function.__qualname__,
            function.__code__.co_firstlineno,
            serialize.dumps([cell.cell_contents for cell in function.__closure__ or ()]),
            [str(numba_type) for numba_type in (*argument_types, return_type)],
        )
        build_key = _compute_build_key(codegen)
        return [root / build_key / entry_key for root in _list_cache_roots()]
