"""Training and reconstruction on a GPU. These skip without one."""

import itertools

import numpy as np
import pytest

from evsnn_core import Reconstructor, Settings, load_model
from evsnn_core.errors import SettingsError
from evsnn_core.network.model import shipped_models
from support import (
    HEIGHT,
    ROOT,
    WIDTH,
    assert_same_frames,
    correlation,
    joined,
    needs_training_extra,
)

needs_training_extra()

import torch

from evsnn_core.training.recipe import load_recipe
from evsnn_core.training.run import train
from evsnn_core.training.team import Team
from evsnn_core.training.trainer import Trainer

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")  # noqa: TID251
TINY = ROOT / "test/core/training/tiny.yaml"


def test_a_gpu_that_is_not_there_is_refused_by_name(model):
    with pytest.raises(SettingsError, match="cuda:99"):
        Reconstructor(WIDTH, HEIGHT, model, Settings(device="cuda:99"))


@needs_gpu
@pytest.mark.parametrize("name", shipped_models())
def test_the_gpu_gives_the_cpus_pictures(name, views):
    on_cpu, on_gpu = (
        Reconstructor(WIDTH, HEIGHT, load_model(name), Settings(device=device))
        for device in ("cpu", "cuda")
    )
    expected = on_cpu.push(joined(views))
    frames = on_gpu.push(joined(views))
    for wanted, frame in zip(expected, frames, strict=True):
        # A spike on the threshold can go either way in half precision.
        assert correlation(frame.image, wanted.image) > 0.9
    rates = ([list(one.spike_rates.values()) for one in run] for run in (frames, expected))
    np.testing.assert_allclose(*(np.mean(run, 0) for run in rates), atol=0.005)
    on_gpu.reset()
    assert_same_frames(on_gpu.push(joined(views)), frames)


@needs_gpu
def test_replayed_steps_give_the_gradients_of_plain_ones(monkeypatch):
    def gradients():
        trainer = Trainer(load_recipe(TINY), Team(torch.device("cuda")))
        for _ in range(12):
            trainer.compute_gradients()
            yield torch.cat([one.grad.flatten() for one in trainer.network.parameters()])

    replayed = list(gradients())
    for module in ("trainer", "backend"):
        monkeypatch.setattr(f"evsnn_core.training.{module}.replayed", lambda plain, _: plain)
    for ours, plain in zip(replayed, gradients(), strict=True):
        assert (ours - plain).norm() < 0.02 * plain.norm()
    assert all((a - b).norm() > 0.05 * a.norm() for a, b in itertools.pairwise(replayed))


@needs_gpu
def test_a_run_moves_between_the_gpu_and_the_cpu(tmp_path):
    for steps, device in ((4, "cuda"), (6, "cpu"), (10, "cuda")):
        overrides = [f"steps={steps}", f"device={device}", "precision=auto"]
        trainer = train(load_recipe(TINY, overrides), tmp_path)
    assert trainer.step == 10
    assert np.isfinite(trainer.best_loss)
