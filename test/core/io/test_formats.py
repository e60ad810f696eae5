import json
import shutil

import av
import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from evsnn_core import Events, open_recording
from evsnn_core.io.excerpt import excerpt
from evsnn_core.io.messages.codecs import PayloadDecoder
from file_writers import parts
from support import (
    EPOCH_NS,
    HEIGHT,
    MS,
    WIDTH,
    all_events,
    assert_same_events,
    evsnn,
    joined,
    random_events,
    read_folder,
    shared,
    shifted,
)
from writers import FORMATS, evt3_words, payload, ros1, write

SENSOR_TIME = (
    *("evt2", "evt3", "old-packet-name", "raw-2", "raw-21", "raw-legacy", "raw-3"),
    *("aedat2", "es", "es-atis", "nmnist", "v2e"),
)


@pytest.fixture(scope="module")
def scene(views):
    return joined(views[:12])


@pytest.mark.parametrize(
    ("name", "start_ns"),
    [
        (name, start_ns)
        for name in FORMATS
        for start_ns in (0, EPOCH_NS)
        if not (start_ns and name in SENSOR_TIME)
    ],
)
def test_one_scene_gives_the_same_events_in_each_format(name, start_ns, scene, tmp_path):
    events = shifted(scene, start_ns - EPOCH_NS)
    path = write(name, tmp_path, events)
    recording = open_recording(path)
    assert_same_events(all_events(path), events)
    size = (240, 180) if name == "aedat2" else (WIDTH, HEIGHT)
    assert (recording.width, recording.height, recording.frame_count) == (*size, 0)
    since_ns = events.t_ns - events.t_ns[0]
    part = Events.join(list(excerpt(recording, 0.1, 0.25).events()))
    assert_same_events(part, events[(since_ns >= 100 * MS) & (since_ns < 250 * MS)])


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("shake.bag", {"last_ns": 1504645186940778000, "frames": 72}),
        ("sharp.bag", {"frames": 44}),
        ("evt3-vga.bag", {"triggers": 4157}),
        (
            "cradle.aedat4",
            {
                "width": 346,
                "events": 319_512,
                "on_events": 166_736,
                "frames": 13,
                "first_ns": 1643243628737093000,
                "last_ns": 1643243629248083000,
            },
        ),
        (
            "evt2-vga.raw",
            {
                "width": 640,
                "height": 480,
                "events": 539_481,
                "on_events": 367_855,
                "first_ns": 1317888000,
                "last_ns": 1367888000,
            },
        ),
        (
            "evt3-hd.raw",
            {
                "width": 1280,
                "height": 720,
                "events": 219_596,
                "on_events": 115_532,
                "first_ns": 11718656000,
                "duration_s": pytest.approx(0.0088, abs=5e-5),
            },
        ),
        (
            "ecd-slider",
            {
                "width": 240,
                "height": 180,
                "events": 50_000,
                "on_events": 21_147,
                "frames": 5,
                "first_ns": 3811000,
                "last_ns": 174156000,
            },
        ),
    ],
)
def test_real_recordings_give_their_known_facts(name, facts):
    found = json.loads(evsnn("info", shared(f"recordings/{name}"), "--json").stdout)
    assert {key: found[key] for key in facts} == facts


def test_frames_calibration_and_imu_come_along(tmp_path):
    slider = shutil.copytree(shared("recordings/ecd-slider"), tmp_path / "slider")
    (slider / "imu.txt").write_text("0.01 0.1 -9.8 0.2 0.01 0.02 0.03\r\n")
    for path in (
        slider,
        slider / "events.txt",
        shutil.make_archive(slider, "zip", tmp_path, "slider"),
    ):
        recording = open_recording(path)
        assert [frame.t_ns for frame in recording.frames()][:2] == [0, 38766001]
        assert (recording.calibration().k[0], recording.calibration().d[0]) == (
            335.419462958,
            -0.138592767408,
        )
        (sample,) = recording.imu()
        assert (sample.t_ns, sample.values[13], sample.values[26]) == (10 * MS, 0.01, -9.8)
    cradle = open_recording(shared("recordings/cradle.aedat4"))
    assert next(cradle.frames()).t_ns == 1643243628767800000  # The middle of its exposure.
    assert next(cradle.imu()).values[13] == pytest.approx(np.radians(-1.3275145))


@pytest.mark.parametrize("name", ["mvsec", "event_utils", "evreal", "extracted"])
def test_arrays_of_frames_are_read_and_score_as_the_bags_do(name, bag, views, tmp_path):
    images = np.array([view.image for view in views])
    seconds = np.array([view.packet.header_ns for view in views]) / 1e9
    path = tmp_path / "set.h5" if name == "extracted" else write(name, tmp_path, joined(views))
    if name == "extracted":
        evsnn("extract", bag, "-o", path)
    elif name == "evreal":
        np.save(path / "images.npy", images[..., None])
        np.save(path / "images_ts.npy", seconds[:, None])
    else:
        with h5py.File(path, "a") as file:
            if name == "mvsec":
                file["davis/left"].update(image_raw=images, image_raw_ts=seconds)
                file["davis/left"].update(imu=[[0, 0, 9.8, 0.1, 0, 0]], imu_ts=seconds[:1])
            for number, image in enumerate(images if name == "event_utils" else ()):
                file.create_dataset(f"images/image{number:09d}", data=image).attrs["timestamp"] = (
                    seconds[number]
                )
    recording = open_recording(path)
    assert [frame.t_ns for frame in recording.frames()] == [view.packet.header_ns for view in views]
    np.testing.assert_array_equal([frame.image for frame in recording.frames()], images)
    assert [(one.values[13], one.values[27]) for one in recording.imu()] == [(0.1, 9.8)] * (
        name == "mvsec"
    )


def test_m3ed_brings_its_calibration_and_imu(scene, tmp_path):
    with h5py.File(path := write("m3ed", tmp_path, scene), "a") as file:
        own = file.create_group("prophesee/left/calib")
        own.update(
            resolution=[128, 96],
            intrinsics=[90, 91, 64, 48],
            distortion_model="radtan",
            distortion_coeffs=[-0.1, 0, 0, 0],
        )
        file.create_group("ovc/imu").update(
            ts=[5, 10], accel=[[0, 9.8, 0], [np.nan] * 3], omega=np.ones((2, 3))
        )
    recording = open_recording(path)
    assert (recording.width, recording.size_source, recording.calibration().k[4]) == (
        128,
        "calibration",
        91,
    )
    assert [(one.t_ns, one.values[26]) for one in recording.imu()] == [(5000, 9.8)]


def test_m3eds_cameras_are_rectified_as_a_pair(scene, tmp_path):
    with h5py.File(path := write("m3ed", tmp_path, scene), "a") as file:
        file.copy("prophesee/left", "prophesee/right")
        for side, rightwards_m in (("left", 0), ("right", 0.12)):
            to_left = np.eye(4)
            to_left[0, 3] = rightwards_m
            own = file.create_group(f"prophesee/{side}/calib")
            own.update(resolution=[128, 96], intrinsics=[90, 90, 64, 48], distortion_coeffs=[0] * 4)
            own["T_to_prophesee_left"] = to_left
    pair = (open_recording(path, side=side).calibration() for side in ("left", "right"))
    assert [one.p[3] / one.p[0] for one in pair] == pytest.approx([0, -0.12])


def test_event_utils_colour_frames_are_blue_first(scene, tmp_path):
    with h5py.File(path := write("event_utils", tmp_path, scene), "a") as file:
        blue = np.full((HEIGHT, WIDTH, 3), [255, 0, 0], np.uint8)
        file.create_dataset("images/image0", data=blue).attrs.update(
            timestamp=1.0, type="color_bgr"
        )
    assert next(open_recording(path).frames()).image[0, 0] == 29


def test_an_fpv_folder_numbers_its_rows_and_gives_the_turn_rate_first(scene, views, tmp_path):
    path = write("ecd", tmp_path, scene)
    Image.fromarray(views[0].image).save(path / "a.png")
    (path / "images.txt").write_text("# id timestamp image_name\n0 1540820236.03 a.png\n")
    (path / "imu.txt").write_text("7 1540820236.5 0.1 0.2 0.3 0 -9.8 0\n")
    (frame,) = open_recording(path).frames()
    (sample,) = open_recording(path).imu()
    assert (frame.t_ns, sample.t_ns) == (1540820236_030 * MS, 1540820236_500 * MS)
    assert (sample.values[13], sample.values[26]) == (0.1, -9.8)


def test_a_size_from_the_events_is_reported_and_not_fooled_by_a_stray(tmp_path):
    events = random_events(0, 50_000, 1270, 716)
    events.x[100] = 1308
    result = evsnn("info", write("e2calib", tmp_path, events), "--json")
    assert "took the size 1280x720 from the events" in result.stderr
    assert json.loads(result.stdout)["size_from"] == "events"


@pytest.mark.parametrize("name", ["ros1-None", "mono", "dvs_msgs", "e2calib", "evreal"])
def test_a_late_start_is_sought_and_not_read_up_to(name, tmp_path):
    events = random_events(
        0, 20_000 if name == "dvs_msgs" else 700_000, span_ns=20 * 10**6, start_ns=EPOCH_NS // 1000
    )
    events = Events(events.t_ns * 1000, *events.arrays[1:])
    recording = open_recording(write(name, tmp_path, events))
    first = next(recording.packets(EPOCH_NS + 19_000 * MS)).events
    assert EPOCH_NS + 10_000 * MS < first.t_ns[0] <= EPOCH_NS + 19_000 * MS


@given(
    st.sampled_from(["evt2", "evt3", "libcaer", "libcaer_cmp", "mono"]),
    st.integers(1, 300),
    st.integers(0, 99),
)
def test_packets_decode_the_same_however_the_stream_is_cut(encoding, size, seed):
    events = random_events(seed, 600, span_ns=9 * 10**4)
    events = Events(events.t_ns * 1000, *events.arrays[1:])
    decoder = PayloadDecoder()
    pieces = [payload(encoding, part) for part in parts(events, size)]
    if encoding.startswith("evt"):  # These carry their state over, so any word can end a packet.
        stream = payload(encoding, events)[1]
        step = size * (4 if encoding == "evt2" else 2)
        pieces = [(0, stream[at : at + step]) for at in range(0, len(stream), step)]
    decoded = [
        decoder.decode(encoding, np.frombuffer(data, np.uint8), base_ns) for base_ns, data in pieces
    ]
    assert_same_events(Events.join(decoded), events)


def test_evt3_keeps_time_over_wraps_a_gap_and_padding():
    times_us = [t for t in range(0, 40 * 10**6, 10**5) if not 16_000_000 < t < 17_300_000]
    events = Events.of(np.array(times_us) * 1000, *np.ones((3, len(times_us))))
    stream = (b"\x99\x99" * 5).join(map(evt3_words, parts(events, 7)))
    assert_same_events(PayloadDecoder().decode("evt3", np.frombuffer(stream, np.uint8), 0), events)


@pytest.mark.parametrize("name", ["ros1-None", "ros1-LZ4", "mcap", "raw-3", "ecd"])
def test_what_is_whole_of_a_cut_file_is_read_and_the_cut_reported(name, views, tmp_path):
    events = shifted(joined(views), -EPOCH_NS)
    if name == "mcap":
        events = random_events(0, 400_000)
        events = Events(events.t_ns // 1000 * 1000, *events.arrays[1:])
    path = write("mono" if name == "mcap" else name, tmp_path, events)
    if path.is_dir():
        path = next(one for one in path.iterdir() if one.suffix in (".mcap", ".txt"))
    whole = path.read_bytes()
    end = whole.rindex(b"\n", 0, len(whole) * 2 // 3) + 11 if name == "ecd" else len(whole) * 2 // 3
    path.write_bytes(whole[: end - (end + len(whole) + 1) % 2])
    result = evsnn("info", path, "--json")
    assert "cut short" in result.stderr and len(events) / 3 < json.loads(result.stdout)[
        "events"
    ] < len(events)
    assert_same_events(all_events(path), events[: json.loads(result.stdout)["events"]])


@pytest.mark.parametrize(
    "name", ["mvsec", "evreal", "zip", "gzip", "npy-tall", "mat-table", "dvs_msgs"]
)
def test_other_cut_files_are_one_line_errors(name, scene, tmp_path):
    path = write(name, tmp_path, scene)
    file = max(path.iterdir(), key=lambda one: one.stat().st_size) if path.is_dir() else path
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    (line,) = [
        one for one in evsnn("info", path, status=1).stderr.splitlines() if "took the" not in one
    ]
    assert line.startswith("Error: ") and "scene" in line


def test_absurd_claims_are_refused_before_any_allocation(scene, tmp_path):
    with h5py.File(tmp_path / "hollow.h5", "w") as file:
        for name in "txyp":
            file.create_dataset(name, (2**31,), "i8", chunks=(1024,))
    (tmp_path / "wide.raw").write_text("% evt 3.0\n% geometry 65535x65535\n")
    (tmp_path / "new.raw").write_text("% evt 4.0\n")
    with h5py.File(tmp_path / "studio.hdf5", "w") as file:
        file["CD/events"] = [0]
    (tmp_path / "movie.avi").write_text("RIFF")
    with h5py.File(tmp_path / "coarse.h5", "w") as file:
        file["davis/left/events"] = np.float32([[1, 1, 1.5e9, 1]])
    bag = ros1(tmp_path / "many", scene[:10])
    bag.write_bytes(
        bag.read_bytes().replace(
            np.uint32([HEIGHT, WIDTH, 10]).tobytes(), np.uint32([HEIGHT, WIDTH, 2**31]).tobytes()
        )
    )
    for name, cause in {
        "hollow.h5": "claims 2147483648 events but holds none",
        "wide.raw": "each side must be 1 to 4096",
        "new.raw": "EVT 4.0",
        "studio.hdf5": "no table of t, x, y and polarity",
        "movie.avi": "not of a known kind",
        "coarse.h5": "steps of 128 s",
        "many.bag": "bytes but needs",
    }.items():
        assert cause in evsnn("info", tmp_path / name, status=1).stderr


def test_a_video_can_show_events_and_frames_beside_the_picture(bag, views, tmp_path):
    for output in ("out", "out.mp4"):
        evsnn(
            "reconstruct",
            bag,
            "-o",
            tmp_path / output,
            "--beside=events",
            "--beside=frames",
            "--start=0.5",
        )
    events, _, frame = np.hsplit(read_folder(tmp_path / "out")[1][-1], 3)
    assert set(events.ravel()) == {0, 128, 255}
    np.testing.assert_array_equal(frame, views[-1].image)
    with av.open(str(tmp_path / "out.mp4")) as video:
        assert [(one.width, one.format.name) for one in video.decode()] == [
            (3 * WIDTH, "yuv420p")
        ] * 15
