"""The queue between the executor and the worker, bounded in bytes and in age."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

_OVERHEAD_BYTES = 200


class Message(NamedTuple):
    type_name: str
    data: bytes
    received_s: float
    dropped_before: int = 0
    """How many messages the inbox had dropped in all when it gave out this one."""

    @property
    def cost_bytes(self) -> int:
        return len(self.data) + _OVERHEAD_BYTES


Command = Callable[[], None]
"""Something for the worker's thread to do, such as a reset."""


class Inbox:
    """Drops the oldest messages. Commands keep their place in line and are never dropped."""

    def __init__(
        self, max_bytes: float, max_age_s: float, get_time_s: Callable[[], float] = time.monotonic
    ) -> None:
        self._get_time_s = get_time_s
        self._max_bytes = max_bytes
        self._max_age_s = max_age_s or float("inf")
        self._items: deque[Message | Command] = deque()
        self._changed = threading.Condition()
        self._bytes = 0
        self._forgiven_s = 0.0
        self.is_closed = False
        self.dropped = 0

    @property
    def has_messages(self) -> bool:
        return self._bytes > 0

    def put_message(self, type_name: str, data: bytes) -> None:
        message = Message(type_name, data, self._get_time_s())
        with self._changed:
            while self._bytes and self._bytes + message.cost_bytes > self._max_bytes:
                self._drop_oldest_message()
            self._bytes += message.cost_bytes
            self._items.append(message)
            self._changed.notify()

    def put_command(self, command: Command) -> None:
        with self._changed:
            self._items.append(command)
            self._changed.notify()

    def get(self, timeout_s: float | None = None) -> Message | Command | None:
        """Wait for the next item. None if none came in time, or once closed."""
        with self._changed:
            while True:
                self._changed.wait_for(lambda: self._items or self.is_closed, timeout_s)
                if self.is_closed or not self._items:
                    return None
                item = self._items.popleft()
                if not isinstance(item, Message):
                    return item
                self._bytes -= item.cost_bytes
                # The newest is always kept: a player that waits for its answer would hang.
                is_newest = not self.has_messages
                age_s = self._get_time_s() - max(item.received_s, self._forgiven_s)
                if is_newest or age_s <= self._max_age_s:
                    return item._replace(dropped_before=self.dropped)
                self.dropped += 1

    def forgive_wait(self) -> None:
        """Count the age of the waiting messages from now on, after a delay that was no overload."""
        self._forgiven_s = self._get_time_s()

    def close(self) -> None:
        with self._changed:
            self.is_closed = True
            self._changed.notify()

    def _drop_oldest_message(self) -> None:
        for index, item in enumerate(self._items):
            if isinstance(item, Message):
                del self._items[index]
                self._bytes -= item.cost_bytes
                self.dropped += 1
                return
