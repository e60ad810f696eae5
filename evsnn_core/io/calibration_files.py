"""Reads the calibration files of ROS's camera_calibration and of Kalibr."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml.error import YAMLError

from evsnn_core.camera.calibration import Calibration, pinhole
from evsnn_core.errors import SettingsError
from evsnn_core.io.text_files import read_yaml

_PAIR = ("cam0", "cam1")


def read_calibration(path: Path | str, camera: str = "", *, is_right: bool = False) -> Calibration:
    """`camera` chooses within a Kalibr chain. Without it, cam0 is the left and cam1 the right."""
    path = Path(str(path).removeprefix("file://")).expanduser()
    try:
        fields = read_yaml(path)
        if "camera_matrix" in fields:
            return _from_ros(fields)
        usual_camera = "cam1" if is_right and "cam1" in fields else "cam0"
        return from_kalibr(fields, camera or usual_camera)
    except KeyError as error:
        raise SettingsError(
            f"{path} is not a ROS or Kalibr calibration: it lacks {error}"
        ) from None
    except (OSError, YAMLError, TypeError, ValueError, SettingsError) as error:
        raise SettingsError(f"calibration {path}: {' '.join(str(error).split())}") from error


def _from_ros(fields: dict[str, Any]) -> Calibration:
    def optional_matrix(name: str) -> Any:
        return fields[name]["data"] if name in fields else ()

    d = optional_matrix("distortion_coefficients")
    r = optional_matrix("rectification_matrix")
    p = optional_matrix("projection_matrix")
    size = int(fields["image_width"]), int(fields["image_height"])
    model = str(fields.get("distortion_model", ""))
    return Calibration.of(size, fields["camera_matrix"]["data"], model, d, r, p)


def _pinhole(camera: dict[str, Any]) -> np.ndarray:
    if camera["camera_model"] != "pinhole":
        raise SettingsError(f"CameraInfo cannot hold the camera model {camera['camera_model']!r}")
    return pinhole(*camera["intrinsics"])


def _imu_to_camera(camera: dict[str, Any]) -> np.ndarray:
    if "T_cam_imu" in camera:
        return np.array(camera["T_cam_imu"], float).reshape(4, 4)
    return np.linalg.inv(np.array(camera["T_imu_cam"], float).reshape(4, 4))


def _left_to_right(left: dict[str, Any], right: dict[str, Any]) -> np.ndarray:
    # OpenVINS' chains place each camera only against the IMU, in one direction or the other.
    if "T_cn_cnm1" not in right and right.keys() & {"T_cam_imu", "T_imu_cam"}:
        return np.asarray(_imu_to_camera(right) @ np.linalg.inv(_imu_to_camera(left)))
    return np.array(right["T_cn_cnm1"], float).reshape(4, 4)


def _rectification(chain: dict[str, Any], name: str, size: tuple[int, int]) -> tuple[Any, Any]:
    """The matrices R and P that bring one camera's rows into line with the other's."""
    import cv2

    motion = _left_to_right(chain["cam0"], chain["cam1"])
    rotation = motion[:3, :3]
    translation = motion[:3, 3:]
    if not translation.any():
        raise SettingsError("cam0 and cam1 are in the same place")
    left = _pinhole(chain["cam0"])
    right = _pinhole(chain["cam1"])
    undistorted = np.zeros(5)
    left_r, right_r, left_p, right_p, *_ = cv2.stereoRectify(
        left, undistorted, right, undistorted, size, rotation, translation
    )
    return (left_r, left_p) if name == "cam0" else (right_r, right_p)


def from_kalibr(chain: dict[str, Any], name: str) -> Calibration:
    """The calibration of one camera in a Kalibr chain, rectified if it is one of a stereo pair."""
    own = chain[name]
    width, height = map(int, own["resolution"])
    # MVSEC's files come with their rectification.
    r = own.get("rectification_matrix", ())
    p = own.get("projection_matrix", ())
    is_stereo = "cam1" in chain and chain["cam0"]["resolution"] == chain["cam1"]["resolution"]
    if not p and name in _PAIR and is_stereo:
        r, p = _rectification(chain, name, (width, height))
    model = str(own["distortion_model"])
    d = own.get("distortion_coeffs", ())
    return Calibration.of((width, height), _pinhole(own), model, d, r, p)
