"""Frames by cue and by trigger, merged windows, and changes while a stream runs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evsnn_core import Reconstructor, Settings, open_recording
from evsnn_core.errors import SettingsError
from evsnn_core.simulate.rig import START_NS
from support import (
    HEIGHT,
    MS,
    WIDTH,
    assert_same_frames,
    correlation,
    evsnn,
    joined,
    read_folder,
    shared,
)


@given(st.integers(0, 9), st.integers(1, 5))
def test_a_cue_gives_the_same_frame_early_or_late(model, views, late_by, stride):
    cues = {index: START_NS + (index * 33 + 7) * MS for index in range(1, 18, stride)}
    expected = Reconstructor(WIDTH, HEIGHT, model, cued=True)
    for t_ns in cues.values():
        expected.cue(t_ns)
    reconstructor = Reconstructor(WIDTH, HEIGHT, model, cued=True)
    frames = []
    for index, view in enumerate(views):
        frames += reconstructor.push(view.packet.events)
        frames += reconstructor.cue(cues[index - late_by]) if index - late_by in cues else []
    assert [frame.t_ns for frame in frames] == list(cues.values())
    assert_same_frames(frames, expected.push(joined(views)))


def test_cues_that_come_while_a_restart_is_in_doubt_get_their_frames(model, views):
    reconstructor = Reconstructor(WIDTH, HEIGHT, model, cued=True)
    frames = []
    for view in views[10:] + views[:10]:
        frames += reconstructor.push(view.packet.events)
        frames += reconstructor.cue(view.packet.header_ns - 9 * MS)
    assert (len(frames), reconstructor.losses.restarts) == (30, 1)


def test_the_picture_stays_current_while_no_cue_comes(model, views):
    reconstructor = Reconstructor(WIDTH, HEIGHT, model, cued=True)
    assert not reconstructor.push(joined(views))
    assert not reconstructor.cue(START_NS + 100 * MS)
    (frame,) = reconstructor.cue(views[-2].packet.header_ns)
    assert frame.steps > 25 and correlation(frame.image, views[-2].image) > 0.8


def test_a_real_cameras_triggers_time_the_frames(tmp_path):
    path = shared("recordings/evt3-vga.bag")
    packets = list(open_recording(path).packets())
    triggers = [one for packet in packets for one in packet.triggers]
    event_times_us = sum(int(packet.events.t_ns.sum()) for packet in packets) // 1000
    assert len(triggers) == 4157
    assert event_times_us + sum(one.t_ns for one in triggers) // 1000 == 2885601049874
    evsnn("reconstruct", path, "-o", tmp_path, "--trigger=falling", "--crop=64x48+300+200")
    stamps = read_folder(tmp_path)[0]
    assert stamps == [one.t_ns for one in triggers if not one.is_rising][-len(stamps) :]
    assert len(stamps) > 1500


def test_merged_windows_lose_no_events_and_stay_on_the_grid(model, views):
    plain, merged = (Reconstructor(WIDTH, HEIGHT, model, origin_ns=0) for _ in range(2))
    merged.merge_windows(4)
    fine = plain.push(joined(views))
    coarse = merged.push(joined(views))
    stamps = [frame.t_ns for frame in fine]
    assert set(np.diff([stamps.index(frame.t_ns) for frame in coarse])) == {4}
    covered = fine[: stamps.index(coarse[-1].t_ns) + 1]
    assert sum(frame.events for frame in coarse) == sum(frame.events for frame in covered)
    assert {frame.steps for frame in coarse} == {1}


def test_settings_change_without_losing_the_picture_or_any_events(model, views):
    reconstructor = Reconstructor(WIDTH, HEIGHT, model)
    before = reconstructor.push(joined(views[:20]))
    reconstructor.configure(Settings(rate_hz=100, hold=False))
    quick = reconstructor.push(joined(views[20:25]))
    reconstructor.configure(Settings(events_per_frame=500))
    counted = reconstructor.push(joined(views[25:])) + reconstructor.flush()
    frames = before + quick + counted
    assert set(np.diff([frame.t_ns for frame in quick])) == {10 * MS}
    assert {frame.events for frame in counted[1:-1]} == {500}
    assert correlation(quick[0].image, before[-1].image) > 0.85
    assert sum(frame.events for frame in frames) == len(joined(views))
    assert (np.diff([frame.t_ns for frame in frames]) > 0).all()
    with pytest.raises(SettingsError, match="binning cannot change"):
        reconstructor.configure(Settings(binning=2))
