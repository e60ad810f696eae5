from evsnn_core.pipeline.overload import Governor, automatic_binning


def governed(step_s, governor, start_s, seconds, rate_hz=100 / 3):
    """The longest wait in the last second, for a message every 10 ms and frames at this rate."""
    free_s = start_s
    waits = []
    for index in range(100 * seconds):
        received_s = start_s + index / 100
        started_s = max(free_s, received_s)
        gap_s = governor.merge / rate_hz
        frames = (index + 1) / 100 // gap_s - index / 100 // gap_s
        free_s = started_s + 0.0005 + step_s * frames
        governor.update(received_s, started_s, free_s, gap_s)
        waits.append(started_s - received_s)
    return max(waits[-100:])


def test_windows_are_merged_as_far_as_needed_and_split_again():
    governor = Governor()
    assert (governed(0.02, governor, 100, 5) < 0.03, governor.merge) == (True, 1)
    assert (governed(0.1, governor, 105, 10) < 0.15, governor.merge) in ((True, 4), (True, 8))
    assert (governed(0.01, governor, 115, 5) < 0.03, governor.merge) == (True, 1)


def test_a_rate_far_beyond_the_machine_is_merged_down_to_what_it_can_do():
    governor = Governor()
    assert governed(0.02, governor, 100, 30, rate_hz=2000) < 0.15
    assert governor.merge in (64, 128)


def test_only_large_sensors_are_binned():
    sizes = (346, 260, 1), (640, 480, 2), (640, 480, 1), (1280, 720, 2), (1280, 720, 4)
    assert [automatic_binning(*one) for one in sizes] == [1, 1, 2, 2, 1]
