"""What SLAM needs of a replay: images, CameraInfo, IMU and clock that agree."""

import numpy as np
import pytest
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, Imu, PointCloud

from evsnn_ros.process import discovered
from support import EPOCH_NS, MS, ROS_CALIBRATION, evsnn, read_folder, stamps_of

FROM_PLAYER = "~/events:=/evsnn_player/events"


def play(ros, bag, **parameters):
    player = ros.start("player", bag=bag, **parameters)
    ros.until(lambda: player.poll() is not None)
    assert player.returncode == 0, ros.log


def headers(messages):
    return [one.header for one in messages]


def test_a_replay_gives_images_with_calibration_and_the_whole_imu(ros, rig_bag, tmp_path):
    infos = ros.listen(CameraInfo, "/evsnn/camera_info")
    flat = ros.listen(Image, "/evsnn/image_rect")
    imu = ros.listen(Imu, "/evsnn_player/imu")
    ticks = ros.listen(Clock, "/clock")
    references = ros.listen(Image, "/evsnn_player/image_raw")
    previews = ros.listen(Image, "/evsnn/events_preview")
    ros.start_node(
        FROM_PLAYER, max_lag_s=0, rectify=True, crop="80x60+10+4", binning=2, use_sim_time=True
    )
    play(ros, rig_bag)
    ros.until(
        lambda: (
            (len(ros.images), len(infos), len(flat), len(imu), len(references))
            == (30, 30, 30, 200, 30)
        ),
        10,
    )
    assert headers(ros.images) == headers(infos) == headers(flat)
    assert {(one.width, one.height, *one.k[:6], one.d[0]) for one in infos} == {
        (40, 30, 40, 0, 19.5, 0, 40, 15, -0.1)
    }
    evsnn(
        "reconstruct",
        rig_bag,
        "-o",
        tmp_path / "out",
        "--rectify",
        "--crop=80x60+10+4",
        "--binning=2",
    )
    stamps, images = read_folder(tmp_path / "out")
    assert stamps_of(flat) == stamps and flat[-1].data.tobytes() == images[-1].tobytes()
    assert [one.angular_velocity.x for one in imu] == [number + 13 / 64 for number in range(200)]
    times = [one.clock.sec * 10**9 + one.clock.nanosec for one in ticks]
    assert min(np.diff(times)) > 0 and abs(times[-1] - stamps[-1]) < 20 * MS
    assert (previews[-1].encoding, len(set(previews[-1].data))) == ("rgb8", 6)


def test_a_looped_part_of_a_bag_keeps_images_and_imu_in_one_rising_clock(ros, rig_bag):
    imu = ros.listen(Imu, "/evsnn_player/imu")
    ros.start_node(FROM_PLAYER, max_lag_s=0)
    ros.start("player", bag=rig_bag, start_s=0.6, end_s=0.9, loop=True, speed=10)
    ros.until(lambda: len(ros.images) >= 36)
    stamps, images = ros.pictures()
    assert min(np.diff(stamps)) > 0 and min(np.diff(stamps_of(imu))) > 0
    np.testing.assert_array_equal(images[:9], images[27:36])
    numbers = np.interp(
        np.subtract(stamps, EPOCH_NS),
        np.subtract(stamps_of(imu), EPOCH_NS),
        [one.orientation.x for one in imu],
    )
    assert numbers[[0, 9, 18]] == pytest.approx(633.3 / 5, abs=0.1)


def test_a_replay_goes_on_when_the_node_is_restarted(ros, rig_bag):
    first = ros.start_node(FROM_PLAYER, max_lag_s=0)
    ros.start("player", bag=rig_bag, speed=0.3, loop=True)
    ros.until(lambda: ros.images)
    first.terminate()
    first.wait()
    ros.start_node(FROM_PLAYER, max_lag_s=0)
    ros.until(lambda: len(ros.images) > 20, 20)
    assert ros.log.count("ready, with model") == 2


def test_stereo_images_have_equal_stamps_and_a_baseline(ros, rig_bag):
    sides = "left", "right"
    images = [ros.listen(Image, f"/evsnn/{side}/image_raw") for side in sides]
    infos = [ros.listen(CameraInfo, f"/evsnn/{side}/camera_info") for side in sides]
    ros.start_node(module="node.stereo", max_lag_s=0)
    play(ros, rig_bag, stereo=True)
    ros.until(lambda: all(len(one) == 30 for one in images + infos), 10)
    assert len({tuple(stamps_of(one)) for one in images + infos}) == 1
    assert [{one.p[3] for one in side} for side in infos] == [{0}, {-8}]
    assert [one[-1].header.frame_id for one in images] == ["davis_left", "davis_right"]
    assert images[0][-1].data != images[1][-1].data


def test_images_can_follow_another_cameras_stamps(ros, rig_bag):
    references = ros.listen(Image, "/evsnn_player/image_raw")
    ros.start_node(FROM_PLAYER, max_lag_s=0, sync_topic="/evsnn_player/image_raw")
    assert "no effect" in ros.set("rate_hz", 7).reason
    ros.start("player", bag=rig_bag, loop=True)
    ros.until(lambda: len(ros.images) >= 40 and len(references) >= 60)
    assert set(stamps_of(ros.images[:40])) <= set(stamps_of(references[:60]))


@pytest.mark.parametrize("width", [100, 346])
def test_a_calibration_file_wins_unless_it_is_for_another_size(ros, rig_bag, tmp_path, width):
    (tmp_path / "c.yaml").write_text(ROS_CALIBRATION.replace("width: 100", f"width: {width}"))
    infos = ros.listen(CameraInfo, "/evsnn/camera_info")
    ros.start_node(FROM_PLAYER, max_lag_s=0, calibration=tmp_path / "c.yaml")
    play(ros, rig_bag, speed=4)
    ros.until(lambda: len(infos) == 30, 10)
    assert {one.p[0] for one in infos} == {75 if width == 100 else 0}
    if width != 100:
        assert ros.until_report("for 346x70, but the sensor is 100x70")["level"] == 2


def test_the_example_tracker_follows_corners_through_the_images(ros, rig_bag):
    features = ros.listen(PointCloud, "/evsnn_tracker/features")
    ros.start("examples.tracker", "image:=/evsnn/image_raw")
    ros.start_node(FROM_PLAYER, max_lag_s=0)
    ros.until(lambda: ros.node.count_subscribers("/evsnn/image_raw") == 2)
    play(ros, rig_bag)
    ros.until(lambda: len(features) == 30, 10)
    assert headers(features) == headers(ros.images)
    assert sum(age >= 8 for age in features[-1].channels[1].values) >= 5


def test_the_node_tells_the_player_whom_it_has_found(ros):
    ros.start_node()
    ros.until(lambda: ros.call("discovered").message == "/evsnn\n/listener", 20)
    assert discovered(ros.node) == "/evsnn\n/listener"


def test_the_node_fuses_the_cameras_own_frames_and_survives_bad_ones(ros, rig_bag):
    references = ros.listen(Image, "/evsnn_player/image_raw")
    stranger = ros.node.create_publisher(Image, "/evsnn_player/image_raw", 10)
    ros.start_node(FROM_PLAYER, max_lag_s=0, fuse_frames=True)
    play(ros, rig_bag)
    ros.until(lambda: len(ros.images) == len(references) == 30, 10)
    ours, own = (np.array(one[-2].data, float) for one in (ros.images, references))
    assert abs(ours - own).mean() < 8
    stranger.publish(Image(height=70, width=100, step=100, encoding="mono8"))
    stranger.publish(Image(height=1, width=1, step=1, encoding="mono8", data=[0]))
    ros.until_report(unusable_frames=2, bad_messages=0)
