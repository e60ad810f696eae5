import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evsnn_core import Events, Reconstructor, Settings
from evsnn_core.errors import RecordingError, SettingsError
from evsnn_core.simulate.motion import Pace
from support import (
    HEIGHT,
    MS,
    WIDTH,
    assert_same_frames,
    correlation,
    joined,
    random_events,
    small_rig,
)


def run(model, packets, size=(WIDTH, HEIGHT), **chosen):
    reconstructor = Reconstructor(*size, model, Settings(**chosen))
    return [
        frame for packet in packets for frame in reconstructor.push(packet)
    ] + reconstructor.flush()


def test_frames_show_the_scene(model, views):
    frames = run(model, [joined(views)])
    assert len(frames) == 30
    assert correlation(frames[-1].image, views[-1].image) > 0.75
    assert all(0 < rate < 0.5 for rate in frames[-1].spike_rates.values())


@settings(max_examples=12)
@given(st.lists(st.floats(0, 1), max_size=40), st.sampled_from([0, 3000]))
def test_any_split_into_packets_gives_identical_frames(model, views, cuts, events_per_frame):
    events = joined(views[:10])
    bounds = [0, *sorted(int(cut * len(events)) for cut in cuts), len(events)]
    packets = [events[start:end] for start, end in itertools.pairwise(bounds)]
    assert_same_frames(
        *(run(model, each, events_per_frame=events_per_frame) for each in ([events], packets))
    )


def test_single_events_from_a_reused_buffer_give_identical_frames(model, views):
    events = joined(views[:3])

    def one_by_one():
        buffer = Events.allocate(1)
        for index in range(len(events)):
            for target, source in zip(buffer.arrays, events.arrays, strict=True):
                target[0] = source[index]
            yield buffer

    assert_same_frames(run(model, [events]), run(model, one_by_one()))


def test_pixels_do_not_depend_on_the_epoch_or_the_threads(model, views):
    events = joined(views[:10])
    from_zero = Events(events.t_ns - events.t_ns[0], *events.arrays[1:])
    one = run(model, [events], threads=1)
    other = run(model, [from_zero], threads=3)
    np.testing.assert_array_equal([frame.image for frame in one], [frame.image for frame in other])


def test_state_lives_across_calls_until_a_reset(model, views):
    early = joined(views[:10])
    late = joined(views[10:13])
    reconstructor = Reconstructor(WIDTH, HEIGHT, model)
    reconstructor.push(early)
    remembering = reconstructor.push(late)
    reconstructor.reset()
    fresh = reconstructor.push(late) + reconstructor.flush()
    assert_same_frames(fresh, run(model, [late]))
    assert correlation(remembering[-1].image, views[11].image) > correlation(
        fresh[1].image, views[11].image
    )


def test_a_looping_recording_gives_the_same_frames_again(model, views):
    events = joined(views[:10])
    once = run(model, [events])
    twice = run(model, [events, events])
    assert_same_frames(twice, once[:-1] + once)


def test_advancing_gives_frames_through_silence(model, views):
    reconstructor = Reconstructor(WIDTH, HEIGHT, model)
    events = joined(views[:5])
    reconstructor.push(events)
    reconstructor.push(Events.of([events.t_ns[0] + 30_000 * MS], [1], [1], [1]))
    frames = reconstructor.advance_to(int(events.t_ns[0]) + 1000 * MS)
    assert (len(frames), sum(frame.steps for frame in frames[1:])) == (26, 0)
    np.testing.assert_array_equal(frames[0].image, frames[-1].image)


@pytest.mark.parametrize("size", [(1, 1), (33, 17), (346, 260)])
@pytest.mark.parametrize(("count", "span_ns"), [(1, 1), (500, 1), (500, 200 * MS)])
@pytest.mark.parametrize("hold", [False, True])
def test_odd_sensors_and_windows_give_frames_of_the_sensors_size(model, size, count, span_ns, hold):
    frames = run(model, [random_events(0, count, *size, span_ns)], size, hold=hold)
    assert {(frame.image.shape, frame.image.dtype.name) for frame in frames} == {
        (size[::-1], "uint8")
    }
    assert sum(frame.events for frame in frames) == count


@pytest.mark.parametrize(("noise_hz", "on_share"), [(0.2, 0.5), (4, 0.2)])
def test_the_picture_survives_a_stop_with_noise(model, noise_hz, on_share):
    rig = small_rig(
        Pace.with_stop(60, 1, 99), noise_hz=noise_hz, noise_on_share=on_share, hot_share=1e-3
    )
    frames = run(model, [left.packet.events for (left,) in itertools.islice(rig.film(), 150)])
    assert np.mean(frames[30].image != frames[-1].image) < 0.01


def test_noise_stays_out_of_a_still_background_while_something_moves(model, views):
    scene = joined(views)
    noise = random_events(0, 40_000, 4 * WIDTH, HEIGHT, 1000 * MS, int(scene.t_ns[0]))
    events = Events.join([scene, noise])
    events = events[np.argsort(events.t_ns, kind="stable")]
    held, free = (
        run(model, [events], (4 * WIDTH, HEIGHT), hold=hold)[-1].image for hold in (True, False)
    )
    assert np.ptp(held[:, 3 * WIDTH :]) == 0 < np.ptp(free[:, 3 * WIDTH :])
    assert correlation(held[:, :WIDTH], views[-1].image) > 0.7


def test_creeping_motion_is_followed(model):
    pace = Pace((1.0, 1.2), (60, 3))
    views = [left for (left,) in itertools.islice(small_rig(pace).film(), 150)]
    last = run(model, [joined(views)])[-1].image
    assert correlation(last, views[-1].image) > max(0.75, correlation(last, views[36].image))


def test_a_hot_pixel_is_masked_and_leaves_no_dot(model, views):
    events = joined(views)
    times = np.arange(events.t_ns[0], events.t_ns[-1], 2 * MS)
    against_scene = views[-1].image[30, 40] < views[-1].image.mean()
    hot = Events.of(times, *np.repeat([[40], [30], [against_scene]], len(times), 1))
    mixed = Events.join([events, hot])
    mixed = mixed[np.argsort(mixed.t_ns, kind="stable")]
    clean, masked, unmasked = (
        int(run(model, [each], hot_pixel_filter=is_on)[-1].image[30, 40])
        for each, is_on in ((events, True), (mixed, True), (mixed, False))
    )
    assert abs(masked - clean) < 30 < abs(unmasked - clean)


def test_bad_settings_are_refused_by_name(model):
    with pytest.raises(SettingsError, match="rate_hz cannot be 0"):
        Reconstructor(8, 8, model, Settings(rate_hz=0))
    with pytest.raises(SettingsError, match="number 2"):
        Reconstructor(8, 8, model, at_ns=[5, 5])
    with pytest.raises(RecordingError, match=r"65535x65535.*4096"):
        Reconstructor(65535, 65535, model)


@pytest.mark.parametrize(("share", "sign"), [(1, 1), (1, -1), (0.5, 1)])
def test_bursts_over_the_whole_frame_do_not_pump_the_brightness(model, views, share, sign):
    y, x = np.nonzero(np.random.default_rng(0).random((HEIGHT, WIDTH)) < share)
    times_ns = [views[index].packet.header_ns - 9 * MS for index in (15, 22)]
    bursts = (Events.of(np.full(len(x), t_ns), x, y, np.full(len(x), sign)) for t_ns in times_ns)
    mixed = Events.join([joined(views), *bursts])
    calm, shaken = (
        [frame.image.mean() for frame in Reconstructor(WIDTH, HEIGHT, model).push(events)]
        for events in (joined(views), mixed[np.argsort(mixed.t_ns, kind="stable")])
    )
    assert abs(np.subtract(calm, shaken)).max() < 12
