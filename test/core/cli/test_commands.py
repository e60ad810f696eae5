"""The `evsnn` commands, run as a user runs them."""

import json
import subprocess
import sys

import av
import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from evsnn_core import Reconstructor, open_recording
from evsnn_core.io.writers.sinks import open_sink
from support import HEIGHT, WIDTH, correlation, evsnn, joined, read_folder, shared


@pytest.fixture(scope="module")
def frames(model, views):
    reconstructor = Reconstructor(WIDTH, HEIGHT, model)
    return reconstructor.push(joined(views)) + reconstructor.flush()


def test_info(bag, views):
    facts = json.loads(evsnn("info", bag, "--json").stdout)
    events = joined(views)
    expected = {"width": WIDTH, "height": HEIGHT, "events": len(events), "frames": 30}
    expected |= {
        "on_events": (events.polarity > 0).sum(),
        "first_ns": events.t_ns[0],
        "last_ns": events.t_ns[-1],
    }
    assert expected.items() <= facts.items()


def test_a_folder_holds_what_python_gives(bag, frames, tmp_path):
    evsnn("reconstruct", bag, "-o", tmp_path / "out")
    stamps, images = read_folder(tmp_path / "out")
    assert stamps == [frame.t_ns for frame in frames]
    np.testing.assert_array_equal(images, [frame.image for frame in frames])


def test_a_video_has_every_frame_at_its_time(bag, frames, tmp_path):
    evsnn("reconstruct", bag, "-o", tmp_path / "out.mp4")
    with av.open(str(tmp_path / "out.mp4")) as video:
        decoded = list(video.decode())
    np.testing.assert_allclose([one.time for one in decoded], np.arange(30) / 30, atol=1e-4)
    assert decoded[0].format.name == "yuv420p"
    assert abs(decoded[-1].to_ndarray(format="gray") - frames[-1].image.astype(int)).mean() < 5


def test_a_bag_of_images(bag, frames, tmp_path):
    evsnn("reconstruct", bag, "-o", tmp_path / "out.bag")
    with AnyReader([tmp_path / "out.bag"]) as reader:
        messages = reader.messages(reader.topics["/evsnn/image_raw"].connections)
        images = [reader.deserialize(data, one.msgtype).data for one, _, data in messages]
    np.testing.assert_array_equal(images, [frame.image.ravel() for frame in frames])


def test_frames_by_rate_count_and_time(bag, views, tmp_path):
    (tmp_path / "at.txt").write_text("1700000000.25\n1700000000.500000001\n")
    for name, value in (("rate", 10), ("events", 5000), ("at", tmp_path / "at.txt")):
        evsnn("reconstruct", bag, "-o", tmp_path / name, f"--{name}", value)
    assert len(read_folder(tmp_path / "rate")[1]) == 10
    assert len(read_folder(tmp_path / "events")[1]) == -(-len(joined(views)) // 5000)
    assert read_folder(tmp_path / "at")[0] == [1700000000250000000, 1700000000500000001]
    (tmp_path / "relative.txt").write_text("0.25\n0.5\n")
    refusal = evsnn(
        "reconstruct", bag, "-o", tmp_path / "x", "--at", tmp_path / "relative.txt", status=1
    )
    assert "recording's own clock" in refusal.output
    evsnn("reconstruct", bag, "-o", tmp_path / "both", "--rate", 5, "--events", 9, status=2)


def test_only_our_own_output_is_replaced_and_only_when_asked(bag, tmp_path):
    out = tmp_path / "out"
    evsnn("reconstruct", bag, "-o", out)
    assert "--overwrite" in evsnn("reconstruct", bag, "-o", out, status=1).output
    evsnn("reconstruct", bag, "-o", out, "--overwrite", "--rate", 5)
    assert len(read_folder(out)[1]) == 5
    (out / "notes.txt").write_text("mine")
    evsnn("reconstruct", bag, "-o", out, "--overwrite", status=1)
    assert (out / "notes.txt").read_text() == "mine"
    assert "itself" in evsnn("reconstruct", bag, "-o", bag, "--overwrite", status=1).output


def test_the_working_folder_can_be_the_output(bag, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    inode = tmp_path.stat().st_ino
    evsnn("reconstruct", bag, "-o", ".")
    assert (len(read_folder(tmp_path)[1]), tmp_path.stat().st_ino) == (30, inode)


@pytest.mark.parametrize("name", ["out", "out.mp4", "out.bag"])
def test_an_interrupted_output_leaves_nothing(tmp_path, name):
    with pytest.raises(KeyboardInterrupt), open_sink(tmp_path / name) as write:
        write(1, np.zeros((17, 33), np.uint8))
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--model", "absent"], "no model 'absent'"),
        (["--size", "10x10"], "most events lie outside"),
        (["--size", "65535x65535"], "4096"),
        (["--topic", "/absent"], "/davis/left/events"),
        (["--rate", "nan"], "rate_hz"),
        (["--engine", "gpu"], "engine"),
    ],
)
def test_errors_are_one_line_and_leave_no_output(bag, tmp_path, options, named):
    (line,) = evsnn(
        "reconstruct", bag, "-o", tmp_path / "out", *options, status=1
    ).output.splitlines()
    assert named in line
    assert not list(tmp_path.iterdir())


def test_a_real_recording_looks_like_its_own_frames(tmp_path):
    path = shared("recordings/shake.bag")
    evsnn("reconstruct", path, "-o", tmp_path / "out")
    stamps, images = read_folder(tmp_path / "out")
    references = list(open_recording(path).frames())[4:]
    nearest = [images[np.argmin(abs(np.array(stamps) - one.t_ns))] for one in references]
    assert len(images) == 299
    assert (
        np.mean([correlation(a, b.image) for a, b in zip(nearest, references, strict=True)]) > 0.8
    )


def test_simulate_writes_a_stereo_pair_with_calibration_and_poses(tmp_path):
    path = tmp_path / "stereo.bag"
    evsnn("simulate", "-o", path, "--stereo", "--seconds", 0.2, "--size", "64x48")
    with AnyReader([path]) as reader:
        last = {
            one.topic: reader.deserialize(data, one.msgtype) for one, _, data in reader.messages()
        }
        assert (
            reader.topics["/davis/left/events"].connections[0].digest
            == "5e8beee5a6c107e504c2e78903c224b8"
        )
    projection = last["/davis/right/camera_info"].P
    assert projection[3] / projection[0] == pytest.approx(-0.1)
    left, right = (last[f"/davis/{side}/pose"].pose.position for side in ("left", "right"))
    assert np.linalg.norm([left.x - right.x, left.y - right.y, left.z - right.z]) == pytest.approx(
        0.1
    )
    assert len(last["/davis/right/events"].events) > 0


@pytest.mark.parametrize("name", ["out", "out.mp4", "out.bag", "out.mcap"])
def test_a_full_disk_is_one_line_and_leaves_nothing(bag, tmp_path, name):
    limited = (
        "import resource, evsnn_core.cli as cli; "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)); cli.main()"
    )
    evsnn("reconstruct", bag, "-o", tmp_path / "first" / name)  # So that the kernels are cached.
    command = sys.executable, "-c", limited, "reconstruct", bag, "-o", tmp_path / "second" / name
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
    assert "too large" in result.stderr and not list((tmp_path / "second").iterdir())


def test_bench_accounts_for_each_stage_of_each_size():
    lines = evsnn("bench", "--model=pa-evsnn-rt", "--size=64x48", "--size=300x48", "--json").stdout
    small, wide = map(json.loads, lines.splitlines())
    assert all(
        small[f"{stage}_ms"] > 0 for stage in ("timeline", "voxels", "filters", "network", "tone")
    )
    assert (small["size"], wide["mev_per_s"] > small["mev_per_s"]) == ("64x48", True)
