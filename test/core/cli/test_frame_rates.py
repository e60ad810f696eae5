"""`evsnn reconstruct`: when frames come, and how fast they play."""

import av
import numpy as np
import pytest

from support import MS, evsnn, joined, read_folder, write_glitched_bag


def test_slow_motion_plays_every_frame_at_the_rate_asked(bag, tmp_path):
    video = tmp_path / "slow.mp4"
    evsnn("reconstruct", bag, "--end=0.2", "--rate=1000", "--play-at=25", "-o", video)
    with av.open(str(video)) as container:
        times_s = [frame.time for frame in container.decode()]
        assert container.streams.video[0].average_rate == pytest.approx(25, rel=0.01)
    np.testing.assert_allclose(times_s, np.arange(200) / 25, atol=1e-4)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--play-at=30"], "only an .mp4"),
        (["--play-at=nan"], "nan is not a finite number"),
        (["--every-bin"], "every_bin would have no effect"),
        (["--calibration-camera=cam1"], "no effect without --calibration"),
    ],
)
def test_an_option_that_could_do_nothing_is_refused(bag, tmp_path, options, reason):
    status = 1 if reason.startswith(("only", "every")) else 2
    refusal = evsnn("reconstruct", bag, "-o", tmp_path / "out", *options, status=status)
    assert reason in refusal.output
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("span", [[], ["--start=0.1", "--end=0.9"]])
@pytest.mark.parametrize(
    ("index", "by_ms"), [(1, 5000), (12, 5000), (12, 400), (12, -5000), (20, 10**7), (28, 5000)]
)
def test_a_packet_from_another_time_leaves_the_frame_times_alone(
    bag, views, tmp_path, index, by_ms, span
):
    glitched = write_glitched_bag(tmp_path / "glitched.bag", views, index, by_ms * MS)
    for name, path in (("clean", bag), ("glitched", glitched)):
        evsnn("reconstruct", path, "-o", tmp_path / name, *span)
    assert read_folder(tmp_path / "glitched")[0] == read_folder(tmp_path / "clean")[0]


def test_a_last_packet_from_the_future_is_known_by_its_header(views, tmp_path):
    glitched = write_glitched_bag(tmp_path / "glitched.bag", views, 29, 5000 * MS)
    said = evsnn("reconstruct", glitched, "-o", tmp_path / "out").output
    assert "Wrote 29 frames" in said and "stray times were dropped" in said


def test_a_first_packet_from_the_future_is_known_by_its_header(views, tmp_path):
    first = views[0].packet._replace(events=joined(views[:3]))
    glitched = write_glitched_bag(tmp_path / "a.bag", [(first, None), *views[3:]], 0, 5000 * MS)
    evsnn("reconstruct", glitched, "-o", tmp_path / "out")
    times_ns = read_folder(tmp_path / "out")[0]
    assert len(times_ns) == 27 and times_ns[-1] < views[-1].packet.header_ns + MS
