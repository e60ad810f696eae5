"""The tables and charts of `evsnn study`."""

import csv

import numpy as np
import pytest
from PIL import Image

from evsnn_core.network.architectures import evsnn as evsnn_architecture
from support import HEIGHT, evsnn, needs_training_extra, random_model

needs_training_extra()


def table(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_the_memory_study_tells_a_network_that_holds_from_one_that_forgets(bag, tmp_path):
    twin = evsnn_architecture(neuron="relu", mp_neuron=None, channels=4)
    random_model(twin.graph).save(tmp_path / "twin.safetensors")
    models = "--model=pa-evsnn-rt", f"--model={tmp_path / 'twin.safetensors'}"
    evsnn("study", "memory", bag, *models, "--steps=12", "--starts=3", "--no-lpips", "-o", tmp_path)
    rows = table(tmp_path / "memory.csv")
    ours, twins = ([float(row["ssim"]) for row in half] for half in (rows[:24], rows[24:]))
    assert ours[0] < ours[11] == pytest.approx(ours[23], abs=0.02)
    assert np.ptp(twins[12:]) < 1e-3 < abs(twins[11] - twins[12])
    assert {(row["starts"], bool(row["spike_rate"])) for row in rows[24:]} == {("3", False)}
    assert Image.open(tmp_path / "memory-frames.png").height == 3 * HEIGHT
    assert (
        "need 51 frames"
        in evsnn(
            "study", "memory", bag, *models, "--no-lpips", "-o", tmp_path / "x", status=1
        ).output
    )


def test_time_constants_are_given_for_each_amp_layer(bag, tmp_path):
    evsnn("study", "tau", bag, "-o", tmp_path)
    rows = table(tmp_path / "time-constants.csv")
    taus = np.array([list(row.values())[2:] for row in rows if row["predict"]], float)
    assert taus.shape[1] == 8 and (taus >= 1).all() and taus.std(0).max() > 0
    refusal = evsnn("study", "tau", bag, "--model=pa-evsnn-rt", "-o", tmp_path / "x", status=1)
    assert "no AMP layers" in refusal.output
