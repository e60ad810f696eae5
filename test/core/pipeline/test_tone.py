import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from evsnn_core.pipeline.tone import Tone

RAMP = np.tile(np.linspace(0, 1, 200, dtype=np.float32), (50, 1))


def test_the_range_is_stretched_and_order_is_kept():
    row = Tone("log", 0.5).apply(3 * RAMP - 7, 0.03)[0].astype(int)
    assert (row[0], row[-1]) == (0, 255)
    assert (np.diff(row) >= 0).all()


def test_a_flat_picture_stays_flat():
    assert np.ptp(Tone("intensity", 0.5).apply(RAMP * 1e-4, 0.03)) <= 1


def test_a_brief_highlight_pumps_less_than_with_a_stretch_of_each_frame():
    flashed = RAMP.copy()
    flashed[:3] = 2

    def jump(time_s):
        tone = Tone("intensity", time_s)
        steady = [tone.apply(RAMP, 1 / 30) for _ in range(60)][-1]
        return int(steady[25, 100]) - int(tone.apply(flashed, 1 / 30)[25, 100])

    assert abs(jump(0.5)) < jump(0) / 2


@given(st.floats(-4, 4), st.floats(0.02, 0.2))
def test_static_background_keeps_its_gray_level_as_an_object_enters(contrast, area_fraction):
    tone = Tone("log", 0.5)
    image = RAMP - 0.5
    levels = []
    for step in range(60):
        image[: round(len(image) * area_fraction * min(step / 20, 1)), ::2] = contrast
        levels.append(int(tone.apply(image, 1 / 30)[-1, 100]))
    assert np.ptp(levels) <= 25


def test_moving_scene_uses_the_full_range_after_a_flat_start():
    tone = Tone("log", 0.5)
    tone.apply(0 * RAMP, 1 / 30)
    rng = np.random.default_rng(0)
    for _ in range(60):
        output = tone.apply(3 * rng.random(RAMP.shape, np.float32) ** 3, 1 / 30)
    assert output.min() < 5 and output.max() > 250
