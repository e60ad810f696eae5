"""A list of passes, as the tables that compiled code runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

import numpy as np

from evsnn_core.lines.crew import own_crew
from evsnn_core.lines.operations import Operation, encode
from evsnn_core.lines.planes import Plane
from evsnn_core.lines.tickets import PASS


class Pass(NamedTuple):
    """Runs `operations` on each of its lines. It starts when all passes before it are done.

    `feeders` work on half as many lines. Before line y they have run on all those that lie under
    the lines from y - `lag` to y + `lag`, so what they give can be kept in a ring.
    """

    lines: int
    operations: Sequence[Operation]
    feeders: Sequence[Operation] = ()
    lag: int = 0

    def then(self, *operations: Operation) -> Pass:
        """The same pass, with more operations at its end."""
        return self._replace(operations=[*self.operations, *operations])


class Program:
    """The result does not depend on the count of threads, since no line depends on who runs it."""

    def __init__(self, passes: Sequence[Pass], threads: int) -> None:
        self._operations: list[Operation] = []
        rows = []
        for one in passes:
            first_feeder = len(self._operations)
            first = first_feeder + len(one.feeders)
            self._operations += [*one.feeders, *one.operations]
            rows.append((first_feeder, first, len(self._operations), one.lag, one.lines))
        self.passes = np.array(rows, PASS)

        encoded = [encode(operation) for operation in self._operations]
        longest = max(len(one.words) for one in encoded)
        self.table = np.zeros((threads, len(encoded), longest), np.int64)
        """The words of each operation, as each thread sees them."""
        self.planes: dict[int, Plane] = {}
        """Each plane among the arguments, by where its words begin in one thread's flat table."""
        pointers = defaultdict(list)
        for index, (words, arguments) in enumerate(encoded):
            self.table[:, index, : len(words)] = words
            for word, value in arguments:
                place = index * longest + word
                if isinstance(value, Plane):
                    self.planes[place] = value
                    apart_bytes = value.per_thread * value.start.itemsize
                    self.table[:, index, word] += np.arange(threads) * apart_bytes
                    pointers[id(value.start)].append(place)
                elif isinstance(value, np.ndarray):
                    pointers[id(value)].append(place)
        thread_starts = np.arange(threads)[:, None] * self.table[0].size
        self._pointers = {key: thread_starts + places for key, places in pointers.items()}

    def point(self, placeholder: np.ndarray, array: np.ndarray) -> None:
        """Let the arguments that were given as `placeholder` point to `array` instead.

        It must have the same layout, and the caller must keep it until the program has run.
        """
        self.table.put(self._pointers[id(placeholder)], array.ctypes.data)

    def run(self) -> None:
        own_crew(len(self.table)).run(self.table, self.passes)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a running pipeline cannot be copied or pickled; make a new one")
