"""The bags that `evsnn reconstruct` writes for SLAM."""

from collections import defaultdict

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from support import KALIBR_PAIR, ROS_CALIBRATION, evsnn, read_folder, shared, stamps_of


def topics_of(path):
    found = defaultdict(list)
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages():
            found[connection.topic].append(reader.deserialize(data, connection.msgtype))
    return found


@pytest.mark.parametrize(("name", "k"), [("out.bag", "K"), ("out.mcap", "k")])
def test_a_bag_holds_images_calibration_and_every_imu_sample(rig_bag, tmp_path, name, k):
    for output in (name, "flat"):
        evsnn("reconstruct", rig_bag, "-o", tmp_path / output, "--binning=2", "--rectify")
    topics = topics_of(tmp_path / name)
    raw, flat, infos, imu = (
        topics[f"/evsnn/{one}"] for one in ("image_raw", "image_rect", "camera_info", "imu")
    )
    assert (
        [one.header for one in raw] == [one.header for one in infos] == [one.header for one in flat]
    )
    stamps, images = read_folder(tmp_path / "flat")
    assert (stamps_of(raw), raw[0].header.frame_id) == (stamps, "davis_left")
    np.testing.assert_array_equal(flat[-1].data, images[-1].ravel())
    assert (flat[-1].data != raw[-1].data).any()
    assert (infos[0].width, *getattr(infos[0], k)[:3]) == (50, 40, 0, 24.5)
    assert [one.linear_acceleration.z for one in imu] == [number + 27 / 64 for number in range(200)]
    assert sorted(one.name for one in tmp_path.iterdir()) == ["flat", name]


def test_a_bag_is_in_the_headers_clock_and_says_when_it_is_uncalibrated(tmp_path):
    evsnn(
        "reconstruct", shared("recordings/evt3-vga.bag"), "-o", tmp_path / "out.bag", "--binning=4"
    )
    infos = topics_of(tmp_path / "out.bag")["/evsnn/camera_info"]
    assert stamps_of(infos)[0] > 10**18 and (infos[0].width, infos[0].K.any()) == (160, False)


def test_a_calibration_file_wins_but_must_fit(rig_bag, tmp_path):
    (tmp_path / "c.yaml").write_text(ROS_CALIBRATION)
    arguments = "reconstruct", rig_bag, "--calibration", tmp_path / "c.yaml", "-o"
    evsnn(*arguments, tmp_path / "out.bag")
    assert topics_of(tmp_path / "out.bag")["/evsnn/camera_info"][0].P[0] == 75
    refusal = evsnn(*arguments, tmp_path / "other.bag", "--size=128x96", status=1).output
    assert "100x70" in refusal and "128x96" in refusal


@pytest.mark.parametrize(("side", "focal_px"), [("left", 81), ("right", 82)])
def test_each_camera_gets_its_own_part_of_a_kalibr_chain(rig_bag, tmp_path, side, focal_px):
    (chain := tmp_path / "c.yaml").write_text(KALIBR_PAIR)
    choice = f"--topic=/davis/{side}/events", "--calibration", chain
    evsnn("reconstruct", rig_bag, *choice, "-o", tmp_path / "out.bag")
    assert topics_of(tmp_path / "out.bag")["/evsnn/camera_info"][0].K[0] == focal_px
