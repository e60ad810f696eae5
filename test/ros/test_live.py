"""A live camera's habits: silence, other clocks, glitches, triggers, and too many events."""

import time

import numpy as np
import pytest
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo

from evsnn_core import Events, Reconstructor, Settings
from evsnn_core.camera.packets import Packet, Trigger
from evsnn_core.io.messages.wire import encode_cdr_packet
from evsnn_core.network.architectures import pa_evsnn_rt
from evsnn_core.network.energy import count_operations
from evsnn_ros.messages import time_message
from evsnn_ros.player.outgoing import slices
from support import EPOCH_NS, HEIGHT, MS, WIDTH, joined, random_events, random_model, stamps_of

WINDOW_NS = 10**9 / 30


def packets(views, start_ns=EPOCH_NS, header_start_ns=None):
    """The views' events from another start, each header at its message's first event."""
    for view in views:
        t_ns, *rest = view.packet.events.arrays
        header_ns = int(t_ns[0]) - EPOCH_NS + (header_start_ns or start_ns)
        yield Packet(Events(t_ns - EPOCH_NS + start_ns, *rest), WIDTH, HEIGHT, header_ns)


def send(source, messages):
    for packet in messages:
        source.publish(encode_cdr_packet(packet))


def camera(ros, **parameters):
    ros.start_node(**parameters)
    return ros.connected("/evsnn/events")


def assert_on_one_grid(stamps):
    assert abs(np.diff(stamps) - WINDOW_NS).max() < 2 * MS


@pytest.mark.parametrize("has_wall_time", [True, False])
def test_frames_go_on_through_a_live_cameras_silence(ros, views, has_wall_time):
    infos = ros.listen(CameraInfo, "/evsnn/camera_info")
    source = camera(ros, max_lag_s=10)
    now_ns = time.time_ns() - 150 * MS
    start_ns = now_ns if has_wall_time else 5000 * MS
    send(source, packets(views[:5], start_ns, now_ns))
    ros.until(lambda: len(ros.images) >= 25, 10)
    stamps, images = ros.pictures()
    assert stamps[-1] < time.time_ns() and abs(stamps[0] - now_ns - WINDOW_NS) < MS
    np.testing.assert_array_equal(images[-1], images[6])
    later_ns = time.time_ns() - now_ns - 300 * MS
    send(source, packets(views[5:10], start_ns + later_ns, now_ns + later_ns))
    ros.until(lambda: ros.images[-1].data.tobytes() != images[-1].tobytes(), 10)
    assert_on_one_grid(stamps_of(ros.images))
    assert stamps_of(infos)[:20] == stamps[:20] and not infos[0].k.any()


def test_frames_keep_coming_when_events_are_rare(ros):
    source = camera(ros, max_lag_s=10)
    for _ in range(8):  # Too few for the timeline to believe them on their own.
        send(source, [Packet(Events.of([time.time_ns()], [5], [5], [1]), WIDTH, HEIGHT)])
        time.sleep(0.1)
    ros.until(lambda: len(ros.images) >= 40, 10)
    assert_on_one_grid(stamps_of(ros.images))


def test_a_paused_replay_gives_no_frames_until_its_clock_goes_on(ros, views):
    ticks = ros.node.create_publisher(Clock, "/clock", 10)
    source = camera(ros, use_sim_time=True, max_lag_s=10)
    ticks.publish(Clock(clock=time_message(EPOCH_NS + 166 * MS)))
    ros.until_report("no events")
    send(source, packets(views[:5]))
    ros.until_report(frames=4)
    ros.until_report("no events", frames=4)
    ticks.publish(Clock(clock=time_message(EPOCH_NS + 1160 * MS)))
    ros.until_report(frames=30)
    assert_on_one_grid(stamps_of(ros.images))


def test_a_bag_that_is_paused_or_loops_without_sim_time_keeps_rising_stamps(ros, model, views):
    source = camera(ros, max_lag_s=10)
    send(source, packets(views[:15]))
    ros.until_report("no events", frames=14)
    send(source, packets([*views[15:], *views]))
    ros.until_report(restarts=1, events=2 * len(joined(views)))
    stamps = stamps_of(ros.images)
    assert stamps[20] in [
        one.t_ns for one in Reconstructor(WIDTH, HEIGHT, model).push(joined(views))
    ]
    assert min(np.diff(stamps)) > 0 and ros.log.count("starting afresh") == 1


def test_glitches_and_jittered_headers_leave_the_pixels_alone(ros, model, views):
    source = camera(ros, max_lag_s=0)
    rng = np.random.default_rng(0)
    strays = [
        Events.of([t_ns], [x], [5], [1])
        for t_ns, x in ((10**13, 5), (-(10**9), 5), (400 * MS, 1308))
    ]
    for index, packet in enumerate(packets(views, 0, EPOCH_NS)):
        header_ns = packet.header_ns + int(rng.exponential(5 * MS))
        pieces = [packet.events[:1], packet.events[:0], packet.events[1:]]
        pieces += [strays[index // 10]] if index % 10 == 5 else []
        send(source, (packet._replace(events=one, header_ns=header_ns) for one in pieces))
    ros.until_report(frames=29, events_out_of_time=2, events_outside_sensor=1, restarts=0)
    expected = Reconstructor(WIDTH, HEIGHT, model).push(joined(views))
    np.testing.assert_array_equal(ros.pictures()[1], [frame.image for frame in expected])
    assert_on_one_grid(stamps_of(ros.images))


def test_a_stale_buffer_and_a_driver_restart_each_reset_once(ros, views):
    source = camera(ros, max_lag_s=0)
    send(source, packets(views[:1], 10**12, EPOCH_NS))
    send(source, packets(views[:10], 0, EPOCH_NS + 40 * MS))
    send(source, packets(views[:10], 0, EPOCH_NS + 3000 * MS))
    ros.until_report(restarts=2, frames=18)
    since_ms = (np.array(stamps_of(ros.images)) - EPOCH_NS) / MS
    assert since_ms[[0, 9]] == pytest.approx([73.3, 3033.3], abs=1)


def test_degenerate_windows_and_small_steps_back_give_frames_of_the_sensors_size(ros):
    source = camera(ros, max_lag_s=0, hold=False)
    clumps = [(0, 500), (40, 1), (38, 300), (110, 300), (107, 20), (170, 20)]
    for ms, count in clumps:
        events = random_events(ms, count, 33, 17, span_ns=1, start_ns=EPOCH_NS + ms * MS)
        send(source, [Packet(events, 33, 17, EPOCH_NS)])
    report = ros.until_report(frames=5, restarts=0, events_out_of_time=0)
    assert {image.shape for image in ros.pictures()[1]} == {(17, 33)}
    assert np.isfinite(float(report["spike_rate/overall"]))
    send(source, [Packet(events, 65535, 65535)])
    assert ros.until_report("each side must be 1 to 4096")["level"] == 2
    send(source, [Packet(random_events(0, 999, 640, 480, 1, EPOCH_NS + 180 * MS), 33, 17)])
    assert ros.until_report("outside the declared sensor size")["level"] == 2


def test_hardware_triggers_time_the_frames(ros, views):
    source = camera(ros, max_lag_s=0, trigger="rising")
    refusal = ros.set("events_per_frame", 1000)
    assert not refusal.successful and "trigger times the frames" in refusal.reason
    messages = list(packets(views[:12]))
    for packet in messages[2:11]:
        edges = [Trigger(packet.header_ns + ms * MS, ms == 3) for ms in (3, 9)]
        send(source, slices(packet._replace(triggers=edges)))
    ros.until(lambda: len(ros.images) == 9, 10)
    assert stamps_of(ros.images) == [packet.header_ns + 3 * MS for packet in messages[2:11]]


def test_parameters_change_live_and_bad_values_are_refused_with_the_reason(ros, views):
    source = camera(ros, max_lag_s=0)
    send(source, packets(views[:10]))
    ros.until_report(frames=9)
    for name, value, reason in (
        ("rate_hz", 0, "rate_hz cannot be 0"),
        ("tone_time_s", -1.0, "range"),
        ("hold", "no", "hold cannot be 'no'"),
        ("binning", 2, "read-only"),
    ):
        result = ros.set(name, value)
        assert not result.successful and reason in result.reason
    assert all(ros.set(*change).successful for change in (("rate_hz", 100), ("hold", False)))
    send(source, packets(views[10:20]))
    ros.until(lambda: len(ros.images) >= 40, 10)
    assert set(np.diff(stamps_of(ros.images[9:]))) == {10 * MS}


def test_a_large_sensor_is_binned_once_and_says_so(ros, views):
    source = camera(ros, threads=2, max_lag_s=10)
    send(source, (packet._replace(width=1280, height=720) for packet in packets(views[:4])))
    ros.until(lambda: ros.images)
    assert (ros.images[0].width, ros.images[0].height) == (640, 360)
    assert "640x360, with binning 2" in ros.log


def test_overload_merges_windows_before_it_drops_and_then_recovers(ros, views):
    source = camera(ros, model="evsnn", max_lag_s=60, binning=1, hold=False)
    wide = [packet._replace(width=346, height=260) for packet in packets(views)]
    send(source, wide[:20])
    report = ros.until_report("merging")
    assert (report["level"], report["dropped_messages"]) == (1, "0")
    ros.until_report(events=len(joined(views[:20])))
    assert len(ros.images) < 15
    last_ns = int(wide[19].events.t_ns[-1])

    def trickle():
        send(source, [wide[19]._replace(events=random_events(0, 1, span_ns=1, start_ns=last_ns))])
        return ros.reports[-1]["merged_windows"] == "1"

    ros.reports[-1]["merged_windows"] = "many"
    ros.until(trickle, 30)


@pytest.mark.parametrize(
    ("bias", "named"), [(-99, "silent layers: head"), (99, "saturated layers: head")]
)
def test_dead_layers_are_reported(ros, views, tmp_path, bias, named):
    model = random_model(pa_evsnn_rt((16,) * 4).graph)
    for name, array in model.weights.items():
        array[...] = 0 if name.endswith("weight") else array
        array[...] = bias if name.endswith("bias") else array
    model.save(tmp_path / "dead")
    source = camera(ros, model=tmp_path / "dead", max_lag_s=0)
    send(source, packets(views))
    report = ros.until_report(named)
    assert report["level"] == 1 and float(report["estimated_frame_energy_mj"]) > 0


@pytest.mark.parametrize("every_bin", [False, True])
def test_power_is_that_of_the_steps_taken(ros, views, every_bin):
    source = camera(ros, model="evsnn", rate_hz=10, binning=2, every_bin=every_bin, max_lag_s=0)
    ros.reports.clear()
    send(source, packets(views[:13]))
    ros.until(lambda: ros.reports and ros.reports[-1]["events"] == str(len(joined(views[:13]))))
    reports = [one for one in ros.reports if float(one["frame_rate_hz"])]
    frames = np.diff([0, *(int(one["frames"]) for one in reports)])
    seconds = frames / [float(one["frame_rate_hz"]) for one in reports]
    reported_mj = np.dot(seconds, [float(one["estimated_power_mw"]) for one in reports])
    alone = Reconstructor(WIDTH, HEIGHT, "evsnn", Settings(rate_hz=10, binning=2))
    operations = count_operations(alone.model.graph, WIDTH // 2, HEIGHT // 2)
    spent_j = [
        frame.steps * operations.energy_j(frame.spike_rates)
        for frame in alone.push(joined(views[:13]))
    ]
    assert reported_mj == pytest.approx(1000 * sum(spent_j), rel=0.01)
