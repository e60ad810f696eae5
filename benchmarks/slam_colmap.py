"""Recovers a camera's path with COLMAP, from pictures in EuRoC's layout. It needs pycolmap."""

from __future__ import annotations

import tempfile
from pathlib import Path

import pycolmap

from evsnn_core.io.text_files import read_yaml

_STRIDE = 4


def recover(camera: Path, trajectory: Path) -> None:
    """Write the poses of the largest model: the stamp, the position and a quaternion."""
    pycolmap.logging.minloglevel = 2
    pictures = camera / "data"
    names = sorted(path.name for path in pictures.glob("*.png"))[_STRIDE - 1 :: _STRIDE]
    fx, fy, cx, cy = read_yaml(camera / "sensor.yaml")["intrinsics"]
    # COLMAP counts from a pixel's corner, and ROS from its centre.
    intrinsics = f"{fx},{fy},{cx + 0.5},{cy + 0.5}"
    # With one thread and fixed seeds, a run can be repeated.
    pycolmap.set_random_seed(0)
    verification = pycolmap.TwoViewGeometryOptions()
    verification.ransac.random_seed = 0
    mapping = pycolmap.IncrementalPipelineOptions(
        ba_refine_focal_length=False, ba_refine_extra_params=False, random_seed=0, num_threads=1
    )
    with tempfile.TemporaryDirectory() as scratch:
        database = Path(scratch, "database.db")
        pycolmap.extract_features(
            database,
            pictures,
            image_names=names,
            camera_mode=pycolmap.CameraMode.SINGLE,
            reader_options=pycolmap.ImageReaderOptions(
                camera_model="PINHOLE", camera_params=intrinsics
            ),
            extraction_options=pycolmap.FeatureExtractionOptions(num_threads=1),
        )
        pycolmap.match_sequential(
            database,
            matching_options=pycolmap.FeatureMatchingOptions(num_threads=1),
            verification_options=verification,
        )
        models = pycolmap.incremental_mapping(database, pictures, Path(scratch, "models"), mapping)
    largest = max(models.values(), key=lambda model: model.num_reg_images(), default=None)
    lines = []
    for image in largest.images.values() if largest else ():
        if image.has_pose:
            pose = image.cam_from_world().inverse()
            fields = Path(image.name).stem, *pose.translation, *pose.rotation.quat
            lines.append(" ".join(map(str, fields)) + "\n")
    trajectory.write_text("".join(sorted(lines)))
