"""Opens recorded clips for training: extracted sets, and the paper's training set."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image

from evsnn_core.arrays import Bytes, Floats
from evsnn_core.camera.brightness import log_brightness
from evsnn_core.camera.voxel import bin_shares
from evsnn_core.errors import RecordingError
from evsnn_core.io.images import read_gray
from evsnn_core.nn.temporal import estimate_flow
from evsnn_core.training.extracted import ExtractedClip

_VOXEL_FOLDER = "VoxelGrid-betweenframes-5"
_THRESHOLD_SAMPLES = 12


class Clip(Protocol):
    """A run of reference frames, with the events between them."""

    name: str
    frame_count: int
    height: int
    width: int

    def frame(self, index: int) -> Bytes: ...

    def windows_before(self, index: int) -> list[Floats]:
        """Give the voxel grids [bins, H, W] that lead from frame `index - 1` to frame `index`."""

    def true_flow(self, index: int) -> Floats | None:
        """Give the offset [2, H, W] from each pixel to its place in the frame before, if known."""


class E2vidClip:
    """One sequence of the training set of Rebecq et al., which the paper uses."""

    def __init__(self, folder: Path, bins: int) -> None:
        self.name = str(folder)
        self._folder = folder
        self._bins = bins
        grids = len(list((folder / _VOXEL_FOLDER).glob("event_tensor_*.npy")))
        frames = len(list(folder.glob("frames/frame_*.png")))
        self.frame_count = min(grids + 1, frames)
        self.height, self.width = self.frame(0).shape

    def frame(self, index: int) -> Bytes:
        return read_gray(self._folder / f"frames/frame_{index:010d}.png")

    def windows_before(self, index: int) -> list[Floats]:
        grid = np.load(self._folder / _VOXEL_FOLDER / f"event_tensor_{index - 1:010d}.npy")
        shares = bin_shares(np.linspace(0, 1, len(grid)), self._bins)
        return [np.tensordot(shares.T, grid, 1).astype(np.float32)]

    def true_flow(self, index: int) -> Floats | None:
        path = self._folder / f"flow/disp01_{index:010d}.npy"
        # The file holds the forward displacement; its negative is the usual approximation.
        return -np.load(path).astype(np.float32) if path.exists() else None


def open_clips(paths: Sequence[str], bins: int) -> list[Clip]:
    """Each path is an extracted file, or a folder that is searched for both kinds of clip."""
    clips: list[Clip] = []
    for path in (Path(name).expanduser() for name in paths):
        files = [path] if path.is_file() else sorted([*path.rglob("*.h5"), *path.rglob("*.hdf5")])
        folders = sorted(found.parent for found in path.rglob(_VOXEL_FOLDER))
        if not files and not folders:
            raise RecordingError(
                f"{path} holds no extracted .h5 file and no {_VOXEL_FOLDER} folder"
            )
        clips += [ExtractedClip(file, bins) for file in files]
        clips += [E2vidClip(folder, bins) for folder in folders]
    return clips


def flow_before(clip: Clip, index: int) -> Floats:
    """Give the true flow if the clip has it, and otherwise estimate it from the frames."""
    flow = clip.true_flow(index)
    return estimate_flow(clip.frame(index), clip.frame(index - 1)) if flow is None else flow


def estimate_threshold(clip: Clip) -> float:
    """Estimate the change of log brightness for each event, by least squares.

    The fit is on blocks of pixels, so that it forgives blurred frames.
    """

    def blocks(plane: Floats) -> Floats:
        reduced = np.asarray(Image.fromarray(plane).reduce(4))
        return np.asarray(reduced - reduced.mean())  # Exposure changes move the mean.

    product = 0.0
    power = 0.0
    sampled_frames = np.linspace(1, clip.frame_count - 1, _THRESHOLD_SAMPLES).astype(int)
    for index in np.unique(sampled_frames):
        change = blocks(log_brightness(clip.frame(index)) - log_brightness(clip.frame(index - 1)))
        events = blocks(np.sum(clip.windows_before(index), (0, 1)))
        product += float((change * events).sum())
        power += float((events * events).sum())
    if not product > 0:
        raise RecordingError(f"in {clip.name} the frames do not change as the events say")
    return product / power
