"""A camera's calibration, as `sensor_msgs/CameraInfo` holds it, and rectification by it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evsnn_core.arrays import Bytes, Doubles
from evsnn_core.camera.framing import Framing
from evsnn_core.errors import SettingsError

_COEFFICIENTS = {"plumb_bob": 5, "rational_polynomial": 8, "equidistant": 4}
"""The number of coefficients that each distortion model has."""
_OTHER_NAMES = {
    "": "plumb_bob",
    "none": "plumb_bob",
    "radtan": "plumb_bob",
    "fisheye": "equidistant",
}


@dataclass(frozen=True)
class Calibration:
    """The distortion `d`, and the matrices `k` (camera), `r` (rotation) and `p` (projection).

    Matrices are stored row by row. `k` is all zero if the camera is not calibrated.
    """

    width: int
    height: int
    distortion_model: str = ""
    d: tuple[float, ...] = ()
    k: tuple[float, ...] = (0.0,) * 9
    r: tuple[float, ...] = (0.0,) * 9
    p: tuple[float, ...] = (0.0,) * 12

    @classmethod
    def of(
        cls,
        size: tuple[int, int],
        k: ArrayLike,
        model: str = "",
        d: ArrayLike = (),
        r: ArrayLike = (),
        p: ArrayLike = (),
    ) -> Calibration:
        """Check and complete a calibration. Without `r` and `p`, rectifying only undistorts."""
        model = _distortion_model(model)
        distortion = _coefficients(model, d)
        camera = _flat(k)
        rotation = _flat(r)
        if not rotation.any():
            rotation = np.eye(3).ravel()
        projection = _flat(p)
        if len(camera) == 9 and not projection.any():
            projection = (camera.reshape(3, 3) @ np.eye(3, 4)).ravel()

        is_whole = len(camera) == 9 and len(rotation) == 9 and len(projection) == 12
        is_finite = np.isfinite(np.concatenate([distortion, camera, rotation, projection])).all()
        if not (is_whole and is_finite):
            raise SettingsError("a calibration needs finite 3x3 K and R, and a 3x4 P")
        focal_lengths = camera[0], camera[4], projection[0], projection[5]
        if min(focal_lengths) <= 0:
            raise SettingsError("a calibration needs focal lengths above zero")
        return cls(
            *size,
            distortion_model=model,
            d=_stored(distortion),
            k=_stored(camera),
            r=_stored(rotation),
            p=_stored(projection),
        )

    @classmethod
    def from_message(cls, message: Any) -> Calibration | None:
        """Read a `CameraInfo`, or give None if it says that the camera is not calibrated."""
        names = "kdrp" if hasattr(message, "k") else "KDRP"  # ROS 1 has capitals.
        k, d, r, p = attrgetter(*names)(message)
        if not k[0]:
            return None
        return cls.of((message.width, message.height), k, message.distortion_model, d, r, p)

    def framed(self, sensor: tuple[int, int], framing: Framing) -> Calibration:
        """Give the calibration of the picture that `framing` takes from a sensor of this size."""
        if sensor != (self.width, self.height):
            raise SettingsError(
                f"the calibration is for {self.width}x{self.height}, "
                f"but the sensor is {sensor[0]}x{sensor[1]}"
            )
        # Coordinates are those of pixel centres, so binning also moves them.
        scale = 1 / framing.binning
        middle = (framing.binning - 1) / 2
        shift_x = -(framing.left + middle) * scale
        shift_y = -(framing.top + middle) * scale
        to_picture = np.array([[scale, 0, shift_x], [0, scale, shift_y], [0, 0, 1]])
        return replace(
            self,
            width=framing.width,
            height=framing.height,
            k=_stored(to_picture @ _matrix(self.k)),
            p=_stored(to_picture @ _matrix(self.p)),
        )

    @cached_property
    def rectify(self) -> Callable[[Bytes], Bytes]:
        """A function that turns a picture into that of an ideal camera with projection `p`."""
        import cv2

        library: Any = cv2.fisheye if self.distortion_model == "equidistant" else cv2
        pixels, fractions = library.initUndistortRectifyMap(
            _matrix(self.k),
            np.array(self.d),
            _matrix(self.r),
            _matrix(self.p)[:, :3],
            (self.width, self.height),
            cv2.CV_16SC2,
        )

        def remap(image: Bytes) -> Bytes:
            # A black border would be a strong edge that moves with the camera.
            border = cv2.BORDER_REPLICATE
            rectified = cv2.remap(image, pixels, fractions, cv2.INTER_LINEAR, borderMode=border)
            return np.asarray(rectified, np.uint8)

        return remap


def pinhole(fx: float, fy: float, cx: float, cy: float) -> Doubles:
    """Make the camera matrix from the focal lengths and the centre, all in pixels."""
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], float)


def _distortion_model(name: str) -> str:
    """Give ROS's name for a distortion model."""
    model = _OTHER_NAMES.get(name.lower(), name.lower())
    if model not in _COEFFICIENTS:
        raise SettingsError(f"distortion model {model!r} is not one of {', '.join(_COEFFICIENTS)}")
    return model


def _coefficients(model: str, given: ArrayLike) -> Doubles:
    """Give as many coefficients as the model has, by adding or dropping zeros at the end."""
    terms = _flat(given)
    wanted = _COEFFICIENTS[model]
    if terms[wanted:].any():
        raise SettingsError(f"{model} has {wanted} coefficients, not {len(terms)}")
    return np.append(terms, np.zeros(wanted))[:wanted]


def _flat(values: ArrayLike) -> Doubles:
    return np.asarray(values, float).ravel()


def _stored(values: Doubles) -> tuple[float, ...]:
    return tuple(values.ravel().tolist())


def _matrix(values: tuple[float, ...]) -> Doubles:
    return np.reshape(values, (3, -1))
