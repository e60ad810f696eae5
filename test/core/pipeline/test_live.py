"""One trouble at a time, on a fake clock."""

import numpy as np
import pytest

from evsnn_core import Reconstructor, Settings
from evsnn_core.errors import SettingsError
from evsnn_core.pipeline.live import Health, LiveStream
from evsnn_core.pipeline.silence import HostTime
from fake_robot import Driver, Robot
from support import EPOCH_NS, HEIGHT, MS, WIDTH, joined

S = 1000 * MS
FRAME_NS = S / 30
either_clock = pytest.mark.parametrize("has_wall_time", [False, True])


def running(model, settings=None, cued=False, **driver):
    stream = LiveStream(model, settings or Settings(threads=1), cued=cued)
    robot = Robot([stream], [Driver(**driver)])
    robot.run(1)
    return robot, stream, robot.drivers[0]


def stamps(images):
    return np.array([image.stamp_ns for image in images])


def assert_true(images):
    assert len(images) > 10
    assert max(abs(image.stamp_ns - image.truth_ns) for image in images) < 3 * MS


def assert_no_gaps(images):
    assert abs(np.diff(stamps(images)) - FRAME_NS).max() < MS


@either_clock
@pytest.mark.parametrize("stall_s", [0.4, 1.5, 2.5, 30])
def test_a_stall_and_its_backlog_leave_every_stamp_true(model, has_wall_time, stall_s):
    robot, stream, driver = running(model, has_wall_time=has_wall_time)
    driver.is_stalled = True
    robot.run(stall_s)
    driver.is_stalled = False
    robot.run(1)
    assert_true(robot.images[0])
    assert_no_gaps(robot.images[0])
    assert (stream.health, stream.losses.restarts) == (Health.ALIVE, 0)


def test_a_backlog_reaches_the_network_as_if_it_had_come_in_time(model, views):
    stream = LiveStream(model, Settings())
    shown = {}
    for index, view in enumerate(views):
        arrival_ns = views[20 if 8 <= index < 20 else index].packet.header_ns
        for now_ns in range(view.packet.header_ns, arrival_ns, 10 * MS) if index == 8 else ():
            shown |= dict(stream.tick(HostTime(now_ns, now_ns)))
        shown |= dict(stream.push(view.packet, HostTime(arrival_ns, arrival_ns)))
    expected = Reconstructor(WIDTH, HEIGHT, model).push(joined(views))
    assert list(shown) == [frame.t_ns for frame in expected]
    pairs = zip(shown.values(), expected, strict=True)
    is_same = [np.array_equal(one.image, other.image) for one, other in pairs]
    assert all(is_same[:7]) and not any(is_same[9:14]) and all(is_same[17:])


@either_clock
@pytest.mark.parametrize("by_s", [-5, 0.5, 5, 3600])
def test_a_packet_from_another_time_changes_no_stamp(model, has_wall_time, by_s):
    robot, stream, driver = running(model, has_wall_time=has_wall_time, events_a_packet=300)
    driver.glitches_ns = [round(by_s * S)]
    robot.run(1)
    assert_true(robot.images[0])
    assert_no_gaps(robot.images[0])
    assert (stream.losses.out_of_time, stream.losses.restarts) == (300, 0)


@pytest.mark.parametrize("by_s", [5, 3600])
def test_a_stale_first_buffer_holds_up_no_stamp(model, by_s):
    driver = Driver(has_wall_time=True, glitches_ns=[by_s * S] * 20)
    robot = Robot([LiveStream(model, Settings())], [driver])
    (images,) = robot.run(1)
    assert_true(images)
    assert images[-1].stamp_ns == pytest.approx(robot.host_ns, abs=50 * MS)


def test_a_camera_on_a_computer_whose_clock_is_ahead_keeps_that_clock(model):
    driver = Driver(has_wall_time=True)
    driver.sensor_ns += 40 * S
    assert_true(Robot([LiveStream(model, Settings())], [driver]).run(1.5)[0])


@either_clock
@pytest.mark.parametrize(
    ("trouble", "health", "held_s"),
    [({"is_running": False}, Health.GONE, 0.1), ({"is_losing": True}, Health.SILENT, 1.85)],
)
def test_a_dead_camera_looks_dead_until_it_returns(model, has_wall_time, trouble, health, held_s):
    robot, stream, driver = running(model, has_wall_time=has_wall_time)
    died_ns = robot.host_ns
    vars(driver).update(trouble)
    (held,) = robot.run(9)
    assert (held[-1].stamp_ns - died_ns) / S == pytest.approx(held_s, abs=0.04)
    assert stream.health is health
    returned_ns = robot.host_ns
    vars(driver).update(is_running=True, is_losing=False)
    (images,) = robot.run(1)
    assert 0 < images[0].stamp_ns - returned_ns < 40 * MS
    assert len(images) >= 29 and stream.health is Health.ALIVE


@pytest.mark.parametrize("sensor_s", [0, 9, 20, 500])
def test_a_driver_that_starts_again_gives_no_image_of_the_time_between(model, sensor_s):
    robot, _, driver = running(model)
    driver.is_running = False
    robot.run(6)
    returned_ns = robot.host_ns
    vars(driver).update(is_running=True, sensor_ns=sensor_s * S)
    (images,) = robot.run(1.5)
    assert_true(images)
    assert images[0].stamp_ns > returned_ns


def test_a_driver_that_never_sends_is_dead_and_no_driver_is_not(model):
    absent = Robot([LiveStream(model, Settings())], [Driver(is_running=False)])
    mute = Robot([LiveStream(model, Settings())], [Driver(is_losing=True)])
    assert absent.run(3) == mute.run(3) == [[]]
    assert (absent.streams[0].health, mute.streams[0].health) == (Health.WAITING, Health.SILENT)


@either_clock
def test_empty_packets_keep_frames_and_the_picture_for_minutes(model, has_wall_time):
    robot, stream, driver = running(model, has_wall_time=has_wall_time)
    driver.events_a_packet = 0
    robot.run(70)
    assert stream.health is Health.ALIVE
    driver.events_a_packet = 20
    robot.run(1)
    assert_no_gaps(robot.images[0])
    assert (len(robot.images[0]), stream.losses.restarts) == (pytest.approx(72 * 30, abs=1), 0)


def test_a_replay_that_pauses_is_not_guessed_at_but_its_empty_packets_count(model):
    driver = Driver(has_wall_time=True)
    driver.sensor_ns -= 1000 * S
    robot = Robot([LiveStream(model, Settings())], [driver])
    robot.run(1)
    driver.is_stalled = True
    assert robot.run(1) == [[]]
    driver.is_stalled = False
    robot.run(0.1)
    driver.events_a_packet = 0
    assert len(robot.run(1)[0]) == pytest.approx(26, abs=1)
    assert_no_gaps(robot.images[0])


def test_a_clock_that_is_set_back_a_little_stops_frames_until_stamps_are_new(model):
    robot, stream, _ = running(model)
    robot.host_ns -= 3 * S
    robot.run(0.1)
    assert robot.run(2) == [[]]
    assert stream.health is Health.WITHHOLDING
    assert_true(robot.run(2)[0])
    assert stream.health is Health.ALIVE


@either_clock
def test_a_clock_that_is_set_far_back_is_reported_and_a_reset_returns_to_it(model, has_wall_time):
    robot, stream, driver = running(model, has_wall_time=has_wall_time)
    robot.host_ns -= 3600 * S
    driver.sensor_ns -= 3600 * S * has_wall_time
    robot.run(2)
    assert stream.health is Health.AHEAD
    assert 0 < np.diff(stamps(robot.images[0])).min() < np.diff(stamps(robot.images[0])).max() < S
    stream.reset()
    assert_true(robot.run(1)[0])
    assert stream.health is Health.ALIVE


@either_clock
def test_a_reset_in_good_times_takes_no_stamp_back(model, has_wall_time):
    robot, stream, _ = running(model, has_wall_time=has_wall_time)
    stream.reset()
    robot.run(1)
    assert np.diff(stamps(robot.images[0])).min() > 0
    assert len(robot.images[0]) >= 58


def test_cues_get_their_frames_through_a_silence_and_none_once_the_camera_is_dead(model):
    robot, stream, driver = running(model, cued=True)
    asked = []
    given = []
    for index in range(100):
        driver.is_losing = index >= 20
        given += stamps(robot.run(0.05)[0]).tolist()
        asked.append(robot.host_ns - 20 * MS)
        given += [stamp_ns for stamp_ns, _ in stream.cue(asked[-1], robot.now)]
    assert given == asked[: 20 + 37]


@pytest.mark.parametrize("sends_empty_packets", [False, True])
def test_a_side_that_sends_nothing_is_not_held_beside_one_that_moves(
    model, views, sends_empty_packets
):
    left, right = LiveStream.pair(model, Settings())
    counts = [0, 0]
    for index, view in enumerate(views):
        now = HostTime(view.packet.header_ns, view.packet.header_ns)
        empty = view.packet._replace(events=view.packet.events[:0])
        counts[0] += len(list(left.push(view.packet, now)))
        if index < 10 or sends_empty_packets:
            counts[1] += len(list(right.push(view.packet if index < 10 else empty, now)))
        counts[1] += len(list(right.tick(now)))
    assert counts == [29, 25 if sends_empty_packets else 9]


def test_a_source_that_waits_gets_the_frames_of_its_packets_and_no_others(model, views):
    stream = LiveStream(model, Settings(), waits_for_us=True)
    frames = []
    for index, view in enumerate(views):
        frames += stream.push(view.packet, HostTime(view.packet.header_ns, index * 3 * S))
        frames += stream.tick(HostTime(view.packet.header_ns + S, (index * 3 + 1) * S))
    expected = Reconstructor(WIDTH, HEIGHT, model).push(joined(views))
    assert [stamp_ns for stamp_ns, _ in frames] == [frame.t_ns for frame in expected]


def test_settings_that_change_before_the_first_packet_hold(model, views):
    stream = LiveStream(model, Settings(rate_hz=60))
    stream.configure(Settings(rate_hz=60, events_per_frame=100))
    with pytest.raises(SettingsError, match="rate_hz would have no effect"):
        stream.configure(Settings(rate_hz=90, events_per_frame=100))
    packet = views[0].packet
    assert {frame.events for _, frame in stream.push(packet, HostTime(EPOCH_NS, 0))} == {100}
