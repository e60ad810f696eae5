"""Torch's non-zip format loads, and cannot execute code or read outside a storage."""

import os
from pathlib import Path

import pytest

from evsnn_core.errors import ModelError
from evsnn_core.network.released import read_state_dict
from support import needs_training_extra

needs_training_extra()

import lpips
import torch

from evsnn_core.nn.perceptual import Lpips


def save_legacy(contents, directory):
    torch.save(contents, path := directory / "legacy.pth", _use_new_zipfile_serialization=False)
    return path


class Reducible:
    def __init__(self, function, *arguments):
        self._call = function, arguments

    def __reduce__(self):
        return self._call


def test_every_dtype_and_layout_is_read(tmp_path):
    base = torch.arange(-12, 12).reshape(2, 3, 4) / 4
    dtypes = "float64 float16 bfloat16 int64 int32 int16 int8 bool".split()  # noqa: SIM905
    expected = torch.nn.BatchNorm2d(3).state_dict()
    expected |= {name: base.to(getattr(torch, name)) for name in dtypes}
    expected |= {
        "uint8": base.abs().byte(),
        "transposed": base.permute(2, 0, 1),
        "slice": base[1, 1:, ::2],
        "expanded": base[0, 0].expand(3, 4),
        "empty": base[:0],
        "parameter": torch.nn.Parameter(base),
    }
    parallel = {f"module.{name}": tensor for name, tensor in expected.items()}
    for contents in (expected, {"epoch": 3, "state_dict": parallel}):
        loaded = read_state_dict(save_legacy(contents, tmp_path))
        assert list(loaded) == list(expected)
        for name, tensor in expected.items():
            assert torch.equal(loaded[name], tensor.float()), name


def test_a_legacy_file_cannot_execute_code(tmp_path):
    marker = tmp_path / "executed"
    path = save_legacy({"weight": Reducible(os.mkdir, str(marker))}, tmp_path)
    with pytest.raises(ModelError, match="plain tensors"):
        read_state_dict(path)
    assert not marker.exists()


def test_every_truncation_is_rejected(tmp_path):
    path = save_legacy({"weight": torch.ones(3), "bias": torch.ones(2)}, tmp_path)
    data = path.read_bytes()
    for length in range(len(data)):
        path.write_bytes(data[:length])
        with pytest.raises(ModelError):
            read_state_dict(path)


@pytest.mark.filterwarnings("ignore:TypedStorage")
@pytest.mark.parametrize(
    ("offset", "shape", "strides"),
    [(1, (4,), (1,)), (0, (3,), (2,)), (-1, (2,), (1,)), (0, (2,), (-1,)), (0, (10**9,), (0,))],
)
def test_a_tensor_outside_its_storage_is_rejected(tmp_path, offset, shape, strides):
    def read_view(*layout):
        storage = torch.ones(4).storage()
        tensor = Reducible(torch._utils._rebuild_tensor_v2, storage, *layout, False, {})
        return read_state_dict(save_legacy({"weight": tensor}, tmp_path))["weight"]

    assert read_view(1, (3,), (1,)).tolist() == [1, 1, 1]
    with pytest.raises(ModelError):
        read_view(offset, shape, strides)


def test_lpips_has_its_calibrated_linear_layers():
    path = Path(lpips.__file__).parent / "weights/v0.1/vgg.pth"
    expected = torch.load(path, map_location="cpu", weights_only=False)  # A trusted file.
    layers = Lpips().metric.lins
    assert len(layers) == len(expected)
    for index, layer in enumerate(layers):
        assert torch.equal(layer.model[1].weight, expected[f"lin{index}.model.1.weight"])
