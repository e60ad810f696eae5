"""Reading calibrations, fitting them to a crop and binning, and rectifying by them."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from evsnn_core import Events, Reconstructor, Settings
from evsnn_core.camera.calibration import Calibration
from evsnn_core.camera.framing import Framing
from evsnn_core.errors import SettingsError
from evsnn_core.io.calibration_files import read_calibration
from support import HEIGHT, ROS_CALIBRATION, WIDTH, correlation, joined

K = np.array([[226.4, 0, 173.6], [0, 226.2, 133.7], [0, 0, 1]])
FISHEYE = [-0.048, 0.011, -0.055, 0.021]
MOTION = np.eye(4)
MOTION[:3] = np.column_stack(
    [Rotation.from_rotvec([0.01, -0.03, 0.02]).as_matrix(), [-0.1, 0.002, 0.001]]
)
KALIBR = (
    "".join(
        f"""{name}:
  camera_model: pinhole
  intrinsics: [226.4, 226.2, 173.6, 133.7]
  distortion_model: equidistant
  distortion_coeffs: {FISHEYE}
  resolution: [346, 260]
"""
        for name in ("cam0", "cam1")
    )
    + f"  T_cn_cnm1: {MOTION.tolist()}\n"
)


def read(tmp_path, contents, *camera):
    (tmp_path / "c.yaml").write_bytes(
        contents if isinstance(contents, bytes) else contents.encode()
    )
    return read_calibration(tmp_path / "c.yaml", *camera)


@given(
    st.integers(1, 5),
    st.integers(0, 40),
    st.integers(0, 40),
    st.integers(60, 200),
    st.integers(60, 150),
)
def test_a_point_projects_onto_the_bin_that_gets_its_events(binning, left, top, x, y):
    framing = Framing.of(346, 260, f"280x200+{left}+{top}", binning)
    framed = Calibration.of((346, 260), K).framed((346, 260), framing)
    moved = framing.apply(Events.of([0], [x], [y], [1]))
    ray = np.linalg.solve(K, [x, y, 1])
    for matrix in (np.reshape(framed.k, (3, 3)), np.reshape(framed.p, (3, 4))[:, :3]):
        offsets = (matrix @ ray)[:2] - [moved.x[0], moved.y[0]]
        assert abs(offsets).max() <= (binning - 1) / (2 * binning) + 1e-9
    assert (framed.width, framed.height) == (280 // binning, 200 // binning)


def test_cropping_and_binning_show_that_part_of_the_scene(model, views):
    settings = Settings(crop="81x60+10+6", binning=2)
    frame = Reconstructor(WIDTH, HEIGHT, model, settings).push(joined(views))[-1]
    truth = views[-2].image[6:66, 10:90].reshape(30, 2, 40, 2).mean((1, 3))
    assert correlation(frame.image, truth) > 0.75
    with pytest.raises(SettingsError, match="inside the 100x70 sensor"):
        Reconstructor(WIDTH, HEIGHT, model, Settings(crop="81x60+20+6"))


def test_a_calibration_for_another_size_is_refused_with_both():
    with pytest.raises(SettingsError, match=r"346x260.*640x480"):
        Calibration.of((346, 260), K).framed((640, 480), Framing.of(640, 480, "", 1))


@pytest.mark.parametrize(
    ("model", "d"), [("equidistant", FISHEYE), ("radtan", [-0.3, 0.1, 1e-3, -2e-3])]
)
def test_rectifying_puts_a_point_where_a_pinhole_sees_it(model, d):
    point = np.array([[[0.55, -0.4, 1.0]]])
    still = np.zeros(3)
    library = cv2.fisheye if model == "equidistant" else cv2
    seen = library.projectPoints(point, still, still, K, np.array(d))[0].ravel()
    y, x = np.indices((260, 346))
    spot = (255 * np.exp(-((x - seen[0]) ** 2 + (y - seen[1]) ** 2) / 4)).astype(np.uint8)
    flat = Calibration.of((346, 260), K, model, d).rectify(spot)
    ideal = (K @ point.ravel())[:2]
    assert np.hypot(*(seen - ideal)) > 10
    assert [np.average(axis, weights=flat) for axis in (x, y)] == pytest.approx(ideal, abs=0.3)


def test_a_kalibr_pair_is_rectified_onto_common_rows(tmp_path):
    left, right = (read(tmp_path, KALIBR, name) for name in ("cam0", "cam1"))
    point = np.array([0.4, -0.3, 2.0, 1.0])
    pixels = []
    for camera, seen in ((left, point), (right, MOTION @ point)):
        turned = np.reshape(camera.r, (3, 3)) @ seen[:3]
        pixels.append(np.reshape(camera.p, (3, 4))[:, :3] @ turned / turned[2])
    assert pixels[0][1] == pytest.approx(pixels[1][1])
    assert pixels[0][0] - pixels[1][0] == pytest.approx(-right.p[3] / turned[2])
    assert (left.p[3], right.p[3] / right.p[0]) == pytest.approx((0, -0.1), abs=1e-4)
    assert (left.distortion_model, left.d) == ("equidistant", tuple(FISHEYE))


@pytest.mark.parametrize("right_key", ["T_imu_cam", "T_cam_imu"])
@pytest.mark.parametrize("left_key", ["T_imu_cam", "T_cam_imu"])
def test_a_chain_may_place_its_cameras_by_the_imu(tmp_path, left_key, right_key):
    def line(key, imu_to_camera):
        matrix = imu_to_camera if key == "T_cam_imu" else np.linalg.inv(imu_to_camera)
        return f"  {key}: {matrix.tolist()}\n"

    left = np.eye(4)[[1, 2, 0, 3]]
    left[:3, 3] = 0.02, -0.03, 0.01
    chain = KALIBR.partition("  T_cn")[0].replace("cam1:", line(left_key, left) + "cam1:")
    chain = "%YAML:1.0 # for OpenCV\n" + chain + line(right_key, MOTION @ left)
    ours, usual = (read(tmp_path, text, "cam1") for text in (chain, KALIBR))
    assert ours.r + ours.p == pytest.approx(usual.r + usual.p)


def test_a_ros_file_reads_the_same_however_it_is_saved(tmp_path):
    clean = read(tmp_path, ROS_CALIBRATION)
    assert (clean.k[0], clean.d[0], clean.p[0], clean.width) == (80, -0.1, 75, WIDTH)
    windows = ROS_CALIBRATION.replace("\n", "\r\n")
    for contents in (
        windows.encode("utf-8-sig"),
        windows.encode("utf-16"),
        f"# é\n\n{windows}",
        f"%YAML:1.0 # OpenCV\n{windows}",
    ):
        assert read(tmp_path, contents) == clean


@pytest.mark.parametrize(
    ("contents", "named"),
    [
        ("", "calibration"),
        ("a: 1", "lacks 'cam0'"),
        ("a: [", "line 1"),
        (KALIBR.replace("pinhole", "omni"), "omni"),
        (KALIBR.replace("equidistant", "fov"), "fov"),
        (ROS_CALIBRATION.replace("[80,", "[.nan,"), "finite"),
        (ROS_CALIBRATION.replace("[80,", "[0,"), "focal"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, contents, named):
    with pytest.raises(SettingsError, match=named):
        read(tmp_path, contents)
