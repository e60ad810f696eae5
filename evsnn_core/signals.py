"""Makes SIGINT and SIGTERM end a command or a node promptly, even while it compiles.

Python runs a signal handler only between bytecodes of the main thread, so a long LLVM call delays
it, and an exception raised inside one of LLVM's callbacks is printed and then ignored. During a
compilation, a signal therefore ends the process directly, from a watcher thread if necessary.
"""

from __future__ import annotations

import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NoReturn

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_POLL_INTERVAL_S = 0.02
_active_compilations: list[None] = []
"""One item for each compilation in any thread. A list, since `append` and `pop` are atomic."""


def begin_compilation() -> None:
    _active_compilations.append(None)


def end_compilation() -> None:
    _active_compilations.pop()


@contextmanager
def mark_compilation() -> Iterator[None]:
    """Treat the block as a compilation. `jit` already reports those of numba."""
    begin_compilation()
    try:
        yield
    finally:
        end_compilation()


@contextmanager
def handle_stop_signals(
    request_stop: Callable[[int], object],
    prepare_exit: Callable[[int], int],
    signal_numbers: Collection[int] = STOP_SIGNALS,
) -> Iterator[None]:
    """Call `request_stop(signal_number)` in the main thread, unless a compilation is active.

    If one is, or starts after the signal, call `prepare_exit(signal_number)` in any thread, and
    exit with the status that it returns, without unwinding the stack.
    """
    if threading.current_thread() is not threading.main_thread():
        yield  # Only the main thread can install handlers.
        return
    exit_lock = threading.RLock()
    is_closed = threading.Event()

    def exit_process(signal_number: int) -> NoReturn:
        status = 1
        with exit_lock:
            with suppress(BaseException):  # The exit must not depend on a successful cleanup.
                status = prepare_exit(signal_number)
                sys.stdout.flush()
            os._exit(status)

    def handle_signal(signal_number: int, _frame: object) -> None:
        if _active_compilations:
            exit_process(signal_number)
        request_stop(signal_number)

    def watch_signals(receiver: socket.socket) -> None:
        while received := receiver.recv(1):
            # A handler installed later, such as the trainer's, takes the signal over.
            if signal.getsignal(received[0]) is handle_signal:
                while not is_closed.wait(_POLL_INTERVAL_S):
                    if _active_compilations:
                        exit_process(received[0])

    with ExitStack() as cleanup:
        # Python's C-level handler writes the signal's number here at once. Windows needs a socket.
        receiver, sender = map(cleanup.enter_context, socket.socketpair())
        sender.setblocking(False)
        watcher = threading.Thread(
            target=watch_signals, args=[receiver], name="evsnn-signals", daemon=True
        )
        watcher.start()
        cleanup.callback(watcher.join)
        cleanup.callback(sender.shutdown, socket.SHUT_WR)
        cleanup.callback(is_closed.set)
        cleanup.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(sender.fileno()))
        for number in signal_numbers:
            cleanup.callback(signal.signal, number, signal.signal(number, handle_signal))
        yield
