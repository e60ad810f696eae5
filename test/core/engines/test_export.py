"""Models that were exported as ONNX, against our own engines."""

import re

import numpy as np
import pytest

from evsnn_core.camera.voxel import InputSpec, VoxelGrid, standardize
from evsnn_core.engines import create_engine
from evsnn_core.network.graph import VOXELS, Graph, Layer, Neuron, Source
from evsnn_core.network.model import Model
from support import HEIGHT, ROOT, WIDTH, correlation, evsnn, needs_training_extra, random_model

needs_training_extra()
import array_api_compat.numpy
import onnxruntime


def exported(folder, *options):
    evsnn("export", "--size", f"{WIDTH}x{HEIGHT}", "-o", folder / "evsnn.onnx", *options)
    return folder / "evsnn.onnx"


@pytest.fixture(scope="module")
def default_export(tmp_path_factory):
    return exported(tmp_path_factory.mktemp("export"))


def assert_follows_torch(path, model, views):
    session = onnxruntime.InferenceSession(path)
    names = [one.name for one in session.get_inputs()]
    _, *state = (np.zeros(one.shape, "f4") for one in session.get_inputs())
    grid = VoxelGrid(WIDTH, HEIGHT, model.input.bins, model.graph.size_multiple)
    engine = create_engine(model, *grid.net.shape, "dense")
    errors = []
    for packet, _ in views[:4]:
        grid.fill(packet.events)
        voxels = grid.voxels
        given = voxels[grid.sensor].transpose(2, 0, 1)[None]
        image, *state = session.run(None, dict(zip(names, [given, *state], strict=True)))
        if model.input.standardize:
            voxels = standardize(array_api_compat.numpy, voxels)
        for bins in np.split(voxels, model.steps_per_window, 2):
            expected = engine.step(bins.copy()).image[grid.sensor]
        assert image.shape == (1, 1, HEIGHT, WIDTH)
        errors.append(abs(image[0, 0] - expected) / expected.std())
    assert np.median(errors[0]) < 1e-4
    # A potential within rounding of its threshold may fire in only one of them, and that spreads.
    assert np.mean(errors[-1]) < 0.05


def test_the_default_model_exports_as_the_torch_network(default_export, model, views):
    assert_follows_torch(default_export, model, views)


def test_a_model_that_takes_one_standardised_bin_a_step_exports_whole(tmp_path, views):
    rows = (
        Layer("down", (Source(VOXELS),), 8, 3, stride=2, neuron=Neuron("lif")),
        Layer("up", (Source("down"),), 1, 3, upsample="bilinear", neuron=Neuron("mp_lif")),
    )
    weights = random_model(Graph(1, rows)).weights
    model = Model(Graph(1, rows), InputSpec(3, standardize=True), weights, "log")
    model.save(tmp_path / "m.safetensors")
    assert_follows_torch(exported(tmp_path, "--model", tmp_path / "m.safetensors"), model, views)


def test_the_manuals_example_draws_the_scene(default_export, bag, views, monkeypatch):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/export.md").read_text(), re.S)[1]
    monkeypatch.chdir(default_export.parent)
    exec(example.replace("recording.bag", str(bag)), names := {})
    assert correlation(names["picture"], views[-2].image) > 0.7
