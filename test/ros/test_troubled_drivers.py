"""Stalls, time glitches and exits of a driver, through the real node on a stepped clock."""

import numpy as np
import pytest
from sensor_msgs.msg import Image

from stepped_node import SteppedNode, decode_preview_time_ns
from support import MS, stamps_of

S = 1000 * MS
FRAME_NS = S / 30
ERROR = 2


def wait_for_frames(ros, driver, messages):
    """Return the stamps of `messages`, once they hold every frame that the node has published."""
    ros.until(lambda: len(messages) == driver.worker.tally.frames)
    return stamps_of(messages)


def stall(node, driver, seconds):
    driver.is_stalled = True
    node.advance(seconds)
    driver.is_stalled = False


def assert_stamps_recover(ros, node, driver, previews):
    """After one more second, each stamp is the time of the events that its frame shows."""
    node.advance(1)
    stamps_ns = wait_for_frames(ros, driver, previews)[-12:]
    shown_ns = list(map(decode_preview_time_ns, previews[-12:]))
    assert None not in shown_ns
    assert np.abs(np.subtract(stamps_ns, shown_ns)).max() < 10 * MS
    assert 0 <= node.now_ns - stamps_ns[-1] < 2 * FRAME_NS


@pytest.mark.parametrize("has_wall_time", [True, False])
def test_stamps_recover_after_a_stall_a_future_packet_and_a_reset(ros, monkeypatch, has_wall_time):
    previews = ros.listen(Image, "/evsnn/events_preview")
    with SteppedNode(ros, monkeypatch, has_wall_time=has_wall_time) as node:
        (driver,) = node.drivers
        node.advance(0.5)
        stall(node, driver, 2.5)
        assert_stamps_recover(ros, node, driver, previews)
        driver.time_errors_ns = [5 * S]
        assert_stamps_recover(ros, node, driver, previews)
        report = ros.until_report(frames=len(previews))
        assert (report["events_out_of_time"], report["restarts"]) == ("300", "0")
        assert ros.call("reset").success
        assert driver.worker.stream.reconstructor.reached_ns is None
        assert_stamps_recover(ros, node, driver, previews)
        assert np.diff(wait_for_frames(ros, driver, ros.images)).min() > 0


def test_stereo_stamps_match_after_a_stall_and_stop_for_a_side_that_exits(ros, monkeypatch):
    sides = "left", "right"
    left, right = (ros.listen(Image, f"/evsnn/{side}/image_raw") for side in sides)
    previews = ros.listen(Image, "/evsnn/right/events_preview")
    with SteppedNode(ros, monkeypatch, sides, has_wall_time=False) as node:
        left_driver, driver = node.drivers
        driver.is_mute = True  # So that its frames would have another phase if it were alone.
        node.advance(0.05)
        driver.is_mute = False
        node.advance(0.5)
        stall(node, driver, 2.5)
        assert_stamps_recover(ros, node, driver, previews)
        right_stamps_ns = wait_for_frames(ros, driver, right)
        assert right_stamps_ns[-12:] == wait_for_frames(ros, left_driver, left)[-12:]

        driver.disconnect()
        exited_ns = node.now_ns
        node.advance(1)
        assert ros.until_report("/evsnn/right/events is gone")["level"] == ERROR
        assert wait_for_frames(ros, driver, right)[-1] < exited_ns + S / 4
        assert wait_for_frames(ros, left_driver, left)[-1] > node.now_ns - 2 * FRAME_NS


def test_images_follow_a_driver_that_empties_exits_returns_and_goes_mute(ros, monkeypatch):
    with SteppedNode(ros, monkeypatch) as node:
        (driver,) = node.drivers
        node.advance(0.5)

        driver.events_per_packet = 0
        node.advance(3)
        stamps_ns = wait_for_frames(ros, driver, ros.images)
        assert stamps_ns[-1] > node.now_ns - S / 4 and abs(np.diff(stamps_ns) - FRAME_NS).max() < MS
        assert ros.until_report(frames=len(stamps_ns))["level"] < ERROR

        driver.disconnect()
        exited_ns = node.now_ns
        node.advance(0.3)
        assert ros.until_report("is gone")["level"] == ERROR
        node.advance(1.5)

        driver.events_per_packet = 300
        driver.connect()
        returned_ns = node.now_ns
        node.advance(0.5)
        stamps_ns = wait_for_frames(ros, driver, ros.images)
        assert not [one for one in stamps_ns if exited_ns + S / 4 < one < returned_ns]
        assert stamps_ns[-1] > node.now_ns - 2 * FRAME_NS
        assert ros.until_report(frames=len(stamps_ns))["level"] < ERROR

        # DDS lists a killed driver's publisher until its lease expires.
        driver.is_mute = True
        muted_ns = node.now_ns
        node.advance(2.5)
        assert ros.until_report("has been silent")["level"] == ERROR
        last_stamp_ns = wait_for_frames(ros, driver, ros.images)[-1]
        assert muted_ns + 1.5 * S < last_stamp_ns < muted_ns + 2 * S
