"""Extracted sets and other recorded clips, as training reads them."""

import numpy as np
import pytest
from PIL import Image

from evsnn_core import Events
from evsnn_core.camera.voxel import VoxelGrid
from evsnn_core.errors import RecordingError
from support import (
    HEIGHT,
    WIDTH,
    assert_same_events,
    correlation,
    evsnn,
    joined,
    needs_training_extra,
)

needs_training_extra()

import h5py
import torch

from evsnn_core.nn.temporal import warp
from evsnn_core.training.backend import TorchBackend
from evsnn_core.training.clips import estimate_threshold, open_clips
from evsnn_core.training.recipe import Data
from evsnn_core.training.sources import MixedStreams


@pytest.fixture(scope="module")
def extracted(bag, tmp_path_factory):
    path = tmp_path_factory.mktemp("sets") / "clip.h5"
    evsnn("extract", bag, "-o", path)
    return path


@pytest.fixture(scope="module")
def e2vid(views, tmp_path_factory):
    root = tmp_path_factory.mktemp("e2vid")
    folder = root / "train/sequence_0000000007"
    grid = VoxelGrid(WIDTH, HEIGHT, 5)
    for name in ("frames", "flow", "VoxelGrid-betweenframes-5"):
        (folder / name).mkdir(parents=True)
    for index, view in enumerate(views):
        Image.fromarray(view.image).save(folder / f"frames/frame_{index:010d}.png")
        grid.fill(view.packet.events)
        if index:
            name = f"VoxelGrid-betweenframes-5/event_tensor_{index - 1:010d}.npy"
            np.save(folder / name, grid.voxels.transpose(2, 0, 1))
    np.save(folder / f"flow/disp01_{3:010d}.npy", np.ones((2, HEIGHT, WIDTH), np.float32))
    return root


def streams(recordings, share, batch):
    data = Data(
        procedural_textures=2,
        recordings=recordings,
        recorded_share=share,
        batch=batch,
        crop=64,
        windows=6,
    )
    return MixedStreams(
        data, 3, TorchBackend(torch.device("cpu"), compiled=False), [0], with_flow=True
    )


def test_an_extracted_set_has_the_documented_layout(extracted, views):
    with h5py.File(extracted) as file:
        assert dict(file.attrs) == {"evsnn_format": 1, "width": WIDTH, "height": HEIGHT}
        stored = Events(*(file[f"events/{name}"][:] for name in ("t_ns", "x", "y", "polarity")))
        assert_same_events(stored, joined(views))
        np.testing.assert_array_equal(file["frames/image"], [view.image for view in views])
        assert list(file["frames/t_ns"]) == [view.packet.header_ns for view in views]
        assert list(file["frames/event_index"]) == list(
            np.cumsum([len(view.packet.events) for view in views])
        )


def test_both_layouts_give_the_same_windows(extracted, e2vid):
    ours, theirs = open_clips([str(extracted), str(e2vid)], 3)
    assert ours.frame_count == theirs.frame_count == 30
    np.testing.assert_allclose(ours.windows_before(9), theirs.windows_before(9), atol=1e-4)
    assert (theirs.true_flow(3) == -1).all()
    assert estimate_threshold(ours) == pytest.approx(0.15, rel=0.25)


@pytest.mark.parametrize("source", ["extracted", "e2vid", None])
def test_events_frames_and_flow_agree_after_crops_and_flips(request, source):
    chunk = streams((str(request.getfixturevalue(source)),) if source else (), 1.0, 8).next_chunk()
    assert chunk.has_frame.all()
    change = chunk.log_frames.diff(dim=0)[:, :, 0] / chunk.threshold[0, :, None, None]
    assert correlation(change, chunk.voxels[1:].sum(2)) > 0.6
    earlier, now = chunk.log_frames[-2:]
    inside = np.s_[..., 10:-10, 10:-10]
    assert (warp(earlier, chunk.flow[-1]) - now)[inside].abs().mean() < 0.6 * (earlier - now)[
        inside
    ].abs().mean()


def test_the_recorded_share_of_a_batch_is_the_users(extracted):
    thresholds = streams((str(extracted),), 0.75, 4).next_chunk().threshold[0]
    assert thresholds[0] != thresholds[1] == thresholds[2] == thresholds[3]


def test_foreign_and_newer_files_are_refused(tmp_path):
    with pytest.raises(RecordingError, match="holds no"):
        open_clips([str(tmp_path)], 3)
    for attributes, named in (({}, "not a whole file"), ({"evsnn_format": 99}, "upgrade")):
        path = tmp_path / f"{len(attributes)}.h5"
        with h5py.File(path, "w") as file:
            file.attrs.update(attributes)
        with pytest.raises(RecordingError, match=named):
            open_clips([str(path)], 3)
