"""Programs of line operations, and the threads that run them."""

import copy
import gc
import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evsnn_core.lines import Memory, Pass, Plane, Program, crew
from evsnn_core.lines.system import fetch, fetch_add, yield_processor

TIMEOUT_S = 60
"""Only a test that fails waits for this long."""
ARRIVED, IS_ABORTED = range(2)


class AddLineAbove(NamedTuple):
    """It adds to the target, so a line that ran twice or never would show."""

    target: Plane
    source: Plane

    def run(self, y):
        above = self.source.line(max(y - 1, 0))
        for x in range(self.target.width):
            self.target.line(y)[x] += self.source.line(y)[x] + above[x]


class Barrier(NamedTuple):
    """Blocks until every row has started, which takes as many threads as there are rows."""

    row_counts: Plane
    """Scratch, in which each thread counts its own rows."""
    counters: np.ndarray

    def run(self, y):
        self.row_counts.line(y)[0] += 1
        fetch_add(self.counters, ARRIVED, 1)
        while fetch(self.counters, ARRIVED) < self.row_counts.height:
            if fetch(self.counters, IS_ABORTED):
                break
            yield_processor()


def count_rows_per_thread(thread_count):
    """Run a `Barrier` of one row per thread, and return how many rows each thread ran."""
    row_counts = Memory(thread_count).scratch(thread_count, 1)
    counters = np.zeros(2, np.int64)
    program = Program([Pass(thread_count, [Barrier(row_counts, counters)])], thread_count)
    crew.own_crew(thread_count)  # Compile before the timer starts.
    timer = threading.Timer(TIMEOUT_S, counters.put, (IS_ABORTED, 1))
    timer.start()
    try:
        program.run()
    finally:
        timer.cancel()
    return row_counts.start[:: row_counts.per_thread].tolist()


def chain(picture, passes, threads):
    """A program in which each pass needs all of the one before, and the planes that it fills."""
    memory = Memory(threads)
    planes = [memory.plane(*picture.shape) for _ in range(passes + 1)]
    planes[0].view()[..., 0] = picture
    steps = [Pass(len(picture), [AddLineAbove(*planes[n : n + 2][::-1])]) for n in range(passes)]
    return Program(steps, threads), [plane.view()[..., 0] for plane in planes]


def gives_the_right_sums(height=40, passes=5, threads=3):
    expected = np.random.default_rng(height).integers(0, 9, (height, 21))
    program, planes = chain(expected, passes, threads)
    program.run()
    for _ in range(passes):
        expected = expected + np.vstack([expected[:1], expected[:-1]])
    return np.array_equal(planes[-1], expected)


@given(height=st.integers(1, 200), passes=st.integers(1, 12), threads=st.integers(1, 6))
def test_each_line_runs_once_and_after_the_pass_before(height, passes, threads):
    assert gives_the_right_sums(height, passes, threads)


@pytest.mark.parametrize("thread_count", [2, 5])
def test_every_thread_runs_rows(thread_count):
    assert count_rows_per_thread(thread_count) == [1] * thread_count


def test_programs_run_side_by_side_from_several_threads():
    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(gives_the_right_sums, range(1, 100)))
        assert list(pool.map(count_rows_per_thread, [3] * 6)) == [[1, 1, 1]] * 6


def helpers():
    return {thread for thread in threading.enumerate() if thread.name == "evsnn-helper"}


def test_helpers_leave_with_the_thread_that_they_help():
    before = helpers()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(count_rows_per_thread, 3).result() == [1, 1, 1]
        own = helpers() - before
    gc.collect()
    for helper in own:
        helper.join(timeout=TIMEOUT_S)
    assert len(own) == 2
    assert not own & helpers()


def test_sleeping_workers_wake_for_the_next_program():
    control_block = crew.own_crew(3)._board
    sleep_flags = control_block[crew._BOARD_WORDS + crew._IS_SLEEPING :: crew._WORKER_WORDS]
    for _ in range(3):
        deadline_s = time.monotonic() + TIMEOUT_S
        while sleep_flags.tolist() != [1, 1]:
            assert time.monotonic() < deadline_s
            time.sleep(0.001)
        assert count_rows_per_thread(3) == [1, 1, 1]


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_a_forked_process_can_run_programs():
    assert gives_the_right_sums()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(gives_the_right_sums).get(timeout=TIMEOUT_S)
        assert pool.apply_async(count_rows_per_thread, [3]).get(2 * TIMEOUT_S) == [1, 1, 1]


def test_an_argument_can_be_pointed_to_another_array():
    placeholder = Plane.of(np.zeros((1, 4), "f4"))
    target = Plane.of(np.zeros((1, 4), "f4"))
    program = Program([Pass(1, [AddLineAbove(target, placeholder)])], threads=2)
    other = np.float32([1, 2, 3, 4])
    program.point(placeholder.start, other)
    program.run()
    assert target.start.tolist() == [2, 4, 6, 8]


def test_a_program_refuses_to_be_copied_since_it_holds_addresses():
    program, _ = chain(np.ones((2, 2)), passes=1, threads=1)
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.deepcopy(program)
