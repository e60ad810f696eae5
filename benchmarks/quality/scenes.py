"""Scenes that a drone, a car or a static camera meets in ordinary use."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from evsnn_core.arrays import Bytes, Floats
from quality.clips import DARK_LEVEL, simulate_clip
from quality.metrics import (
    AFTER_WARM_UP,
    FRAME_RATE_HZ,
    Case,
    compute_contrast_ratio,
    compute_correlation,
    compute_ssim,
)
from quality.rendering import (
    HEIGHT,
    WIDTH,
    Variant,
    X,
    Y,
    blend,
    create_orbit,
    crop_view,
    draw_box,
    draw_disc,
    opencv,
    sample_view,
)


def create_vibration(variant: Variant, frequency_hz: float, *, has_horizon: bool) -> Case:
    """The camera vibrates vertically by one pixel while it pans."""
    image = variant.load_photograph(5)
    if has_horizon:
        image *= 0.35
        image[: len(image) // 2 - 16] = 230
    speed = variant.vary_speed(30)
    frequency_hz = variant.vary_speed(frequency_hz)

    def render(t_s: float) -> Floats:
        return crop_view(image, speed * (t_s - 1), np.sin(2 * np.pi * frequency_hz * t_s))

    return Case(partial(simulate_clip, render, 2, variant.vary_seed(1), step_us=500), compute_ssim)


def create_fence(variant: Variant) -> Case:
    """Bars with a period of 12 pixels pass quickly in front of a slow background."""
    image = variant.load_photograph(21)
    fence_speed = variant.vary_speed(700)
    background_speed = variant.vary_speed(30)

    def render(t_s: float) -> Floats:
        coverage = np.clip(2 - abs((X - fence_speed * t_s) % 12 - 6), 0, 1)
        return blend(crop_view(image, -background_speed * (t_s - 1), 0), 25, coverage)

    create_clip = partial(simulate_clip, render, 2, variant.vary_seed(3), step_us=500)
    return Case(create_clip, compute_correlation)


def create_checkerboard(variant: Variant) -> Case:
    rows, columns = np.mgrid[:256, :384] // 8
    board = np.where((rows + columns) % 2, 200, 40).astype(np.float32)
    render = create_orbit(board, variant.vary_speed(150))
    return Case(partial(simulate_clip, render, 2, variant.vary_seed(4)), compute_correlation)


def create_looming(variant: Variant) -> Case:
    """The camera approaches a wall."""
    image = variant.load_photograph(1)
    zoom_rate = variant.vary_speed(0.8)

    def render(t_s: float) -> Floats:
        scale = np.float32(2 * np.exp(-zoom_rate * t_s))
        return sample_view(image, (X - WIDTH / 2) * scale, (Y - HEIGHT / 2) * scale)

    return Case(partial(simulate_clip, render, 2.5, variant.vary_seed(5)), compute_ssim)


def create_parallax(
    variant: Variant, photographs: tuple[int, int], speeds: tuple[float, float]
) -> Case:
    """Textured posts pass in front of a distant scene. Each pair is near, then far."""
    near, far = map(variant.load_photograph, photographs)
    near_speed, far_speed = map(variant.vary_speed, speeds)

    def render(t_s: float) -> Floats:
        near_x = X + np.float32(near_speed * t_s)
        coverage = np.clip(10 - abs(near_x % 48 - 24), 0, 1)
        posts = opencv.remap(near, near_x % (near.shape[1] - 1), Y + 80, cv2.INTER_LINEAR)
        return blend(crop_view(far, far_speed * (t_s - 1), 0), posts, coverage)

    return Case(partial(simulate_clip, render, 2, variant.vary_seed(6)), compute_ssim)


def create_rotation(variant: Variant) -> Case:
    """The camera rolls about its optical axis."""
    image = variant.load_photograph(8)
    angular_speed = variant.vary_speed(2.0)
    x = X - WIDTH / 2
    y = Y - HEIGHT / 2

    def render(t_s: float) -> Floats:
        cos = np.float32(np.cos(angular_speed * t_s))
        sin = np.float32(np.sin(angular_speed * t_s))
        return sample_view(image, cos * x - sin * y, sin * x + cos * y)

    return Case(partial(simulate_clip, render, 2, variant.vary_seed(13)), compute_ssim)


def create_illumination_change(
    variant: Variant, photograph: int, log_gain: float, ramp_s: float, speed: float, stop_s: float
) -> Case:
    """The illumination changes from 1 s on. Scoring starts 0.5 s after the ramp."""
    render = create_orbit(variant.load_photograph(photograph), variant.vary_speed(speed), stop_s)

    def compute_illumination(t_s: float) -> float:
        return log_gain * min(max((t_s - 1) / ramp_s, 0), 1)

    seed = variant.vary_seed(7)
    create_clip = partial(simulate_clip, render, 4, seed, log_illumination=compute_illumination)
    selection = np.s_[round(FRAME_RATE_HZ * (1.5 + ramp_s)) :]
    return Case(create_clip, partial(compute_correlation, selection=selection))


def create_distant_object(variant: Variant) -> Case:
    """An object three pixels wide crosses a plain sky in front of a static camera."""
    speed = variant.vary_speed(20)

    def draw_mask(t_s: float) -> Floats:
        return draw_disc(20 + speed * t_s, 40 + 0.2 * speed * t_s, 1.5)

    def render(t_s: float) -> Floats:
        return blend(180, 110, draw_mask(t_s) * (t_s > 0))

    metric = partial(compute_contrast_ratio, draw_mask=draw_mask, selection=AFTER_WARM_UP)
    return Case(partial(simulate_clip, render, 3, variant.vary_seed(8)), metric)


def _apply_contrast(image: Floats, log_contrast: Floats) -> Floats:
    return np.asarray((image + DARK_LEVEL) * np.exp(log_contrast) - DARK_LEVEL)


def create_entering_object(
    variant: Variant, size: tuple[int, int], log_contrast: float, *, stops: bool
) -> Case:
    """The camera stops, and a box enters at 1 s. Contrast is relative to the frame before."""
    render_background = create_orbit(variant.load_photograph(21), variant.vary_speed(80), 0.8)
    speed = variant.vary_speed(50)
    travel_s = WIDTH / 2 / speed

    def draw_mask(t_s: float) -> Floats:
        elapsed_s = min(t_s - 1, travel_s) if stops else t_s - 1
        return draw_box(speed * elapsed_s - size[0], HEIGHT / 2, *size)

    def render(t_s: float) -> Floats:
        return _apply_contrast(render_background(t_s), log_contrast * draw_mask(t_s))

    def compute_metric(frames: Bytes, truth: Bytes) -> float:
        actual, expected = (images.astype(np.float32) - images[28] for images in (frames, truth))
        selection = np.s_[-5:] if stops else np.s_[round(FRAME_RATE_HZ * (1 + travel_s / 2)) :]
        return compute_contrast_ratio(actual, expected, draw_mask, selection)

    seed = variant.vary_seed(9)
    return Case(partial(simulate_clip, render, 1.7 + travel_s, seed), compute_metric)


def create_object_in_pan(variant: Variant) -> Case:
    """A small object moves independently while the camera pans."""
    render_background = create_orbit(variant.load_photograph(21), variant.vary_speed(60))
    speed = variant.vary_speed(35)

    def draw_mask(t_s: float) -> Floats:
        return draw_disc(20 + speed * t_s, 20, 4)

    def render(t_s: float) -> Floats:
        return _apply_contrast(render_background(t_s), -0.35 * draw_mask(t_s))

    metric = partial(compute_contrast_ratio, draw_mask=draw_mask, selection=AFTER_WARM_UP)
    duration_s = min(2.5, 95 / speed)
    return Case(partial(simulate_clip, render, duration_s, variant.vary_seed(12)), metric)


def create_slow_pan(variant: Variant) -> Case:
    """The camera pans at 80 pixels a second for 0.8 s, and then at 3."""
    image = variant.load_photograph(5)
    speed = variant.vary_speed(3)

    def render(t_s: float) -> Floats:
        offset = 80 * min(t_s, 0.8) + speed * max(t_s - 0.8, 0)
        return crop_view(image, offset - 60, 0.4 * offset - 30)

    create_clip = partial(simulate_clip, render, 5, variant.vary_seed(10), step_us=4000)
    return Case(create_clip, partial(compute_ssim, selection=np.s_[-FRAME_RATE_HZ:]))


def create_tracked_subject(variant: Variant) -> Case:
    """From 0.8 s on, a subject is static in the image while the background moves."""
    render_background = create_orbit(variant.load_photograph(5), variant.vary_speed(80))
    render_subject = create_orbit(variant.load_photograph(8), variant.vary_speed(60), 0.8)
    coverage = draw_box(WIDTH / 2, HEIGHT / 2, 48, 48)
    subject = np.s_[:, 26:70, 42:86]

    def render(t_s: float) -> Floats:
        return blend(render_background(t_s), render_subject(t_s), coverage)

    def compute_metric(frames: Bytes, truth: Bytes) -> float:
        return compute_ssim(frames[subject], truth[subject], np.s_[45:])

    return Case(partial(simulate_clip, render, 3, variant.vary_seed(11)), compute_metric)


SCENES: dict[str, Callable[[Variant], Case]] = {
    "vibration": partial(create_vibration, frequency_hz=50, has_horizon=False),
    "vibration-horizon": partial(create_vibration, frequency_hz=150, has_horizon=True),
    "fence": create_fence,
    "checkerboard": create_checkerboard,
    "looming": create_looming,
    "parallax": partial(create_parallax, photographs=(1, 8), speeds=(150, 10)),
    "parallax-opposed": partial(create_parallax, photographs=(13, 5), speeds=(60, -40)),
    "rotation": create_rotation,
    "light-switch": partial(
        create_illumination_change, photograph=5, log_gain=2, ramp_s=0.05, speed=80, stop_s=0.8
    ),
    "tunnel": partial(
        create_illumination_change, photograph=23, log_gain=-3, ramp_s=1, speed=30, stop_s=np.inf
    ),
    "distant-object": create_distant_object,
    "person-stops": partial(create_entering_object, size=(14, 40), log_contrast=-0.3, stops=True),
    "small-object": partial(create_entering_object, size=(3, 3), log_contrast=-0.8, stops=False),
    "object-in-pan": create_object_in_pan,
    "slow-pan": create_slow_pan,
    "tracked-subject": create_tracked_subject,
}
