"""Helpers that several test files share."""

import functools
import itertools
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from evsnn_core import Events, open_recording
from evsnn_core.camera.calibration import Calibration
from evsnn_core.camera.framing import Framing
from evsnn_core.camera.voxel import InputSpec, VoxelGrid
from evsnn_core.cli import main
from evsnn_core.io.recording import ImuSample
from evsnn_core.io.time_lists import read_stamps
from evsnn_core.io.writers.bag import write_bag
from evsnn_core.network.model import Model
from evsnn_core.pipeline.step_data import StepData
from evsnn_core.simulate.motion import Pace
from evsnn_core.simulate.rig import START_NS, Rig
from evsnn_core.simulate.textures import load_textures

ROOT = Path(__file__).parents[1]
EXCLUDED_GROUPS = os.environ.get(
    "EVSNN_TEST_EXCLUDE", "" if shutil.which("ros2") else "launch"
).split()
"""The test groups that this run leaves out. CONTRIBUTING.md lists them."""
WIDTH = 100
HEIGHT = 70
MS = 1_000_000
EPOCH_NS = START_NS
ROS_CALIBRATION = """image_width: 100
image_height: 70
camera_matrix: {rows: 3, cols: 3, data: [80, 0, 49.5, 0, 80, 34.5, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.1, 1e-3, 0, 0, 0]}
rectification_matrix: {rows: 3, cols: 3, data: [1, 0, 0, 0, 1, 0, 0, 0, 1]}
projection_matrix: {rows: 3, cols: 4, data: [75, 0, 49.5, 0, 0, 75, 34.5, 0, 0, 0, 1, 0]}
"""
KALIBR_PAIR = """cam0: &left
  camera_model: pinhole
  intrinsics: [81, 81, 50, 35]
  distortion_model: none
  resolution: [100, 70]
cam1:
  <<: *left
  intrinsics: [82, 82, 50, 35]
  T_cn_cnm1: [[1, 0, 0, -0.1], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
"""


def shared(name):
    """A file of the data that is not in the repository. CONTRIBUTING.md lists them."""
    folder = os.environ.get("EVSNN_TEST_DATA") or ROOT.parent / "shared"
    path = Path(folder).expanduser().absolute() / name
    if not path.exists():
        pytest.skip(f"needs {name} in the directory EVSNN_TEST_DATA; see CONTRIBUTING.md")  # noqa: TID251
    return path


def needs_training_extra():
    """Call before importing torch. A missing extra fails the test, unless the run excludes it."""
    if "train" in EXCLUDED_GROUPS:
        pytest.skip("EVSNN_TEST_EXCLUDE names train", allow_module_level=True)  # noqa: TID251


@functools.cache
def textures():
    return load_textures([], 6, seed=11)


def small_rig(pace, **options):
    return Rig(textures(), WIDTH, HEIGHT, pace, **{"seed": 3, "threshold": 0.15, **options})


def joined(views):
    return Events.join([view.packet.events for view in views])


def merged(*parts):
    events = Events.join(parts)
    return events[np.argsort(events.t_ns, kind="stable")]


def random_events(seed, count, width=WIDTH, height=HEIGHT, span_ns=100 * MS, start_ns=0):
    rng = np.random.default_rng(seed)
    t_ns = start_ns + np.sort(rng.integers(span_ns, size=count))
    return Events.of(t_ns, *(rng.integers(limit, size=count) for limit in (width, height, 2)))


def event_rows(events):
    """Each event as (t_ns, x, y, polarity)."""
    return list(zip(*(array.tolist() for array in events.arrays), strict=True))


def assert_same_events(first, second):
    for one, other in zip(first.arrays, second.arrays, strict=True):
        np.testing.assert_array_equal(one, other)


def assert_same_frames(first, second):
    assert [frame.t_ns for frame in first] == [frame.t_ns for frame in second]
    np.testing.assert_array_equal([one.image for one in first], [one.image for one in second])


def create_step_data(width, height, threads=1):
    grid = VoxelGrid(width, height, bins=3, threads=threads)
    return StepData(grid, Framing.of(width, height, crop="", binning=1))


def correlation(first, second):
    return np.corrcoef(np.ravel(first), np.ravel(second))[0, 1]


def evsnn(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def read_folder(folder):
    images = [np.asarray(Image.open(path)) for path in sorted(folder.glob("frame_*.png"))]
    return read_stamps(folder / "timestamps.txt"), images


@functools.cache
def typestore():
    """Rosbags' own serialiser, as a second opinion on the wire formats."""
    store = get_typestore(Stores.ROS2_HUMBLE)
    for path in (ROOT / "test/ros_from_pypi/msgs").glob("*/msg/*.msg"):
        store.register(get_types_from_msg(path.read_text(), f"{path.parts[-3]}/msg/{path.stem}"))
    return store


def cdr_event_array(events, frame_id="camera", width=WIDTH, height=HEIGHT):
    types = typestore().types
    time = types["builtin_interfaces/msg/Time"]
    event = types["dvs_msgs/msg/Event"]
    rows = event_rows(events)
    items = [event(x, y, time(*divmod(t_ns, 10**9)), sign > 0) for t_ns, x, y, sign in rows]
    header = types["std_msgs/msg/Header"](time(7, 9), frame_id)
    message = types["dvs_msgs/msg/EventArray"](header, height, width, items)
    return bytes(typestore().serialize_cdr(message, message.__msgtype__))


def random_model(graph, seed=0):
    """Weights on a coarse binary grid, so that both engines' sums round alike."""
    rng = np.random.default_rng(seed)
    weights = {}
    for name, shape in graph.weight_shapes().items():
        spread = 4 / np.sqrt(np.prod(shape[1:])) if len(shape) > 1 else 0.4
        centre = 1 if name.endswith(("running_var", "norm.weight")) else 0
        values = np.round(rng.normal(centre, spread, shape) * 256) / 256
        weights[name] = (abs(values) + 0.5 if centre else values).astype(np.float32)
    return Model(graph, InputSpec(max(graph.input_channels, 2), False), weights)


def engine_state(engine, graph):
    return {name: engine.read(name).copy() for name in graph.state_shapes(0, 0)}


def write_rig_bag(
    path, seconds=1, *, imu_hz=200, imu_start_ns=EPOCH_NS, right_has_only_events=False
):
    """A stereo bag with frames, calibration and IMU samples, each holding its own number."""
    moments = itertools.islice(small_rig(Pace.steady(60), stereo=True).film(), 30 * seconds)
    lens = np.array([[80, 0, 49.5], [0, 80, 34.5], [0, 0, 1]])
    with write_bag(path) as bag:
        for number in range(imu_hz * seconds):
            values = number + np.arange(37) / 64
            t_ns = imu_start_ns + number * 1000 * MS // imu_hz
            bag.imu("/davis/left/imu", ImuSample(t_ns, "imu", values))
        for views in moments:
            for side, shift, (packet, image) in zip(
                ("left", "right"), (0, -0.1), views, strict=True
            ):
                projection = lens @ np.column_stack([np.eye(3), [shift, 0, 0]])
                camera = Calibration.of((WIDTH, HEIGHT), lens, d=[-0.1], p=projection)
                bag.events(f"/davis/{side}/events", packet)
                if side == "right" and right_has_only_events:
                    continue
                bag.image(f"/davis/{side}/image_raw", packet.header_ns, side, image)
                bag.camera_info(f"/davis/{side}/camera_info", packet.header_ns, side, camera)
    return path


def write_glitched_bag(path, views, index, by_ns):
    """The views' events, with one message's times moved but not its header."""
    with write_bag(path) as bag:
        for number, (packet, _) in enumerate(views):
            events = shifted(packet.events, by_ns if number == index else 0)
            bag.events("/davis/left/events", packet._replace(events=events))
    return path


def stamps_of(messages):
    return [one.header.stamp.sec * 10**9 + one.header.stamp.nanosec for one in messages]


def all_events(path, **options):
    return Events.join(list(open_recording(path, **options).events()))


def shifted(events, by_ns):
    return Events(events.t_ns + by_ns, *events.arrays[1:])
