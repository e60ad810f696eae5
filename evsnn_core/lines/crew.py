"""The threads that help to run a program.

They stay in compiled code for all their life, so giving them work takes microseconds and never
waits for Python's lock. After a program they watch briefly for the next one of the same frame.
Then each blocks on a lock of its own.
"""

from __future__ import annotations

import os
import threading
import weakref
from typing import Any

import numba
import numpy as np

from evsnn_core.arrays import Integers
from evsnn_core.jit import helper, kernel
from evsnn_core.lines.system import (
    NativeLock,
    acquire_lock,
    atomic_exchange,
    fetch,
    fetch_add,
    pointer_to,
    release_lock,
    yield_processor,
)
from evsnn_core.lines.tickets import PASS, counter_count, take_part

_LOOKS_BEFORE_SLEEP = 500
"""A fraction of a millisecond. Between two looks, any other thread may have the core."""

# The words of the board, on which the leader and its helpers meet.
_TURN = 0
"""Goes up by one when a program starts and when it ends, so it is odd while there is work."""
_WORKING = 1
_IS_DISMISSED = 2
_TABLE = 3
_TABLE_SHAPE = 4
"""Three words."""
_PASSES = 7
_PASS_COUNT = 8
_COUNTERS = 9
_BOARD_WORDS = 10

# After those, the board has these words for each worker.
_IS_SLEEPING = 0
"""Set by the worker. If another thread clears it, that thread releases the lock once."""
_LOCK_ADDRESS = 1
_WORKER_WORDS = 2


@helper
def _wake_workers(board: Integers) -> None:
    for start in range(_BOARD_WORDS, len(board), _WORKER_WORDS):
        if atomic_exchange(board, start + _IS_SLEEPING, 0):
            release_lock(board[start + _LOCK_ADDRESS])


@helper
def _sleep_until_woken(board: Integers, thread: int, turn: int) -> None:
    start = _BOARD_WORDS + (thread - 1) * _WORKER_WORDS
    atomic_exchange(board, start + _IS_SLEEPING, 1)
    # A wake-up from before the flag was set has missed this worker, so check again.
    is_stale = fetch(board, _TURN) != turn or fetch(board, _IS_DISMISSED) != 0
    if is_stale and atomic_exchange(board, start + _IS_SLEEPING, 0):
        return
    acquire_lock(board[start + _LOCK_ADDRESS])


@kernel
def _lead(board: Integers, table: Integers, passes: Any) -> None:
    counters = np.zeros(counter_count(len(passes), len(table)), np.int64)
    board[_TABLE] = table.ctypes.data
    for axis in range(3):
        board[_TABLE_SHAPE + axis] = table.shape[axis]
    board[_PASSES] = passes.ctypes.data
    board[_PASS_COUNT] = len(passes)
    board[_COUNTERS] = counters.ctypes.data
    fetch_add(board, _TURN, 1)
    _wake_workers(board)
    take_part(table, passes, counters, np.int64(0))
    fetch_add(board, _TURN, 1)
    while fetch(board, _WORKING):
        yield_processor()
    # Numba frees an array after its last use, which must come after the helpers have left.
    fetch(counters, 0)


@helper
def _help(board: Integers, thread: int) -> None:
    shape = board[_TABLE_SHAPE], board[_TABLE_SHAPE + 1], board[_TABLE_SHAPE + 2]
    table = numba.carray(pointer_to(board[_TABLE], np.int64), shape)
    passes = numba.carray(pointer_to(board[_PASSES], PASS), board[_PASS_COUNT])
    count = counter_count(len(passes), len(table))
    take_part(table, passes, numba.carray(pointer_to(board[_COUNTERS], np.int64), count), thread)


@kernel
def _serve(board: Integers, thread: int) -> None:
    served = 0
    looks = 0
    while not fetch(board, _IS_DISMISSED):
        turn = fetch(board, _TURN)
        if turn % 2 and turn != served:
            fetch_add(board, _WORKING, 1)
            # The program may just have ended, and then its memory may be gone.
            if fetch(board, _TURN) == turn:
                _help(board, thread)
            fetch_add(board, _WORKING, -1)
            served = turn
            looks = 0
        elif looks < _LOOKS_BEFORE_SLEEP:
            looks += 1
            yield_processor()
        else:
            _sleep_until_woken(board, thread, turn)
            looks = 0


@kernel
def _stop_workers(board: Integers) -> None:
    atomic_exchange(board, _IS_DISMISSED, 1)
    _wake_workers(board)


def _serve_until_dismissed(board: Integers, thread: int, _locks: list[NativeLock]) -> None:
    """`_locks` keeps the locks allocated while this thread can use them, as in `_dismiss`."""
    _serve(board, thread)


def _dismiss(board: Integers, _locks: list[NativeLock]) -> None:
    _stop_workers(board)


class Crew:
    """The calling thread and its helpers, who leave when the crew is no longer referred to."""

    def __init__(self, threads: int) -> None:
        locks = [NativeLock() for _ in range(1, threads)]
        self._board = np.zeros(_BOARD_WORDS + len(locks) * _WORKER_WORDS, np.int64)
        self._board[_BOARD_WORDS + _LOCK_ADDRESS :: _WORKER_WORDS] = [
            lock.address for lock in locks
        ]
        if not locks:
            return
        # Here, because a worker or a finalizer would take numba's lock at an unknown time.
        board_type = numba.typeof(self._board)
        _serve.compile((board_type, numba.int64))  # type: ignore[attr-defined]
        _stop_workers.compile((board_type,))  # type: ignore[attr-defined]
        weakref.finalize(self, _dismiss, self._board, locks).atexit = False
        for thread in range(1, threads):
            arguments = self._board, thread, locks
            threading.Thread(
                target=_serve_until_dismissed, args=arguments, name="evsnn-helper", daemon=True
            ).start()

    def run(self, table: Integers, passes: Any) -> None:
        _lead(self._board, table, passes)


_OWN = threading.local()


def own_crew(threads: int) -> Crew:
    """All programs that one thread runs share their helpers. A forked process gets new ones."""
    crews: dict[tuple[int, int], Crew] = vars(_OWN).setdefault("crews", {})
    key = threads, os.getpid()
    if key not in crews:
        crews[key] = Crew(threads)
    return crews[key]
