from types import SimpleNamespace

import numpy as np
import pytest
from rosbags import rosbag1, rosbag2

from evsnn_core import Events, open_recording
from evsnn_core.errors import RecordingError
from evsnn_core.io import Picture
from evsnn_core.io.images import gray_levels
from evsnn_core.io.recording import in_order
from support import (
    HEIGHT,
    WIDTH,
    all_events,
    assert_same_events,
    cdr_event_array,
    joined,
    random_events,
    shared,
    typestore,
)


def write_ros2(path, topics, storage="SQLITE3", kind="dvs_msgs/msg/EventArray", **size):
    with rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage]) as writer:
        for topic, events in topics.items():
            connection = writer.add_connection(topic, kind, typestore=typestore())
            for start in range(0, len(events), 20):
                writer.write(connection, start, cdr_event_array(events[start : start + 20], **size))
    return path


@pytest.mark.parametrize(
    ("name", "size", "count", "on_count", "first_ns", "sums"),
    [
        (
            "shake.bag",
            (240, 180),
            6_105_796,
            2_978_719,
            1504645177000003000,
            (704418533, 518408683),
        ),
        ("sharp.bag", (240, 180), 2_664_647, 1_266_551, None, None),
        ("evt3-vga.bag", (640, 480), 343_474, 125_183, 7139845000, None),
        ("libcaer-cmp-davis346", (346, 260), 571_266, 211_043, 1744227144732712000, None),
        (
            "libcaer-rollover",
            (640, 480),
            334_331,
            181_908,
            1702309120762236018,
            (111651612, 82801007),
        ),
        ("mono-legacy-type", (640, 480), 100, 50, 0, (34450, 26450)),
    ],
)
def test_real_recordings_give_their_known_answers(name, size, count, on_count, first_ns, sums):
    recording = open_recording(shared(f"recordings/{name}"))
    events = Events.join(list(recording.events()))
    assert (recording.width, recording.height) == size
    assert (len(events), (events.polarity > 0).sum()) == (count, on_count)
    assert first_ns in (None, events.t_ns[0])
    assert sums in (None, (events.x.sum(), events.y.sum()))


def test_real_recordings_give_their_known_times():
    def times(name):
        return all_events(shared(f"recordings/{name}")).t_ns

    compressed = times("libcaer-cmp-davis346")
    assert (compressed - compressed[0]).sum() == 335555680277 * 1000
    assert times("libcaer-rollover").view(np.uint64).sum() == 15762826572202229126
    assert times("mono-legacy-type").sum() == 4950000


def test_a_ros1_bag_gives_back_its_events_and_frames(bag, views):
    recording = open_recording(bag)
    assert (recording.width, recording.height, recording.frame_count) == (WIDTH, HEIGHT, 30)
    assert_same_events(all_events(bag), joined(views))
    for frame, view in zip(recording.frames(), views, strict=True):
        assert frame.t_ns == view.packet.header_ns
        np.testing.assert_array_equal(frame.image, view.image)


def test_iterators_can_take_turns_and_later_ones_parse_no_index(bag, views, monkeypatch):
    recording = open_recording(bag)
    for _ in range(2):
        together = zip(recording.events(), recording.frames(), views, strict=True)
        for events, frame, view in together:
            assert_same_events(events, view.packet.events)
            np.testing.assert_array_equal(frame.image, view.image)
        del together
        monkeypatch.delattr(rosbag1.Reader, "open", raising=False)


@pytest.mark.parametrize(
    ("encoding", "pixel", "gray"),
    [("bgr8", b"\xff\0\0", 29), ("rgb16", b"\xff\xff\0\0\0\0", 76), ("mono16", b"\x80\x80", 128)],
)
def test_frames_become_gray(encoding, pixel, gray):
    size = {"height": 2, "width": 1, "step": len(pixel) + 2, "is_bigendian": True}
    message = SimpleNamespace(encoding=encoding, data=(pixel + b"..") * 2, **size)
    assert gray_levels(message).tolist() == [[gray], [gray]]


@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
def test_a_ros2_bag_opens_by_folder_or_file_and_without_metadata(tmp_path, storage):
    events = random_events(0, 70)
    folder = write_ros2(tmp_path / "bag", {"/events": events}, storage)
    for path in (folder, *folder.iterdir()):
        assert_same_events(all_events(path), events)
    (folder / "metadata.yaml").unlink()
    assert_same_events(all_events(folder), events)


def test_the_left_topic_is_taken_and_any_other_choice_is_the_users(tmp_path):
    left = random_events(0, 30)
    right = random_events(1, 30)
    stereo = write_ros2(tmp_path / "stereo", {"/a/right/events": right, "/b/left/events": left})
    assert_same_events(all_events(stereo), left)
    assert_same_events(all_events(stereo, topic="a/right/events"), right)
    pair = {"/event_cam_0/events": left, "/event_cam_1/events": right}
    assert_same_events(all_events(write_ros2(tmp_path / "metavision", pair), side="right"), right)
    with pytest.raises(RecordingError, match="/cam0, /cam1"):
        open_recording(write_ros2(tmp_path / "pair", {"/cam0": left, "/cam1": right}))
    with pytest.raises(RecordingError, match=r"no event topic.*/text \(std_msgs/msg/String\)"):
        open_recording(write_ros2(tmp_path / "none", {"/text": left}, kind="std_msgs/msg/String"))


def test_a_missing_sensor_size_is_taken_from_the_events_or_the_user(tmp_path):
    path = write_ros2(tmp_path / "bag", {"/events": random_events(0, 900)}, width=0, height=0)
    recording = open_recording(path)
    assert (recording.size_source, next(recording.packets())[1:3]) == ("events", (WIDTH, HEIGHT))
    assert open_recording(path, size=(128, 96)).width == 128


@pytest.mark.parametrize("kept", [0, 0.001])
def test_a_bag_with_nothing_whole_is_an_error(bag, tmp_path, kept):
    whole = bag.read_bytes()
    (tmp_path / "cut.bag").write_bytes(whole[: int(len(whole) * kept)])
    with pytest.raises(RecordingError, match=r"cut\.bag"):
        all_events(tmp_path / "cut.bag")


@pytest.mark.parametrize(
    "stamps", [[1, 2, 99, 3, 4], [1, 2, 0, 3, 4], [1, 2, 2, 3, 4], [99, 1, 2, 3, 4]]
)
def test_a_frame_out_of_order_is_left_out(stamps):
    assert [frame.t_ns for frame in in_order(Picture(t, None) for t in stamps)] == [1, 2, 3, 4]
