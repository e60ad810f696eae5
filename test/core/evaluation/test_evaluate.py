"""The measures, the protocols and the report of `evsnn evaluate`."""

import csv
import json
import re

import numpy as np
import pytest
from PIL import Image

from evsnn_core import open_recording
from evsnn_core.io import find_recordings
from evsnn_core.io.time_lists import format_seconds, read_stamps
from support import evsnn, needs_training_extra, shared

needs_training_extra()

from evsnn_core.evaluation.metrics import Scorer, flicker
from evsnn_core.evaluation.protocols import PROTOCOLS, Cut, plan
from evsnn_core.evaluation.published import published_cut, published_scores

PEERS = {
    "shake": {"firenet": (0.030, 0.352, 0.460), "pie_net_lite": (0.070, 0.307, 0.503)},
    "sharp": {"firenet_plus": (0.035, 0.613, 0.391), "pie_net": (0.090, 0.418, 0.488)},
}


def rows(*arguments):
    return list(map(json.loads, evsnn("evaluate", *arguments, "--json").stdout.splitlines()))


def saved(folder, images, stamps=None):
    folder.mkdir(parents=True)
    for number, image in enumerate(images):
        Image.fromarray(image).save(folder / f"{number}.png")  # So that 10 sorts before 2 as text.
    if stamps:
        (folder / "timestamps.txt").write_text("\n".join(stamps))
    return folder


@pytest.mark.parametrize("clip", PEERS)
def test_peers_get_their_known_scores(clip, tmp_path):
    outputs = np.load(shared(f"peers/{clip}-outputs.npz"))
    folders = [f"--frames={saved(tmp_path / peer, outputs[peer])}" for peer in PEERS[clip]]
    recording = shared(f"recordings/{clip}.bag")
    # LPIPS takes most of the time, so it is checked for one peer on each clip.
    found = rows(recording, folders[0]) + rows(recording, *folders[1:], "--no-lpips")
    for row, (peer, expected) in zip(found, PEERS[clip].items(), strict=True):
        assert row["model"] == peer
        assert (row["mse"], row["ssim"]) == pytest.approx(expected[:2], abs=0.002)
    assert found[0]["lpips"] == pytest.approx(PEERS[clip][found[0]["model"]][2], abs=0.002)


@pytest.mark.parametrize("clip", ["shake", "sharp"])
def test_windows_are_those_that_the_peers_had(clip):
    ours = plan(open_recording(shared(f"recordings/{clip}.bag")), PROTOCOLS["equalized"], Cut())
    theirs = read_stamps(shared(f"recordings/{clip}-window-ends.txt"))
    theirs = theirs[3:]  # From the first frame on; the protocol leaves the lead-in open.
    assert abs(np.subtract(ours.ends_ns[-len(theirs) :], theirs)).max() < 100_000


def test_only_evreal_sees_the_tone_curve(views):
    image = views[-1].image // 2
    assert Scorer(with_lpips=False)(image + 51, image)[:2] == pytest.approx((0, 1))
    assert Scorer(PROTOCOLS["evreal"], with_lpips=False)(image + 51, image).mse == pytest.approx(
        0.04
    )


def test_flicker_is_change_that_motion_does_not_explain():
    before = np.tile(np.random.default_rng(0).random((40, 1)), 50)
    before[:3] = before[3]
    now = np.vstack([before[:2], before[:-2]])
    flow = np.zeros((2, 40, 50), np.float32)
    flow[1] = -2
    assert flicker((now, now), (before, before), flow) == pytest.approx(0, abs=1e-5)
    assert flicker((now + 0.1, now), (before, before), flow) == pytest.approx(0.1, abs=1e-5)


def test_the_command_scores_each_frame(bag):
    (report,) = rows(bag, "--no-lpips")
    assert (report["protocol"], len(report["frames"])) == ("equalized", 30)
    assert report["ssim"] == pytest.approx(np.mean([one["ssim"] for one in report["frames"][4:]]))
    assert report["frames"][-1]["mse"] < report["frames"][0]["mse"]
    assert 0 < report["flicker"] < 0.2


def test_a_cut_is_scored_alike_but_only_evreal_warms_up(bag):
    paper, evreal = (
        plan(open_recording(bag), PROTOCOLS[name], Cut(0.49, 0.81)) for name in ("paper", "evreal")
    )
    assert (paper.shown, paper.scored) == (range(14, 24), [*range(15, 24)])
    assert (evreal.shown, evreal.scored) == (range(24), [*range(14, 24)])
    assert paper.ends_ns == paper.frames_ns[14:24]
    (row,) = rows(bag, "--protocol=paper", "--start=0.49", "--end=0.81", "--no-lpips")
    assert row["scored_frames"] == 9
    assert row["frames"][0]["ssim"] < row["frames"][-1]["ssim"] - 0.2


def test_the_papers_sequences_are_known_by_their_file_names():
    assert published_cut("indoor_flying4_data") == (10, 19.8)
    assert published_cut("slider_depth") == published_cut("ijrr/slider_depth.bag") == (1, 2.5)
    assert published_scores("desk") == published_scores("desk_6k") != {}
    assert published_cut("slider_depth_cut") == published_cut("desk_fast") == published_cut("mine")
    assert published_scores("poster_6dof")["PA-EVSNN"][:3] == (0.0373, 0.6605, 0.2508)
    assert published_scores("mine") == {}


def test_another_tools_frames_are_matched_by_order_or_time(bag, views, tmp_path):
    images = [one.image for one in views]
    times_ns = [one.packet.header_ns for one in views]
    first_ns = open_recording(bag).first_event_ns()
    doubled = [one for image in images for one in (255 - image, image)]
    folders = [
        saved(tmp_path / "all", images),
        saved(tmp_path / "between", images[1:]),
        saved(tmp_path / "deep", [one.astype(np.uint16) * 257 for one in images]),
        saved(tmp_path / "nested/moving", images).parent,
        saved(
            tmp_path / "fast",
            doubled,
            [format_seconds(t + d) for t in times_ns for d in (-(10**7), 0)],
        ),
        saved(
            tmp_path / "evreal",
            images,
            [f"{i} {(t - first_ns) / 1e9:.15f}" for i, t in enumerate(times_ns)],
        ),
    ]
    found = rows(bag, "--no-lpips", *(f"--frames={folder}" for folder in folders))
    assert [(row["mse"], row["scored_frames"]) for row in found] == [(0, 26)] * len(folders)
    for named, folder in {
        "20 pictures for 30 frames": saved(tmp_path / "few", images[:20]),
        "within 1 ms": saved(
            tmp_path / "late", images, [format_seconds(t + 10**7) for t in times_ns]
        ),
        "no folder": tmp_path / "absent",
        "is 50x70": saved(tmp_path / "narrow", [one[:, :50] for one in images]),
    }.items():
        assert named in evsnn("evaluate", bag, "--no-lpips", "--frames", folder, status=1).output


def test_evreals_own_output_is_scored_where_it_lies(bag, views, tmp_path):
    first_ns = open_recording(bag).first_event_ns()
    given = views[:-1]
    stamps = [f"{i} {(one.packet.header_ns - first_ns) / 1e9:.15f}" for i, one in enumerate(given)]
    saved(tmp_path / "moving/FireNet", [one.image for one in given], stamps)
    (row,) = rows(
        bag, "--no-lpips", "--protocol=evreal", "--frames", tmp_path / "{sequence}/FireNet"
    )
    assert (row["model"], row["mse"], row["scored_frames"]) == ("FireNet", 0, 28)


def test_a_folder_of_sequences_gives_a_report_in_which_names_stay_text(bag, views, tmp_path):
    data = tmp_path / "data"
    out = tmp_path / "out"
    (data / "more").mkdir(parents=True)
    for name in ("=1+<b>$x_$.bag", "more/poster_6dof.bag", "more/poster_6dof_gt.bag"):
        (data / name).symlink_to(bag)
    assert len(find_recordings(data)) == 2
    tool = saved(tmp_path / "_<i>$^$", [one.image for one in views])
    out.mkdir()
    (out / "notes.txt").write_text("mine")
    arguments = "evaluate", data, "--model=pa-evsnn-rt", "--frames", tool, "--no-lpips", "-o", out
    assert "mean over frames" in evsnn(*arguments).output
    page = (out / "report.html").read_text("utf-8")
    assert "<b>$" not in page and "<i>" not in page and "&lt;i&gt;" in page
    assert page.count("As published") == 1
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:"}
    table = list(csv.DictReader((out / "scores.csv").read_text("utf-8-sig").splitlines()))
    detailed = json.loads((out / "scores.json").read_text())
    assert (table[0]["sequence"], detailed[0]["sequence"]) == ("'=1+<b>$x_$", "=1+<b>$x_$")
    assert [float(row["ssim"]) for row in table] == [row["ssim"] for row in detailed]
    assert "exists" in evsnn(*arguments, status=1).output
    assert (out / "notes.txt").read_text() == "mine"


def test_the_wrong_backbone_file_is_refused(bag):
    wrong = "--protocol=evreal", "--lpips-weights", bag
    assert "not a whole torch file" in evsnn("evaluate", bag, *wrong, status=1).output


def test_a_recording_without_frames_is_named_as_the_problem():
    assert (
        "camera frames"
        in evsnn("evaluate", shared("recordings/evt3-vga.bag"), "--no-lpips", status=1).output
    )
