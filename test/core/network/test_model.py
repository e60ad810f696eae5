"""Saving and loading model files, and refusing bad ones."""

import json
import pickle

import numpy as np
import pytest
import safetensors.numpy

from evsnn_core import load_model
from evsnn_core.errors import ModelError, OutputError


def rewritten(model, path, change):
    model.save(path)
    with safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata()
    weights = safetensors.numpy.load_file(path)
    description = json.loads(metadata["description"])
    change(weights, metadata, description["graph"]["rows"])
    safetensors.numpy.save_file(weights, path, metadata | {"description": json.dumps(description)})
    return path


@pytest.mark.parametrize(("half", "tolerance"), [(False, 0), (True, 1e-3)])
def test_a_saved_model_loads_whole(model, tmp_path, half, tolerance):
    model.save(tmp_path / "copy", half=half)
    loaded = load_model(tmp_path / "copy")
    for field in ("graph", "input", "output", "training"):
        assert getattr(loaded, field) == getattr(model, field)
    for name, array in model.weights.items():
        np.testing.assert_allclose(loaded.weights[name], array, tolerance, tolerance / 1000)
    with pytest.raises(OutputError, match="exists"):
        model.save(tmp_path / "copy")


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda weights, metadata, rows: metadata.update(evsnn_format="99"), "upgrade"),
        (lambda weights, metadata, rows: metadata.pop("evsnn_format"), "not an evsnn model"),
        (lambda weights, metadata, rows: weights.pop("head.bias"), "head.bias"),
        (lambda weights, metadata, rows: weights["head.bias"].fill(np.nan), "finite"),
        (lambda weights, metadata, rows: rows[1].update(stride=1), "does not fit"),
        (lambda weights, metadata, rows: rows[0].update(kernel=99), "kernel"),
        (lambda weights, metadata, rows: rows.pop(0), "earlier rows"),
        (lambda weights, metadata, rows: rows[0].update(dilation=2), "dilation"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(model, tmp_path, change, named):
    with pytest.raises(ModelError, match=named):
        load_model(rewritten(model, tmp_path / "model", change))


def test_missing_cut_and_foreign_files_are_refused(model, tmp_path):
    with pytest.raises(ModelError, match="one of: evsnn, pa-evsnn, pa-evsnn-rt"):
        load_model(tmp_path / "absent")
    model.save(tmp_path / "whole")
    for contents in (b"", (tmp_path / "whole").read_bytes()[:-10], pickle.dumps({"a": 1})):
        (tmp_path / "bad").write_bytes(contents)
        with pytest.raises(ModelError, match="cannot use"):
            load_model(tmp_path / "bad")
