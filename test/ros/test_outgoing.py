"""The order and the size of what the player sends."""

import numpy as np
import pytest

from evsnn_core import Events, open_recording
from evsnn_core.camera.packets import Packet
from evsnn_core.io.writers.bag import write_bag
from evsnn_ros.player.outgoing import outgoing, slices
from support import EPOCH_NS, MS, assert_same_events, joined, random_events, shifted, write_rig_bag

YEAR_2030_NS = 1_900_000_000 * 10**9


def test_each_slice_of_a_message_keeps_its_offset_from_the_hosts_clock():
    events = random_events(0, 5000, span_ns=35 * MS)
    pieces = list(slices(Packet(events, 100, 70, YEAR_2030_NS)))
    offsets_ns = [one.header_ns - int(one.events.t_ns[0]) - YEAR_2030_NS for one in pieces]
    assert len(pieces) == 4 and np.abs(offsets_ns).max() < MS


def test_events_play_on_past_frames_that_cannot_be_read(bag, views, tmp_path, caplog):
    (path := tmp_path / "odd.bag").write_bytes(bag.read_bytes().replace(b"mono8", b"yuv42"))
    items = outgoing({"": open_recording(path)}, 0, 0)
    assert_same_events(Events.join([item.content.events for item in items]), joined(views))
    assert "yuv42" in caplog.text


@pytest.mark.parametrize(("first_moved", "last_moved"), [(10, 10), (10, 29)])
def test_a_silence_sets_the_pace_and_a_packet_from_the_future_does_not(
    views, tmp_path, first_moved, last_moved
):
    with write_bag(tmp_path / "a.bag") as bag:
        for number, (packet, _) in enumerate(views):
            by_ns = 5000 * MS * (first_moved <= number <= last_moved)
            bag.events("/events", packet._replace(events=shifted(packet.events, by_ns)))
    items = list(outgoing({"": open_recording(tmp_path / "a.bag")}, 0, 0))
    assert np.diff([item.t_ns for item in items]).min() >= 0
    is_paced = [item.t_ns == item.content.events.t_ns[-1] for item in items]
    assert is_paced.count(False) == (4 if first_moved == last_moved else 0)


@pytest.mark.parametrize(("imu_after_s", "warns"), [(0, False), (-3600, True), (40, True)])
def test_an_imu_in_another_clock_is_reported(tmp_path, caplog, imu_after_s, warns):
    bag = write_rig_bag(tmp_path / "a.bag", imu_start_ns=EPOCH_NS + imu_after_s * 1000 * MS)
    list(outgoing({"": open_recording(bag)}, 0, 0))
    assert ("another clock" in caplog.text) == warns
