"""What the node's inbox drops when it is full or late, and what it never drops."""

import pytest

from evsnn_ros.node.inbox import Inbox


class ManualClock:
    def __init__(self):
        self.time_s = 100.0

    def get_time_s(self):
        return self.time_s


def create_filled_inbox(clock, max_age_s=0.5):
    inbox = Inbox(10**6, max_age_s, clock.get_time_s)
    for data in (b"first", b"second", b"newest"):
        inbox.put_message("type", data)
    return inbox


def test_a_full_inbox_sheds_its_oldest_messages_but_no_command():
    inbox = Inbox(max_bytes=2500, max_age_s=0)
    inbox.put_command(print)
    for number in range(5):
        inbox.put_message("type", bytes([number]) * 1000)
    assert inbox.get() is print
    assert ([inbox.get().data[0] for _ in range(2)], inbox.dropped) == ([3, 4], 3)


@pytest.mark.parametrize(
    ("max_age_s", "age_s", "expected"),
    [(0.5, 0.5, (b"first", 0)), (0.5, 0.51, (b"newest", 2)), (0, 3600, (b"first", 0))],
)
def test_messages_past_max_age_are_dropped_except_the_newest(max_age_s, age_s, expected):
    clock = ManualClock()
    inbox = create_filled_inbox(clock, max_age_s)
    clock.time_s += age_s
    assert (inbox.get(timeout_s=0).data, inbox.dropped) == expected


def test_forgive_wait_restarts_the_message_age():
    clock = ManualClock()
    inbox = create_filled_inbox(clock)
    clock.time_s += 60
    inbox.forgive_wait()
    assert (inbox.get(timeout_s=0).data, inbox.dropped) == (b"first", 0)
    clock.time_s += 1
    assert (inbox.get(timeout_s=0).data, inbox.dropped) == (b"newest", 1)


def test_closed_inbox_returns_no_queued_message():
    inbox = create_filled_inbox(ManualClock())
    inbox.close()
    assert inbox.get() is None
