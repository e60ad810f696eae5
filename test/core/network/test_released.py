"""Loading the authors' checkpoints, and running them one bin at a time."""

import os
import subprocess
import sys

import numpy as np
import pytest

from evsnn_core import Reconstructor, Settings, load_model
from evsnn_core.errors import ModelError
from support import HEIGHT, WIDTH, assert_same_frames, evsnn, joined, needs_training_extra, shared

needs_training_extra()

import torch


def checkpoint(network, path, **options):
    weights = np.load(shared(f"reference/{network}-weights.npz"))
    torch.save({key: torch.tensor(value) for key, value in weights.items()}, path, **options)
    return path


@pytest.mark.parametrize(("network", "zipped"), [("evsnn", False), ("pa-evsnn", True)])
def test_the_authors_checkpoints_load_and_convert(network, zipped, tmp_path, views):
    path = checkpoint(network, tmp_path / "Model.pth", _use_new_zipfile_serialization=zipped)
    converted = tmp_path / "model.safetensors"
    evsnn("convert", path, "-o", converted)
    direct = load_model(path)
    assert direct.input.standardize and direct.graph == load_model(network).graph
    events = joined(views[:3])
    assert_same_frames(
        *(Reconstructor(WIDTH, HEIGHT, one).push(events) for one in (direct, converted))
    )
    without_torch = (
        "import sys; sys.modules['torch'] = None; import evsnn_core as e; e.load_model(sys.argv[1])"
    )
    fine, refused = (
        subprocess.run([sys.executable, "-c", without_torch, one], capture_output=True, text=True)
        for one in (converted, path)
    )
    assert fine.returncode == 0 and "evsnn convert" in refused.stderr


def test_a_checkpoint_cannot_run_code_or_pass_for_another_network(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    for contents, named in ((Trap(), "plain tensors"), ({"w": torch.ones(2)}, "is missing")):
        torch.save(contents, tmp_path / "bad.pth")
        with pytest.raises(ModelError, match=named):
            load_model(tmp_path / "bad.pth")
    assert not (tmp_path / "sprung").exists()


def test_every_bin_gives_five_evenly_spaced_frames_for_each_window(views):
    plain, fine = (
        Reconstructor(WIDTH, HEIGHT, "evsnn", Settings(every_bin=each, tone_time_s=0)).push(
            joined(views[:5])
        )
        for each in (False, True)
    )
    assert_same_frames(fine[4::5], plain)
    assert np.diff([frame.t_ns for frame in fine]) == pytest.approx(1e9 / 150, abs=2)
    assert len({frame.image.tobytes() for frame in fine[-5:]}) == 5
