"""No command destroys an input, leaves a part of an output, or ends in a traceback."""

import json
import os
import shutil
import struct
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from evsnn_core import Reconstructor, load_model
from evsnn_core.atomic import staged
from evsnn_core.errors import ModelError, SettingsError
from evsnn_core.io.calibration_files import read_calibration
from evsnn_core.network.model import model_file
from evsnn_core.pipeline import memory
from support import (
    ROS_CALIBRATION,
    all_events,
    assert_same_events,
    evsnn,
    joined,
    needs_training_extra,
    read_folder,
)
from writers import text_lines, write


@pytest.fixture(scope="module")
def scene(views):
    return joined(views[:3])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_refused(folder, *command):
    before = contents(folder)
    assert "would destroy the input" in evsnn(*command, status=1).stderr
    assert contents(folder) == before


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_no_name_or_link_of_a_recording_is_written_over(scene, tmp_path, link):
    for name, command in (
        ("mono", "reconstruct"),
        ("ros1-None", "reconstruct"),
        ("dsec", "extract"),
    ):
        path = write(name, tmp_path, scene)
        output = next(path.glob("*.mcap")) if path.is_dir() else path
        if link:
            link(output, output := tmp_path / f"other{output.suffix}")
        assert_refused(tmp_path, command, path, "-o", output, "--overwrite")


def test_no_input_is_lost_with_a_folder_of_frames(scene, views, tmp_path):
    path = write("ecd", tmp_path, scene)
    (out := path / "images").mkdir()
    Image.fromarray(views[0].image).save(out / "frame_00000000.png")
    (path / "images.txt").write_text("1700000000.01 images/frame_00000000.png\n")
    assert_refused(tmp_path, "reconstruct", path, "-o", out, "--overwrite")
    evsnn("reconstruct", path, "-o", out := path / "ours")
    evsnn("reconstruct", path, "-o", out, "--overwrite")
    times = out / "timestamps.txt"
    assert_refused(tmp_path, "reconstruct", path, "-o", out, "--overwrite", "--at", times)
    times.write_text(text_lines(scene))
    assert_refused(tmp_path, "reconstruct", times, "-o", out, "--overwrite")


def test_a_model_is_not_converted_over_itself(tmp_path):
    path = shutil.copy(model_file("pa-evsnn-rt"), tmp_path / "mine.safetensors")
    assert_refused(tmp_path, "convert", path, "-o", path, "--half", "--overwrite")


def test_studies_and_training_spare_their_inputs(scene, tmp_path):
    needs_training_extra()
    (path := tmp_path / "time-constants.csv").write_text(text_lines(scene))
    assert_refused(tmp_path, "study", "tau", path, "-o", tmp_path, "--overwrite")
    best = shutil.copy(model_file("pa-evsnn-rt"), tmp_path / "best.safetensors")
    (recipe := tmp_path / "mine.yaml").write_text(f"start_from: {best}")
    assert_refused(tmp_path, "train", recipe, "-o", tmp_path)


@pytest.mark.parametrize("output_exists", [False, True])
def test_a_killed_runs_scratch_is_cleared_but_not_a_live_ones(scene, tmp_path, output_exists):
    path = write("npy-dv", tmp_path, scene)
    out = tmp_path / "work/out"
    (out if output_exists else out.parent).mkdir(parents=True)
    script = (
        "import os, sys, pathlib; from evsnn_core.atomic import staged\n"
        "with staged(pathlib.Path(sys.argv[1]), overwrite=False) as draft:\n"
        "    draft.write_text('half'); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, out]).returncode == -9
    assert b"half" in contents(out.parent).values()
    with staged(out.with_name("live"), overwrite=False) as draft:
        draft.write_text("whole")
        evsnn("reconstruct", path, "-o", out)
    assert not list(out.parent.rglob(".*"))
    assert (len(read_folder(out)[1]), out.with_name("live").read_text()) == (3, "whole")


def test_extracting_to_a_full_disk_is_one_line_and_leaves_nothing(bag, tmp_path):
    limited = (
        "import resource, evsnn_core.cli as cli; "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000)); cli.main()"
    )
    evsnn("info", bag)  # So that the kernels are cached.
    command = sys.executable, "-c", limited, "extract", bag, "-o", tmp_path / "set.h5"
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
    assert "cannot write" in result.stderr and not list(tmp_path.iterdir())


@pytest.mark.parametrize("odd", ["a #1?x=%41", "~$[x]*{0}:%d é\n", os.fsdecode(b"caf\xe9")])
def test_paths_may_hold_any_character(scene, tmp_path, monkeypatch, odd):
    monkeypatch.chdir(tmp_path)
    for name in ("sqlite-FILE", "dvs_msgs", "dsec", "npz-columns", "ros1-None"):
        (folder := tmp_path / name).mkdir()
        path = write(name, folder, scene[:3000]).rename(odd + name)
        assert_same_events(all_events(path), scene[:3000])
    (tmp_path / f"{odd}dvs_msgs/metadata.yaml").unlink()
    part = next((tmp_path / f"{odd}dvs_msgs").iterdir()).rename(f"{odd}.db3")
    assert json.loads(evsnn("info", part, "--json").stdout)["events"] == 3000
    model = shutil.copy(model_file("pa-evsnn-rt"), f"{odd}.safetensors")
    (tmp_path / f"in {odd}").mkdir()
    for suffix in ("", ".mp4", ".mcap"):
        output = f"in {odd}/{odd}{suffix}"
        evsnn("reconstruct", path, "-o", output, "--model", model)
        assert (tmp_path / output).exists()


def test_a_name_that_is_not_utf8_can_be_reported(bag, tmp_path):
    needs_training_extra()
    path = shutil.copy(bag, tmp_path / os.fsdecode(b"caf\xe9.bag"))
    evsnn("evaluate", path, "--no-lpips", "--end=0.2", "-o", tmp_path / "out")
    assert "caf\\xe9" in (tmp_path / "out/scores.csv").read_text("utf-8")


def test_a_long_name_can_be_written(scene, tmp_path):
    output = tmp_path / ("x" * 250 + ".mp4")
    evsnn("reconstruct", write("npy-dv", tmp_path, scene), "-o", output)
    assert output.stat().st_size


@pytest.mark.parametrize("option", ["--start", "--end", "--play-at"])
def test_nan_is_named(bag, tmp_path, option):
    said = evsnn("reconstruct", bag, "-o", tmp_path / "a.mp4", option, "nan", status=2).stderr
    assert f"'{option}': nan" in said


def test_a_rate_goes_with_timings_that_are_switched_off(scene, tmp_path):
    path = write("npy-dv", tmp_path, scene)
    evsnn("reconstruct", path, "-o", tmp_path / "out", "--rate=60", "--trigger=none", "--events=0")
    assert len(read_folder(tmp_path / "out")[1]) == 6


def write_chain_model(path, steps, input_channels=1, training="{}"):
    names = ["voxels", *(f"row{number}" for number in range(len(steps)))]
    rows = [
        {"type": "layer", "name": name, "inputs": [{"name": source}], "channels": 1, "kernel": 1}
        | step
        for source, name, step in zip(names, names[1:], steps, strict=False)
    ]
    graph = json.dumps({"input_channels": input_channels, "rows": rows})
    spec = '{"bins": 2, "standardize": false}'
    description = f'{{"graph": {graph}, "input": {spec}, "output": "log", "training": {training}}}'
    header = {"__metadata__": {"evsnn_format": "2", "description": description}}
    for number, name in enumerate(names[1:]):
        offsets = [4 * number, 4 * number + 4]
        header[f"{name}.weight"] = {"dtype": "F32", "shape": [1] * 4, "data_offsets": offsets}
    head = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(head)) + head + np.ones(len(rows), "<f4").tobytes())
    return path


@pytest.mark.parametrize(
    ("steps", "options", "cause"),
    [
        ([{"stride": 2}] * 12 + [{"upsample": "nearest"}] * 12, {}, "shrinks the picture 4096"),
        ([{}] * 5000, {}, "5000 rows"),
        ([{}], {"input_channels": 0}, "bins do not divide"),
        ([{}], {"training": '{"a":' * 50_000 + "1" + "}" * 50_000}, "nested too deeply"),
    ],
    ids=["deep", "long", "blind", "nested"],
)
def test_an_absurd_model_is_named(tmp_path, steps, options, cause):
    assert len(load_model(write_chain_model(tmp_path / "sane", [{}] * 3)).graph.rows) == 3
    with pytest.raises(ModelError, match=f"absurd.*{cause}"):
        load_model(write_chain_model(tmp_path / "absurd", steps, **options))


@pytest.mark.parametrize(
    "extra",
    [
        "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
        "a0: &a0 {k: 1}\n"
        + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60)),
        "a: &a [*a]\n",
        "a: " + "[" * 500 + "]" * 500,
    ],
    ids=["lists", "merges", "circle", "deep"],
)
def test_yaml_that_would_swell_is_refused(tmp_path, extra):
    (path := tmp_path / "vast.yaml").write_text(ROS_CALIBRATION + extra)
    with pytest.raises(SettingsError, match=r"vast\.yaml.*aliases"):
        read_calibration(path)


def test_a_sensor_too_large_for_the_memory_is_refused_before_it_is_filled(model, monkeypatch):
    monkeypatch.setattr(memory, "read_memory_limit", lambda: 2**30)
    with pytest.raises(SettingsError, match=r"memory.*4000x3000.*binning"):
        Reconstructor(4000, 3000, model)
