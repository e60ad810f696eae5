"""Writes published messages in the layout of the EuRoC data set, which most SLAM systems read."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from ruamel.yaml import YAML
from slam_scenes import Motion

from evsnn_core.arrays import Bytes
from evsnn_core.camera.events import NS_PER_S

TRUTH = Path("state_groundtruth_estimate0", "data.csv")


def _stamp_ns(message: Any) -> int:
    return int(message.header.stamp.sec * NS_PER_S + message.header.stamp.nanosec)


def _write_table(path: Path, columns: str, rows: Iterable[Sequence[object]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = [f"#timestamp [ns],{columns}", *(",".join(map(str, row)) for row in rows)]
    path.write_text("\n".join(lines) + "\n")


def write_camera(folder: Path, images: Sequence[Any], info: Any, shades: Bytes) -> None:
    """Write the mono8 `Image` messages and the `CameraInfo` of one camera of a parallel pair.

    `shades` [256] is what to write for each gray level.
    """
    (folder / "data").mkdir(parents=True)
    rows = [(stamp, f"{stamp}.png") for stamp in map(_stamp_ns, images)]
    for image, (_, name) in zip(images, rows, strict=True):
        gray = shades[np.asarray(image.data)].reshape(image.height, -1)
        PIL.Image.fromarray(gray).save(folder / "data" / name, compress_level=1)
    _write_table(folder / "data.csv", "filename", rows)
    camera_to_body = np.eye(4)
    camera_to_body[0, 3] -= info.p[3] / info.p[0]
    fx, _, cx, _, fy, cy = map(float, info.k[:6])
    sensor = {
        "T_BS": {"rows": 4, "cols": 4, "data": camera_to_body.ravel().tolist()},
        "resolution": [info.width, info.height],
        "camera_model": "pinhole",
        "intrinsics": [fx, fy, cx, cy],
        "distortion_model": "radial-tangential",
        "distortion_coefficients": list(map(float, info.d[:4])),
    }
    YAML(typ="safe").dump(sensor, folder / "sensor.yaml")


def write_imu(folder: Path, messages: Sequence[Any]) -> None:
    def row(message: Any) -> list[float]:
        turn = message.angular_velocity
        force = message.linear_acceleration
        return [_stamp_ns(message), turn.x, turn.y, turn.z, force.x, force.y, force.z]

    _write_table(folder / "data.csv", "w_x,w_y,w_z,a_x,a_y,a_z", map(row, messages))


def write_truth(path: Path, motion: Motion) -> None:
    wxyz = np.roll(motion.orientations.as_quat(), 1, axis=1)
    states = np.hstack([motion.positions, wxyz, motion.velocities]).tolist()
    rows = ([stamp, *state] for stamp, state in zip(motion.stamps_ns, states, strict=True))
    _write_table(path, "p_x,p_y,p_z,q_w,q_x,q_y,q_z,v_x,v_y,v_z", rows)
