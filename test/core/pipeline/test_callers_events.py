"""Events as other libraries give them, and as callers get them wrong."""

import numpy as np
import pytest

from evsnn_core import Events, Reconstructor, Settings
from evsnn_core.errors import RecordingError
from evsnn_core.pipeline.offline import reconstruct
from file_writers import ROW_TYPES, columns, parts, rows_of
from support import (
    EPOCH_NS,
    HEIGHT,
    WIDTH,
    all_events,
    assert_same_events,
    assert_same_frames,
    evsnn,
    joined,
    random_events,
    shifted,
)


@pytest.fixture(scope="module")
def scene(views):
    return joined(views[:4])


def frames_of(model, batches, size=(WIDTH, HEIGHT), **settings):
    reconstructor = Reconstructor(*size, model, Settings(**settings))
    return [frame for one in batches for frame in reconstructor.push(one)] + reconstructor.flush()


@pytest.mark.parametrize("library", ROW_TYPES)
def test_structured_arrays_are_pushed_as_they_are(model, scene, library):
    rows = rows_of(scene, library)
    assert_same_events(Events.of(rows), scene)
    assert_same_frames(frames_of(model, [rows[:0], *parts(rows)]), frames_of(model, [scene]))


def test_other_units_are_named_by_a_field_or_by_the_caller(scene):
    t, *rest = columns(scene)
    assert_same_events(Events.of(t, *rest, time_unit="us"), scene)
    assert_same_events(Events.of(np.rec.fromarrays(scene.arrays, names="t_ns,x,y,p")), scene)
    seconds = np.rec.fromarrays([t / 1e6, *rest], names="t,x,y,p")
    assert_same_events(Events.of(seconds, time_unit="s"), scene)
    with pytest.raises(RecordingError, match="time_unit"):
        Events.of(seconds)


@pytest.mark.parametrize("start_ns", [0, EPOCH_NS])
@pytest.mark.parametrize("batch", [50, 10**6])
def test_microseconds_given_as_nanoseconds_are_refused(model, scene, start_ns, batch):
    mistaken = Events.of(*columns(shifted(scene, start_ns - EPOCH_NS)))
    with pytest.raises(RecordingError, match="microseconds"):
        frames_of(model, parts(mistaken, batch))


@pytest.mark.parametrize("count", [300, 5000])
def test_events_mostly_outside_the_sensor_are_refused(model, scene, count):
    with pytest.raises(RecordingError, match="outside the 30x20 sensor"):
        frames_of(model, parts(scene[:count], 100), (30, 20))


def test_inverted_polarity_is_undone_by_its_setting(model, scene, bag, tmp_path):
    inverted = Events(*scene.arrays[:3], -scene.polarity)
    mended = frames_of(model, [inverted], invert_polarity=True)
    assert_same_frames(mended, frames_of(model, [scene]))
    evsnn("extract", bag, "-o", tmp_path / "set.h5", "--invert-polarity")
    assert_same_events(all_events(tmp_path / "set.h5")[: len(scene)], inverted)


@pytest.mark.parametrize("rate_hz", [7, 30, 100])
def test_every_event_is_in_a_frame_or_counted_as_lost(model, views, rate_hz):
    packets = [view.packet for view in (*views[:12], *views[:12], *views[12:16])]
    packets[-2:] = [packet._replace(width=WIDTH + 8) for packet in packets[-2:]]
    reconstructor = Reconstructor(WIDTH, HEIGHT, model, Settings(rate_hz=rate_hz))
    shown = sum(frame.events for frame in reconstruct(reconstructor, packets))
    losses = reconstructor.losses
    assert (losses.restarts, losses.before_jumps > 0) == (2, True)
    lost = losses.before_jumps + losses.out_of_time
    assert shown + lost == sum(len(packet.events) for packet in packets)


def test_a_flood_in_true_nanoseconds_is_not_taken_for_microseconds(model):
    t_us, *rest = random_events(0, 300_000, span_ns=20_000).arrays
    flood = Events(1000 * t_us, *rest)
    assert len(frames_of(model, [flood])) == 1
