"""Stale starts, jumps in time, and frames that do not fit their events."""

import json

import av
import h5py
import numpy as np
import pytest
from PIL import Image

from evsnn_core import Events, open_recording
from evsnn_core.camera.packets import Packet
from evsnn_core.io.excerpt import excerpt
from evsnn_core.io.time_lists import parse_seconds
from evsnn_core.io.writers.bag import write_bag
from file_writers import parts
from support import (
    EPOCH_NS,
    HEIGHT,
    MS,
    WIDTH,
    assert_same_events,
    evsnn,
    joined,
    needs_training_extra,
    read_folder,
    shifted,
)
from writers import write

HOUR_NS = 3600 * 10**9


def facts(path, *options):
    return json.loads(evsnn("info", path, "--json", *options).stdout)


@pytest.mark.parametrize("name", ["npy-dv", "bag"])
@pytest.mark.parametrize("count", [3, 4000])
@pytest.mark.parametrize("by_ns", [HOUR_NS, 300 * MS, -5000 * MS, -HOUR_NS])
def test_a_stale_buffer_moves_neither_info_nor_a_span(views, tmp_path, name, count, by_ns):
    events = joined(views[:12])
    stored = Events.join([shifted(events[:count], by_ns), events])
    if name == "bag":
        with write_bag(path := tmp_path / "stale.bag") as bag:
            for number, part in enumerate(parts(stored, 200)):
                bag.events("/events", Packet(part, WIDTH, HEIGHT, EPOCH_NS + number * MS))
    else:
        path = write(name, tmp_path, stored)
    found = facts(path)
    first_ns, last_ns = events.t_ns[[0, -1]]
    assert (found["first_ns"], found["last_ns"]) == (first_ns, last_ns)
    assert found["duration_s"] == (last_ns - first_ns) / 1e9
    recording = open_recording(path)
    for start_s, end_s in ((0.1, None), (None, 0.35)):
        since_s = (events.t_ns - first_ns) / 1e9
        wanted = events[(since_s >= (start_s or 0)) & (since_s < (end_s or 1))]
        assert_same_events(Events.join(list(excerpt(recording, start_s, end_s).events())), wanted)


@pytest.mark.parametrize("gap_ns", [9 * HOUR_NS, -HOUR_NS])
def test_two_takes_lose_no_frame_of_a_video_and_no_event_uncounted(views, tmp_path, gap_ns):
    take = joined(views[:5])
    path = write("npy-dv", tmp_path, Events.join([take, shifted(take, gap_ns)]))
    assert facts(path)["first_ns"] == take.t_ns[0]
    assert facts(path)["duration_s"] == 2 * np.ptp(take.t_ns) / 1e9
    said = evsnn("reconstruct", path, "-o", tmp_path / "out").stderr
    stamps = list(map(parse_seconds, (tmp_path / "out/timestamps.txt").read_text().split()))
    assert f"{(take.t_ns >= stamps[3]).sum()} events just before a jump" in said
    evsnn("reconstruct", path, "-o", tmp_path / "out.mp4")
    with av.open(str(tmp_path / "out.mp4")) as video:
        times_s = [one.time for one in video.decode()]
    np.testing.assert_allclose(times_s, np.arange(len(stamps)) / 30, atol=1e-3)


@pytest.mark.parametrize("name", ["mvsec", "evreal"])
@pytest.mark.parametrize(("stamps", "frames"), [(6, 5), (4, 6)])
def test_unequal_stamps_and_frames_are_never_paired(views, tmp_path, name, stamps, frames):
    path = write(name, tmp_path, joined(views[:6]))
    images = np.array([view.image for view in views[:frames]])
    seconds = np.array([view.packet.header_ns / 1e9 for view in views[:stamps]])
    if name == "evreal":
        np.save(path / "images.npy", images)
        np.save(path / "images_ts.npy", seconds)
    else:
        with h5py.File(path, "a") as file:
            file["davis/left"].update(image_raw=images, image_raw_ts=seconds)
    cause = f"{stamps} stamps for {frames} frames"
    assert cause in evsnn("extract", path, "-o", tmp_path / "set.h5", status=1).stderr
    assert cause in evsnn("info", path, "--start", 0.01).stderr
    assert "Wrote 6 frames" in evsnn("reconstruct", path, "-o", tmp_path / "out").stdout


def write_views(path, views, events_behind_ns=0, odd=()):
    with write_bag(path) as bag:
        for number, (packet, image) in enumerate(views):
            events = shifted(packet.events, -events_behind_ns)
            header_ns = int(packet.events.t_ns[0])
            bag.events("/dvs/events", Packet(events, WIDTH, HEIGHT, header_ns))
            image = image[1:].copy() if number in odd else image
            bag.image("/dvs/image_raw", packet.header_ns, "camera", image)
    return path


@pytest.mark.parametrize("odd", [0, 4])
def test_a_frame_of_another_size_is_left_out(views, tmp_path, odd):
    path = write_views(tmp_path / "odd.bag", views[:8], odd=[odd])
    result = evsnn("extract", path, "-o", tmp_path / "set.h5")
    assert f"left out a frame of {WIDTH}x{HEIGHT - 1}" in result.stderr
    kept = [view.packet.header_ns for number, view in enumerate(views[:8]) if number != odd]
    assert [one.t_ns for one in open_recording(tmp_path / "set.h5").frames()] == kept
    path = write_views(tmp_path / "all.bag", views[:8], odd=range(8))
    assert (
        "the frames are 100x69" in evsnn("extract", path, "-o", tmp_path / "x.h5", status=1).stderr
    )


def test_a_frame_that_cannot_be_read_is_left_out(views, tmp_path):
    path = write("ecd", tmp_path, joined(views[:4]))
    for number in (1, 2, 4):
        Image.fromarray(views[number].image).save(path / f"{number}.png")
    (path / "images.txt").write_text("".join(f"1700000000.0{2 * n} {n}.png\n" for n in range(1, 5)))
    result = evsnn("extract", path, "-o", tmp_path / "set.h5")
    assert "3.png" in result.stderr and "3 frames" in result.stdout


@pytest.fixture(scope="module")
def two_clocks(views, tmp_path_factory):
    """One scene with its events in the headers' clock, and in the sensor's."""
    folder = tmp_path_factory.mktemp("clocks")
    return [
        write_views(folder / f"{name}.bag", views[:8], behind_ns)
        for name, behind_ns in (("wall", 0), ("sensor", EPOCH_NS - 83 * 10**9))
    ]


def test_sensor_time_events_get_the_same_frames_beside_them(two_clocks, tmp_path):
    for path in two_clocks:
        evsnn("reconstruct", path, "-o", tmp_path / path.stem, "--beside=frames", "--start=0.05")
    wall, sensor = (read_folder(tmp_path / path.stem)[1] for path in two_clocks)
    np.testing.assert_array_equal(wall, sensor)
    assert len({one[:, WIDTH:].tobytes() for one in sensor}) >= 6


def test_sensor_time_events_score_the_same(two_clocks):
    needs_training_extra()
    lines = evsnn("evaluate", *two_clocks, "--no-lpips", "--json").stdout.splitlines()
    wall, sensor = map(json.loads, lines[:2])
    assert wall["frames"] == sensor["frames"]
