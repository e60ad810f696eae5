"""Shares a program's lines among threads.

Each pass is cut into tickets of a few lines. A thread starts on its own part of them, so that its
lines stay in its own cache, and then takes what the others have left. One that starts late or
never thus holds nobody up.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from evsnn_core.arrays import Integers
from evsnn_core.jit import helper
from evsnn_core.lines.system import fetch, fetch_add, run_operation, yield_processor

PASS = np.dtype([(name, np.int64) for name in ("first_feeder", "first", "end", "lag", "lines")])
"""The first three are indices of operations."""
COUNTER_SPACING = 8
"""Each counter has a cache line to itself."""

_FINISHED = 0
_TICKETS_PER_THREAD = 12


@helper
def counter_count(passes: int, threads: int) -> int:
    """One for the finished tickets, and one for the claims on each thread's part of a pass."""
    return (1 + passes * threads) * COUNTER_SPACING


@helper
def _run_lines(operations: Integers, one: Any, first: int, end: int) -> None:
    fed = max(first - one.lag, 0) // 2
    for y in range(first, end):
        while one.lag and fed <= min(y + one.lag, one.lines - 1) // 2:
            for index in range(one.first_feeder, one.first):
                run_operation(operations, index, fed)
            fed += 1
        for index in range(one.first, one.end):
            run_operation(operations, index, y)


@helper
def take_part(table: Integers, passes: Any, counters: Integers, thread: Any) -> None:
    """Work until the program is done. The counters start at zero."""
    threads = len(table)
    tickets_so_far = 0
    for index in range(len(passes)):
        one = passes[index]
        # Each ticket of a fed pass repeats some of the feeders' lines, so they are few.
        share = 1 if one.lag else min(_TICKETS_PER_THREAD, -(-one.lines // threads))
        tickets = share * threads
        finished = 0
        for turn in range(threads):
            owner = (thread + turn) % threads
            claims = (1 + index * threads + owner) * COUNTER_SPACING
            while True:
                claimed = fetch_add(counters, claims, 1)
                if claimed >= share:
                    break
                ticket = owner * share + claimed
                first = ticket * one.lines // tickets
                end = (ticket + 1) * one.lines // tickets
                _run_lines(table[thread], one, first, end)
                finished += 1
        tickets_so_far += tickets
        fetch_add(counters, _FINISHED, finished)
        while fetch(counters, _FINISHED) < tickets_so_far:
            yield_processor()
