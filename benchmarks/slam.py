"""Plays simulated scenes through the stereo node, and recovers their paths with COLMAP.

Needs ROS and pycolmap. Other systems can read what `--output` keeps; see docs/slam.md.
"""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

import click
import numpy as np
from listener import Listener, listening, wait_until
from sensor_msgs.msg import CameraInfo, Image, Imu
from slam_colmap import recover
from slam_euroc import TRUTH, write_camera, write_imu, write_truth
from slam_scenes import SCENES, SIDES, Motion, build_rig, imu_samples, true_motion, write_scene
from slam_score import TRUE_FRAMES, table

from evsnn_core.arrays import Bytes, Floats
from evsnn_core.simulate.textures import load_textures
from evsnn_ros.process import started

_GRAY_LEVELS = 256
_STRETCH_PERCENTILES = 0.5, 99.5
_SAMPLE_EVERY = 10
_PUBLISHERS = {"ours": "evsnn", TRUE_FRAMES: "evsnn_player"}


def full_range(images: list[Any]) -> Bytes:
    """Give a table that stretches a whole scene's gray levels over the full range.

    The simulator's frames are dark. As they are, they would lose corners that ours keep.
    """
    samples = [np.asarray(image.data) for image in images[::_SAMPLE_EVERY]]
    black, white = np.percentile(samples, _STRETCH_PERCENTILES)
    stretched = np.interp(np.arange(_GRAY_LEVELS), [black, white], [0, _GRAY_LEVELS - 1])
    return stretched.round().astype(np.uint8)


def _collect_pair(listener: Listener, node: str) -> list[tuple[list[Any], list[Any]]]:
    """Start to collect the images and the CameraInfo of each of a node's two cameras."""
    pair = []
    for side in SIDES:
        images = listener.collect(Image, f"/{node}/{side}/image_raw")
        infos = listener.collect(CameraInfo, f"/{node}/{side}/camera_info")
        pair.append((images, infos))
    return pair


def replay(bag: Path, motion: Motion) -> None:
    """Beside the bag, write what the node and the player publish, unless it is there."""
    with listening() as listener, started("evsnn_ros.node.stereo", max_lag_s=0):
        imu = listener.collect(Imu, "/evsnn_player/imu")
        cameras = {
            bag.parent / pictures / "mav0": _collect_pair(listener, node)
            for pictures, node in _PUBLISHERS.items()
            if not (bag.parent / pictures).exists()
        }
        listener.next_report()
        with started("evsnn_ros.player", bag=str(bag), stereo=True) as player:
            wait_until(lambda: player.poll() is not None)
            listener.next_report()
    if player.returncode or len(imu) != len(motion.stamps_ns):
        raise click.ClickException(f"the replay of {bag} was not heard whole; run this again")
    for folder, pair in cameras.items():
        is_true = folder.parent.name == TRUE_FRAMES
        left_images, _ = pair[0]
        shades = full_range(left_images) if is_true else np.arange(_GRAY_LEVELS, dtype=np.uint8)
        for index, (images, infos) in enumerate(pair):
            write_camera(folder / f"cam{index}", images, infos[-1], shades)
        write_imu(folder / "imu0", imu)
        write_truth(folder / TRUTH, motion)
        (folder.parent / "paths").mkdir()


def publish_scene(name: str, textures: Floats, folder: Path) -> None:
    """Film the scene and play it, if the folder lacks the results."""
    rig = build_rig(name, textures)
    bag = folder / "events.bag"
    motion = true_motion(rig)
    if not bag.exists():
        folder.mkdir(parents=True, exist_ok=True)
        unfinished = bag.with_stem("unfinished")
        unfinished.unlink(missing_ok=True)
        write_scene(unfinished, rig, imu_samples(motion, seed=SCENES[name].seed))
        unfinished.rename(bag)
    if not all((folder / pictures).exists() for pictures in _PUBLISHERS):
        replay(bag, motion)


@click.command()
@click.option("--textures", type=click.Path(exists=True, path_type=Path), multiple=True)
@click.option("--scene", "scenes", type=click.Choice(list(SCENES)), multiple=True)
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the bags, images and paths here. What is there already is not made again.",
)
def main(textures: tuple[Path, ...], scenes: tuple[str, ...], output: Path | None) -> None:
    """Print the RMS error of each path in millimetres."""
    paint = load_textures(textures, 0 if textures else 8, seed=1)
    with tempfile.TemporaryDirectory() as scratch:
        output = output or Path(scratch)
        for name in scenes or SCENES:
            publish_scene(name, paint, output / name)
            for camera in sorted((output / name).glob("*/mav0/cam0")):
                trajectory = camera.parents[1] / "paths" / "colmap.txt"
                if not trajectory.exists():
                    trajectory.parent.mkdir(exist_ok=True)
                    recover(camera, trajectory)
        click.echo("\n".join(table(output)))


if __name__ == "__main__":
    main()
